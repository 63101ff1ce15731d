/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A port, an adapter's or the switch's. */
#ifndef SHCA_COMMON_FABRIC_PORT_H
#define SHCA_COMMON_FABRIC_PORT_H

#include "drivers/common/fabric/arbiter.h"
#include "kernel-abi/infiniband.h"
#include "util/timer_queue.h"

#define SHCA_MTU_256 1
#define SHCA_MTU_4096 5

/* 4.096 microseconds times two to this power. */
#define SHCA_SUBNET_TIMEOUT 18
#define SHCA_ACK_DELAY 15

#define SHCA_GID_TABLE_LENGTH 8
#define SHCA_ROCE_GID_TABLE_LENGTH 64
#define SHCA_PKEY_TABLE_LENGTH 32

#define SHCA_DESCRIPTION_SIZE 64
#define SHCA_PORT_COUNTERS 16

enum shca_port_state {
	SHCA_PORT_DOWN = 1,
	SHCA_PORT_INIT,
	SHCA_PORT_ARMED,
	SHCA_PORT_ACTIVE,
};

enum shca_phys_state {
	SHCA_PHYS_POLLING = 2,
	SHCA_PHYS_DISABLED,
	SHCA_PHYS_LINK_UP = 5,
};

enum shca_port_caps {
	SHCA_PORT_IS_SM = 1 << 1,
	SHCA_PORT_TRAPS = 1 << 3,
	SHCA_PORT_SL_MAPPING = 1 << 6,
	SHCA_PORT_SYS_IMAGE_GUID = 1 << 11,
	SHCA_PORT_EXTENDED_SPEEDS = 1 << 14,
	SHCA_PORT_CM = 1 << 16,
	SHCA_PORT_CAP_MASK_NOTICE = 1 << 22,
	SHCA_PORT_CLIENT_REREGISTER = 1 << 25,
	SHCA_PORT_IP_BASED_GIDS = 1 << 26, /* to verbs; InfiniBand has another use for the bit */
};

/* Each is 1 shifted by the number that libibverbs and the kernel have for the event. */
enum shca_port_events {
	SHCA_PORT_EVENT_ACTIVE = 1 << 9,
	SHCA_PORT_EVENT_ERROR = 1 << 10,
	SHCA_PORT_EVENT_LID = 1 << 11,
	SHCA_PORT_EVENT_PKEY = 1 << 12,
	SHCA_PORT_EVENT_SM = 1 << 13,
	SHCA_PORT_EVENT_REREGISTER = 1 << 17,
	SHCA_PORT_EVENT_GID = 1 << 18,
};

enum shca_trap {
	SHCA_TRAP_LINK_STATE,
	SHCA_TRAP_LOCAL_CHANGE,
	SHCA_TRAP_BAD_M_KEY, /* a port raises each of the last two at most once a second */
	SHCA_TRAP_BAD_P_KEY,
	SHCA_TRAPS
};

#define SHCA_NOTICE_DETAILS_SIZE 54

union shca_notice_details {
	u8 bytes[SHCA_NOTICE_DETAILS_SIZE];
	__be16 switch_lid;
	struct __attribute__((__packed__)) {
		__be16 reserved1, lid;
		u8 reserved2, other_changes;
		__be32 cap_mask;
		__be16 change_flags;
	} local;
	struct __attribute__((__packed__)) {
		__be16 reserved1, lid, dr_slid;
		u8 method, reserved2;
		__be16 attribute;
		__be32 modifier;
		__be64 m_key;
	} m_key;
	struct __attribute__((__packed__)) {
		__be16 reserved, source_lid, destination_lid;
		__be32 key, sl_and_source_qpn, destination_qpn;
	} pkey;
};

/* The notices that the subnet manager has yet to acknowledge: at most one of each kind. */
struct shca_traps {
	struct shca_switch *sw;
	struct shca_task task;
	u32 serial;
	struct shca_pending_trap {
		u64 due;
		u32 serial;
		u8 tries_left;
		union shca_notice_details details;
	} pending[SHCA_TRAPS];
};

/* Fields hold the codes of PortInfo. */
struct shca_port_management {
	u8 number; /* on its node */
	struct shca_port *far_end; /* of its cable, or NULL */
	bool disabled;
	bool unplugged; /* an adapter's, by its backend */

	u8 widths_enabled, speeds_enabled, extended_speeds_enabled;
	u8 link_down_default;
	u8 operational_vls;
	u8 stall_count_and_lifetime, error_thresholds;
	bool enforces_inbound, enforces_outbound; /* partitions, at the switch */
	u64 inbound_violations, outbound_violations, relay_errors;

	/* Where a LID ends: an adapter's port, or the switch's port 0. */
	__be64 m_key;
	u8 m_key_protection;
	u16 m_key_lease;
	u64 m_key_expiry; /* 0 unless a violation has started the lease */
	u32 m_key_violations, pkey_violations;
	u8 subnet_timeout;
	struct shca_traps traps;

	u64 counter_bases[SHCA_PORT_COUNTERS]; /* their values when each was last reset */
};

/* Fields hold the codes of InfiniBand's PortInfo. */
struct shca_port {
	u16 lid;
	u16 sm_lid;
	u8 lmc;
	u8 sm_sl;
	u8 state;
	u8 phys_state;
	u8 mtu;
	u8 width;
	u8 speed;
	u8 vl_cap;
	u32 cap_mask;
	u32 qkey_violations;
	u64 link_downs;
	u64 discards; /* packets, for a link that was down or cut, or a member too slow for
			 multicast */
	u64 losses; /* packets that its cable's shape lost, in either direction */
	bool ethernet;
	u16 gid_table_length;
	struct shca_gid gids[SHCA_ROCE_GID_TABLE_LENGTH]; /* an empty entry is all zeroes */
	u16 pkey_table_length;
	u16 pkeys[SHCA_PKEY_TABLE_LENGTH];
	struct shca_port_management management;
	u64 sl_to_vl; /* an adapter's; the switch has one for each input and output */
	struct shca_arbiter arbiter;
};

/* Returns the first index that has the GID, or -ENOENT. */
int shca_port_find_gid(const struct shca_port *port, const struct shca_gid *gid);

#endif
