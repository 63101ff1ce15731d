// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What becomes of the request at the head of a send queue: retries, timers, errors and flushing. */
#include "drivers/common/engine/chaos.h"
#include "drivers/common/engine/diagnose.h"
#include "drivers/common/engine/inject.h"
#include "drivers/common/engine/receiver.h"
#include "drivers/common/engine/report.h"
#include "drivers/common/engine/scratch.h"
#include "drivers/common/fabric/lanes.h"
#include "drivers/common/fabric/route.h"
#include "drivers/common/fabric/transit.h"
#include "drivers/common/management/datagram.h"
#include "drivers/common/verbs/fast_mr.h"
#include "drivers/common/verbs/log.h"
#include "drivers/common/verbs/readers.h"
#include "transport/exec/mw.h"

static bool is_flushing(const struct shca_qp *qp)
{
	return qp->attr.state != SHCA_QPS_RTS && qp->attr.state != SHCA_QPS_SQD;
}

static void forget_retries(struct shca_sender *sender)
{
	sender->retries = sender->rnr_retries = 0;
	sender->rnr_due = sender->blocked_since = 0;
	sender->timing_out = sender->awaits_readers = false;
	sender->last_member = 0;
}

static void forget_request(struct shca_sender *sender)
{
	forget_retries(sender);
	sender->drop_kind = NULL;
	sender->tell_wait_at = 0;
	sender->injected = SHCA_WC_SUCCESS;
}

void shca_sender_check_drained(struct shca_qp *qp)
{
	if (!qp->attr.sq_draining || qp->sender.started)
		return;
	qp->attr.sq_draining = false;
	if (qp->attr.notify_drained)
		shca_backend_event(shca_qp_context(qp), SHCA_EVENT_SQ_DRAINED, qp->backend_data);
}

enum shca_progress shca_sender_wait(struct shca_qp *qp, enum shca_stall stall, u64 delay)
{
	qp->sender.stall = stall;
	if (delay != SHCA_NEVER)
		shca_schedule(shca_qp_scheduler(qp), &qp->sender.task, delay);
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
	qp->sender.started = qp->pipeline.open;
	shca_sender_check_drained(qp);
	return SHCA_GO_ON;
}

static void count_failure(struct shca_transport_errors *errors, enum shca_wc_status status)
{
	errors->failed_requests++;
	errors->remote_access_errors += status == SHCA_WC_REM_ACCESS_ERR;
	errors->remote_invalid_requests += status == SHCA_WC_REM_INV_REQ_ERR;
	errors->retries_exceeded += status == SHCA_WC_RETRY_EXC_ERR;
	errors->rnr_retries_exceeded += status == SHCA_WC_RNR_RETRY_EXC_ERR;
}

/* The state changes first, so that whoever polls the error finds it changed. */
enum shca_progress shca_sender_fail(struct shca_qp *qp, const struct shca_send_wqe *wqe,
				    enum shca_wc_status status)
{
	shca_report_failure(qp, wqe, status);
	count_failure(&shca_qp_context(qp)->adapter->errors, status);
	if (qp->type == SHCA_QPT_RC) {
		shca_qp_enter_error(qp, false);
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
	return shca_sender_fail(qp, wqe, status);
}

enum shca_progress shca_sender_advance(struct shca_qp *qp, const struct shca_chunk *chunk)
{
	forget_retries(&qp->sender);
	if (!shca_qpn_is_management(qp->qpn))
		shca_count_chunk(&shca_qp_context(qp)->driver_traffic, chunk);
	if (shca_request_advance(&qp->requester, qp->record, chunk))
		return finish(qp, chunk->wqe, SHCA_WC_SUCCESS);
	return SHCA_GO_ON;
}

static enum shca_progress wait_until_unblocked(struct shca_qp *qp)
{
	return shca_sender_wait(qp, SHCA_STALL_BUSY, shca_back_off(&qp->sender.blocked_since));
}

static enum shca_progress wait_for_ack(struct shca_qp *qp)
{
	qp->sender.timing_out = true;
	return shca_sender_wait(qp, SHCA_STALL_ACK, shca_ack_timeout(qp));
}

bool shca_sender_may_retry(struct shca_qp *qp, const struct shca_send_wqe *wqe)
{
	shca_qp_context(qp)->adapter->errors.ack_timeouts++;
	if (qp->sender.retries++ < qp->attr.retry_cnt)
		return true;
	shca_sender_fail(qp, wqe, SHCA_WC_RETRY_EXC_ERR);
	return false;
}

bool shca_sender_may_await_receive(struct shca_qp *qp, const struct shca_send_wqe *wqe)
{
	qp->sender.retries = 0;
	if (qp->attr.rnr_retry == SHCA_RNR_RETRY_ENDLESS ||
	    qp->sender.rnr_retries++ < qp->attr.rnr_retry)
		return true;
	shca_sender_fail(qp, wqe, SHCA_WC_RNR_RETRY_EXC_ERR);
	return false;
}

enum shca_progress shca_sender_take_nak(struct shca_qp *qp, const struct shca_send_wqe *wqe,
					enum shca_verdict verdict)
{
	if (verdict == SHCA_NAK_INVALID_REQUEST)
		return shca_sender_fail(qp, wqe, SHCA_WC_REM_INV_REQ_ERR);
	return shca_sender_fail(
		qp, wqe, verdict == SHCA_NAK_ACCESS ? SHCA_WC_REM_ACCESS_ERR : SHCA_WC_REM_OP_ERR);
}

/* A posted receive ends the wait early, so endless retries need no timer. */
static enum shca_progress wait_for_receive(struct shca_qp *qp, const struct shca_send_wqe *wqe,
					   struct shca_qp *target)
{
	struct shca_sender *sender = &qp->sender;
	u64 now = shca_backend_now(), delay;

