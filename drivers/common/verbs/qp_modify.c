// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The QP state machine, and the attributes that each of its transitions takes. */
#include "drivers/common/fabric/gateway.h"
#include "drivers/common/verbs/chaos.h"
#include "drivers/common/verbs/log.h"
#include "transport/explain/checks.h"

#define PATH_MIGRATED 0

#define refuse(why, err, ...) (shca_text_add(why, __VA_ARGS__), (err))

#define IDENTITY (SHCA_QP_PKEY_INDEX | SHCA_QP_PORT)
#define PEER (SHCA_QP_AV | SHCA_QP_PATH_MTU | SHCA_QP_DEST_QPN | SHCA_QP_RQ_PSN)
#define RC_RESPONDER (SHCA_QP_MAX_DEST_RD_ATOMIC | SHCA_QP_MIN_RNR_TIMER)
#define RC_REQUESTER \
	(SHCA_QP_TIMEOUT | SHCA_QP_RETRY_CNT | SHCA_QP_RNR_RETRY | SHCA_QP_MAX_RD_ATOMIC)
#define MIGRATION (SHCA_QP_ALT_PATH | SHCA_QP_PATH_MIG_STATE)
#define RIGHTS (SHCA_QP_ACCESS_FLAGS | SHCA_QP_QKEY)
#define WHILE_RUNNING (SHCA_QP_CUR_STATE | RIGHTS | MIGRATION | SHCA_QP_MIN_RNR_TIMER)

struct transition {
	u8 from, to;
	u32 required, optional;
};

/* The masks are for all types at once; attributes_of() says which of them a type has. */
static const struct transition transitions[] = {
	{ SHCA_QPS_RESET, SHCA_QPS_INIT, IDENTITY | RIGHTS, 0 },
	{ SHCA_QPS_INIT, SHCA_QPS_INIT, 0, IDENTITY | RIGHTS },
	{ SHCA_QPS_INIT, SHCA_QPS_RTR, PEER | RC_RESPONDER,
	  SHCA_QP_PKEY_INDEX | RIGHTS | SHCA_QP_ALT_PATH },
	{ SHCA_QPS_RTR, SHCA_QPS_RTS, SHCA_QP_SQ_PSN | RC_REQUESTER, WHILE_RUNNING },
	{ SHCA_QPS_RTS, SHCA_QPS_RTS, 0, WHILE_RUNNING },
	{ SHCA_QPS_RTS, SHCA_QPS_SQD, 0, SHCA_QP_EN_SQD_ASYNC_NOTIFY },
	{ SHCA_QPS_SQD, SHCA_QPS_RTS, 0, WHILE_RUNNING },
	{ SHCA_QPS_SQD, SHCA_QPS_SQD, 0,
	  IDENTITY | RIGHTS | MIGRATION | SHCA_QP_AV | RC_REQUESTER | RC_RESPONDER },
	{ SHCA_QPS_SQE, SHCA_QPS_RTS, 0, SHCA_QP_CUR_STATE | RIGHTS },
};

/* Programs may give each half of an XRC connection all of RC's attributes. */
static u32 ignored_by(const struct shca_qp *qp)
{
	if (qp->xrcd)
		return RC_REQUESTER & ~SHCA_QP_TIMEOUT;
	return qp->xrc_initiator ? RC_RESPONDER : 0;
}

static u32 attributes_of(const struct shca_qp *qp)
{
	u32 all = IDENTITY | SHCA_QP_CUR_STATE | SHCA_QP_SQ_PSN | SHCA_QP_EN_SQD_ASYNC_NOTIFY;
	u32 connected = all | SHCA_QP_ACCESS_FLAGS | PEER | MIGRATION;

	/* These get their port when they are created. */
	if (shca_qpn_is_management(qp->qpn))
		return (all & ~SHCA_QP_PORT) | SHCA_QP_QKEY;
	if (qp->type == SHCA_QPT_UD)
		return all | SHCA_QP_QKEY;
	return qp->type == SHCA_QPT_UC ?
		       connected :
		       (connected | RC_RESPONDER | RC_REQUESTER) & ~ignored_by(qp);
}

static const struct transition *find_transition(u32 from, u32 to)
{
	static const struct transition with_no_attributes;

	if (to == SHCA_QPS_RESET || (to == SHCA_QPS_ERR && from != SHCA_QPS_RESET))
		return &with_no_attributes;
	for (size_t i = 0; i < ARRAY_SIZE(transitions); i++)
		if (transitions[i].from == from && transitions[i].to == to)
			return &transitions[i];
	return NULL;
}

