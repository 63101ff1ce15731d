/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Completion queues. */
#ifndef SHCA_PROVIDER_CQ_H
#define SHCA_PROVIDER_CQ_H

#include "providers/softhca/core/qp.h"
#include "transport/queue/cq_consumer.h"

/* A ring that never changes, for a look without the lock. */
struct shca_cq_view {
	struct shca_cq_ring ring;
	struct shca_cq_view *older;
};

/* A work completion with what only the extended interface can return. */
struct shca_wc {
	struct ibv_wc wc;
	u64 timestamp;
};

struct softhca_cq {
	union verbs_cq verbs;
	struct shca_cq_view *view; /* NULL while it is being resized */
	const __u32 *mailbox_state; /* the context's */
	bool orphaned;
	struct shca_cq_ring ring;
	struct softhca_qp *last_qp;
	bool checked; /* see check/check.h */
	bool garbles;
	u32 garbled;
	const struct shca_local_region *last_region;

	/* From ibv_start_poll() to ibv_end_poll(), when the program may do anything. */
	struct shca_lock batch_lock;
	struct shca_wc current;
	struct ibv_pd *parent_domain;
	/* Under objects_lock. */
	struct list_head in_context;
	u32 receivers; /* QPs and XRC SRQs */
};

static inline struct softhca_cq *to_softhca_cq(struct ibv_cq *cq)
{
	return container_of(cq, struct softhca_cq, verbs.cq);
}

/* The lock is in shared memory, since the driver takes it too. */
void shca_lock_cq(struct softhca_cq *cq);
void shca_unlock_cq(struct softhca_cq *cq);

/* Drops the completions of a QP, or else of an XRC SRQ, that can produce no more. */
void shca_purge_cq(struct softhca_cq *cq, struct softhca_qp *qp, struct softhca_rq *xrc_rq);

/* The queue that an entry completes. Both are NULL if it is void. */
struct shca_cqe_origin {
	struct softhca_qp *qp;
	struct softhca_rq *rq; /* for a receive */
};

shca_inline struct shca_cqe_origin shca_origin_of(struct softhca_cq *cq, const struct shca_cqe *cqe)
{
	struct softhca_context *context = to_softhca_context(cq->verbs.cq.context);
	struct softhca_qp *qp = cq->last_qp;

	if (unlikely(cqe->flags & (SHCA_CQE_VOID | SHCA_CQE_XRC))) {
		struct softhca_srq *srq = cqe->flags & SHCA_CQE_VOID ?
						  NULL :
						  shca_table_find(&context->xrc_srqs, cqe->src_qpn);

		return (struct shca_cqe_origin){ NULL, srq ? &srq->rq : NULL };
	}
	if (unlikely(!qp) || unlikely(qp->verbs.qp.qp_num != cqe->qpn))
		qp = cq->last_qp = shca_table_find(&context->qps, cqe->qpn);
	return (struct shca_cqe_origin){ qp, qp && (cqe->opcode & SHCA_WC_RECV) ? qp->rq : NULL };
}

/* Frees the unsignalled requests before it too. */
shca_inline void shca_retire_send(struct softhca_qp *qp, u32 position)
{
	shca_store_release(&qp->retired, position + 1);
}

#endif
