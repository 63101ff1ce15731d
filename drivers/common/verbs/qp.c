// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Creates and destroys queue pairs. */
#include "drivers/common/fabric/transit.h"
#include "drivers/common/verbs/chaos.h"
#include "drivers/common/verbs/log.h"
#include "drivers/common/verbs/multicast.h"
#include "transport/explain/checks.h"

/* All ones is for multicast. */
#define END_QPN SHCA_QPN_MASK

static int check_caps(struct shca_context *context, const struct shca_qp_init *init)
{
	const struct {
		const char *name;
		u32 asked, limit;
	} caps[] = {
		{ "max_send_wr", init->cap.max_send_wr, SHCA_MAX_WR },
		{ "max_send_sge", init->cap.max_send_sge, SHCA_MAX_SGE },
		{ "max_inline_data", init->cap.max_inline_data, SHCA_MAX_INLINE },
		{ "max_recv_wr", init->srq ? 0 : init->cap.max_recv_wr, SHCA_MAX_WR },
		{ "max_recv_sge", init->srq ? 0 : init->cap.max_recv_sge, SHCA_MAX_SGE },
	};

	for (size_t i = 0; i < ARRAY_SIZE(caps); i++)
		if (caps[i].asked > caps[i].limit)
			return shca_refusal(context, "ibv_create_qp", -EINVAL,
					    "%s is %u, above the device's %u", caps[i].name,
					    caps[i].asked, caps[i].limit);
	return 0;
}

static int check_init(struct shca_context *context, const struct shca_qp_init *init)
{
	if (init->type > SHCA_QPT_UD && init->type != SHCA_QPT_XRC_INITIATOR)
		return shca_refusal(context, "ibv_create_qp", -EOPNOTSUPP,
				    "the device has no QPs of type %u", init->type);
	if (!init->send_cq || (!init->recv_cq && init->type != SHCA_QPT_XRC_INITIATOR))
		return shca_refusal(context, "ibv_create_qp", -EINVAL, "it has no %s",
				    init->send_cq ? "recv_cq" : "send_cq");
	if (init->srq && (init->srq->xrcd || init->type == SHCA_QPT_XRC_INITIATOR))
		return shca_refusal(context, "ibv_create_qp", -EINVAL, SHCA_NO_SRQ_IN_XRC);
	return check_caps(context, init);
}

/* The provider has rounded the request up. */
static int create_send_queue(struct shca_qp *qp, const struct shca_qp_cap *asked)
{
	u32 depth = roundup_pow_of_two(max_t(u32, asked->max_send_wr, 1));
	u32 sges = max_t(u32, asked->max_send_sge, 1);
	u32 data = max_t(u32, sges * sizeof(struct shca_sge), asked->max_inline_data);
	u32 stride = ALIGN(sizeof(struct shca_send_wqe) + data, SHCA_LINE);

	qp->rc.wqe = shca_zalloc(stride);
	if (qp->rc.wqe)
		qp->sq_block = shca_block_alloc(shca_qp_context(qp), (size_t)depth * stride);
	if (!qp->sq_block)
		return -ENOMEM;
	qp->cap.max_send_wr = asked->max_send_wr;
	qp->cap.max_send_sge = sges;
	qp->cap.max_inline_data = asked->max_inline_data;
	qp->requester = (struct shca_requester){
		.record = qp->record,
		.entries = shca_block_memory(qp->sq_block),
		.keys = shca_qp_context(qp),
		.mask = depth - 1,
		.stride = stride,
		.qpn = qp->qpn,
		.pd = qp->pd->id,
		.owner = SHCA_OWNER_DRIVER,
		.type = qp->type,
	};
	return 0;
}

static int create_receive_queue(struct shca_qp *qp, const struct shca_qp_cap *asked)
{
	if (!qp->srq) {
		if (shca_rq_init(shca_qp_context(qp), &qp->own_rq,
				 qp->type == SHCA_QPT_UD ? SHCA_RQ_DATAGRAM : SHCA_RQ_CONNECTED,
				 qp->xrc_initiator ? 0 : asked->max_recv_wr, asked->max_recv_sge))
			return -ENOMEM;
		qp->cap.max_recv_wr = qp->own_rq.capacity;
		qp->cap.max_recv_sge = qp->xrc_initiator ? 0 : qp->own_rq.layout.max_sge;
	}
	qp->responder.expected_psn = &qp->record->expected_psn;
	qp->responder.qpn = qp->qpn;
	qp->responder.type = qp->type;
	qp->delivery.producer.owner = SHCA_OWNER_DRIVER;
	shca_qp_use_own_queues(qp);
	return 0;
}

static enum shca_service service_of(const struct shca_qp *qp)
{
	if (qp->xrc_initiator)
		return SHCA_SERVICE_XRC;
	if (qp->type == SHCA_QPT_RC)
		return SHCA_SERVICE_RC;
	return qp->type == SHCA_QPT_UC ? SHCA_SERVICE_UC : SHCA_SERVICE_UD;
}

