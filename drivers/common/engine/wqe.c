// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What becomes of the request at the head of a send queue, apart from its packets. */
#include "drivers/common/engine/inject.h"
#include "drivers/common/engine/internal.h"
#include "drivers/common/verbs/chaos.h"
#include "drivers/common/verbs/fast_mr.h"
#include "drivers/common/verbs/readers.h"
#include "transport/exec/mw.h"

static bool is_flushing(const struct shca_qp *qp)
{
	return qp->attr.state != SHCA_QPS_RTS && qp->attr.state != SHCA_QPS_SQD;
}

/* The state changes first, so that whoever polls the error finds it changed. */
static void fail(struct shca_qp *qp, enum shca_wc_status status, const struct shca_cause *cause)
{
	shca_explain_failure(qp, status, cause);
	if (qp->type == SHCA_QPT_RC) {
		shca_qp_enter_error(qp, false);
	} else if (!is_flushing(qp)) {
		qp->attr.sq_draining = false;
		qp->attr.state = SHCA_QPS_SQE;
		shca_qp_changed(qp);
	}
}

void shca_wqe_complete(struct shca_rc *rc, const struct shca_send_wqe *wqe,
		       enum shca_wc_status status, const struct shca_cause *cause)
{
	struct shca_qp *qp = shca_qp_of(rc);
	struct shca_requester *requester = &qp->requester;

	/* A timer may run out after the device has died. */
	if (status && shca_qp_context(qp)->broken && !cause)
		return;
	if (status && (status != SHCA_WC_WR_FLUSH_ERR || cause))
		fail(qp, status, cause);
	shca_sq_forget_request(qp);
	if (!shca_request_complete(requester, wqe->opcode, wqe->flags, shca_request_length(wqe),
				   status)) {
		requester->head++;
		requester->offset = 0;
		shca_cq_overrun(qp->send_cq);
	}
	qp->sq.started = !shca_rc_is_idle(rc);
	shca_sq_check_drained(qp);
}

static bool finish(struct shca_qp *qp, enum shca_wc_status status, const struct shca_cause *cause)
{
	shca_rc_complete(&qp->rc, status, cause);
	return true;
}

bool shca_env_mw_is_idle(struct shca_requester *requester, const struct shca_region *mw)
{
	struct shca_sq *sq = &container_of(requester, struct shca_qp, requester)->sq;
	u64 filter = container_of(mw, const struct shca_mr, region)->reader_filter;
	u32 bindings = shca_load(&mw->mw_record->user) & ~SHCA_MW_READER_MASK;

	/* Another QP may have bound the window since we began to wait. */
	if (!sq->awaits_readers || bindings != sq->awaited_bindings)
		sq->awaited_epoch = shca_grace_period_start(requester->keys);
	sq->awaited_bindings = bindings;
	sq->awaits_readers =
		shca_grace_period_pending(requester->keys, sq->awaited_epoch, SHCA_ANY_QP, filter);
	return !sq->awaits_readers;
}

/* A bind, an invalidation or a fast registration, which sends nothing. */
static bool run_local(struct shca_qp *qp)
{
	const struct shca_send_wqe *wqe = shca_sq_head(qp);
	struct shca_cause cause = {};
	enum shca_wc_status status;

	if (!shca_fast_mr_request(qp, wqe, &status, &cause) &&
	    !shca_mw_request(&qp->requester, wqe, &status, &cause))
		return shca_sq_back_off(qp);
	return finish(qp, status, &cause);
}

/* Each request waits here before it is first sent, whether from the head or ahead of that. */
static bool release_next(struct shca_qp *qp, u32 tail)
{
	u32 position = shca_rc_position(&qp->rc);
	u64 delay;

	if (position == tail || shca_has_requests(position, qp->sq.released_tail, tail))
		return true;
	delay = shca_chaos_delay(qp, tail);
	if (delay)
		return shca_sq_wait(qp, SHCA_STALL_CHAOS, delay);
	qp->sq.released_tail = position + 1;
	return true;
}

/* A fault may break the QP or its device, which the next step finds. */
static bool start_supervised(struct shca_qp *qp)
{
	static const struct shca_cause injected = { .text = SHCA_INJECTED };
	u8 status;

	qp->sq.started = true;
	status = shca_inject_request(qp, shca_sq_head(qp));
	return !status || finish(qp, status, &injected);
}

static bool send(struct shca_qp *qp, u32 tail)
{
	shca_transmit_date_requests(qp, tail);
	switch (shca_rc_send(&qp->rc, tail)) {
	case SHCA_RC_WAIT_ANSWER:
		qp->endpoint.request_flow.ready_since = 0;
		return shca_sq_wait(qp, SHCA_STALL_ACK, SHCA_NEVER);
	case SHCA_RC_WAIT_RECEIVE:
		shca_store(&qp->record->last_not_ready, qp->requester.head + 1);
		return shca_sq_wait(qp, SHCA_STALL_RECEIVE, SHCA_NEVER);
	case SHCA_RC_WAIT_LINK:
		return false;
	default:
		return true;
	}
}

bool shca_wqe_step(struct shca_qp *qp, u32 tail)
{
	struct shca_sq *sq = &qp->sq;

	if (shca_qp_context(qp)->broken)
		return false;
	/* The provider has run it, and found no room for its completion. */
	if (qp->requester.offset == SHCA_OFFSET_DONE)
		return finish(qp, SHCA_WC_SUCCESS, NULL);
	if (is_flushing(qp)) {
		shca_explain_flush(qp, false);
		shca_chaos_forget(qp);
		return finish(qp, SHCA_WC_WR_FLUSH_ERR, NULL);
	}
	if (qp->attr.state == SHCA_QPS_SQD && !sq->started)
		return shca_sq_wait(qp, SHCA_STALL_DRAINED, SHCA_NEVER);
	if (qp->supervised && !release_next(qp, tail))
		return false;
	if (!sq->started && qp->supervised)
		return start_supervised(qp);
	sq->started = true;
	if (shca_qp_context(qp)->suspended)
		return shca_sq_back_off(qp);

	sq->turn -= SHCA_STEP_COST;
	if (shca_rc_is_idle(&qp->rc) && shca_op_is_local(shca_sq_head(qp)->opcode))
		return run_local(qp);
	return send(qp, tail);
}
