# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash disable=SC2034
# Puts the module's adapters under OpenSM and brings IPoIB up. It needs programs.sh.

opensm_directory=/run/opensm-test
opensm_log=$opensm_directory/log

# ports_are STATE [ADAPTER]
ports_are() {
	local file

	for file in /sys/class/infiniband/${2:-softhca*}/ports/1/state; do
		[[ $(<"$file") == *": $1" ]] || return 1
	done
}

# start_opensm [OPTION]...: runs it on softhca0, sets $opensm, and waits for its first sweep.
start_opensm() {
	mkdir -p $opensm_directory
	: >$opensm_log
	modprobe ib_umad
	# With no system logger it writes to the console, where any line fails the run.
	[[ /dev/console -ef /dev/null ]] || mount --bind /dev/null /dev/console
	OSM_CACHE_DIR=$opensm_directory OSM_TMP_DIR=$opensm_directory \
		opensm --config /dev/null --log_file $opensm_log -d2 --timeout 2000 \
		--guid "0x$(tr -d : </sys/class/infiniband/softhca0/node_guid)" "$@" >/dev/null &
	opensm=$!
	wait_until grep -q 'SUBNET UP' $opensm_log
	wait_until ports_are ACTIVE
}

stop_opensm() {
	kill "$opensm"
	wait "$opensm"
}

has_carrier() {
	[[ $(</sys/class/net/"$1"/carrier) == 1 ]]
}

# Leaves ib0 on softhca0 and ib1 on softhca1, up and in the broadcast group, with no address.
start_ipoib() {
	local interface

	modprobe -a ib_ipoib rdma_ucm
	for interface in ib0 ib1; do
		ip link set $interface up
	done
	for interface in ib0 ib1; do
		wait_until has_carrier $interface
	done
}

has_left_its_groups() {
	[[ $(saquery -C softhca0 --smkey 1 MCMemberRecord) != *PortGid*fe80::* ]]
}

# Before OpenSM stops: with no answer, the kernel would take half a minute to leave its groups.
stop_ipoib() {
	rmmod ib_ipoib
	wait_until has_left_its_groups
}
