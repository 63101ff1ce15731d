# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Traffic between two addresses of one network namespace loops back, and NVMe and Soft-RoCE know only
# the first namespace. These rules make each address local only to what has arrived for it.

# route_to ADDRESS ITS_INTERFACE OTHER_INTERFACE
route_to() {
	local table=$((1000 + $(<"/sys/class/net/$2/ifindex")))

	ip -batch - <<-END
		address add $1/32 dev $2
		route add $1 dev $3 table $table
		rule add priority 1 to $1 iif $2 table local
		rule add priority 2 to $1 table $table
	END
}

# route_across ADDRESS INTERFACE ADDRESS INTERFACE
route_across() {
	if [[ $(ip rule show priority 0) ]]; then
		ip rule add priority 3 table local
		ip rule delete priority 0
	fi
	route_to "$1" "$2" "$4"
	route_to "$3" "$4" "$2"
}