	/* Pairs with shca_rq_post(): the next attempt sees a new receive, or its poster rings. */
	if (!shca_exchange(&target->rq->ring.header->wanted, 1))
		return SHCA_GO_ON;

	sender->retries = 0;
	if (qp->attr.rnr_retry != SHCA_RNR_RETRY_ENDLESS) {
		if (now >= sender->rnr_due) {
			if (!shca_sender_may_await_receive(qp, wqe))
				return SHCA_GO_ON;
			sender->rnr_due = now + shca_rnr_delay(target->attr.min_rnr_timer);
		}
		delay = sender->rnr_due - now;
	} else {
		delay = shca_report_wait(qp, wqe);
		/* Another sender may give an entry back, and nobody rings for that. */
		if (target->srq)
			delay = SHCA_BLOCKED_MAX_DELAY;
	}
	list_add_tail(&sender->in_waiters, &target->rq->waiters);
	return shca_sender_wait(qp, SHCA_STALL_RECEIVE, delay);
}

/* Has the responder take the packet here and now. */
static enum shca_progress deliver(struct shca_qp *qp, struct shca_qp *target,
				  const struct shca_chunk *chunk)
{
	const struct shca_origin origin = shca_origin_of(qp);
	const struct shca_send_wqe *wqe = chunk->wqe;
	enum shca_verdict verdict = SHCA_DROPPED;

	if (shca_is_multicast(qp, &wqe->av))
		verdict = shca_multicast(qp, chunk);
	else if (shca_datagram_is_management(qp, wqe))
		verdict = shca_datagram_post(qp, chunk);
	else if (target && shca_transit_passes(qp, target,
					       shca_op_has_response(wqe->opcode) ? 1 : chunk->psns))
		verdict = shca_receive_chunk(target, &origin, chunk);

	if (verdict == SHCA_BLOCKED)
		return wait_until_unblocked(qp);
	if (verdict == SHCA_REQUESTER_COPY_ERROR)
		return shca_sender_fail(qp, wqe, SHCA_WC_LOC_PROT_ERR);
	if (verdict == SHCA_DROPPED || (verdict != SHCA_ACK && qp->type != SHCA_QPT_RC))
		shca_report_drop(qp, wqe);
	if (verdict == SHCA_ACK || qp->type != SHCA_QPT_RC)
		return shca_sender_advance(qp, chunk);

	switch (target ? verdict : SHCA_DROPPED) {
	case SHCA_NAK_RNR:
		return wait_for_receive(qp, wqe, target);
	case SHCA_NAK_INVALID_REQUEST:
	case SHCA_NAK_ACCESS:
	case SHCA_NAK_OPERATION:
		return shca_sender_take_nak(qp, wqe, verdict);
	default:
		return is_flushing(qp) ? SHCA_GO_ON : wait_for_ack(qp);
	}
}

static enum shca_progress transmit(struct shca_qp *qp, const struct shca_send_wqe *wqe, u32 tail,
				   int *turn)
{
	struct shca_payload *payload = &shca_fabric_of(shca_qp_context(qp))->scratch->payload;
	const struct shca_av *av = shca_qp_av(qp, wqe);
	bool multicast = shca_is_multicast(qp, av);
	struct shca_qp *target = NULL;
	enum shca_wc_status status;
	struct shca_chunk chunk;
	struct shca_path path;

	status = shca_request_chunk(&qp->requester, wqe, SHCA_DRIVER_CHUNK, payload, &chunk);
	if (status)
		return fail_locally(qp, wqe, status);
	shca_qp_steer(qp, av);
	if (shca_datagram_is_management(qp, wqe))
		return deliver(qp, NULL, &chunk);
	if (!multicast)
		target = shca_route(qp, &wqe->av, wqe->dest_qpn & SHCA_QPN_MASK, &path);
	if ((multicast ? shca_multicast_needs_wire(qp, av) : shca_takes_wire(qp, av, target)) ||
	    (!target && shca_goes_to_remote(qp, &wqe->av)))
		return shca_pipeline_start(qp, target, &chunk, tail, turn);

	*turn -= (int)chunk.length;
	chunk.path = &path;
	return deliver(qp, target, &chunk);
}

bool shca_env_mw_is_idle(struct shca_requester *requester, const struct shca_region *mw)
{
	struct shca_sender *sender = &container_of(requester, struct shca_qp, requester)->sender;
	u64 filter = container_of(mw, const struct shca_mr, region)->reader_filter;
	u32 bindings = shca_load(&mw->mw_record->user) & ~SHCA_MW_READER_MASK;

	/* Another QP may have bound the window since we began to wait. */
	if (!sender->awaits_readers || bindings != sender->awaited_bindings)
		sender->awaited_epoch = shca_grace_period_start(requester->keys);
	sender->awaited_bindings = bindings;
	sender->awaits_readers = shca_grace_period_pending(requester->keys, sender->awaited_epoch,
							   SHCA_ANY_QP, filter);
	return !sender->awaits_readers;
}

static enum shca_progress change_mw(struct shca_qp *qp, const struct shca_send_wqe *wqe)
{
	enum shca_wc_status status;

