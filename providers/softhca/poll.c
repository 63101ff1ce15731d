// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Takes entries from a completion queue. */
#include "providers/softhca/checkers/buffers.h"
#include "providers/softhca/idle.h"
#include "providers/softhca/orphan.h"
#include "providers/softhca/provider.h"
#include "transport/cq_consumer.h"

#define SPINS_BEFORE_SUSPICION (1U << 20)

_Static_assert((int)SHCA_CQE_GRH == IBV_WC_GRH && (int)SHCA_CQE_IMM == IBV_WC_WITH_IMM &&
		       (int)SHCA_CQE_INVALIDATED == IBV_WC_WITH_INV,
	       "flags");
_Static_assert((int)SHCA_WC_RNR_RETRY_EXC_ERR == IBV_WC_RNR_RETRY_EXC_ERR, "statuses");
_Static_assert((int)SHCA_WC_FETCH_ADD == IBV_WC_FETCH_ADD &&
		       (int)SHCA_WC_RECV_WRITE_IMM == IBV_WC_RECV_RDMA_WITH_IMM,
	       "opcodes");

shca_outlined static void wait_for_lock(struct shca_cq *cq)
{
	__u32 *lock = &cq->ring.header->lock;
	struct ibv_port_attr attr[2]; /* the structure is longer in later releases */
	unsigned int spins = 0;

	while (shca_load(lock) || !shca_cas(lock, SHCA_CQ_UNLOCKED, SHCA_CQ_LOCKED_BY_POLLER)) {
		shca_spin(&spins);
		/* The driver may have died with it. */
		if (!(spins % SPINS_BEFORE_SUSPICION) &&
		    shca_query_port(cq->verbs.cq.context, 1, attr) == EIO)
			shca_cas(lock, SHCA_CQ_LOCKED_BY_DRIVER, SHCA_CQ_UNLOCKED);
	}
}

void shca_lock_cq(struct shca_cq *cq)
{
	if (unlikely(!shca_cas(&cq->ring.header->lock, SHCA_CQ_UNLOCKED, SHCA_CQ_LOCKED_BY_POLLER)))
		wait_for_lock(cq);
}

void shca_unlock_cq(struct shca_cq *cq)
{
	shca_store_release(&cq->ring.header->lock, SHCA_CQ_UNLOCKED);
}

/* The queue that an entry completes. Both are NULL if it is void. */
struct origin {
	struct shca_qp *qp;
	struct shca_rq *rq; /* for a receive */
};

shca_inline struct origin origin_of(struct shca_cq *cq, const struct shca_cqe *cqe)
{
	struct shca_context *context = to_shca_context(cq->verbs.cq.context);
	struct shca_qp *qp = cq->last_qp;

	if (unlikely(cqe->flags & (SHCA_CQE_VOID | SHCA_CQE_XRC))) {
		struct shca_srq *srq = cqe->flags & SHCA_CQE_VOID ?
					       NULL :
					       shca_table_find(&context->xrc_srqs, cqe->src_qpn);

		return (struct origin){ NULL, srq ? &srq->rq : NULL };
	}
	if (!qp || qp->verbs.qp.qp_num != cqe->qpn)
		qp = cq->last_qp = shca_table_find(&context->qps, cqe->qpn);
	return (struct origin){ qp, qp && (cqe->opcode & SHCA_WC_RECV) ? qp->rq : NULL };
}

/*
 * A post comes before its completion by way of another process, which ThreadSanitizer cannot see.
 * It is shown the word that the other process has read.
 */
shca_inline void follow_post(struct origin origin, u32 position)
{
#ifdef __SANITIZE_THREAD__
	if (origin.rq)
		shca_load_acquire(&shca_rq_entry(&origin.rq->poster.ring, position)->visited);
	else if (origin.qp)
		shca_load_acquire(&origin.qp->requester.record->doorbell);
#endif
}

/* The region is still there: the driver would have placed the data before it let it go. */
shca_inline void place_staged(struct shca_cq *cq, struct shca_rq *rq, struct shca_cq_slot slot)
{
	const struct shca_rq_note *note = shca_rq_note(&rq->poster, slot.cqe->wqe_position);
	const struct shca_local_region *local = cq->last_region;
	struct shca_staged staged;
	struct shca_span span;

	if (unlikely(!local || local->region.key != note->lkey))
		local = cq->last_region =
			shca_find_region(to_shca_context(cq->verbs.cq.context), note->lkey);
	if (!local ||
	    !shca_cq_staged(&cq->ring, slot.position, slot.cqe->flags, slot.cqe->byte_len, &staged))
		return;
	span = (struct shca_span){ &local->region, note->addr + staged.offset, staged.length };
	if (shca_range_holds(local->region.iova, local->region.length, span.iova, span.length))
		shca_move(shca_own_pointer(span.region, span.iova), staged.data, span.length);
}

/* Frees the request's place in its queue, and returns its wr_id. */
shca_inline u64 retire(struct origin origin, u32 position)
{
	u64 wr_id;

	if (origin.rq) {
		wr_id = shca_rq_note(&origin.rq->poster, position)->wr_id;
		shca_rq_retire(&origin.rq->poster, position);
	} else {
		/* This frees the unsignalled requests before it too. */
		wr_id = origin.qp->wr_ids[position & origin.qp->requester.mask];
		shca_store_release(&origin.qp->retired, position + 1);
	}
	return wr_id;
}

