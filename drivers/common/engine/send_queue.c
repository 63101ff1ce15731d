// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Takes the send queues that providers hand over, gives each its turns, and gives them back. */
#include "drivers/common/engine/engine.h"
#include "drivers/common/engine/internal.h"

/* In bytes. */
#define TURN (256 * 1024)

#define OFFER_TIME (100 * SHCA_MICROSECOND)

static bool take_queue(struct shca_qp *qp)
{
	struct shca_qp_record *record = qp->record;
	u64 doorbell = shca_load_acquire(&record->doorbell);

	if (qp->sq.owns)
		return true;
	/* If the provider has taken the offer and hands the queue back, it rings. */
	if (shca_doorbell_owner(doorbell) != SHCA_SQ_DRIVER &&
	    (shca_doorbell_owner(doorbell) != SHCA_SQ_OFFERED ||
	     !shca_cas(&record->doorbell, doorbell, shca_doorbell(SHCA_SQ_DRIVER, doorbell))))
		return false;

	shca_rc_take_over(&qp->rc, shca_load(&record->head), shca_load(&record->offset));
	qp->requester.last_member = shca_load(&record->last_member);
	qp->sq.started = qp->requester.offset || qp->requester.last_member;
	qp->sq.tail_when_taken = doorbell;
	qp->sq.offer_lapsed =
		shca_doorbell_owner(doorbell) == SHCA_SQ_OFFERED && qp->sq.offered_to_poster;
	qp->sq.owns = true;
	shca_publish_peer_reads(qp);
	return true;
}

/* Fails if more has been posted since the doorbell was read. */
static bool give_queue(struct shca_qp *qp, u64 doorbell, enum shca_sq_owner owner)
{
	shca_store(&qp->record->head, qp->requester.head);
	shca_store(&qp->record->offset, 0);
	shca_store(&qp->record->last_member, 0);
	if (!shca_cas(&qp->record->doorbell, doorbell, shca_doorbell(owner, doorbell)))
		return false;
	qp->sq.owns = false;
	return true;
}

/*
 * A program that keeps its queue full posts only just after a completion, and misses other offers.
 */
static bool wakes_poster(const struct shca_qp *qp)
{
	const struct shca_send_wqe *wqe = shca_send_entry(&qp->requester, qp->requester.head);

	return qp->sq.offer_lapsed && qp->attr.state == SHCA_QPS_RTS &&
	       (shca_load(&wqe->flags) & SHCA_SEND_SIGNALED);
}

static void end_turn(struct shca_qp *qp, bool poster_woken)
{
	u64 doorbell = shca_load(&qp->record->doorbell);
	bool posting = (u32)doorbell != qp->sq.tail_when_taken;
	bool offered = (posting || poster_woken) && qp->seeks_grant && !qp->sq.started &&
		       qp->attr.state == SHCA_QPS_RTS && give_queue(qp, doorbell, SHCA_SQ_OFFERED);

	qp->sq.offered_to_poster = !poster_woken;
	shca_schedule(shca_qp_scheduler(qp), &qp->sq.task, offered ? OFFER_TIME : 0);
}

/* Fails if more has been posted since the doorbell was read. */
static bool listen_for_poster(struct shca_qp *qp, u64 doorbell)
{
	qp->sq.listening = shca_cas(&qp->record->doorbell, doorbell,
				    shca_doorbell(SHCA_SQ_LISTENING, doorbell));
	return qp->sq.listening;
}

/* A queue that has sent all that it has goes on as soon as it gets more, with no answer. */
static bool waits(struct shca_qp *qp, u64 doorbell)
{
	if (qp->sq.stall != SHCA_STALL_ACK || qp->rc.position != (u32)doorbell ||
	    listen_for_poster(qp, doorbell))
		return true;
	qp->sq.stall = SHCA_STALL_NONE;
	return false;
}

void shca_sq_run_task(struct shca_task *task)
{
	struct shca_qp *qp = container_of(task, struct shca_qp, sq.task);
	struct shca_requester *requester = &qp->requester;
	/* Flushing is cheap, and callers count on a whole queue being flushed in one turn. */
	u32 steps = 2 * (requester->mask + 1) + TURN / SHCA_STEP_COST;
	u64 deadline = shca_backend_now() + SHCA_TIME_SLICE;
	bool poster_woken = false;

	qp->sq.turn = TURN;
	shca_sq_stop_waiting(qp);
	if (qp->resetting || shca_qp_context(qp)->closing || !take_queue(qp))
		return;

	for (; steps; steps--) {
		/* Pairs with the provider's release, after it wrote the requests. */
		u64 doorbell = shca_load_acquire(&qp->record->doorbell);
		u32 backlog = (u32)doorbell - requester->head;

		if (backlog > qp->cap.max_send_wr) {
			shca_qp_set_error_cause(qp, "its doorbell was overwritten");
			shca_qp_fail(qp, SHCA_EVENT_QP_FATAL);
			requester->head = doorbell;
		} else if (!backlog) {
			if (give_queue(qp, doorbell, SHCA_SQ_PROVIDER))
				return;
		} else if (poster_woken || qp->sq.turn <= 0 || shca_backend_now() > deadline) {
			break;
		} else {
			bool wakes = wakes_poster(qp);
			u32 head = requester->head, tail = shca_hold_tail(qp, doorbell);

			if (!(tail == head ? shca_hold_step(qp) : shca_wqe_step(qp, tail)) &&
			    waits(qp, doorbell))
				return;
			poster_woken =
				wakes && requester->head != head && qp->attr.state == SHCA_QPS_RTS;
		}
	}
	end_turn(qp, poster_woken);
}

int shca_method_ring(struct shca_context *context, const struct shca_ring_req *req)
{
	struct shca_srq *srq;
	struct shca_qp *qp;

	if (req->reserved || req->queue > SHCA_RING_SRQ)
		return -EINVAL;
	if (req->queue == SHCA_RING_SRQ) {
		srq = shca_table_find(&shca_fabric_of(context)->srqs, req->id);
		if (!srq || srq->pd->context != context)
			return -ENOENT;
		shca_rq_wake_waiters(&srq->rq);
		return 0;
	}

	qp = shca_qp_find(context, req->id);
	if (!qp)
		return -ENOENT;
	if (req->queue == SHCA_RING_SEND) {
		/* Any other queue that we have is waiting for something else. */
		if (!qp->sq.owns || qp->sq.listening || qp->sq.stall == SHCA_STALL_HELD)
			shca_sq_wake(qp);
	} else if (qp->attr.state == SHCA_QPS_ERR) {
		shca_qp_flush_receives(qp);
	} else {
		shca_rq_wake_waiters(qp->rq);
	}
	return 0;
}
