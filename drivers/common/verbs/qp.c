// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A queue pair's life: its queues, and how it enters the error and reset states. */
#include "drivers/common/engine/chaos.h"
#include "drivers/common/engine/inject.h"
#include "drivers/common/engine/report.h"
#include "drivers/common/fabric/lanes.h"
#include "drivers/common/fabric/transit.h"
#include "drivers/common/verbs/log.h"
#include "drivers/common/verbs/readers.h"
#include "drivers/common/verbs/staging.h"
#include "drivers/common/verbs/xrc.h"

/* All ones is for multicast. */
#define END_QPN SHCA_QPN_MASK

#define FLUSH_INTERVAL SHCA_MILLISECOND

struct shca_qp *shca_qp_find(const struct shca_context *context, u32 qpn)
{
	struct shca_qp *qp = shca_adapter_qp(context->adapter, qpn);

	return qp && shca_qp_context(qp) == context ? qp : NULL;
}

static bool is_supervised(const struct shca_qp *qp)
{
	const struct shca_context *context = shca_qp_context(qp);
	const struct shca_injector *injector = shca_fabric_of(context)->injector;

	return context->chaos.on || context->broken ||
	       (injector && injector->watches(injector, qp));
}

void shca_qp_changed(struct shca_qp *qp)
{
	struct shca_context *context = shca_qp_context(qp);
	const struct shca_qp_attr *attr = &qp->attr;
	u32 mtu = qp->type == SHCA_QPT_UD ? context->adapter->port.mtu : attr->path_mtu;

	qp->requester.mtu_shift = 8 + (mtu - SHCA_MTU_256);
	qp->requester.qkey = qp->responder.qkey = attr->qkey;
	qp->responder.access = attr->access;
	shca_qp_steer(qp, &attr->av);
	if (!attr->max_dest_rd_atomic)
		qp->responder.access &= ~(SHCA_ACCESS_REMOTE_READ | SHCA_ACCESS_REMOTE_ATOMIC);

	do
		qp->generation = ++context->generation;
	while (!qp->generation);
	if (attr->state == SHCA_QPS_RESET)
		qp->reset_generation = qp->generation;
	shca_store(&qp->record->state, attr->state);
	qp->supervised = is_supervised(qp);
	shca_store(&qp->record->supervised, qp->supervised);
	shca_store_release(&qp->record->generation, qp->generation);
	shca_rq_wake_waiters(qp->rq);
}

static void close_to_readers(struct shca_qp *qp, enum shca_qp_state state)
{
	shca_xrc_release(qp);
	qp->attr.state = state;
	qp->attr.sq_draining = false;
	shca_qp_changed(qp);
	if (qp->had_readers)
		qp->closed_epoch = shca_grace_period_start(shca_qp_context(qp));
}

static bool grace_period_pending(struct shca_qp *qp)
{
	if (qp->had_readers)
		qp->had_readers = shca_grace_period_pending(shca_qp_context(qp), qp->closed_epoch,
							    qp->qpn, SHCA_ANY_READER);
	return qp->had_readers;
}

/* Returns whether there may be another. */
static bool flush_one_receive(struct shca_qp *qp)
{
	enum shca_verdict verdict;

	qp->delivery.taker = SHCA_TAKER_IMPATIENT_DRIVER;
	verdict = shca_respond_flush(&qp->responder, &qp->delivery);
	if (verdict == SHCA_ACK)
		shca_report_flush(qp, true);
	if (verdict == SHCA_CQ_OVERRUN) {
		shca_delivery_abort(&qp->responder, &qp->delivery);
		shca_cq_overrun(qp->recv_cq);
	}
	return verdict == SHCA_ACK;
}

static void flush_own_receives(struct shca_qp *qp)
{
	u64 deadline = shca_backend_now() + SHCA_TIME_SLICE;

	/* Pairs with shca_rq_post(): we see a new receive, or its poster rings. */
	shca_exchange(&qp->rq->ring.header->wanted, 1);
	for (u32 i = 0; i < qp->rq->capacity && flush_one_receive(qp); i++) {
		if (shca_backend_now() > deadline) {
			shca_schedule(shca_qp_scheduler(qp), &qp->flush_task, 0);
			return;
		}
	}
}

