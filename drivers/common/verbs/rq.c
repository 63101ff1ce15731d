// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A receive queue, a QP's own or an SRQ's. */
#include "drivers/common/verbs/qp.h"
#include "transport/queue/capacity.h"

int shca_rq_init(struct shca_context *context, struct shca_rq *rq, enum shca_rq_kind kind,
		 u32 max_wr, u32 max_sge)
{
	struct shca_rq_layout *layout = &rq->layout;
	bool shared = kind == SHCA_RQ_SHARED;
	u32 capacity = shared ? shca_mlx5_capacity(max_wr) : shca_mlx5_rq_capacity(max_wr, max_sge);
	u32 sges = shared ? shca_mlx5_srq_sges(max_sge) : shca_mlx5_rq_sges(max_sge);

	rq->capacity = min_t(u32, capacity, SHCA_MAX_WR);
	layout->kind = kind;
	/* In a full ring, the poster and the taker would fight over the same cache lines. */
	layout->size = 2 * roundup_pow_of_two(max_t(u32, rq->capacity, 1));
	layout->max_sge = min_t(u32, sges, SHCA_MAX_SGE);
	layout->stride =
		ALIGN(sizeof(struct shca_recv_wqe) + layout->max_sge * sizeof(struct shca_sge),
		      SHCA_LINE);

	rq->block = shca_block_alloc(context, shca_rq_bytes(layout));
	if (!rq->block)
		return -ENOMEM;
	layout->place = shca_block_place(rq->block);
	shca_rq_ring_init(&rq->ring, layout, shca_block_memory(rq->block));
	INIT_LIST_HEAD(&rq->waiters);
	return 0;
}

void shca_rq_uninit(struct shca_context *context, struct shca_rq *rq)
{
	shca_rq_wake_waiters(rq);
	shca_block_free(context, rq->block);
}

void shca_rq_wake_waiters(struct shca_rq *rq)
{
	while (!list_empty(&rq->waiters))
		shca_sq_wake(list_first_entry(&rq->waiters, struct shca_qp, sq.in_waiters));
}
