// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A context's queues, as arrays for the status. */
#include "drivers/hosted/daemon/control/control.h"

#include "drivers/common/verbs/inspect.h"
#include "drivers/hosted/daemon/context/ufile.h"
#include "transport/explain/names.h"

static const char *waits_for(const struct shca_qp *qp, u32 sends, u32 receives)
{
	static const char *const stalls[] = {
		[SHCA_STALL_NONE] = NULL,	  [SHCA_STALL_ACK] = "ack",
		[SHCA_STALL_RECEIVE] = "receive", [SHCA_STALL_BUSY] = "busy",
		[SHCA_STALL_DRAINED] = "drained", [SHCA_STALL_LINK] = "link",
		[SHCA_STALL_CAPTURE] = "capture", [SHCA_STALL_CHAOS] = "chaos",
		[SHCA_STALL_HELD] = "check",
	};

	if (qp->attr.state == SHCA_QPS_ERR)
		return NULL;
	if (qp->attr.state < SHCA_QPS_RTR)
		return "connection";
	if (sends)
		return qp->sq.owns ? stalls[qp->sq.stall] : NULL;
	return receives ? "message" : NULL;
}

static json_t *describe_peer(const struct shca_qp *qp)
{
	const struct shca_context *context;
	const struct shca_ufile *ufile;
	const struct shca_qp *peer;

	if (qp->type == SHCA_QPT_UD || qp->attr.state < SHCA_QPS_RTR || !qp->attr.dest_qpn)
		return json_null();
	peer = shca_qp_peer(qp);
	if (!peer)
		return json_pack("{si}", "qpn", qp->attr.dest_qpn);
	context = peer->pd->context;
	/* An XRC target belongs to no process. */
	ufile = context->backend_data;
	return json_pack("{si ss si ss ss}", "qpn", peer->qpn, "state",
			 shca_state_name(peer->attr.state), "pid", ufile ? ufile->caller->pid : 0,
			 "node", shca_node_of(context)->name, "adapter",
			 shca_hca_of(context->adapter)->name);
}

static json_t *describe_qp(const struct shca_qp *qp, u32 receives)
{
	u32 sends = shca_qp_send_depth(qp);

	return json_pack("{si ss ss so s{si si si} s{si si si sb} ss? si}", "qpn", qp->qpn, "type",
			 shca_qp_type_name(qp->xrc_initiator ? SHCA_QPT_XRC_INITIATOR : qp->type),
			 "state", shca_state_name(qp->attr.state), "peer", describe_peer(qp),
			 "send_queue", "depth", sends, "capacity", qp->cap.max_send_wr, "cq",
			 qp->send_cq->layout.id, "receive_queue", "depth", receives, "capacity",
			 qp->rq->capacity, "cq", qp->recv_cq->layout.id, "shared", qp->srq != NULL,
			 "waits_for", waits_for(qp, sends, receives), "retries",
			 qp->rc.retries + qp->rc.rnr_retries);
}

json_t *shca_describe_qps(const struct shca_context *context)
{
	const struct shca_rq *counted = NULL;
	json_t *qps = json_array();
	const struct shca_qp *qp;
	u32 receives = 0;

	list_for_each_entry(qp, &context->qps, in_context) {
		/* Thousands of QPs may share one long queue. */
		if (!counted || qp->rq != counted)
			receives = shca_rq_depth(qp->rq);
		counted = qp->rq;
		json_array_append_new(qps, describe_qp(qp, receives));
	}
	return qps;
}

json_t *shca_describe_cqs(const struct shca_context *context)
{
	json_t *cqs = json_array();
	const struct shca_cq *cq;

	list_for_each_entry(cq, &context->cqs, in_context) {
		u32 arming = shca_load(&cq->ring.header->armed) & SHCA_CQ_ARMING_MASK;

		json_array_append_new(
			cqs, json_pack("{si si si sb sb}", "id", cq->layout.id, "depth",
				       shca_cq_depth(cq), "capacity", cq->ring.capacity, "armed",
				       arming == SHCA_CQ_ARMED || arming == SHCA_CQ_ARMED_SOLICITED,
				       "overrun", cq->overrun));
	}
	return cqs;
}
