/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Receive queues, and the shared ones that are objects of their own. */
#ifndef SHCA_COMMON_VERBS_RQ_H
#define SHCA_COMMON_VERBS_RQ_H

#include "drivers/common/verbs/context.h"
#include "transport/queue/rq.h"

#define SHCA_MAX_SRQ (1 << 16)

enum shca_srq_attr_mask {
	SHCA_SRQ_MAX_WR = 1 << 0,
	SHCA_SRQ_LIMIT = 1 << 1,
};

/* A QP's own receive queue, or an SRQ's. */
struct shca_rq {
	struct shca_block *block;
	struct shca_rq_layout layout;
	struct shca_rq_ring ring;
	u32 capacity;
	struct list_head waiters; /* QPs that found it empty */
};

struct shca_srq {
	struct shca_pd *pd;
	void *backend_data;
	u32 id;
	u32 users;
	u32 limit;
	bool broken;
	struct shca_rq rq;

	/* For XRC. */
	struct shca_xrcd *xrcd;
	struct shca_cq *cq;
	struct list_head targets; /* the QPs whose last packet was for it */
	bool had_readers, closing;
	u32 closed_epoch;
};

static inline struct shca_srq *shca_xrc_srq_find(const struct shca_context *context, u32 number)
{
	struct shca_srq *srq = shca_table_find(&shca_fabric_of(context)->srqs, number);

	return srq && srq->xrcd && srq->pd->context == context ? srq : NULL;
}

int shca_rq_init(struct shca_context *context, struct shca_rq *rq, enum shca_rq_kind kind,
		 u32 max_wr, u32 max_sge);
void shca_rq_uninit(struct shca_context *context, struct shca_rq *rq);
void shca_rq_wake_waiters(struct shca_rq *rq);

int shca_srq_create(struct shca_pd *pd, u32 max_wr, u32 max_sge, void *backend_data,
		    struct shca_srq **srq);
void shca_srq_describe(const struct shca_srq *srq, struct shca_srq_resp *resp);
int shca_srq_modify(struct shca_srq *srq, u32 mask, u32 limit);
void shca_srq_check_limit(struct shca_srq *srq, const struct shca_receive *taken);
int shca_srq_destroy(struct shca_srq *srq);

#endif
