# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash disable=SC2034
# What the tests of storage share: a disk and a file on the other adapter, and fio with verification.

# shellcheck source-path=SCRIPTDIR
source "${BASH_SOURCE%/*}/storage.sh"

mounted=/tmp/mounted
file=$mounted/file
# Of each job. The smallest blocks cover less.
mebibytes=$((32 / ${TEST_DIVISOR:-1}))

# The buffers start inside a page, so 1 MiB takes 257 of them.
verifying_fio=(fio --ioengine=libaio --direct=1 --iodepth=16 --iomem_align=512 --rw=randwrite
	--verify=crc32c --verify_fatal=1 --verify_state_save=0)

# counter ADAPTER xmit|rcv: in bytes.
counter() {
	echo $((4 * $(<"/sys/class/infiniband/$1/ports/1/counters/port_$2_data")))
}

counters() {
	echo "$(counter softhca0 xmit) $(counter softhca1 rcv) $(counter softhca1 xmit)" \
		"$(counter softhca0 rcv)"
}

# expect_crossing BYTES BEFORE: each port has sent and received that much since those counters.
expect_crossing() {
	local before after i

	read -ra before <<<"$2"
	read -ra after <<<"$(counters)"
	for i in 0 1 2 3; do
		((after[i] - before[i] >= $1)) ||
			fail "$1 bytes did not cross each way: the counters went from $2 to ${after[*]}"
	done
}

# Every job writes its part of the file, and reads it back. NVMe sends up to 4 KiB with the command.
verify_all_sizes() {
	local before sizes size total=0 jobs=()

	for sizes in 512-512 4k-4k 512-16k 16k-256k 1m-1m 512-1m; do
		case $sizes in
		*-512) size=$((mebibytes << 15)) ;;
		*-4k | *-16k) size=$((mebibytes << 18)) ;;
		*) size=$((mebibytes << 20)) ;;
		esac
		jobs+=("--name=$sizes" "--bsrange=$sizes" "--offset=$total" "--size=$size")
		total=$((total + size))
	done
	before=$(counters)
	expect 'READ: .*WRITE: ' "${verifying_fio[@]}" --filename="$1" "${jobs[@]}"
	# Blocks of random sizes can leave a part's end unwritten.
	expect_crossing $((total * 3 / 4)) "$before"
}

# start_nvme KEEP_ALIVE_SECONDS [,OPTION...]: sets $disk, which is blank.
start_nvme() {
	modprobe brd rd_nr=1 rd_size=$((128 << 10))
	nvme_export test /dev/ram0 $server_address
	nvme_connect test $server_address ",keep_alive_tmo=$1${2-}"
}

# start_nfs LEASE_SECONDS: makes $file, which is blank.
start_nfs() {
	nfs_export $client_address "$1"
	nfs_mount $server_address $client_address $mounted
	truncate --size=128M $file
}

# The RDMA core keeps a pool of CQs, so they are left out.
resources() {
	rdma resource show | sed 's/ cq [0-9]*//'
}

resources_are() {
	[[ $(resources) == "$1" ]]
}

step() {
	echo "$SECONDS s: $*"
	"$@"
}

trap 'echo "$BASH_SOURCE:$LINENO: $BASH_COMMAND failed" >&2' ERR
set -o errtrace
