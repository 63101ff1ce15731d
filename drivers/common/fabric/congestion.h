/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Congestion control. The switch marks packets that leave by a congested port (FECN), their
 * destination tells their source (BECN), and the source moves up its table of delays. A timer takes
 * it down again.
 */
#ifndef SHCA_COMMON_FABRIC_CONGESTION_H
#define SHCA_COMMON_FABRIC_CONGESTION_H

#include "drivers/common/fabric/arbiter.h"

#define SHCA_CCT_BLOCKS 2
#define SHCA_CCT_BLOCK_ENTRIES 64
#define SHCA_PORT_MASK_SIZE 32
#define SHCA_SWITCH_LOG_EVENTS 15
#define SHCA_ADAPTER_LOG_EVENTS 13

/* In nanoseconds: the unit of time stamps and of the timer. */
#define SHCA_CONGESTION_TICK 1024

struct shca_adapter;
struct shca_burst;
struct shca_endpoint;

struct shca_congestion_key {
	__be64 key;
	bool protects;
	u16 lease; /* in seconds; 0 is endless */
	u16 violations;
	u64 expiry; /* 0 unless a violation has started the lease */
};

/* An index into the table, as it was at a time. The timer is worked out when the index is read. */
struct shca_throttle {
	u16 index;
	u64 time;
};

/* These four are in the format of the attributes. */
struct shca_level_setting {
	__be16 timer;
	u8 increase, trigger_threshold, min_index;
	u8 reserved[3];
};

struct shca_marking {
	u8 threshold; /* in the low four bits */
	u8 packet_size;
	__be16 rate;
};

struct shca_adapter_event {
	__be32 qpn_level_and_service; /* 24, 4 and 4 bits */
	__be32 remote_qpn; /* in the upper 24 */
	__be16 lid, remote_lid;
	__be32 timestamp;
};

struct shca_switch_event {
	__be16 slid, dlid;
	__be32 level; /* in the upper 4 bits */
	__be32 timestamp;
};

struct shca_adapter_congestion {
	struct shca_congestion_key key;
	bool by_level; /* the QPs of a service level share an index */
	u16 control_map;
	struct shca_level_setting settings[SHCA_SERVICE_LEVELS];
	struct shca_throttle throttles[SHCA_SERVICE_LEVELS];
	u16 index_limit;
	__be16 table[SHCA_CCT_BLOCKS * SHCA_CCT_BLOCK_ENTRIES];

	u16 new_events, event_levels; /* since the log was last read */
	struct shca_adapter_event events[SHCA_ADAPTER_LOG_EVENTS]; /* the latest first */
};

/* SwitchCongestionSetting. A mask is one big-endian number, with a bit for each port. */
struct shca_switch_setting {
	__be32 control_map;
	u8 victim_mask[SHCA_PORT_MASK_SIZE], credit_mask[SHCA_PORT_MASK_SIZE];
	u8 threshold; /* in the upper four bits */
	u8 packet_size;
	__be16 starvation_threshold, starvation_delay;
	__be16 marking_rate;
};

struct shca_switch_congestion {
	struct shca_congestion_key key;
	struct shca_switch_setting setting;
	struct shca_marking markings[8 * SHCA_PORT_MASK_SIZE]; /* by port */
	u64 draws;

	u16 new_events;
	u8 marking_ports[SHCA_PORT_MASK_SIZE];
	struct shca_switch_event events[SHCA_SWITCH_LOG_EVENTS];
};

static inline bool shca_congestion_has_table(const struct shca_adapter_congestion *congestion)
{
	return congestion->index_limit;
}

static inline __be32 shca_congestion_timestamp(u64 time)
{
	return cpu_to_be32(time / SHCA_CONGESTION_TICK);
}

/*
 * Whether the switch marks a burst that leaves for the adapter at "time", with "backlog" bursts of
 * its lane still to follow. The port is a victim if the burst has waited for other ports only.
 */
bool shca_congestion_marks(const struct shca_adapter *to, const struct shca_burst *burst, u64 time,
			   u32 backlog, bool victim);

/* For a burst with a BECN that has reached the endpoint. */
void shca_congestion_slow_down(struct shca_endpoint *endpoint, const struct shca_burst *burst);

/* What the QP waits after a burst that has left at "time", and that lasts "duration". */
u64 shca_congestion_delay(const struct shca_endpoint *endpoint, u8 level, u64 time, u64 duration);

#endif
