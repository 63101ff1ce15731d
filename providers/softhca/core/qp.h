/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Queue pairs and receive queues. */
#ifndef SHCA_PROVIDER_QP_H
#define SHCA_PROVIDER_QP_H

#include "providers/softhca/core/grant.h"
#include "providers/softhca/core/region.h"
#include "transport/exec/request.h"
#include "transport/queue/rq_poster.h"

struct softhca_rq {
	struct shca_lock lock;
	bool checked;
	struct shca_rq_poster poster;
	struct shca_ring_req ring_req;
	struct shca_posted_request **checked_receives;
};

struct softhca_srq {
	struct verbs_srq verbs;
	struct softhca_rq rq;
};

/*
 * What the ibv_wr_*() calls have built: a head, a request for each place in the queue, and a spare
 * for all that do not fit. Each is followed by its scatter list, or by one entry and inline data.
 */
struct shca_batch {
	struct ibv_send_wr *head;
	struct ibv_send_wr *last; /* the one being built */
	struct ibv_send_wr *spare;
	u32 stride;
	int err;
	bool needs_check; /* a request may be refused for more than lack of room */
};

struct softhca_qp {
	union verbs_qp verbs;

	struct shca_lock sq_lock;
	u32 tail;
	u32 retired;
	u8 signal_flag;
	bool checked;
	bool has_destinations; /* each request names one, on UD and XRC */
	struct ibv_qp_cap cap;
	u64 *wr_ids;
	struct shca_local_region *recent_region;
	struct shca_requester requester;
	struct shca_grant grant;
	struct shca_grants *grants; /* one for each destination, in place of "grant" */
	struct shca_batch batch;

	struct softhca_rq *rq;
	struct softhca_rq own_rq;
	struct shca_checked_sq *checked_sq; /* from the first post of a checked program */
	u8 max_rd_atomic; /* likewise for the checker */
	bool leaving; /* is not to be flushed any more; under objects_lock */
};

static inline struct softhca_srq *to_softhca_srq(struct ibv_srq *srq)
{
	return container_of(srq, struct softhca_srq, verbs.srq);
}

static inline struct softhca_qp *to_softhca_qp(struct ibv_qp *qp)
{
	return container_of(qp, struct softhca_qp, verbs.qp);
}

static inline struct softhca_context *shca_qp_context(struct softhca_qp *qp)
{
	return to_softhca_context(qp->verbs.qp.context);
}

#endif
