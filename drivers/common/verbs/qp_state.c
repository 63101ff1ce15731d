// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What a change of a QP's state does: it ends grants, flushes receives and resets queues. */

#include "drivers/common/fabric/lanes.h"
#include "drivers/common/fabric/transit.h"
#include "drivers/common/verbs/log.h"
#include "drivers/common/verbs/override.h"
#include "drivers/common/verbs/readers.h"
#include "drivers/common/verbs/staging.h"
#include "drivers/common/verbs/xrc.h"
#include "drivers/common/verbs/xrc_readers.h"

#define FLUSH_INTERVAL SHCA_MILLISECOND

static bool is_supervised(const struct shca_qp *qp)
{
	const struct shca_context *context = shca_qp_context(qp);
	const struct shca_injector *injector = shca_fabric_of(context)->injector;

	return context->chaos.on || context->broken ||
	       (injector && injector->watches(injector, qp));
}

void shca_qp_steer(struct shca_qp *qp, const struct shca_av *av)
{
	u8 lane = shca_lane_out(&qp->endpoint, av);

	qp->sq.task.key = qp->flush_task.key = qp->rc.timer.key =
		shca_scheduler_key(lane == SHCA_NO_LANE ? 0 : lane, qp->qpn);
}

static void change_generation(struct shca_qp *qp)
{
	do
		qp->generation = ++shca_qp_context(qp)->generation;
	while (!qp->generation);
	shca_store_release(&qp->record->generation, qp->generation);
}

void shca_qp_changed(struct shca_qp *qp)
{
	struct shca_context *context = shca_qp_context(qp);
	const struct shca_qp_attr *attr = &qp->attr;
	u32 mtu = qp->type == SHCA_QPT_UD ? context->adapter->port.mtu : attr->path_mtu;

	qp->requester.mtu_shift = 8 + (mtu - SHCA_MTU_256);
	qp->requester.qkey = qp->responder.qkey = attr->qkey;
	qp->responder.access = attr->access;
	qp->responder.hides_qkey = shca_fabric_of(context)->confines_readers;
	qp->endpoint.pkey_index = attr->pkey_index;
	shca_qp_steer(qp, &attr->av);
	if (!attr->max_dest_rd_atomic)
		qp->responder.access &= ~(SHCA_ACCESS_REMOTE_READ | SHCA_ACCESS_REMOTE_ATOMIC);

	shca_store(&qp->record->state, attr->state);
	qp->supervised = is_supervised(qp);
	shca_store(&qp->record->supervised, qp->supervised);
	change_generation(qp);
	if (attr->state == SHCA_QPS_RESET)
		qp->reset_generation = qp->generation;
	if (qp->xrcd && qp->xrc_peer)
		change_generation(qp->xrc_peer);
	shca_rq_wake_waiters(qp->rq);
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

void shca_xrc_release(struct shca_qp *target)
{
	if (!target->xrcd || !target->srq)
		return;
	shca_delivery_abort(&target->responder, &target->delivery);
	shca_rq_wake_waiters(target->rq);
	list_del_init(&target->in_srq);
	target->srq = NULL;
	target->recv_cq = target->xrcd->cq;
	shca_qp_use_own_queues(target);
}

static void close_to_readers(struct shca_qp *qp, enum shca_qp_state state)
{
	shca_xrc_release(qp);
	qp->attr.state = state;
	qp->attr.sq_draining = false;
	shca_qp_changed(qp);
	if (qp->had_readers && qp->xrcd)
		shca_xrc_grace_period_start(qp);
	else if (qp->had_readers)
		qp->closed_epoch = shca_grace_period_start(shca_qp_context(qp));
}

static bool grace_period_pending(struct shca_qp *qp)
{
	if (qp->had_readers && qp->xrcd)
		qp->had_readers = shca_xrc_grace_period_pending(qp);
	else if (qp->had_readers)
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
		shca_explain_flush(qp, true);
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
	shca_rc_stop(&qp->rc);
	shca_sq_wake(qp);
	qp->flush_task.run = run_flush;
	shca_schedule(shca_qp_scheduler(qp), &qp->flush_task, 0);
}

void shca_qp_fail(struct shca_qp *qp, enum shca_event event)
{
	if (qp->attr.state == SHCA_QPS_ERR)
		return;
	shca_qp_enter_error(qp, false);
	shca_backend_event(shca_qp_context(qp), event, qp->backend_data);
}

void shca_cq_overrun(struct shca_cq *cq)
{
	struct shca_qp *qp;

	if (!cq->overrun) {
		shca_explain(
			cq->context, SHCA_NO_QPN,
			"a CQ overran with IBV_EVENT_CQ_ERR, and its QPs go to ERR: all its %u entries were waiting to be polled",
			cq->layout.capacity);
		shca_backend_event(cq->context, SHCA_EVENT_CQ_ERR, cq->backend_data);
	} else if (!cq->has_working_users) {
		return;
	}
	cq->overrun = true;
	cq->has_working_users = false;

	list_for_each_entry(qp, &cq->context->qps, in_context) {
		if ((qp->send_cq == cq || qp->recv_cq == cq) && qp->attr.state != SHCA_QPS_RESET) {
			shca_qp_set_error_cause(qp, "its CQ overran");
			shca_qp_fail(qp, SHCA_EVENT_QP_FATAL);
		}
	}
}

int shca_qp_quiesce(struct shca_qp *qp)
{
	if (!qp->resetting) {
		qp->resetting = true;
		close_to_readers(qp, SHCA_QPS_RESET);
		shca_cancel(shca_qp_scheduler(qp), &qp->flush_task);
		shca_delivery_abort(&qp->responder, &qp->delivery);
	}
	/* At each attempt, since the doorbell may have been rung after the last. */
	shca_sq_reset(qp);
	shca_endpoint_reset(&qp->endpoint);
	qp->told_remote_drop = NULL;
	if (grace_period_pending(qp))
		return -EAGAIN;
	shca_xrc_part(qp);
	return 0;
}

int shca_qp_reset(struct shca_qp *qp)
{
	int err = shca_qp_quiesce(qp);

	if (err)
		return err;
	if (!qp->srq)
		shca_block_clear(shca_qp_context(qp), qp->rq->block);
	shca_store(&qp->record->doorbell, shca_doorbell(SHCA_SQ_PROVIDER, 0));
	shca_store(&qp->record->hold, 0);
	shca_store(&qp->record->last_not_ready, 0);
	shca_store(&qp->record->psn, 0);
	shca_store(&qp->record->expected_psn, 0);
	qp->attr = (struct shca_qp_attr){ .state = SHCA_QPS_RESET };
	qp->resetting = qp->last_wqe_reached = qp->established = qp->seeks_grant = false;
	qp->wrong_keys = 0;
	shca_qp_clear_error_cause(qp);

	return 0;
}