static void init_protocol(struct shca_qp *qp)
{
	struct shca_context *context = shca_qp_context(qp);
	struct shca_rc *rc = &qp->rc;

	rc->attr = &qp->attr;
	rc->requester = &qp->requester;
	rc->responder = &qp->responder;
	rc->timers = &shca_qp_scheduler(qp)->timers;
	rc->errors = &context->adapter->errors;
	rc->traffic = shca_qpn_is_management(qp->qpn) ? NULL : &context->driver_traffic;
	rc->max_sge = qp->cap.max_send_sge;
	rc->max_inline = qp->cap.max_inline_data;
	shca_rc_init(rc);
	INIT_LIST_HEAD(&qp->sq.in_waiters);
	qp->endpoint = (struct shca_endpoint){
		.fabric = shca_fabric_of(context),
		.adapter = context->adapter,
		.port = &context->adapter->port,
		.qpn = qp->qpn,
		.service = service_of(qp),
		.av = qp->type == SHCA_QPT_UD ? NULL : &qp->attr.av,
		.rc = rc,
		.owner = context,
		.share = context->wire_share,
	};
	shca_endpoint_init(&qp->endpoint, &qp->sq.task);
	shca_fabric_of(context)->ops->init_qp(qp);
}

static void count_user(struct shca_qp *qp, int change)
{
	qp->pd->users += change;
	qp->send_cq->users += change;
	qp->recv_cq->users += change;
	if (qp->srq)
		qp->srq->users += change;
	shca_qp_context(qp)->qp_count += change;
}

static int take_number(struct shca_qp *qp, u32 type)
{
	struct shca_adapter *adapter = shca_qp_context(qp)->adapter;

	if (shca_qp_context(qp)->chaos.on && shca_chaos_reuse_qpn(qp))
		return 0;
	if (type > SHCA_QPT_GSI)
		return shca_table_add(&adapter->fabric->qps, SHCA_MANAGEMENT_QPS, END_QPN, qp,
				      &qp->qpn);
	qp->qpn = type;
	adapter->management_qps[type] = qp;
	return 0;
}

static void release_number(struct shca_qp *qp)
{
	struct shca_adapter *adapter = shca_qp_context(qp)->adapter;

	if (shca_qp_context(qp)->chaos.on)
		shca_chaos_keep_qpn(qp);
	if (shca_qpn_is_management(qp->qpn))
		adapter->management_qps[qp->qpn] = NULL;
	else
		shca_table_remove(&adapter->fabric->qps, qp->qpn);
}

int shca_qp_create(struct shca_pd *pd, const struct shca_qp_init *init, struct shca_qp **created)
{
	struct shca_context *context = pd->context;
	int err = check_init(context, init);
	struct shca_qp *qp;

	if (err)
		return err;
	if (init->type <= SHCA_QPT_GSI && context->adapter->management_qps[init->type])
		return -EBUSY;
	qp = context->qp_count < SHCA_MAX_QP ? shca_zalloc(sizeof(*qp)) : NULL;
	if (!qp)
		return shca_no_room(context, "ibv_create_qp", context->qp_count, SHCA_MAX_QP);
	qp->pd = pd;
	qp->backend_data = init->backend_data;
	qp->type = init->type <= SHCA_QPT_GSI ? SHCA_QPT_UD : init->type;
	qp->xrc_initiator = init->type == SHCA_QPT_XRC_INITIATOR;
	if (qp->xrc_initiator)
		qp->type = SHCA_QPT_RC;
	qp->send_cq = init->send_cq;
	qp->recv_cq = qp->xrc_initiator ? init->send_cq : init->recv_cq;
	qp->srq = init->srq;
	if (context->chaos.on)
		shca_chaos_init_qp(qp);

	if (take_number(qp, init->type))
		goto err_free;
	qp->record_block = shca_qp_record_alloc(context);
	if (!qp->record_block)
		goto err_number;
	qp->record = shca_block_memory(qp->record_block);
	if (create_send_queue(qp, &init->cap))
		goto err_record;
	if (create_receive_queue(qp, &init->cap))
		goto err_send_queue;

	init_protocol(qp);
	shca_qp_changed(qp);
	list_add_tail(&qp->in_context, &context->qps);
	count_user(qp, 1);
	*created = qp;
	return 0;

err_send_queue:
	shca_block_free(context, qp->sq_block);
err_record:
	shca_qp_record_free(context, qp->record_block);
err_number:
	release_number(qp);
err_free:
	shca_free(qp->rc.wqe);
	shca_free(qp);
	return -ENOMEM;
}

void shca_qp_describe(const struct shca_qp *qp, struct shca_qp_resp *resp)
{
	*resp = (struct shca_qp_resp){
		.record = shca_block_place(qp->record_block),
		.sq = shca_block_place(qp->sq_block),
		.sq_size = qp->requester.mask + 1,
		.sq_stride = qp->requester.stride,
		.rq = qp->own_rq.layout,
	};
}

int shca_qp_destroy(struct shca_qp *qp)
{
	struct shca_context *context = shca_qp_context(qp);
	int err;

	if (qp->groups && !context->abandoned)
		return shca_qp_refusal(context, qp->qpn, "ibv_destroy_qp", -EBUSY,
				       "the QP is still attached to %u multicast groups",
				       qp->groups);
	shca_chaos_hurry(qp);
	err = shca_qp_quiesce(qp);
	if (err)
		return err;
	shca_multicast_forget(qp);
	shca_traffic_add(&context->former_direct_traffic, &qp->record->traffic);
	count_user(qp, -1);
	list_del_init(&qp->in_context);
	if (!qp->srq)
		shca_rq_uninit(context, qp->rq);
	shca_block_free(context, qp->sq_block);
	shca_qp_record_free(context, qp->record_block);
	release_number(qp);
	shca_free(qp->rc.wqe);
	shca_free(qp);
	return 0;
}
