/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* How the rest of the model sends MADs. */
#ifndef SHCA_COMMON_MANAGEMENT_DATAGRAM_H
#define SHCA_COMMON_MANAGEMENT_DATAGRAM_H

#include "drivers/common/fabric/switch.h"

/* For an agent at an adapter's port, or at the switch's port 0. */
void shca_datagram_originate(struct shca_switch *sw, struct shca_port *home, u32 qpn,
			     const struct shca_mad_address *to, union shca_mad *mad);

/* Whether a request on an InfiniBand port is from QP 0 or 1, or for QP 1. */
bool shca_datagram_is_management(const struct shca_qp *sender, const struct shca_send_wqe *wqe);

/* Sends such a request's packet. A loss gives SHCA_DROPPED and its cause. */
enum shca_verdict shca_datagram_post(struct shca_qp *sender, const struct shca_send_wqe *wqe,
				     const struct shca_chunk *chunk, struct shca_cause *cause);

#endif
