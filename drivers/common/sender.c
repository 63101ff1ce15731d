// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Runs the send queues that providers hand over: retries, timers, errors and flushing. */
#include "drivers/common/internal.h"
#include "transport/mw.h"

/* A queue's turn, in bytes; each packet costs at least the second figure. */
#define TURN (256 * 1024)
#define PACKET_COST 4096

#define OFFER_TIME (100 * SHCA_MICROSECOND)
#define BLOCKED_MIN_DELAY (10 * SHCA_MICROSECOND)
#define BLOCKED_MAX_DELAY (10 * SHCA_MILLISECOND)
#define PATIENCE (100 * SHCA_MILLISECOND)
#define ACK_TIMEOUT_UNIT 4096ULL

enum progress {
	GO_ON,
	WAIT
};

/* InfiniBand's codes: 1 is 10 us, each two more double it from 20 us on, and 0 comes last. */
static u64 rnr_delay(u8 code)
{
	u32 step = code ? code : 32;

	if (step == 1)
		return 10 * SHCA_MICROSECOND;
	return (step % 2 ? 30 : 20) * SHCA_MICROSECOND << (step / 2 - 1);
}

static bool is_flushing(const struct shca_qp *qp)
{
	return qp->attr.state != SHCA_QPS_RTS && qp->attr.state != SHCA_QPS_SQD;
}

static void forget_retries(struct shca_sender *sender)
{
	sender->retries = sender->rnr_retries = 0;
	sender->rnr_due = sender->blocked_since = 0;
	sender->timing_out = sender->awaits_guests = false;
	sender->last_member = 0;
}

void shca_sender_check_drained(struct shca_qp *qp)
{
	if (!qp->attr.sq_draining || qp->sender.started)
		return;
	qp->attr.sq_draining = false;
	if (qp->attr.notify_drained)
		shca_host_event(shca_qp_context(qp), SHCA_EVENT_SQ_DRAINED, qp->host_data);
}

static enum progress wait_for(struct shca_qp *qp, u64 delay)
{
	shca_schedule(shca_qp_context(qp), &qp->sender.task, delay);
	return WAIT;
}

static enum progress finish(struct shca_qp *qp, const struct shca_send_wqe *wqe,
			    enum shca_wc_status status)
{
	struct shca_requester *requester = &qp->requester;

	forget_retries(&qp->sender);
	if (!shca_request_complete(requester, wqe, shca_request_length(wqe), status)) {
		requester->head++;
		requester->offset = 0;
		shca_cq_overrun(qp->send_cq);
	}
	qp->sender.started = false;
	shca_sender_check_drained(qp);
	return GO_ON;
}

/* The state changes first, so that whoever polls the error finds it changed. */
static enum progress fail(struct shca_qp *qp, const struct shca_send_wqe *wqe,
			  enum shca_wc_status status)
{
	if (qp->type == SHCA_QPT_RC) {
		shca_qp_enter_error(qp);
	} else if (!is_flushing(qp)) {
		qp->attr.sq_draining = false;
		qp->attr.state = SHCA_QPS_SQE;
		shca_qp_changed(qp);
	}
	return finish(qp, wqe, status);
}

static enum progress advance(struct shca_qp *qp, const struct shca_packet *packet)
{
	forget_retries(&qp->sender);
	shca_count_packet(&shca_qp_context(qp)->driver_traffic, packet);
	if (shca_request_advance(&qp->requester, qp->record, packet))
		return finish(qp, packet->wqe, SHCA_WC_SUCCESS);
	return GO_ON;
}

static u64 time_blocked(const struct shca_sender *sender)
{
	return sender->blocked_since ? shca_host_now() - sender->blocked_since : 0;
}

static enum progress wait_until_unblocked(struct shca_qp *qp)
{
	u64 delay = BLOCKED_MIN_DELAY + time_blocked(&qp->sender) / 2;

	if (!qp->sender.blocked_since)
		qp->sender.blocked_since = shca_host_now();
	return wait_for(qp, min_t(u64, delay, BLOCKED_MAX_DELAY));
}

/* A time-out of 0 is endless. */
static enum progress wait_for_ack(struct shca_qp *qp)
{
	qp->sender.timing_out = true;
	return qp->attr.timeout ? wait_for(qp, ACK_TIMEOUT_UNIT << qp->attr.timeout) : WAIT;
}

