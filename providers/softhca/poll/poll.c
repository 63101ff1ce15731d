// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Takes entries from a completion queue. */
#include "providers/softhca/poll/poll.h"
#include "providers/softhca/check/check.h"
#include "providers/softhca/idle.h"
#include "providers/softhca/provider.h"
#include "transport/queue/cq_consumer.h"

#define SPINS_BEFORE_SUSPICION (1U << 20)
#define MOST_PREFETCHED 16

_Static_assert((int)SHCA_CQE_GRH == IBV_WC_GRH && (int)SHCA_CQE_IMM == IBV_WC_WITH_IMM &&
		       (int)SHCA_CQE_INVALIDATED == IBV_WC_WITH_INV,
	       "flags");
_Static_assert((int)SHCA_WC_RNR_RETRY_EXC_ERR == IBV_WC_RNR_RETRY_EXC_ERR, "statuses");
_Static_assert((int)SHCA_WC_FETCH_ADD == IBV_WC_FETCH_ADD &&
		       (int)SHCA_WC_RECV_WRITE_IMM == IBV_WC_RECV_RDMA_WITH_IMM,
	       "opcodes");

/* Threads' control blocks are at least a page apart. */
shca_inline u32 own_number(void)
{
	return (uintptr_t)__builtin_thread_pointer() >> 11 | 1;
}

