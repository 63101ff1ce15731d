/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * PortInfo, SwitchInfo and the counters, as they are in a MAD. A member named for two fields has
 * the first in its upper four bits, unless a comment gives their widths.
 */
#ifndef SHCA_COMMON_MANAGEMENT_ATTRIBUTES_H
#define SHCA_COMMON_MANAGEMENT_ATTRIBUTES_H

#include "drivers/common/management/mad.h"

#define SHCA_ENFORCES_INBOUND 0x08
#define SHCA_ENFORCES_OUTBOUND 0x04
#define SHCA_REREGISTER 0x80

struct shca_port_info {
	__be64 m_key;
	__be64 gid_prefix;
	__be16 lid, sm_lid;
	__be32 cap_mask;
	__be16 diagnostic_code;
	__be16 m_key_lease;
	u8 local_port;
	u8 widths_enabled, widths_supported, width;
	u8 speeds_supported_and_state;
	u8 phys_state_and_down_default;
	u8 protection_and_lmc; /* 2, 3 reserved, and 3 bits */
	u8 speed_and_speeds_enabled;
	u8 neighbor_mtu_and_sm_sl;
	u8 vl_cap_and_init_type;
	u8 vl_high_limit, vl_arbitration_high_cap, vl_arbitration_low_cap;
	u8 init_reply_and_mtu_cap;
	u8 stall_count_and_lifetime; /* 3 and 5 bits */
	u8 operational_vls_and_enforcement;
	__be16 m_key_violations, pkey_violations, qkey_violations;
	u8 guid_cap;
	u8 reregister_and_subnet_timeout; /* 1, 2 others, and 5 bits */
	u8 response_time;
	u8 error_thresholds;
	__be16 max_credit_hint;
	__be32 round_trip_latency;
	__be16 cap_mask2;
	u8 extended_speed_and_supported;
	u8 extended_speeds_enabled;
};
SHCA_ASSERT_SIZE(shca_port_info, SHCA_SMP_DATA_SIZE);

#define SHCA_PORT_STATE_CHANGE 0x04
#define SHCA_CAN_ENFORCE_BOTH_WAYS 0xc0

struct shca_switch_info {
	__be16 linear_cap, random_cap, multicast_cap;
	__be16 linear_top;
	u8 default_ports[3];
	u8 lifetime_and_flags; /* 5 and 3 bits */
	__be16 lids_per_port;
	__be16 partition_cap;
	u8 caps;
	u8 reserved;
	__be16 multicast_top;
};
SHCA_ASSERT_SIZE(shca_switch_info, 20);

#define SHCA_ATTR_PORT_COUNTERS 0x12
#define SHCA_ATTR_EXTENDED_COUNTERS 0x1d
#define SHCA_PMA_DATA_OFFSET 64
#define SHCA_ALL_PORTS 0xff

struct shca_counter_selection {
	u8 reserved;
	u8 port;
	__be16 counters; /* those that a Set resets */
};

struct shca_port_counters {
	struct shca_counter_selection selection;
	__be16 symbol_errors;
	u8 link_recoveries, link_downs;
	__be16 receive_errors, remote_physical_errors, relay_errors, discards;
	u8 outbound_violations, inbound_violations;
	u8 more_counters;
	u8 integrity_errors_and_overruns;
	__be16 qp1_drops, vl15_drops;
	__be32 traffic[4]; /* words sent and received, then packets */
	__be32 transmit_wait;
};
SHCA_ASSERT_SIZE(shca_port_counters, 44);

struct shca_extended_counters {
	struct shca_counter_selection selection;
	__be32 reserved;
	__be64 traffic[4];
};
SHCA_ASSERT_SIZE(shca_extended_counters, 40);

/* A counter that has reached its highest value stays there. */
static inline __be16 shca_count16(u64 count)
{
	return cpu_to_be16(min_t(u64, count, 0xffff));
}

#endif