/* A posted receive ends the wait early, so endless retries need no timer. */
static enum progress wait_for_receive(struct shca_qp *qp, const struct shca_send_wqe *wqe,
				      struct shca_qp *target)
{
	struct shca_sender *sender = &qp->sender;
	u64 now = shca_host_now();

	/* Pairs with shca_rq_post(): the next attempt sees a new receive, or its poster rings. */
	if (!shca_exchange(&target->rq->ring.header->wanted, 1))
		return GO_ON;

	sender->retries = 0;
	if (qp->attr.rnr_retry != SHCA_RNR_RETRY_ENDLESS) {
		if (now >= sender->rnr_due) {
			if (sender->rnr_retries++ >= qp->attr.rnr_retry)
				return fail(qp, wqe, SHCA_WC_RNR_RETRY_EXC_ERR);
			sender->rnr_due = now + rnr_delay(target->attr.min_rnr_timer);
		}
		wait_for(qp, sender->rnr_due - now);
	} else if (target->srq) {
		/* Another sender may give an entry back, and nobody rings for that. */
		wait_for(qp, BLOCKED_MAX_DELAY);
	}
	list_add_tail(&sender->in_waiters, &target->rq->waiters);
	return WAIT;
}

static enum progress transmit(struct shca_qp *qp, const struct shca_send_wqe *wqe, int *turn)
{
	struct shca_payload *payload = &shca_fabric_of(shca_qp_context(qp))->scratch->payload;
	bool impatient = time_blocked(&qp->sender) > PATIENCE;
	enum shca_verdict verdict = SHCA_DROPPED;
	struct shca_qp *target = NULL;
	enum shca_wc_status status;
	struct shca_packet packet;
	struct shca_path path;

	status = shca_request_packet(&qp->requester, wqe, SHCA_DRIVER_CHUNK, payload, &packet);
	if (status)
		return fail(qp, wqe, status);
	*turn -= (int)packet.length;

	packet.path = &path;
	if (shca_is_multicast(qp, &wqe->av))
		verdict = shca_multicast(qp, &packet, impatient);
	else
		target = shca_route(qp, &wqe->av, wqe->dest_qpn & SHCA_QPN_MASK, &path);
	if (target)
		verdict = shca_receive_packet(target, qp, &packet, impatient);

	if (verdict == SHCA_BLOCKED)
		return wait_until_unblocked(qp);
	if (verdict == SHCA_REQUESTER_FAULT)
		return fail(qp, wqe, SHCA_WC_LOC_PROT_ERR);
	if (verdict == SHCA_ACK || qp->type != SHCA_QPT_RC)
		return advance(qp, &packet);

	switch (target ? verdict : SHCA_DROPPED) {
	case SHCA_NAK_RNR:
		return wait_for_receive(qp, wqe, target);
	case SHCA_NAK_INVALID_REQUEST:
		return fail(qp, wqe, SHCA_WC_REM_INV_REQ_ERR);
	case SHCA_NAK_ACCESS:
		return fail(qp, wqe, SHCA_WC_REM_ACCESS_ERR);
	case SHCA_NAK_OPERATION:
		return fail(qp, wqe, SHCA_WC_REM_OP_ERR);
	default:
		return is_flushing(qp) ? GO_ON : wait_for_ack(qp);
	}
}

bool shca_env_mw_is_idle(struct shca_requester *requester, const struct shca_region *mw)
{
	struct shca_sender *sender = &container_of(requester, struct shca_qp, requester)->sender;
	u64 filter = container_of(mw, const struct shca_mr, region)->guest_filter;
	u32 bindings = shca_load(&mw->mw_record->user) & ~SHCA_MW_GUEST_MASK;

	/* Another QP may have bound the window since we began to wait. */
	if (!sender->awaits_guests || bindings != sender->awaited_bindings)
		sender->awaited_epoch = shca_guests_new_epoch(requester->keys);
	sender->awaited_bindings = bindings;
	sender->awaits_guests =
		shca_guests_linger(requester->keys, sender->awaited_epoch, SHCA_ANY_QP, filter);
	return !sender->awaits_guests;
}

static enum progress change_window(struct shca_qp *qp, const struct shca_send_wqe *wqe)
{
	enum shca_wc_status status;

