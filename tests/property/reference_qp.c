// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A QP's states, and the completions that it owes. */
#include "tests/property/reference.h"

static bool goes(const struct qp *qp, enum ibv_qp_state to, enum ibv_qp_state first,
		 enum ibv_qp_state second)
{
	return qp->attr.qp_state == first && to == second;
}

bool reference_transition(const struct qp *qp, enum ibv_qp_state to, int *required, int *optional)
{
	const int rights = qp->type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS;
	const int if_rc = qp->type == IBV_QPT_RC ? ~0 : 0;
	const int running = IBV_QP_CUR_STATE | rights | (if_rc & IBV_QP_MIN_RNR_TIMER);
	const int port = IBV_QP_PKEY_INDEX | IBV_QP_PORT;
	const enum ibv_qp_state from = qp->attr.qp_state;

	*required = to <= IBV_QPS_RTS && to == from + 1 ? required_mask(qp->ibv->qp_type, to) : 0;
	*optional = 0;
	if (goes(qp, to, IBV_QPS_INIT, IBV_QPS_INIT))
		*optional = port | rights;
	else if (goes(qp, to, IBV_QPS_INIT, IBV_QPS_RTR))
		*optional = IBV_QP_PKEY_INDEX | rights;
	else if (to == IBV_QPS_RTS && from >= IBV_QPS_RTR && from <= IBV_QPS_SQE)
		*optional = running;
	else if (goes(qp, to, IBV_QPS_RTS, IBV_QPS_SQD))
		*optional = IBV_QP_EN_SQD_ASYNC_NOTIFY;
	else if (goes(qp, to, IBV_QPS_SQD, IBV_QPS_SQD))
		*optional = port | rights | (qp->type == IBV_QPT_UD ? 0 : IBV_QP_AV) |
			    (if_rc & (IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
				      IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_MAX_DEST_RD_ATOMIC |
				      IBV_QP_MIN_RNR_TIMER));
	else
		return *required || to == IBV_QPS_RESET ||
		       (to == IBV_QPS_ERR && from != IBV_QPS_RESET);
	return true;
}

static bool has_wrong_value(const struct qp *qp, const struct ibv_qp_attr *attr, int mask)
{
	return ((mask & IBV_QP_CUR_STATE) && attr->cur_qp_state != qp->attr.qp_state) ||
	       ((mask & IBV_QP_PORT) && attr->port_num != PORT) ||
	       ((mask & IBV_QP_PKEY_INDEX) && attr->pkey_index) ||
	       ((mask & IBV_QP_MAX_QP_RD_ATOMIC) && attr->max_rd_atomic > MAX_RD_ATOMIC) ||
	       ((mask & IBV_QP_MAX_DEST_RD_ATOMIC) && attr->max_dest_rd_atomic > MAX_RD_ATOMIC);
}

static void apply(struct ibv_qp_attr *own, const struct ibv_qp_attr *attr, int mask)
{
#define TAKE(bit, member) (own->member = mask & IBV_QP_##bit ? attr->member : own->member)
	TAKE(STATE, qp_state);
	TAKE(ACCESS_FLAGS, qp_access_flags);
	TAKE(QKEY, qkey);
	TAKE(AV, ah_attr);
	TAKE(PATH_MTU, path_mtu);
	TAKE(DEST_QPN, dest_qp_num);
	TAKE(RQ_PSN, rq_psn);
	TAKE(SQ_PSN, sq_psn);
	TAKE(TIMEOUT, timeout);
	TAKE(RNR_RETRY, rnr_retry);
	TAKE(MAX_DEST_RD_ATOMIC, max_dest_rd_atomic);
#undef TAKE
}

/* Each half of an XRC connection ignores the other's attributes. */
static int ignored_by(const struct qp *qp)
{
	if (is_xrc_target(qp))
		return IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
	return is_xrc_initiator(qp) ? IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER : 0;
}

int reference_modify(struct qp *qp, const struct ibv_qp_attr *attr, int mask)
{
	const enum ibv_qp_state to = mask & IBV_QP_STATE ? attr->qp_state : qp->attr.qp_state;
	int required, optional;

	qp->touched = true;
	mask &= ~ignored_by(qp);
	if (!reference_transition(qp, to, &required, &optional) || (required & ~mask) ||
	    (mask & ~(IBV_QP_STATE | required | optional)) || has_wrong_value(qp, attr, mask))
		return EINVAL;

	if (to == IBV_QPS_RESET)
		reference_reset(qp);
	else if (to == IBV_QPS_ERR)
		reference_enter_error(qp);
	else
		apply(&qp->attr, attr, mask);
	if ((mask & IBV_QP_EN_SQD_ASYNC_NOTIFY) && attr->en_sqd_async_notify)
		push(qp->side->events, (struct event){ IBV_EVENT_SQ_DRAINED, qp->ibv });
	return 0;
}

void reference_enter_error(struct qp *qp)
{
	if (qp->attr.qp_state == IBV_QPS_ERR)
		return;
	qp->attr.qp_state = IBV_QPS_ERR;
	if (qp->srq && !is_xrc_target(qp))
		push(qp->side->events, (struct event){ IBV_EVENT_QP_LAST_WQE_REACHED, qp->ibv });
	reference_flush_receives(qp);
}

/* A message whose completion is dropped may be in its buffer or not. */
void reference_drop_receives(struct side *side, struct rq *rq, struct stream *stream)
{
	while (stream->due.count) {
		const unsigned int slot = stream->due.at[0].slot;
		const struct range range = slot_range(slot);

		if (side->slots[slot] == SLOT_FILLED)
			memcpy(side->expected + range.offset, side->memory + range.offset,
			       range.length);
		reference_retire_receive(side, rq, stream);
	}
}

void reference_reset(struct qp *qp)
{
	reference_drop_receives(qp->side, qp->rq, &qp->receives);
	while (qp->own_rq.posted.count)
		qp->side->slots[pop(qp->own_rq.posted).slot] = SLOT_FREE;
	qp->own_rq.unpolled = qp->sends.due.count = qp->sq.count = 0;
	qp->posted = qp->retired = 0;
	qp->established = false;
	qp->attr = (struct ibv_qp_attr){ .qp_state = IBV_QPS_RESET };
}

struct qp *reference_find_qp(const struct ibv_ah_attr *address, uint32_t qpn)
{
	for (EACH(side, world.sides))
		for (EACH(qp, side->qps))
			if (qp->ibv && qp->qpn == qpn && reference_reaches(address, side))
				return qp;
	return NULL;
}

struct qp *reference_peer(const struct qp *qp)
{
	struct ibv_ah_attr address = qp->attr.ah_attr;

	address.dlid = world.lid;
	return reference_find_qp(&address, qp->attr.dest_qp_num);
}

void reference_complete(struct stream *stream, struct completion completion, bool solicited)
{
	struct cq *cq = stream->cq;

	push(stream->due, completion);
	if (cq->arming == ARMED ||
	    (cq->arming == ARMED_FOR_SOLICITED && (solicited || completion.wc.status))) {
		cq->arming = UNARMED;
		cq->event_due = true;
	}
}

void reference_retire_send(struct qp *qp)
{
	qp->retired = pop(qp->sends.due).position + 1;
}

void reference_retire_receive(struct side *side, struct rq *rq, struct stream *stream)
{
	rq->unpolled--;
	side->slots[pop(stream->due).slot] = SLOT_FREE;
}
