// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What becomes of the request at the head of a send queue: retries, timers, errors and flushing. */
#include "drivers/common/sender.h"

#include "transport/mw.h"

#define BLOCKED_MIN_DELAY (10 * SHCA_MICROSECOND)
#define BLOCKED_MAX_DELAY (10 * SHCA_MILLISECOND)
#define PATIENCE (100 * SHCA_MILLISECOND)
#define ACK_TIMEOUT_UNIT 4096ULL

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

static void forget_request(struct shca_sender *sender)
{
	forget_retries(sender);
	sender->drop_kind = NULL;
	sender->tell_wait_at = 0;
}

void shca_sender_check_drained(struct shca_qp *qp)
{
	if (!qp->attr.sq_draining || qp->sender.started)
		return;
	qp->attr.sq_draining = false;
	if (qp->attr.notify_drained)
		shca_host_event(shca_qp_context(qp), SHCA_EVENT_SQ_DRAINED, qp->host_data);
}

enum shca_progress shca_sender_wait(struct shca_qp *qp, enum shca_stall stall, u64 delay)
{
	qp->sender.stall = stall;
	if (delay != SHCA_NEVER)
		shca_schedule(shca_qp_context(qp), &qp->sender.task, delay);
	return SHCA_WAIT;
}

static enum shca_progress finish(struct shca_qp *qp, const struct shca_send_wqe *wqe,
				 enum shca_wc_status status)
{
	struct shca_requester *requester = &qp->requester;

	forget_request(&qp->sender);
	if (!shca_request_complete(requester, wqe, shca_request_length(wqe), status)) {
		requester->head++;
		requester->offset = 0;
		shca_cq_overrun(qp->send_cq);
	}
	qp->sender.started = false;
	shca_sender_check_drained(qp);
	return SHCA_GO_ON;
}

/* The state changes first, so that whoever polls the error finds it changed. */
static enum shca_progress fail(struct shca_qp *qp, const struct shca_send_wqe *wqe,
			       enum shca_wc_status status)
{
	shca_report_failure(qp, wqe, status);
	if (qp->type == SHCA_QPT_RC) {
		shca_qp_enter_error(qp);
	} else if (!is_flushing(qp)) {
		qp->attr.sq_draining = false;
		qp->attr.state = SHCA_QPS_SQE;
		shca_qp_changed(qp);
	}
	return finish(qp, wqe, status);
}

static enum shca_progress fail_locally(struct shca_qp *qp, const struct shca_send_wqe *wqe,
				       enum shca_wc_status status)
{
	shca_diagnose_request(qp, wqe, status);
	return fail(qp, wqe, status);
}

static enum shca_progress advance(struct shca_qp *qp, const struct shca_packet *packet)
{
	forget_retries(&qp->sender);
	shca_count_packet(&shca_qp_context(qp)->driver_traffic, packet);
	if (shca_request_advance(&qp->requester, qp->record, packet))
		return finish(qp, packet->wqe, SHCA_WC_SUCCESS);
	return SHCA_GO_ON;
}

static u64 time_blocked(const struct shca_sender *sender)
{
	return sender->blocked_since ? shca_host_now() - sender->blocked_since : 0;
}

static enum shca_progress wait_until_unblocked(struct shca_qp *qp)
{
	u64 delay = BLOCKED_MIN_DELAY + time_blocked(&qp->sender) / 2;

	if (!qp->sender.blocked_since)
		qp->sender.blocked_since = shca_host_now();
	return shca_sender_wait(qp, SHCA_STALL_BUSY, min_t(u64, delay, BLOCKED_MAX_DELAY));
}

/* A time-out of 0 is endless. */
static enum shca_progress wait_for_ack(struct shca_qp *qp)
{
	qp->sender.timing_out = true;
	return shca_sender_wait(qp, SHCA_STALL_ACK,
				qp->attr.timeout ? ACK_TIMEOUT_UNIT << qp->attr.timeout :
						   SHCA_NEVER);
}

/* A posted receive ends the wait early, so endless retries need no timer. */
static enum shca_progress wait_for_receive(struct shca_qp *qp, const struct shca_send_wqe *wqe,
					   struct shca_qp *target)
{
	struct shca_sender *sender = &qp->sender;
	u64 now = shca_host_now(), delay;

	/* Pairs with shca_rq_post(): the next attempt sees a new receive, or its poster rings. */
	if (!shca_exchange(&target->rq->ring.header->wanted, 1))
		return SHCA_GO_ON;

	sender->retries = 0;
	if (qp->attr.rnr_retry != SHCA_RNR_RETRY_ENDLESS) {
		if (now >= sender->rnr_due) {
			if (sender->rnr_retries++ >= qp->attr.rnr_retry)
				return fail(qp, wqe, SHCA_WC_RNR_RETRY_EXC_ERR);
			sender->rnr_due = now + rnr_delay(target->attr.min_rnr_timer);
		}
		delay = sender->rnr_due - now;
	} else {
		delay = shca_report_wait(qp, wqe);
		/* Another sender may give an entry back, and nobody rings for that. */
		if (target->srq)
			delay = BLOCKED_MAX_DELAY;
	}
	list_add_tail(&sender->in_waiters, &target->rq->waiters);
	return shca_sender_wait(qp, SHCA_STALL_RECEIVE, delay);
}

static enum shca_progress transmit(struct shca_qp *qp, const struct shca_send_wqe *wqe, int *turn)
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
		return fail_locally(qp, wqe, status);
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
	if (verdict == SHCA_DROPPED || (verdict != SHCA_ACK && qp->type != SHCA_QPT_RC))
		shca_report_drop(qp, wqe);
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
		return is_flushing(qp) ? SHCA_GO_ON : wait_for_ack(qp);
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

static enum shca_progress change_window(struct shca_qp *qp, const struct shca_send_wqe *wqe)
{
	enum shca_wc_status status;

	if (!shca_mw_request(&qp->requester, wqe, &status))
		return wait_until_unblocked(qp);
	return status ? fail_locally(qp, wqe, status) : finish(qp, wqe, status);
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

enum shca_progress shca_sender_step(struct shca_qp *qp, u32 tail, int *turn)
{
	const struct shca_send_wqe *wqe = fetch(qp);
	struct shca_sender *sender = &qp->sender;

	shca_blame(shca_qp_context(qp), NULL);
	if (qp->requester.offset == SHCA_OFFSET_DONE)
		return finish(qp, wqe, SHCA_WC_SUCCESS);
	if (is_flushing(qp)) {
		shca_report_flush(qp, false);
		return finish(qp, wqe, SHCA_WC_WR_FLUSH_ERR);
	}
	if (qp->attr.state == SHCA_QPS_SQD && !sender->started)
		return shca_sender_wait(qp, SHCA_STALL_DRAINED, SHCA_NEVER);
	sender->started = true;
	if (shca_qp_context(qp)->suspended)
		return wait_until_unblocked(qp);

	if (sender->timing_out) {
		sender->timing_out = false;
		if (sender->retries++ >= qp->attr.retry_cnt)
			return fail(qp, wqe, SHCA_WC_RETRY_EXC_ERR);
	}
	*turn -= SHCA_PACKET_COST;
	return shca_op_is_local(wqe->opcode) ? change_window(qp, wqe) : transmit(qp, wqe, turn);
}

void shca_sender_forget(struct shca_qp *qp)
{
	forget_request(&qp->sender);
	qp->sender.started = false;
}
