/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A port's counters, and the performance management agent that reads and resets them. */
#ifndef SHCA_COMMON_MANAGEMENT_PMA_H
#define SHCA_COMMON_MANAGEMENT_PMA_H

#include "drivers/common/management/agent.h"

/* By their bits in PortCounters' selection. The others count what cannot happen here. */
enum shca_counter {
	SHCA_COUNT_LINK_DOWNS = 2,
	SHCA_COUNT_RECEIVE_ERRORS,
	SHCA_COUNT_RELAY_ERRORS = 5,
	SHCA_COUNT_DISCARDS,
	SHCA_COUNT_OUTBOUND_VIOLATIONS,
	SHCA_COUNT_INBOUND_VIOLATIONS,
	SHCA_COUNT_SENT_WORDS = 12,
	SHCA_COUNT_RECEIVED_WORDS,
	SHCA_COUNT_SENT_PACKETS,
	SHCA_COUNT_RECEIVED_PACKETS,
};

struct shca_counts {
	u64 of[SHCA_PORT_COUNTERS];
};

extern const struct shca_agent shca_pma;

/* Each since it was last reset. The port may be of either link layer. */
struct shca_counts shca_port_counts(const struct shca_switch *sw, struct shca_port *port);

#endif
