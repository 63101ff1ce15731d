# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash disable=SC2034
# The Debian packages that each verb of ./dev needs, and how they are installed.

# valgrind is here for its header.
build_packages=(cmake gcc libc6-dev libdeflate-dev libdw-dev libevent-dev libibumad-dev
	libibverbs-dev libjansson-dev libnl-route-3-dev libpcap-dev librdmacm-dev ninja-build pkgconf
	valgrind zlib1g-dev)
demo_packages=(ibverbs-utils perftest python3)
fuzz_packages=(clang libclang-rt-14-dev)
test_packages=(default-jdk-headless fio g++ gdb hwloc-nox infiniband-diags iproute2 libaio-dev
	libcmocka-dev libfabric-bin libgoogle-perftools-dev libjemalloc2 libopenmpi-dev
	libtcmalloc-minimal4 liburing-dev mandoc musl-tools openmpi-bin opensm patchelf pciutils
	python3-pytest python3-pyverbs python3-seccomp qperf rdmacm-utils spin strace tshark ucx-utils
	uidmap util-linux "${fuzz_packages[@]}")
vm_packages=(busybox-static cpio infiniband-diags iproute2 iputils-ping kmod libelf1 make
	qemu-system-x86 xz-utils zstd)
lint_packages=(clang-format clang-tidy flake8 git jq mypy shellcheck sparse)
coverage_packages=(gcovr jq)
bench_packages=(fio gnuplot-nox libopenmpi-dev openmpi-bin opensm ucx-utils)
package_packages=(binutils build-essential debhelper dh-dkms file rpm)
package_test_packages=(cpio git lintian mmdebstrap rpmlint)
arm64_tools=(gcc-aarch64-linux-gnu libc6-dev-arm64-cross mmdebstrap qemu-system-arm sparse)
matrix_packages=(bubblewrap mmdebstrap)

die() {
	echo "dev: $*" >&2
	exit 2
}

is_installed() {
	[[ $(dpkg-query --show --showformat='${db:Status-Status}\n' "$1" 2>/dev/null) == installed* ]]
}

install_packages() {
	local package missing=() as_root=()

	if ! command -v dpkg-query >/dev/null; then
		echo "dev: this is not Debian, so provide the equivalents of: $*" >&2
		return
	fi
	for package; do
		is_installed "$package" || missing+=("$package")
	done
	((${#missing[@]})) || return 0

	echo "dev: installing ${missing[*]}" >&2
	if ((EUID)); then
		command -v sudo >/dev/null ||
			die "there is no sudo; as root, run: apt-get install ${missing[*]}"
		as_root=(sudo)
	fi
	"${as_root[@]}" apt-get update -qq
	"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
		apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null
}
