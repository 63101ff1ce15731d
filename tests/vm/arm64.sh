# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# The series "arm64": Debian's kernel with 16 KiB pages, unpacked with the programs and libraries
# that the guest and a cross-compiler need. Nothing in it runs on this machine.

# shellcheck source-path=SCRIPTDIR
source "${BASH_SOURCE%/*}/../../scripts/mirrors.sh"

arm64_packages=(bash busybox-static coreutils dash libaio-dev libc6-dev libcmocka-dev libevent-dev
	libibumad-dev libibverbs-dev libjansson-dev libnl-route-3-dev libpcap-dev librdmacm-dev liburing-dev
	linux-headers-6.12-arm64-16k linux-image-6.12-arm64-16k libdeflate-dev libdw-dev libstdc++6
	valgrind zlib1g-dev)

# unpack_arm64, into the current directory.
unpack_arm64() {
	local release link native

	need mmdebstrap:mmdebstrap depmod:kmod xz:xz-utils
	echo "Fetching Debian for arm64 into $PWD" >&2
	debian_sources bookworm |
		mmdebstrap --quiet --mode=chrootless --variant=extract --architectures=arm64 \
			--skip=check/qemu --hook-dir=/usr/share/mmdebstrap/hooks/merged-usr \
			--include="${arm64_packages[*]}" bookworm "$PWD" - >&2
	# The cross-compiler would follow these out of the tree.
	find usr/lib/aarch64-linux-gnu -type l -lname '/*' | while read -r link; do
		ln -sfnr "$PWD$(readlink "$link")" "$link"
	done

	release=$(ls lib/modules)
	ln -s "boot/vmlinuz-$release" vmlinux
	link_headers "$release"
	# Kbuild's own programs run here, so they come from the same release for this machine.
	native=$(find_kernel 6.12)
	rm -r usr/lib/linux-kbuild-*
	ln -s "$(echo "$native"/usr/lib/linux-kbuild-*)" "usr/lib/linux-kbuild-${release%-arm64*}"
	collect_boot_modules "$release"
}

# update_arm64 DIRECTORY
update_arm64() {
	local root=$1

	[[ ! -e $root/complete || $(<"$root/complete") != "${arm64_packages[*]}" ]] || return 0
	rm -rf "$root"
	mkdir "$root"
	(cd "$root" && unpack_arm64)
	echo "${arm64_packages[*]}" >"$root/complete"
}
