/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Management, as the model's backend sees it.
 *
 *	datagram.c		sends MADs across the fabric, and takes them to their agents
 *	directed.c		the hops of a directed route
 *	agent.c			answers Get and Set from each agent's table of attributes
 *	sma*.c			the subnet management agent
 *	pma.c			the performance management agent
 *	congestion_agent.c	the congestion control agent
 *	trap.c			sends notices to the subnet manager
 *
 * MADs cross the fabric as data does. Where that is instant, one arrives, and any agent's response
 * comes back, within the call that sends it.
 *
 * An adapter whose backend has made QP 0 and QP 1 gets its MADs there. That backend does the
 * adapter's part of directed routing, and calls shca_mad_process(). Otherwise the model does both.
 */
#ifndef SHCA_COMMON_MANAGEMENT_MANAGEMENT_H
#define SHCA_COMMON_MANAGEMENT_MANAGEMENT_H

#include "drivers/common/fabric/switch.h"
#include "drivers/common/management/mad.h"

/* Where a MAD is to go. For one that has arrived, it is the way back to its source. */
struct shca_mad_address {
	struct shca_av av; /* "port" and "static_rate" are not read */
	u32 qpn, qkey;
	u16 pkey_index;
	/*
	 * The other adapter's number, or 0 for the switch and for another host. A sender needs it
	 * where no LID finds the way. On Ethernet, where several may have one GID, it stands for a
	 * MAC address.
	 */
	u32 adapter;
};

/*
 * Sends up to SHCA_MAD_SIZE bytes from QP 0 or 1, or on Ethernet from QP 1. Returns -EINVAL for
 * what no port could send. A MAD that is lost on its way counts as sent.
 */
int shca_mad_send(struct shca_adapter *adapter, u32 qpn, const struct shca_mad_address *to,
		  const void *mad, u32 length);

/* Sends a MAD that has made any first hop. Returns false if it is known to be lost. */
bool shca_mad_transmit(struct shca_endpoint *sender, const struct shca_mad_address *to,
		       const union shca_mad *mad, u32 length, struct shca_cause *cause);

enum shca_mad_outcome {
	SHCA_MAD_ANSWERED,
	SHCA_MAD_CONSUMED, /* with no response */
	SHCA_MAD_DECLINED, /* it is not for an agent of the model */
};

/* Gives a MAD to the adapter's agents. "from" is NULL for the backend's own, which needs no key. */
enum shca_mad_outcome shca_mad_process(struct shca_adapter *adapter,
				       const struct shca_mad_address *from,
				       const union shca_mad *request, union shca_mad *response);

/* ---- For the model ---- */

/* For struct shca_fabric_ops. */
void shca_mad_receive(struct shca_task *task);
void shca_trap_send(struct shca_port *port, enum shca_trap kind);

#endif
