// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/common/engine/inject.h"

#include "drivers/common/verbs/log.h"
#include "drivers/common/verbs/xrc_readers.h"

bool shca_qp_break(struct shca_qp *qp)
{
	if (qp->attr.state == SHCA_QPS_RESET || qp->attr.state == SHCA_QPS_ERR ||
	    shca_qp_context(qp)->closing)
		return false;
	shca_qp_set_error_cause(qp, SHCA_INJECTED);
	shca_explain(shca_qp_context(qp), qp->qpn,
		     "the QP goes to ERR with IBV_EVENT_QP_FATAL: " SHCA_INJECTED);
	shca_qp_fail(qp, SHCA_EVENT_QP_FATAL);
	return true;
}

bool shca_cq_break(struct shca_cq *cq)
{
	struct shca_qp *qp;

	if (cq->overrun || cq->context->closing)
		return false;
	cq->overrun = true;
	shca_explain(cq->context, SHCA_NO_QPN, "a CQ fails with IBV_EVENT_CQ_ERR: " SHCA_INJECTED);
	shca_backend_event(cq->context, SHCA_EVENT_CQ_ERR, cq->backend_data);
	list_for_each_entry(qp, &cq->context->qps, in_context)
		if (qp->send_cq == cq || qp->recv_cq == cq)
			shca_qp_break(qp);
	return true;
}

bool shca_srq_break(struct shca_srq *srq)
{
	struct shca_context *context = srq->pd->context;
	struct shca_qp *qp;

	if (srq->broken || context->closing)
		return false;
	srq->broken = true;
	shca_explain(context, SHCA_NO_QPN, "an SRQ fails with IBV_EVENT_SRQ_ERR: " SHCA_INJECTED);
	shca_backend_event(context, SHCA_EVENT_SRQ_ERR, srq->backend_data);
	list_for_each_entry(qp, &context->qps, in_context)
		if (qp->srq == srq)
			shca_qp_break(qp);
	if (srq->xrcd)
		shca_xrc_end_grants(context);
	shca_rq_wake_waiters(&srq->rq);
	return true;
}

bool shca_context_break(struct shca_context *context)
{
	if (context->closing)
		return false;
	context->broken = true;
	shca_context_start_closing(context);
	if (!context->backend_data)
		return true;
	shca_explain(context, SHCA_NO_QPN,
		     "the device fails with IBV_EVENT_DEVICE_FATAL: " SHCA_INJECTED);
	shca_backend_event(context, SHCA_EVENT_DEVICE_FATAL, NULL);
	return true;
}

bool shca_qp_is_flushing(const struct shca_qp *qp)
{
	return qp->attr.state == SHCA_QPS_ERR &&
	       (shca_task_is_scheduled(&qp->flush_task) || shca_task_is_scheduled(&qp->sq.task));
}

/* It is the responder that has to bring such a status about. */
static bool is_remote(u8 status)
{
	return status == SHCA_WC_REM_INV_REQ_ERR || status == SHCA_WC_REM_ACCESS_ERR ||
	       status == SHCA_WC_REM_OP_ERR;
}

/* Only a request that waits for an answer can get a bad one, or none. */
bool shca_work_can_fail_with(const struct shca_work *work, u8 status)
{
	bool is_about_answer = is_remote(status) || status == SHCA_WC_BAD_RESP_ERR ||
			       status == SHCA_WC_RETRY_EXC_ERR ||
			       status == SHCA_WC_RNR_RETRY_EXC_ERR;

	return work->is_receive || !is_about_answer ||
	       (work->qp->type == SHCA_QPT_RC && !shca_op_is_local(work->opcode));
}

static struct shca_injector *injector_of(const struct shca_qp *qp)
{
	return shca_fabric_of(shca_qp_context(qp))->injector;
}

