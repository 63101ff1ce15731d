// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Takes the send queues that providers hand over, gives each its turns, and gives them back. */
#include "drivers/common/engine/sender.h"
#include "drivers/common/verbs/log.h"

/* In bytes. */
#define TURN (256 * 1024)

#define OFFER_TIME (100 * SHCA_MICROSECOND)

static bool take_queue(struct shca_qp *qp)
{
	struct shca_qp_record *record = qp->record;
	u64 doorbell = shca_load_acquire(&record->doorbell);

	if (qp->sender.owns)
		return true;
	/* If the provider has taken the offer and hands the queue back, it rings. */
	if (shca_doorbell_owner(doorbell) != SHCA_SQ_DRIVER &&
	    (shca_doorbell_owner(doorbell) != SHCA_SQ_OFFERED ||
	     !shca_cas(&record->doorbell, doorbell, shca_doorbell(SHCA_SQ_DRIVER, doorbell))))
		return false;

	qp->requester.head = shca_load(&record->head);
	qp->requester.offset = shca_load(&record->offset);
	qp->sender.started = qp->requester.offset;
	qp->sender.tail_when_taken = doorbell;
	qp->sender.offer_lapsed =
		shca_doorbell_owner(doorbell) == SHCA_SQ_OFFERED && qp->sender.offered_to_poster;
	qp->sender.owns = true;
	return true;
}

/* Fails if more has been posted since the doorbell was read. */
static bool give_queue(struct shca_qp *qp, u64 doorbell, enum shca_sq_owner owner)
{
	shca_store(&qp->record->head, qp->requester.head);
	shca_store(&qp->record->offset, 0);
	if (!shca_cas(&qp->record->doorbell, doorbell, shca_doorbell(owner, doorbell)))
		return false;
	qp->sender.owns = false;
	return true;
}

/*
 * A program that keeps its queue full posts only just after a completion, and misses other offers.
 */
static bool wakes_poster(const struct shca_qp *qp)
{
	const struct shca_send_wqe *wqe = shca_send_entry(&qp->requester, qp->requester.head);

	return qp->sender.offer_lapsed && qp->attr.state == SHCA_QPS_RTS &&
	       (shca_load(&wqe->flags) & SHCA_SEND_SIGNALED);
}

static void end_turn(struct shca_qp *qp, bool poster_woken)
{
	u64 doorbell = shca_load(&qp->record->doorbell);
	bool posting = (u32)doorbell != qp->sender.tail_when_taken;
	bool offered = (posting || poster_woken) && qp->seeks_grant && !qp->sender.started &&
		       qp->attr.state == SHCA_QPS_RTS && give_queue(qp, doorbell, SHCA_SQ_OFFERED);

	qp->sender.offered_to_poster = !poster_woken;
	shca_sender_wait(qp, SHCA_STALL_NONE, offered ? OFFER_TIME : 0);
}

/* Fails if more has been posted since the doorbell was read. */
static bool listen_for_poster(struct shca_qp *qp, u64 doorbell)
{
	qp->sender.listening = shca_cas(&qp->record->doorbell, doorbell,
					shca_doorbell(SHCA_SQ_LISTENING, doorbell));
	return qp->sender.listening;
}

static bool goes_on(struct shca_qp *qp, u64 doorbell, enum shca_progress progress)
{
	return progress == SHCA_GO_ON ||
	       (progress == SHCA_WAIT_FOR_POST && !listen_for_poster(qp, doorbell));
}

static void stop_waiting(struct shca_qp *qp)
{
	list_del_init(&qp->sender.in_waiters);
	shca_cancel(shca_qp_scheduler(qp), &qp->sender.task);
	qp->sender.stall = SHCA_STALL_NONE;
	qp->sender.listening = false;
}

void shca_sender_run(struct shca_qp *qp)
{
	struct shca_requester *requester = &qp->requester;
	/* Flushing is cheap, and callers count on a whole queue being flushed in one turn. */
	u32 steps = 2 * (requester->mask + 1) + TURN / SHCA_PACKET_COST;
	u64 deadline = shca_backend_now() + SHCA_TIME_SLICE;
	bool poster_woken = false;
	int turn = TURN;

	stop_waiting(qp);
	if (qp->resetting || shca_qp_context(qp)->closing || !take_queue(qp))
		return;

	for (; steps; steps--) {
		/* Pairs with the provider's release, after it wrote the requests. */
		u64 doorbell = shca_load_acquire(&qp->record->doorbell);
		u32 backlog = (u32)doorbell - requester->head;

		if (backlog > qp->cap.max_send_wr) {
			shca_blame_state(qp, "its doorbell was overwritten");
			shca_qp_fail(qp, SHCA_EVENT_QP_FATAL);
			requester->head = doorbell;
		} else if (!backlog) {
			if (give_queue(qp, doorbell, SHCA_SQ_PROVIDER))
				return;
		} else if (poster_woken || turn <= 0 || shca_backend_now() > deadline) {
			break;
		} else {
			bool wakes = wakes_poster(qp);
			u32 head = requester->head;

			if (!goes_on(qp, doorbell, shca_sender_step(qp, doorbell, &turn)))
				return;
			poster_woken =
				wakes && requester->head != head && qp->attr.state == SHCA_QPS_RTS;
		}
	}
	end_turn(qp, poster_woken);
}

static void run_task(struct shca_task *task)
{
	shca_sender_run(container_of(task, struct shca_qp, sender.task));
}

void shca_sender_init(struct shca_qp *qp)
{
	qp->sender.task.run = run_task;
	INIT_LIST_HEAD(&qp->sender.in_waiters);
}

void shca_sender_wake(struct shca_qp *qp)
{
	list_del_init(&qp->sender.in_waiters);
	shca_schedule(shca_qp_scheduler(qp), &qp->sender.task, 0);
}

void shca_sender_stop(struct shca_qp *qp)
{
	stop_waiting(qp);
	shca_sender_forget(qp);
	qp->sender.owns = false;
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
		if (!qp->sender.owns || qp->sender.listening)
			shca_sender_wake(qp);
	} else if (qp->attr.state == SHCA_QPS_ERR) {
		shca_qp_flush_receives(qp);
	} else {
		shca_rq_wake_waiters(qp->rq);
	}
	return 0;
}