	if (!shca_fast_mr_request(qp, wqe, &status) &&
	    !shca_mw_request(&qp->requester, wqe, &status))
		return wait_until_unblocked(qp);
	return status ? fail_locally(qp, wqe, status) : finish(qp, wqe, status);
}

/* The process can change its queue at any time, so all work is done on a checked copy. */
const struct shca_send_wqe *shca_sender_fetch(struct shca_qp *qp, u32 position)
{
	struct shca_send_wqe *wqe = (void *)shca_fabric_of(shca_qp_context(qp))->scratch->wqe;

	memcpy(wqe, shca_send_entry(&qp->requester, position), qp->requester.stride);
	if (wqe->count >
	    (wqe->flags & SHCA_SEND_INLINE ? qp->cap.max_inline_data : qp->cap.max_send_sge)) {
		wqe->opcode = SHCA_OPCODES;
		wqe->count = 0;
	}
	return wqe;
}

/* A fault may break the QP or its device, which the next step finds. */
static enum shca_progress start(struct shca_qp *qp, const struct shca_send_wqe *wqe, u32 tail)
{
	u64 delay = shca_qp_context(qp)->chaos.on ? shca_chaos_delay(qp, tail) : 0;
	u8 status;

	if (delay)
		return shca_sender_wait(qp, SHCA_STALL_CHAOS, delay);
	qp->sender.started = true;
	status = shca_inject_request(qp, wqe);
	return status ? shca_sender_fail(qp, wqe, status) : SHCA_GO_ON;
}

enum shca_progress shca_sender_step(struct shca_qp *qp, u32 tail, int *turn)
{
	const struct shca_send_wqe *wqe = shca_sender_fetch(qp, qp->requester.head);
	struct shca_sender *sender = &qp->sender;

	shca_blame(shca_qp_context(qp), NULL);
	if (shca_qp_context(qp)->broken)
		return SHCA_WAIT;
	if (qp->requester.offset == SHCA_OFFSET_DONE)
		return finish(qp, wqe, SHCA_WC_SUCCESS);
	if (is_flushing(qp)) {
		shca_report_flush(qp, false);
		shca_chaos_forget(qp);
		return finish(qp, wqe, SHCA_WC_WR_FLUSH_ERR);
	}
	if (qp->attr.state == SHCA_QPS_SQD && !sender->started)
		return shca_sender_wait(qp, SHCA_STALL_DRAINED, SHCA_NEVER);
	if (!sender->started && qp->supervised)
		return start(qp, wqe, tail);
	sender->started = true;
	if (shca_qp_context(qp)->suspended)
		return wait_until_unblocked(qp);

	if (sender->timing_out) {
		sender->timing_out = false;
		if (!shca_sender_may_retry(qp, wqe))
			return SHCA_GO_ON;
	}
	*turn -= SHCA_PACKET_COST;
	if (qp->pipeline.open)
		return shca_pipeline_step(qp, tail, turn);
	return shca_op_is_local(wqe->opcode) ? change_mw(qp, wqe) : transmit(qp, wqe, tail, turn);
}

void shca_sender_forget(struct shca_qp *qp)
{
	forget_request(&qp->sender);
	shca_chaos_forget(qp);
	qp->sender.started = false;
}