int shca_qp_flush_receives(struct shca_qp *qp)
{
	struct shca_context *context = shca_qp_context(qp);

	/* A reader may still be writing to a receive's buffer. */
	if (grace_period_pending(qp)) {
		shca_schedule(shca_scheduler_of(context), &qp->flush_task, FLUSH_INTERVAL);
		return -EAGAIN;
	}

	if (!qp->srq) {
		flush_own_receives(qp);
	} else if (!qp->last_wqe_reached) {
		if (qp->delivery.holding)
			flush_one_receive(qp);
		qp->last_wqe_reached = true;
		shca_backend_event(context, SHCA_EVENT_QP_LAST_WQE_REACHED, qp->backend_data);
	}
	return 0;
}

static void run_flush(struct shca_task *task)
{
	shca_qp_flush_receives(container_of(task, struct shca_qp, flush_task));
}

/* The flushing comes later, since the caller may be in the middle of one of the QP's requests. */
void shca_qp_enter_error(struct shca_qp *qp, bool by_request)
{
	if (qp->attr.state == SHCA_QPS_ERR)
		return;
	/* A program that learns of the failure may give the buffers to another QP, unpolled. */
	if (!by_request && qp->recv_cq)
		shca_staging_place_cq(qp->recv_cq);

	close_to_readers(qp, SHCA_QPS_ERR);
	shca_pipeline_close(qp);
	shca_sender_wake(qp);
	shca_schedule(shca_qp_scheduler(qp), &qp->flush_task, 0);
}

void shca_qp_fail(struct shca_qp *qp, enum shca_event event)
{
	if (qp->attr.state == SHCA_QPS_ERR)
		return;
	shca_qp_enter_error(qp, false);
	shca_backend_event(shca_qp_context(qp), event, qp->backend_data);
}

/* Stops all work on the QP, by the driver and by readers. */
static int quiesce(struct shca_qp *qp)
{
	if (!qp->resetting) {
		qp->resetting = true;
		close_to_readers(qp, SHCA_QPS_RESET);
		shca_cancel(shca_qp_scheduler(qp), &qp->flush_task);
		shca_delivery_abort(&qp->responder, &qp->delivery);
	}
	/* At each attempt, since the doorbell may have been rung after the last. */
	shca_sender_stop(qp);
	shca_pipeline_reset(qp);
	shca_answerer_reset(qp);
	return grace_period_pending(qp) ? -EAGAIN : 0;
}

int shca_qp_reset(struct shca_qp *qp)
{
	int err = quiesce(qp);

	if (err)
		return err;
	if (!qp->srq)
		shca_block_clear(shca_qp_context(qp), qp->rq->block);
	shca_store(&qp->record->doorbell, shca_doorbell(SHCA_SQ_PROVIDER, 0));
	shca_store(&qp->record->psn, 0);
	shca_store(&qp->record->expected_psn, 0);
	qp->attr = (struct shca_qp_attr){ .state = SHCA_QPS_RESET };
	qp->resetting = qp->last_wqe_reached = qp->established = qp->seeks_grant = false;
	qp->wrong_keys = 0;
	shca_report_recovery(qp);

	return 0;
}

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

void shca_qp_use_own_queues(struct shca_qp *qp)
{
	struct shca_responder *responder = &qp->responder;

	qp->rq = qp->srq ? &qp->srq->rq : &qp->own_rq;
	qp->requester.cq = qp->send_cq->ring;
	responder->keys = shca_qp_context(qp);
	responder->pd = qp->pd->id;
	responder->receive_pd = qp->srq ? qp->srq->pd->id : qp->pd->id;
	responder->xrc_srq = 0;
	responder->rq = qp->rq->ring;
	responder->cq = qp->recv_cq->ring;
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
	qp->flush_task.run = run_flush;
	shca_sender_init(qp);
	if (context->chaos.on)
		shca_chaos_init_qp(qp);
	shca_pipeline_init(qp);
	shca_answerer_init(qp);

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
		return shca_qp_refusal(shca_qp_context(qp), qp, "ibv_destroy_qp", -EBUSY,
				       "the QP is still attached to %u multicast groups",
				       qp->groups);
	shca_chaos_hurry(qp);
	err = quiesce(qp);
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
	shca_free(qp);
	return 0;
}
