// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Locks a completion queue, and purges it. */
#include "providers/softhca/core/cq.h"

#define SPINS_BEFORE_SUSPICION (1U << 20)

/* Threads' control blocks are at least a page apart. */
shca_inline u32 own_number(void)
{
	return (uintptr_t)__builtin_thread_pointer() >> 11 | 1;
}

/* As in shca_wait_for_lock(), a signal handler goes ahead of the thread that it interrupted. */
shca_outlined static void wait_for_lock(struct softhca_cq *cq)
{
	__u32 *lock = &cq->ring.header->lock;
	unsigned int spins = 0;
	u32 holder;

	while ((holder = shca_load(lock)) != own_number() &&
	       (holder || !shca_cas(lock, SHCA_CQ_UNLOCKED, own_number()))) {
		shca_spin(&spins);
		/* The driver may have died with it. */
		if (!(spins % SPINS_BEFORE_SUSPICION) && shca_driver_has_died(cq->verbs.cq.context))
			shca_cas(lock, SHCA_CQ_LOCKED_BY_DRIVER, SHCA_CQ_UNLOCKED);
	}
}

void shca_lock_cq(struct softhca_cq *cq)
{
	if (unlikely(!shca_cas(&cq->ring.header->lock, SHCA_CQ_UNLOCKED, own_number())))
		wait_for_lock(cq);
}

void shca_unlock_cq(struct softhca_cq *cq)
{
	shca_store_release(&cq->ring.header->lock, SHCA_CQ_UNLOCKED);
}

struct purge {
	struct softhca_cq *cq;
	struct shca_cqe_origin doomed;
};

static void purge_entry(void *argument, struct shca_cq_slot slot)
{
	struct purge *purge = argument;
	struct shca_cqe_origin origin = shca_origin_of(purge->cq, slot.cqe);

	if (origin.qp ? origin.qp == purge->doomed.qp :
			origin.rq && origin.rq == purge->doomed.rq) {
		if (origin.rq)
			shca_rq_retire(&origin.rq->poster, slot.cqe->wqe_position);
		else
			shca_retire_send(origin.qp, slot.cqe->wqe_position);
		slot.cqe->flags = SHCA_CQE_VOID;
	}
}

void shca_purge_cq(struct softhca_cq *cq, struct softhca_qp *qp, struct softhca_rq *xrc_rq)
{
	struct purge purge = { cq, { qp, xrc_rq } };

	shca_lock_cq(cq);
	shca_cq_for_each_entry(&cq->ring, purge_entry, &purge);
	shca_cq_compact(&cq->ring);
	cq->last_qp = NULL;
	shca_unlock_cq(cq);
}
