/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Management, as the model's backend sees it.
 *
 *	datagram.c	carries MADs between ports, by LID or along a directed route
 *	agent.c		answers them from the tables of sma.c and pma.c
 *	switch.c	the switch's ports and routes
 *	link.c		the states of a link's two ends
 *	partition.c	P_Keys
 *	trap.c		notices for the subnet manager
 *
 * A MAD takes no time: it arrives, and any agent's response comes back, within the call that sends
 * it. An adapter that has QP 0 and QP 1 gets its MADs there, and its backend does the adapter's
 *part of directed routing and calls shca_mad_process(). For any other adapter the model does both.
 */
#ifndef SHCA_COMMON_MANAGEMENT_MANAGEMENT_H
#define SHCA_COMMON_MANAGEMENT_MANAGEMENT_H

#include "drivers/common/fabric/adapter.h"
#include "drivers/common/management/mad.h"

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

/* Where a MAD is to go. For one that has arrived, it is the way back to its source. */
struct shca_mad_address {
	struct shca_av av; /* "port" and "static_rate" are not read */
	u32 qpn, qkey;
	u16 pkey_index;
};

/* Neither may call the model. */
struct shca_management_ops {
	/*
	 * A MAD for QP 0 or 1 that is not for the port's own agents: a response, a trap, SMInfo or
	 * another class. It has at least a header. Returns whether anyone took it; if not, a Get or
	 * a Set is answered as unsupported, and anything else is counted as dropped. May be NULL.
	 */
	bool (*receive)(struct shca_adapter *adapter, u32 qpn, const struct shca_mad_address *from,
			const void *mad, u32 length);

	/* The port, of either link layer, has changed. Some changes come with no event. */
	void (*port_changed)(struct shca_adapter *adapter, u32 events);
};

/*
 * Sends from QP 0 or 1. A MAD shorter than SHCA_MAD_SIZE keeps its length on its way to a backend,
 * as does a whole RMPP message from QP 1. Returns -EINVAL for what no port could send; a MAD that
 * is lost on its way counts as sent.
 */
int shca_mad_send(struct shca_adapter *adapter, u32 qpn, const struct shca_mad_address *to,
		  const void *mad, u32 length);

enum shca_mad_outcome {
	SHCA_MAD_ANSWERED,
	SHCA_MAD_CONSUMED, /* with no response */
	SHCA_MAD_DECLINED, /* it is not for an agent of the model */
};

/* Gives a MAD to the adapter's agents. "from" is NULL for the backend's own, which needs no key. */
enum shca_mad_outcome shca_mad_process(struct shca_adapter *adapter,
				       const struct shca_mad_address *from,
				       const union shca_mad *request, union shca_mad *response);

/* With SHCA_PORT_IS_SM, this is how a subnet manager takes the subnet over, and leaves it. */
void shca_port_change_caps(struct shca_adapter *adapter, u32 set, u32 clear);

/* Takes up to SHCA_DESCRIPTION_SIZE bytes, which need no terminator. */
void shca_adapter_set_description(struct shca_adapter *adapter, const char *text);

#endif
