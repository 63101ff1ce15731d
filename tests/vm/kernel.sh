# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Keeps Debian's stock kernels unpacked in the user's cache, without installing them.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/softhca
PATH=$PATH:/usr/sbin:/sbin

# The status of the harness's own failures, as with env and timeout.
readonly HARNESS_FAILED=125

# shellcheck source-path=SCRIPTDIR
source "${BASH_SOURCE%/*}/arm64.sh"

die() {
	printf '%s: %s\n' "$0" "$*" >&2
	exit $HARNESS_FAILED
}

# need PROGRAM:PACKAGE...
need() {
	local pair

	for pair; do
		command -v "${pair%:*}" >/dev/null ||
			die "${pair%:*} is missing: install the package ${pair#*:}"
	done
}

# dependencies PACKAGE PATTERN
dependencies() {
	apt-cache depends --important "$1" | sed -n 's/^ *Depends: //p' | grep -E "$2" ||
		die "apt does not know $1: it needs Debian 12's package lists (apt-get update)"
}

# boot_field IMAGE OFFSET SIZE: a field of the x86 boot protocol's header.
boot_field() {
	od --address-radix=n --skip-bytes="$2" --read-bytes="$3" --format="u$3" "$1"
}

# Under emulation, a kernel that decompresses itself takes twice as long to boot.
extract_vmlinux() {
	local image=boot/vmlinuz-$1 decompress=xz start length

	start=$((($(boot_field "$image" 0x1f1 1) + 1) * 512 + $(boot_field "$image" 0x248 4)))
	# The payload ends with four bytes that are not part of the stream.
	length=$(($(boot_field "$image" 0x24c 4) - 4))
	if grep -q '^CONFIG_KERNEL_ZSTD=y' "boot/config-$1"; then
		decompress=zstd
	fi
	head -c $((start + length)) "$image" | tail -c $length | $decompress -dc >vmlinux
}

# Gathers the modules of the root file system and the RDMA core, numbered in the order of loading.
collect_boot_modules() {
	local number=10 module

	depmod -b "$PWD" "$1"
	mkdir boot-modules
	modprobe -C /dev/null -d "$PWD" -S "$1" --show-depends -a \
		virtio_pci 9pnet_virtio 9p overlay ib_uverbs ib_umad |
		awk '$1 == "insmod" && !seen[$2]++ { sub(/^insmod /, ""); print }' |
		while read -r module; do
			xz -dcf "$module" >"boot-modules/$number.ko"
			number=$((number + 1))
		done
}

link_headers() {
	ln -s "usr/src/linux-headers-$1" headers
	sed -i "s|/usr/src/|$PWD/usr/src/|" headers/Makefile
}

# unpack_kernel RELEASE, into the current directory.
unpack_kernel() {
	local headers=linux-headers-$1 parts package

	need dpkg:dpkg depmod:kmod xz:xz-utils zstd:zstd
	echo "Fetching Linux $1 into $cache" >&2
	parts=$(dependencies "$headers" '^linux-(headers-.*-common|kbuild-)')
	xargs apt-get -qq -o APT::Sandbox::User="$(id -un)" download \
		"linux-image-$1" "$headers" <<<"$parts" >&2
	# Packages name both /lib and /usr/lib.
	mkdir -p usr/lib
	ln -s usr/lib lib
	for package in *.deb; do
		dpkg --fsys-tarfile "$package" | tar -x --keep-directory-symlink --no-same-owner
		rm "$package"
	done
	link_headers "$1"
	extract_vmlinux "$1"
	collect_boot_modules "$1"
	touch complete
}

# update_kernel SERIES METAPACKAGE: points the series' link at its current release.
update_kernel() {
	local release

	release=$(dependencies "$2" '^linux-image-')
	release=${release#linux-image-}
	[[ $release == "$1".* ]] || die "$2 is Linux $release here, not $1"
	if [[ ! -e $cache/$release/complete ]]; then
		rm -rf "${cache:?}/$release"
		mkdir "$cache/$release"
		(cd "$cache/$release" && unpack_kernel "$release")
	fi
	ln -sfn "$release" "$cache/$1"
	touch "$cache/$release/complete"
}

# find_kernel SERIES: prints the directory of its current release, which it fetches if need be.
find_kernel() (
	local metapackage stamp=$cache/$1/complete

	case $1 in
	6.1) metapackage=linux-image-amd64 ;;
	6.12) metapackage=linux-image-6.12-amd64 ;;
	arm64) ;;
	*) die "--kernel takes 6.1, 6.12 or arm64, not '$1'" ;;
	esac
	mkdir -p "$cache"
	exec 9>"$cache/$1.lock"
	flock 9
	if [[ $1 == arm64 ]]; then
		update_arm64 "$cache/arm64"
	elif [[ ! -e $stamp || /var/lib/apt/lists -nt $stamp ]]; then
		# Asking apt takes a second, and its answer changes only with its lists.
		update_kernel "$1" "$metapackage"
	fi
	realpath "$cache/$1"
)
