// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Takes entries from a completion queue. */
#include "providers/softhca/poll/poll.h"
#include "providers/softhca/check/check.h"
#include "providers/softhca/mailbox/mailbox.h"

#define MOST_PREFETCHED 16

#define MOST_POLLS 4096U
#define MOST_HALVINGS 10

/*
 * A yield that takes longer than both has let another thread run. The second follows the machine's
 * speed: under emulation every yield is slow.
 */
#define LONE_YIELD_NS 2000
#define LONE_YIELD_CLOCK_READS 64

_Static_assert((int)SHCA_CQE_GRH == IBV_WC_GRH && (int)SHCA_CQE_IMM == IBV_WC_WITH_IMM &&
		       (int)SHCA_CQE_INVALIDATED == IBV_WC_WITH_INV,
	       "flags");
_Static_assert((int)SHCA_WC_RNR_RETRY_EXC_ERR == IBV_WC_RNR_RETRY_EXC_ERR, "statuses");
_Static_assert((int)SHCA_WC_FETCH_ADD == IBV_WC_FETCH_ADD &&
		       (int)SHCA_WC_RECV_WRITE_IMM == IBV_WC_RECV_RDMA_WITH_IMM,
	       "opcodes");

/*
 * A thread that keeps polling in vain yields, since what it waits for may need its core. It does so
 * almost at once while others make use of that, and rarely while they do not. The other models of
 * thread-local storage cost a call for each poll.
 */
static __thread __attribute__((tls_model("initial-exec"))) struct {
	unsigned int polls;
	unsigned int halvings;
} idle;

static void yield(void)
{
	u64 before = shca_clock_ns();
	u64 start = shca_clock_ns();
	u64 taken;

	sched_yield();
	taken = shca_clock_ns() - start;
	if (taken > LONE_YIELD_NS && taken > LONE_YIELD_CLOCK_READS * (start - before))
		idle.halvings = MOST_HALVINGS;
	else
		idle.halvings /= 2;
	idle.polls = 0;
}

static bool yield_is_due(void)
{
	return idle.polls >= MOST_POLLS >> idle.halvings;
}

/*
 * A post comes before its completion by way of another process, which ThreadSanitizer cannot see.
 * It is shown the word that the other process has read.
 */
shca_inline void follow_post(struct shca_cqe_origin origin, u32 position)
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
		shca_place_with_care(cq, slot);
		return;
	}
	if (unlikely(
		    !shca_cq_staged(&cq->ring, slot, slot.cqe->flags, slot.cqe->byte_len, &staged)))
		return;
	iova = note->addr + staged.offset;
	if (likely(shca_range_holds(local->region.iova, local->region.length, iova, staged.length)))
		shca_move(shca_own_pointer(&local->region, iova), staged.data, staged.length);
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
	shca_retire_send(qp, position);
}

/* Needs the lock. Returns false for a void entry. */
shca_inline bool take_entry(struct softhca_cq *cq, struct shca_cq_slot slot, struct ibv_wc *wc,
			    bool plain)
{
	struct shca_cqe_origin origin = shca_origin_of(cq, slot.cqe);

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
		idle.polls = 0;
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
	if (yield_is_due())
		yield();
	shca_flush_if_orphaned(cq);
	/* "Empty" is stale: the caller might see a disconnect before its data. */
	return may_have_entries(cq) ? take_with_care(cq, count, wc, timestamp) : 0;
}

shca_inline int found_nothing(struct softhca_cq *cq, int count, struct ibv_wc *wc, u64 *timestamp)
{
	idle.polls++;
	if (unlikely(yield_is_due()) || unlikely(shca_load(&cq->orphaned)))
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

/* A thread that has served a request has not polled in vain. */
shca_outlined static int serve_and_poll(struct softhca_cq *cq, int count, struct ibv_wc *wc,
					u64 *timestamp)
{
	if (shca_serve(to_softhca_context(cq->verbs.cq.context)))
		idle.polls = 0;
	return may_have_entries(cq) ? take_with_care(cq, count, wc, timestamp) :
				      found_nothing(cq, count, wc, timestamp);
}

shca_folded int shca_poll_cq(struct ibv_cq *ibv_cq, int count, struct ibv_wc *wc)
{
	struct softhca_cq *cq = to_softhca_cq(ibv_cq);

	if (unlikely(shca_mailbox_needs_owner(cq->mailbox_state)))
		return serve_and_poll(cq, count, wc, NULL);
	if (may_have_entries(cq))
		return count == 1 ? poll_single(cq, wc) : poll_many(cq, count, wc);
	return found_nothing(cq, count, wc, NULL);
}

__attribute__((nonnull)) shca_folded bool shca_poll_one(struct softhca_cq *cq, struct shca_wc *wc)
{
	if (unlikely(shca_mailbox_needs_owner(cq->mailbox_state)))
		return serve_and_poll(cq, 1, &wc->wc, &wc->timestamp);
	return may_have_entries(cq) ? poll_entries(cq, 1, &wc->wc, &wc->timestamp) :
				      found_nothing(cq, 1, &wc->wc, &wc->timestamp);
}