	if (!shca_mw_request(&qp->requester, wqe, &status))
		return wait_until_unblocked(qp);
	return status ? fail(qp, wqe, status) : finish(qp, wqe, status);
}

/* The process can change its queue at any time, so all work is done on a checked copy. */
static const struct shca_send_wqe *fetch(struct shca_qp *qp)
{
	struct shca_send_wqe *wqe = (void *)shca_fabric_of(shca_qp_context(qp))->scratch->wqe;

	memcpy(wqe, shca_send_entry(&qp->requester, qp->requester.head), qp->requester.stride);
	if (wqe->count >
	    (wqe->flags & SHCA_SEND_INLINE ? qp->cap.max_inline_data : qp->cap.max_send_sge)) {
		wqe->opcode = SHCA_OPCODES;
		wqe->count = 0;
	}
	return wqe;
}

static enum progress step(struct shca_qp *qp, int *turn)
{
	const struct shca_send_wqe *wqe = fetch(qp);
	struct shca_sender *sender = &qp->sender;

	if (qp->requester.offset == SHCA_OFFSET_DONE)
		return finish(qp, wqe, SHCA_WC_SUCCESS);
	if (is_flushing(qp))
		return finish(qp, wqe, SHCA_WC_WR_FLUSH_ERR);
	if (qp->attr.state == SHCA_QPS_SQD && !sender->started)
		return WAIT;
	sender->started = true;
	if (shca_qp_context(qp)->suspended)
		return wait_until_unblocked(qp);

	if (sender->timing_out) {
		sender->timing_out = false;
		if (sender->retries++ >= qp->attr.retry_cnt)
			return fail(qp, wqe, SHCA_WC_RETRY_EXC_ERR);
	}
	*turn -= PACKET_COST;
	return shca_op_is_local(wqe->opcode) ? change_window(qp, wqe) : transmit(qp, wqe, turn);
}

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

/* A program that keeps its queue full posts only just after a completion, and misses other offers.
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
	bool offered = (posting || poster_woken) && qp->seeks_link && !qp->sender.started &&
		       qp->attr.state == SHCA_QPS_RTS && give_queue(qp, doorbell, SHCA_SQ_OFFERED);

	qp->sender.offered_to_poster = !poster_woken;
	wait_for(qp, offered ? OFFER_TIME : 0);
}

void shca_sender_run(struct shca_qp *qp)
{
	struct shca_requester *requester = &qp->requester;
	/* Flushing is cheap, and callers count on a whole queue being flushed in one turn. */
	u32 steps = 2 * (requester->mask + 1) + TURN / PACKET_COST;
	u64 deadline = shca_host_now() + SHCA_TIME_SLICE;
	bool poster_woken = false;
	int turn = TURN;

	list_del_init(&qp->sender.in_waiters);
	shca_cancel(shca_qp_context(qp), &qp->sender.task);
	if (qp->resetting || shca_qp_context(qp)->closing || !take_queue(qp))
		return;

	for (; steps; steps--) {
		/* Pairs with the provider's release, after it wrote the requests. */
		u64 doorbell = shca_load_acquire(&qp->record->doorbell);
		u32 backlog = (u32)doorbell - requester->head;

		if (backlog > qp->cap.max_send_wr) {
			shca_qp_fail(qp, SHCA_EVENT_QP_FATAL);
			requester->head = doorbell;
		} else if (!backlog) {
			if (give_queue(qp, doorbell, SHCA_SQ_PROVIDER))
				return;
		} else if (poster_woken || turn <= 0 || shca_host_now() > deadline) {
			break;
		} else {
			bool wakes = wakes_poster(qp);
			u32 head = requester->head;

			if (step(qp, &turn) == WAIT)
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
	wait_for(qp, 0);
}

void shca_sender_stop(struct shca_qp *qp)
{
	list_del_init(&qp->sender.in_waiters);
	shca_cancel(shca_qp_context(qp), &qp->sender.task);
	forget_retries(&qp->sender);
	qp->sender.owns = qp->sender.started = false;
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
		/* A queue that we already have is waiting for something else. */
		if (!qp->sender.owns)
			shca_sender_wake(qp);
	} else if (qp->attr.state == SHCA_QPS_ERR) {
		shca_qp_flush_receives(qp);
	} else {
		shca_rq_wake_waiters(qp->rq);
	}
	return 0;
}
