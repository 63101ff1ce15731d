/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Depths and counters, for status. Programs go on meanwhile, so a figure may be out of date. */
#ifndef SHCA_COMMON_VERBS_INSPECT_H
#define SHCA_COMMON_VERBS_INSPECT_H

#include "drivers/common/verbs/qp.h"

/* Requests that have been posted and not yet carried out. */
u32 shca_qp_send_depth(const struct shca_qp *qp);

/* Receives that have been posted and not yet taken. */
u32 shca_rq_depth(const struct shca_rq *rq);

/* Completions that have not been polled. */
u32 shca_cq_depth(const struct shca_cq *cq);

/* The QP that a connected one has been pointed at, if that exists. */
const struct shca_qp *shca_qp_peer(const struct shca_qp *qp);

/* What its QPs have sent, by each path. */
void shca_context_traffic(const struct shca_context *context, struct shca_traffic *direct,
			  struct shca_traffic *by_driver);

/* Others' requests that it has served, by either path. */
struct shca_traffic shca_context_received(const struct shca_context *context);

/* Adds what has crossed its port because of the context. */
void shca_context_add_port_traffic(const struct shca_context *context,
				   struct shca_port_traffic *sum);

/* All that has crossed the port since the adapter was made. */
struct shca_port_traffic shca_port_traffic(const struct shca_adapter *adapter);

#endif