shca_inline void decode(const struct shca_cqe *cqe, u64 wr_id, struct ibv_wc *wc)
{
	*wc = (struct ibv_wc){
		.wr_id = wr_id,
		.status = cqe->status,
		.opcode = cqe->opcode,
		.byte_len = cqe->byte_len,
		.qp_num = cqe->qpn,
		.wc_flags = cqe->flags & (SHCA_CQE_GRH | SHCA_CQE_IMM | SHCA_CQE_INVALIDATED),
	};
	if (!(cqe->opcode & SHCA_WC_RECV) || cqe->status)
		return;
	wc->imm_data = cqe->imm;
	wc->src_qp = cqe->src_qpn;
	wc->pkey_index = cqe->pkey_index;
	wc->slid = cqe->slid;
	wc->sl = cqe->sl;
	wc->dlid_path_bits = cqe->path_bits;
}

/* "timestamp" gets that of the last entry. */
shca_inline int take(struct shca_cq *cq, int count, struct ibv_wc *wc, u64 *timestamp, bool plain)
{
	struct shca_cq_slot slot;
	int taken = 0;

	shca_lock_cq(cq);
	while (taken < count && shca_cq_peek(&cq->ring, &slot)) {
		struct origin origin = origin_of(cq, slot.cqe);

		follow_post(origin, slot.cqe->wqe_position);
		if (!plain && cq->checked)
			shca_check_completion(cq, origin.qp, origin.rq, slot.cqe);
		if (origin.rq && (slot.cqe->flags & SHCA_CQE_STAGED))
			place_staged(cq, origin.rq, slot);
		if (likely(origin.qp || origin.rq)) {
			decode(slot.cqe, retire(origin, slot.cqe->wqe_position), &wc[taken++]);
			if (!plain && cq->garbles)
				shca_garble(cq, origin.qp, &wc[taken - 1]);
		}
		*timestamp = slot.cqe->timestamp;
		shca_cq_consume(&cq->ring, slot);
	}
	shca_unlock_cq(cq);
	return taken;
}

shca_outlined static int take_with_care(struct shca_cq *cq, int count, struct ibv_wc *wc,
					u64 *timestamp)
{
	return take(cq, count, wc, timestamp, false);
}

shca_folded static int take_entries(struct shca_cq *cq, int count, struct ibv_wc *wc,
				    u64 *timestamp)
{
	if (unlikely(cq->checked || cq->garbles))
		return take_with_care(cq, count, wc, timestamp);
	return take(cq, count, wc, timestamp, true);
}

shca_inline bool may_have_entries(const struct shca_cq *cq)
{
	const struct shca_cq_view *view = shca_load_acquire(&cq->view);

	return !view || shca_cq_may_have_entries(&view->ring) || view != shca_load(&cq->view);
}

shca_inline int poll(struct shca_cq *cq, int count, struct ibv_wc *wc, u64 *timestamp)
{
	int taken = may_have_entries(cq) ? take_entries(cq, count, wc, timestamp) : 0;

	if (!taken && (shca_idle_found_nothing() || unlikely(shca_load(&cq->orphaned)))) {
		shca_flush_if_orphaned(cq);
		/* "Empty" is stale: the caller might see a disconnect before its data. */
		if (may_have_entries(cq))
			taken = take_entries(cq, count, wc, timestamp);
	}
	if (taken)
		shca_idle_found_work();
	return taken;
}

int shca_poll_cq(struct ibv_cq *cq, int count, struct ibv_wc *wc)
{
	u64 unused;

	return poll(to_shca_cq(cq), count, wc, &unused);
}

bool shca_poll_one(struct shca_cq *cq, struct shca_wc *wc)
{
	return poll(cq, 1, &wc->wc, &wc->timestamp);
}

static void place_entry(void *cq, struct shca_cq_slot slot)
{
	struct origin origin = origin_of(cq, slot.cqe);

	if (origin.rq && (slot.cqe->flags & SHCA_CQE_STAGED)) {
		place_staged(cq, origin.rq, slot);
		slot.cqe->flags &= ~SHCA_CQE_STAGED;
	}
}

void shca_place_all_staged(struct shca_cq *cq)
{
	shca_lock_cq(cq);
	shca_cq_for_each_entry(&cq->ring, place_entry, cq);
	shca_unlock_cq(cq);
}

struct purge {
	struct shca_cq *cq;
	struct origin doomed;
};

static void purge_entry(void *argument, struct shca_cq_slot slot)
{
	struct purge *purge = argument;
	struct origin origin = origin_of(purge->cq, slot.cqe);

	if (origin.qp ? origin.qp == purge->doomed.qp :
			origin.rq && origin.rq == purge->doomed.rq) {
		retire(origin, slot.cqe->wqe_position);
		slot.cqe->flags = SHCA_CQE_VOID;
	}
}

void shca_purge_cq(struct shca_cq *cq, struct shca_qp *qp, struct shca_rq *xrc_rq)
{
	struct purge purge = { cq, { qp, xrc_rq } };

	shca_lock_cq(cq);
	shca_cq_for_each_entry(&cq->ring, purge_entry, &purge);
	shca_cq_compact(&cq->ring);
	cq->last_qp = NULL;
	shca_unlock_cq(cq);
}