u8 shca_inject_request(struct shca_qp *qp, const struct shca_send_wqe *wqe)
{
	const struct shca_work work = { qp, shca_qp_context(qp), false, wqe->opcode };
	struct shca_injector *injector = injector_of(qp);
	u8 status = SHCA_WC_SUCCESS;

	if (!injector)
		return status;
	injector->foresee(injector, &work, &status);
	injector->count(injector, &work);
	if (is_remote(status) && !qp->endpoint.remote) {
		qp->sq.injected = status;
		return SHCA_WC_SUCCESS;
	}
	/* Nothing is flushed from a QP that works. */
	if (status == SHCA_WC_WR_FLUSH_ERR)
		shca_qp_break(qp);

	return status;
}

bool shca_inject_spares(struct shca_qp *qp, const struct shca_send_wqe *wqe)
{
	const struct shca_work work = { qp, shca_qp_context(qp), false, wqe->opcode };
	const struct shca_injector *injector = injector_of(qp);
	u8 status;

	return !qp->sq.injected && !(injector && injector->foresee(injector, &work, &status));
}

static enum shca_verdict answer_to(u8 receive_status)
{
	switch (receive_status) {
	case SHCA_WC_LOC_LEN_ERR:
	case SHCA_WC_REM_INV_REQ_ERR:
		return SHCA_NAK_INVALID_REQUEST;
	case SHCA_WC_LOC_ACCESS_ERR:
	case SHCA_WC_REM_ACCESS_ERR:
		return SHCA_NAK_ACCESS;
	case SHCA_WC_WR_FLUSH_ERR:
		return SHCA_DROPPED;
	default:
		return SHCA_NAK_OPERATION;
	}
}

static enum shca_verdict fail_receive(struct shca_qp *qp, u8 status)
{
	return shca_respond_error(&qp->responder, &qp->delivery, status) ?: answer_to(status);
}

/* A responder refuses a SEND because of its receive, which then fails too. */
static enum shca_verdict refuse_request(struct shca_qp *qp, const struct shca_chunk *chunk,
					u8 status)
{
	bool is_invalid = status == SHCA_WC_REM_INV_REQ_ERR;

	if (status == SHCA_WC_REM_ACCESS_ERR)
		return SHCA_NAK_ACCESS;
	if (shca_op_is_send(chunk->opcode))
		return fail_receive(qp, is_invalid ? SHCA_WC_LOC_LEN_ERR : SHCA_WC_LOC_PROT_ERR);
	return is_invalid ? SHCA_NAK_INVALID_REQUEST : SHCA_NAK_OPERATION;
}

void shca_inject_count_receive(struct shca_qp *qp, const struct shca_chunk *chunk)
{
	const struct shca_work work = { qp, qp->responder.keys, true, chunk->opcode };
	struct shca_injector *injector = injector_of(qp);

	if (injector)
		injector->count(injector, &work);
}

/* Returns the status with which the receive that the request completes is to fail, or 0. */
static u8 foresee_receive(struct shca_qp *qp, const struct shca_chunk *chunk)
{
	const struct shca_work work = { qp, qp->responder.keys, true, chunk->opcode };
	u8 status = SHCA_WC_SUCCESS;

	if (shca_op_takes_receive(chunk->opcode) && chunk->last)
		injector_of(qp)->foresee(injector_of(qp), &work, &status);
	return status;
}

bool shca_inject_response(struct shca_qp *qp, const struct shca_chunk *chunk,
			  enum shca_verdict *verdict)
{
	u8 status;

	if (!injector_of(qp) || (qp->type == SHCA_QPT_UD && chunk->key != qp->responder.qkey))
		return false;
	if (shca_op_takes_receive(chunk->opcode) && qp->srq && qp->srq->broken) {
		*verdict = SHCA_NAK_OPERATION;
	} else if (chunk->injected) {
		*verdict = refuse_request(qp, chunk, chunk->injected);
	} else {
		status = foresee_receive(qp, chunk);
		if (!status)
			return false;
		*verdict = fail_receive(qp, status);
		if (qp->delivery.completed)
			shca_inject_count_receive(qp, chunk);
		if (qp->delivery.completed && status == SHCA_WC_WR_FLUSH_ERR)
			shca_qp_break(qp);
	}
	if (*verdict != SHCA_NAK_RNR)
		shca_cause_set(qp->delivery.cause, SHCA_INJECTED);
	return true;
}