static int check_transition(const struct shca_qp *qp, u32 to, u32 mask, struct shca_text *why)
{
	const struct transition *step = find_transition(qp->attr.state, to);
	u32 own = attributes_of(qp), lacking, extra;

	if (!step)
		return refuse(why, -EINVAL, "a QP cannot go from %s to %s%s",
			      shca_state_name(qp->attr.state), shca_state_name(to),
			      mask & SHCA_QP_STATE ? "" : ", and the mask has no IBV_QP_STATE");
	lacking = step->required & own & ~mask;
	extra = mask & ~(SHCA_QP_STATE | ((step->required | step->optional) & own));
	if (!lacking && !extra)
		return 0;

	shca_text_add(why, "%s from %s to %s%s", shca_qp_type_name(shca_qp_full_type(qp)),
		      shca_state_name(qp->attr.state), shca_state_name(to),
		      lacking ? " lacks " : "");
	shca_text_add_qp_attrs(why, lacking);
	shca_text_add(why, "%s%s", lacking && extra ? " and" : "", extra ? " must not have " : "");
	shca_text_add_qp_attrs(why, extra);
	return -EINVAL;
}

static int check_path(const struct shca_qp *qp, const struct shca_qp_attr *attr, u32 mask,
		      struct shca_text *why)
{
	const struct shca_port *port = &shca_qp_context(qp)->adapter->port;
	const struct shca_av *av = &attr->av;

	if (((mask & SHCA_QP_PORT) && shca_check_port(attr->port, SHCA_PORTS, why)) ||
	    ((mask & SHCA_QP_AV) &&
	     shca_check_av(av, SHCA_PORTS, port->gid_table_length, port->ethernet,
			   &port->gids[av->gid_index % ARRAY_SIZE(port->gids)], why)))
		return -EINVAL;
	if ((mask & SHCA_QP_PKEY_INDEX) && attr->pkey_index >= port->pkey_table_length)
		return refuse(why, -EINVAL, "pkey_index is %u, and the highest is %u",
			      attr->pkey_index, port->pkey_table_length - 1);
	if ((mask & SHCA_QP_PATH_MTU) &&
	    (attr->path_mtu < SHCA_MTU_256 || attr->path_mtu > port->mtu))
		return refuse(why, -EINVAL,
			      "path_mtu is %u, and must be from IBV_MTU_256 (1) to IBV_MTU_%u (%u)",
			      attr->path_mtu, 128U << port->mtu, port->mtu);
	return 0;
}

static int check_values(const struct shca_qp *qp, const struct shca_qp_attr *attr, u32 mask,
			struct shca_text *why)
{
	if ((mask & SHCA_QP_CUR_STATE) && attr->cur_state != qp->attr.state)
		return refuse(why, -EINVAL, "cur_qp_state is %s, but the QP is in %s",
			      shca_state_name(attr->cur_state), shca_state_name(qp->attr.state));
	if (check_path(qp, attr, mask, why))
		return -EINVAL;
	if ((mask & SHCA_QP_MAX_RD_ATOMIC) && attr->max_rd_atomic > SHCA_MAX_RD_ATOMIC)
		return refuse(why, -EINVAL, "max_rd_atomic is %u, above the device's %u",
			      attr->max_rd_atomic, SHCA_MAX_RD_ATOMIC);
	if ((mask & SHCA_QP_MAX_DEST_RD_ATOMIC) && attr->max_dest_rd_atomic > SHCA_MAX_RD_ATOMIC)
		return refuse(why, -EINVAL, "max_dest_rd_atomic is %u, above the device's %u",
			      attr->max_dest_rd_atomic, SHCA_MAX_RD_ATOMIC);
	if ((mask & SHCA_QP_ALT_PATH) ||
	    ((mask & SHCA_QP_PATH_MIG_STATE) && attr->path_mig_state != PATH_MIGRATED))
		return refuse(why, -EOPNOTSUPP, "the device has no alternate paths");
	return 0;
}

static int refuse_after_failure(const struct shca_qp *qp, struct shca_text *why)
{
	return refuse(why, -EINVAL, "a request has just failed, and left the QP in %s",
		      shca_state_name(qp->attr.state));
}