/* As in shca_wait_for_lock(), a signal handler goes ahead of the thread that it interrupted. */
shca_outlined static void wait_for_lock(struct softhca_cq *cq)
{
	__u32 *lock = &cq->ring.header->lock;
	struct ibv_port_attr attr[2]; /* the structure is longer in later releases */
	unsigned int spins = 0;
	u32 holder;

	while ((holder = shca_load(lock)) != own_number() &&
	       (holder || !shca_cas(lock, SHCA_CQ_UNLOCKED, own_number()))) {
		shca_spin(&spins);
		/* The driver may have died with it. */
		if (!(spins % SPINS_BEFORE_SUSPICION) &&
		    shca_query_port(cq->verbs.cq.context, 1, attr) == EIO)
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

/* The queue that an entry completes. Both are NULL if it is void. */
struct origin {
	struct softhca_qp *qp;
	struct softhca_rq *rq; /* for a receive */
};

shca_inline struct origin origin_of(struct softhca_cq *cq, const struct shca_cqe *cqe)
{
	struct softhca_context *context = to_softhca_context(cq->verbs.cq.context);
	struct softhca_qp *qp = cq->last_qp;

	if (unlikely(cqe->flags & (SHCA_CQE_VOID | SHCA_CQE_XRC))) {
		struct softhca_srq *srq = cqe->flags & SHCA_CQE_VOID ?
						  NULL :
						  shca_table_find(&context->xrc_srqs, cqe->src_qpn);

		return (struct origin){ NULL, srq ? &srq->rq : NULL };
	}
	if (unlikely(!qp) || unlikely(qp->verbs.qp.qp_num != cqe->qpn))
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
		shca_load_acquire(&shca_rq_entry(&origin.rq->poster.ring, position)->reached);
	else if (origin.qp)
		shca_load_acquire(&origin.qp->requester.record->doorbell);
#endif
}

shca_inline void place_staged(struct softhca_cq *cq, struct shca_rq_note *note,
			      struct shca_cq_slot slot)
{
	const struct shca_local_region *local = cq->last_region;
	struct shca_staged staged;
	u64 iova;

	if (unlikely(!local || local->region.key != note->lkey))
		local = cq->last_region =
			shca_find_region(to_softhca_context(cq->verbs.cq.context), note->lkey);
	if (unlikely(note->returned) || unlikely(!local) || shca_is_detached(local)) {
		shca_place_with_care(cq, note, slot);
		return;
	}
	if (unlikely(
		    !shca_cq_staged(&cq->ring, slot, slot.cqe->flags, slot.cqe->byte_len, &staged)))
		return;
	iova = note->addr + staged.offset;
	if (likely(shca_range_holds(local->region.iova, local->region.length, iova, staged.length)))
		shca_move(shca_own_pointer(&local->region, iova), staged.data, staged.length);
}

/* Frees the unsignalled requests before it too. */
shca_inline void retire_send(struct softhca_qp *qp, u32 position)
{
	shca_store_release(&qp->retired, position + 1);
}

shca_inline void decode(const struct shca_cqe *cqe, u64 wr_id, bool has_sender, struct ibv_wc *wc)
{
	wc->wr_id = wr_id;
	wc->status = cqe->status;
	wc->opcode = cqe->opcode;
	wc->vendor_err = 0;
	wc->byte_len = cqe->byte_len;
	wc->imm_data = has_sender ? cqe->imm : 0;
	wc->qp_num = cqe->qpn;
	wc->src_qp = has_sender ? cqe->src_qpn : 0;
	wc->wc_flags = cqe->flags & (SHCA_CQE_GRH | SHCA_CQE_IMM | SHCA_CQE_INVALIDATED);
	wc->pkey_index = has_sender ? cqe->pkey_index : 0;
	wc->slid = has_sender ? cqe->slid : 0;
	wc->sl = has_sender ? cqe->sl : 0;
	wc->dlid_path_bits = has_sender ? cqe->path_bits : 0;
}

shca_inline void take_receive(struct softhca_cq *cq, struct softhca_rq *rq,
			      struct shca_cq_slot slot, struct ibv_wc *wc)
{
	struct shca_rq_note *note = shca_rq_note(&rq->poster, slot.cqe->wqe_position);

	if (likely(!slot.cqe->status))
		decode(slot.cqe, note->wr_id, true, wc);
	else
		decode(slot.cqe, note->wr_id, false, wc);
	if (slot.cqe->flags & SHCA_CQE_STAGED)
		place_staged(cq, note, slot);
	shca_rq_retire_note(&rq->poster, note);
}

shca_inline void take_send(struct softhca_qp *qp, const struct shca_cqe *cqe, struct ibv_wc *wc)
{
	u32 position = cqe->wqe_position;

	decode(cqe, qp->wr_ids[position & qp->requester.mask], false, wc);
	retire_send(qp, position);
}

/* Needs the lock. Returns false for a void entry. */
shca_inline bool take_entry(struct softhca_cq *cq, struct shca_cq_slot slot, struct ibv_wc *wc,
			    bool plain)
{
	struct origin origin = origin_of(cq, slot.cqe);

	follow_post(origin, slot.cqe->wqe_position);
	if (!plain && cq->checked)
		shca_check_completion(cq, origin.qp, origin.rq, slot.cqe);
	if (origin.rq)
		take_receive(cq, origin.rq, slot, wc);
	else if (likely(origin.qp))
		take_send(origin.qp, slot.cqe, wc);
	else
		return false;
	if (!plain && cq->garbles)
		shca_garble(cq, origin.qp, wc);
	return true;
}

/* Only after a full batch: otherwise it would take lines that a producer is about to write. */
shca_inline void prefetch_backlog(const struct shca_cq_ring *ring, int batch)
{
	u64 head = ring->header->head;

	for (int i = 0; i < min_t(int, batch, MOST_PREFETCHED); i++)
		shca_prefetch(shca_cq_entry(ring, head + i));
}

/* "timestamp", if there is one, gets that of the last entry. */
shca_inline int take(struct softhca_cq *cq, int count, struct ibv_wc *wc, u64 *timestamp,
		     bool plain)
{
	struct shca_cq_slot slot;
	int taken = 0;

	shca_lock_cq(cq);
	while (taken < count && shca_cq_peek(&cq->ring, &slot)) {
		taken += take_entry(cq, slot, &wc[taken], plain);
		if (timestamp)
			*timestamp = slot.cqe->timestamp;
		shca_cq_consume(&cq->ring, slot);
	}
	if (taken == count && count > 1)
		prefetch_backlog(&cq->ring, count);
	shca_unlock_cq(cq);
	if (likely(taken))
		shca_idle_found_work();
	return taken;
}

shca_folded static int take_with_care(struct softhca_cq *cq, int count, struct ibv_wc *wc,
				      u64 *timestamp)
{
	return take(cq, count, wc, timestamp, false);
}

shca_inline bool may_have_entries(const struct softhca_cq *cq)
{
	const struct shca_cq_view *view = shca_load_acquire(&cq->view);

	return unlikely(!view) || shca_cq_may_have_entries(&view->ring) ||
	       unlikely(view != shca_load(&cq->view));
}

shca_outlined static int pause_and_retry(struct softhca_cq *cq, int count, struct ibv_wc *wc,
					 u64 *timestamp)
{
	shca_idle_yield_if_due();
	shca_flush_if_orphaned(cq);
	/* "Empty" is stale: the caller might see a disconnect before its data. */
	return may_have_entries(cq) ? take_with_care(cq, count, wc, timestamp) : 0;
}

shca_inline int found_nothing(struct softhca_cq *cq, int count, struct ibv_wc *wc, u64 *timestamp)
{
	if (unlikely(shca_idle_found_nothing()) || unlikely(shca_load(&cq->orphaned)))
		return pause_and_retry(cq, count, wc, timestamp);
	return 0;
}

shca_inline int poll_entries(struct softhca_cq *cq, int count, struct ibv_wc *wc, u64 *timestamp)
{
	int taken = unlikely(cq->checked || cq->garbles) ?
			    take_with_care(cq, count, wc, timestamp) :
			    take(cq, count, wc, timestamp, true);

	return likely(taken) ? taken : found_nothing(cq, count, wc, timestamp);
}

/* Apart, so that an empty poll saves no registers. */
shca_folded static int poll_many(struct softhca_cq *cq, int count, struct ibv_wc *wc)
{
	return poll_entries(cq, count, wc, NULL);
}

shca_folded static int poll_single(struct softhca_cq *cq, struct ibv_wc *wc)
{
	return poll_entries(cq, 1, wc, NULL);
}

shca_folded int shca_poll_cq(struct ibv_cq *ibv_cq, int count, struct ibv_wc *wc)
{
	struct softhca_cq *cq = to_softhca_cq(ibv_cq);

	if (may_have_entries(cq))
		return count == 1 ? poll_single(cq, wc) : poll_many(cq, count, wc);
	return found_nothing(cq, count, wc, NULL);
}

__attribute__((nonnull)) shca_folded bool shca_poll_one(struct softhca_cq *cq, struct shca_wc *wc)
{
	return may_have_entries(cq) ? poll_entries(cq, 1, &wc->wc, &wc->timestamp) :
				      found_nothing(cq, 1, &wc->wc, &wc->timestamp);
}

struct staged_walk {
	struct softhca_cq *cq;
	shca_staged_viewer *show;
	const void *argument;
};

static void show_if_staged(void *argument, struct shca_cq_slot slot)
{
	const struct staged_walk *walk = argument;
	struct origin origin = origin_of(walk->cq, slot.cqe);

	if (origin.qp && origin.rq && (slot.cqe->flags & SHCA_CQE_STAGED))
		walk->show(&(struct shca_staged_receive){ walk->cq, origin.qp,
							  shca_rq_note(&origin.rq->poster,
								       slot.cqe->wqe_position),
							  slot },
			   walk->argument);
}

void shca_for_each_staged(struct softhca_cq *cq, shca_staged_viewer *show, const void *argument)
{
	shca_cq_for_each_entry(&cq->ring, show_if_staged,
			       &(struct staged_walk){ cq, show, argument });
}

struct purge {
	struct softhca_cq *cq;
	struct origin doomed;
};

static void purge_entry(void *argument, struct shca_cq_slot slot)
{
	struct purge *purge = argument;
	struct origin origin = origin_of(purge->cq, slot.cqe);

	if (origin.qp ? origin.qp == purge->doomed.qp :
			origin.rq && origin.rq == purge->doomed.rq) {
		if (origin.rq)
			shca_rq_retire(&origin.rq->poster, slot.cqe->wqe_position);
		else
			retire_send(origin.qp, slot.cqe->wqe_position);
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
