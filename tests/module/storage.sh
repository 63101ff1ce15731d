# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# NVMe over Fabrics and NFS over RDMA inside the virtual machine, both ends of each. They are set
# up through the kernel's own files, so neither needs a package or a daemon.

# shellcheck source-path=SCRIPTDIR
source "${BASH_SOURCE%/*}/programs.sh"
# shellcheck source-path=SCRIPTDIR
source "${BASH_SOURCE%/*}/opensm.sh"
# shellcheck source-path=SCRIPTDIR
source "${BASH_SOURCE%/*}/routes.sh"

client_address=198.51.100.1
server_address=198.51.100.2
nvmet=/sys/kernel/config/nvmet
nvme_ports=0
exported=/tmp/exported

# The client is on softhca0, and the server on softhca1.
start_network() {
	[[ -e /dev/share/job ]] || fail "$0 changes the kernel's settings, so it needs tests/vm/run"
	# The paths' lifetime sets the QPs' time-outs, so a dead link shows in seconds.
	echo 'subnet_timeout 15' >/tmp/opensm.conf
	# It may outlive the script, whose output it must not hold open.
	start_opensm --config /tmp/opensm.conf 2>/tmp/opensm.err || fail "$(</tmp/opensm.err)"
	start_ipoib
	route_across $client_address ib0 $server_address ib1
}

# nvme_export NAME BLOCK_DEVICE ADDRESS
nvme_export() {
	local subsystem=$nvmet/subsystems/$1 port

	if [[ ! -d $nvmet ]]; then
		modprobe -a nvmet-rdma nvme-rdma
		mount -t configfs configfs "${nvmet%/*}"
	fi
	port=$nvmet/ports/$((++nvme_ports))
	mkdir "$subsystem" "$subsystem/namespaces/1" "$port"
	echo 1 >"$subsystem/attr_allow_any_host"
	echo -n "$2" >"$subsystem/namespaces/1/device_path"
	echo 1 >"$subsystem/namespaces/1/enable"
	echo rdma >"$port/addr_trtype"
	echo ipv4 >"$port/addr_adrfam"
	echo "$3" >"$port/addr_traddr"
	echo 4420 >"$port/addr_trsvcid"
	ln -s "$subsystem" "$port/subsystems"
}

# find_disk NAME: sets $disk.
find_disk() {
	local block

	for block in /sys/block/nvme*; do
		disk=/dev/${block##*/}
		[[ -b $disk && $(<"$block/device/subsysnqn") == "$1" ]] && return
	done
	return 1
}

# nvme_connect NAME ADDRESS [,OPTION...]: sets $disk.
nvme_connect() {
	echo "transport=rdma,nqn=$1,traddr=$2,reconnect_delay=1${3-}" >/dev/nvme-fabrics
	wait_until find_disk "$1"
}

nvme_stop() {
	local controller

	for controller in /sys/class/nvme/*; do
		echo 1 >"$controller/delete_controller"
	done
	rm "$nvmet"/ports/*/subsystems/*
	rmdir "$nvmet"/ports/* "$nvmet"/subsystems/*/namespaces/1 "$nvmet"/subsystems/*
}

# Gives an answer that mountd would, for good.
# answer_nfsd CACHE QUESTION [ANSWER]
answer_nfsd() {
	printf '%s\n' "$2 $((2 ** 31 - 1)) $3" >"/proc/net/rpc/$1/channel"
}

# nfs_export CLIENT_ADDRESS LEASE_SECONDS
nfs_export() {
	local insecure=0x2 has_fsid=0x2000 no_subtree_check=0x400

	modprobe -a nfsd rpcrdma nfsv4
	mkdir -p $exported /var/lib/nfs/v4recovery
	mount -t tmpfs exported $exported
	mount -t nfsd nfsd /proc/fs/nfsd
	echo $((1 << 20)) >/proc/fs/nfsd/max_block_size
	echo "$2" >/proc/fs/nfsd/nfsv4leasetime
	echo '-3' >/proc/fs/nfsd/versions
	echo 'rdma 20049' >/proc/fs/nfsd/portlist
	echo 4 >/proc/fs/nfsd/threads
	echo Y >/proc/fs/nfsd/v4_end_grace
	answer_nfsd auth.unix.ip "nfsd $1" client
	answer_nfsd nfsd.export "client $exported" "$((insecure | has_fsid | no_subtree_check)) 0 0 0"
	answer_nfsd nfsd.fh 'client 1 \x00000000' $exported
}

# nfs_mount SERVER_ADDRESS CLIENT_ADDRESS DIRECTORY
nfs_mount() {
	mkdir -p "$3"
	mount --internal-only -t nfs4 "$1:/" "$3" \
		-o "vers=4.2,proto=rdma,port=20049,addr=$1,clientaddr=$2,rsize=1048576,wsize=1048576"
}

# nfs_stop DIRECTORY
nfs_stop() {
	umount --internal-only "$1"
	echo 0 >/proc/fs/nfsd/threads
	umount /proc/fs/nfsd
}