/* Counts and timers are cut to the width of their fields, as on mlx5: libfabric relies on it. */
static void apply(struct shca_qp *qp, const struct shca_qp_attr *attr, u32 mask)
{
	struct shca_adapter *adapter = shca_qp_context(qp)->adapter;
	struct shca_qp_attr *own = &qp->attr;

	if (mask & SHCA_QP_ACCESS_FLAGS)
		own->access = attr->access;
	if (mask & SHCA_QP_PKEY_INDEX)
		own->pkey_index = attr->pkey_index;
	if (mask & SHCA_QP_PORT)
		own->port = attr->port;
	if (mask & SHCA_QP_QKEY)
		own->qkey = attr->qkey;
	if (mask & SHCA_QP_AV) {
		own->av = attr->av;
		qp->endpoint.remote = shca_av_is_remote(adapter, &attr->av);
		qp->rc.share.cwnd = qp->endpoint.remote && qp->type == SHCA_QPT_RC ?
					    &adapter->gateway.cwnd :
					    NULL;
	}
	if (mask & SHCA_QP_PATH_MTU)
		own->path_mtu = attr->path_mtu;
	if (mask & SHCA_QP_DEST_QPN)
		own->dest_qpn = attr->dest_qpn & SHCA_QPN_MASK;
	if (mask & SHCA_QP_TIMEOUT)
		own->timeout = attr->timeout & 0x1f;
	if (mask & SHCA_QP_MIN_RNR_TIMER)
		own->min_rnr_timer = attr->min_rnr_timer & 0x1f;
	if (mask & SHCA_QP_RETRY_CNT)
		own->retry_cnt = attr->retry_cnt & 7;
	if (mask & SHCA_QP_RNR_RETRY)
		own->rnr_retry = attr->rnr_retry & 7;
	if (mask & SHCA_QP_MAX_RD_ATOMIC)
		own->max_rd_atomic = attr->max_rd_atomic;
	if (mask & SHCA_QP_MAX_DEST_RD_ATOMIC)
		own->max_dest_rd_atomic = attr->max_dest_rd_atomic;
	if (mask & SHCA_QP_RQ_PSN)
		shca_store(&qp->record->expected_psn, attr->rq_psn & SHCA_PSN_MASK);
	if (mask & SHCA_QP_SQ_PSN)
		shca_store(&qp->record->psn, attr->sq_psn & SHCA_PSN_MASK);
}

static int modify(struct shca_qp *qp, const struct shca_qp_attr *attr, u32 mask,
		  struct shca_text *why)
{
	u32 state = mask & SHCA_QP_STATE ? attr->state : qp->attr.state;
	bool was_sqd = qp->attr.state == SHCA_QPS_SQD;
	int err;

	mask &= ~ignored_by(qp);
	err = check_transition(qp, state, mask, why);
	if (!err)
		err = check_values(qp, attr, mask, why);
	if (err)
		return err;

	if (state == SHCA_QPS_RESET || state == SHCA_QPS_ERR)
		shca_chaos_hurry(qp);
	if (state == SHCA_QPS_RESET)
		return shca_qp_reset(qp);
	if (qp->resetting)
		return refuse(why, -EBUSY, "another thread is resetting or destroying the QP");
	if (qp->attr.sq_draining && state == SHCA_QPS_SQD)
		return refuse(why, -EINVAL, "the send queue is still draining");

	if (state == SHCA_QPS_ERR) {
		shca_qp_set_error_cause(qp, "ibv_modify_qp or rdma_disconnect moved it there");
		shca_qp_enter_error(qp, true);
		shca_sq_run(qp);
		return shca_qp_flush_receives(qp);
	}

	/* A request that was posted before the change is under way, even if we have yet to hear. */
	if (state == SHCA_QPS_SQD && !was_sqd && !qp->sq.owns) {
		shca_sq_run(qp);
		if (qp->attr.state != SHCA_QPS_RTS)
			return refuse_after_failure(qp, why);
	}

	/* What was posted while the send queue was in error must not run after all. */
	if (qp->attr.state == SHCA_QPS_SQE) {
		shca_sq_run(qp);
		if (qp->attr.state != SHCA_QPS_SQE)
			return refuse_after_failure(qp, why);
		if (qp->sq.owns)
			return refuse(why, -EBUSY, "requests are still being flushed");
		shca_qp_clear_error_cause(qp);
	}
	apply(qp, attr, mask);
	if (state == SHCA_QPS_RTS && was_sqd && !qp->sq.started)
		shca_sq_wake(qp);
	qp->attr.sq_draining = state == SHCA_QPS_SQD && !was_sqd;
	qp->attr.notify_drained = (mask & SHCA_QP_EN_SQD_ASYNC_NOTIFY) && attr->notify_drained;
	qp->attr.state = state;
	qp->send_cq->has_working_users = qp->recv_cq->has_working_users = true;
	shca_qp_changed(qp);
	shca_sq_check_drained(qp);
	return 0;
}

int shca_qp_modify(struct shca_context *caller, struct shca_qp *qp, const struct shca_qp_attr *attr,
		   u32 mask)
{
	char reason[sizeof(((struct shca_log_entry *)NULL)->text)];
	struct shca_text why = SHCA_TEXT(reason);
	int err = modify(qp, attr, mask, &why);

	return why.length ? shca_qp_refusal(caller, qp->qpn, "ibv_modify_qp", err, "%s", reason) :
			    err;
}

void shca_qp_query(const struct shca_qp *qp, struct shca_qp_attr *attr)
{
	*attr = qp->attr;
	attr->cur_state = attr->state;
	if (shca_qpn_is_management(qp->qpn))
		attr->port = 1;
	attr->sq_psn = shca_load(&qp->record->psn) & SHCA_PSN_MASK;
	attr->rq_psn = shca_expected_psn(&qp->responder);
	if (qp->type == SHCA_QPT_UD)
		attr->path_mtu = shca_qp_context(qp)->adapter->port.mtu;
}
