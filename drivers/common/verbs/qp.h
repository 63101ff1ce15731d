/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Queue pairs. */
#ifndef SHCA_COMMON_VERBS_QP_H
#define SHCA_COMMON_VERBS_QP_H

#include "drivers/common/verbs/cq.h"
#include "drivers/common/verbs/rq.h"
#include "drivers/common/verbs/sq.h"

#define SHCA_MAX_QP (1 << 16)

enum shca_qp_attr_mask {
	SHCA_QP_STATE = 1 << 0,
	SHCA_QP_CUR_STATE = 1 << 1,
	SHCA_QP_EN_SQD_ASYNC_NOTIFY = 1 << 2,
	SHCA_QP_ACCESS_FLAGS = 1 << 3,
	SHCA_QP_PKEY_INDEX = 1 << 4,
	SHCA_QP_PORT = 1 << 5,
	SHCA_QP_QKEY = 1 << 6,
	SHCA_QP_AV = 1 << 7,
	SHCA_QP_PATH_MTU = 1 << 8,
	SHCA_QP_TIMEOUT = 1 << 9,
	SHCA_QP_RETRY_CNT = 1 << 10,
	SHCA_QP_RNR_RETRY = 1 << 11,
	SHCA_QP_RQ_PSN = 1 << 12,
	SHCA_QP_MAX_RD_ATOMIC = 1 << 13,
	SHCA_QP_ALT_PATH = 1 << 14,
	SHCA_QP_MIN_RNR_TIMER = 1 << 15,
	SHCA_QP_SQ_PSN = 1 << 16,
	SHCA_QP_MAX_DEST_RD_ATOMIC = 1 << 17,
	SHCA_QP_PATH_MIG_STATE = 1 << 18,
	SHCA_QP_CAP = 1 << 19,
	SHCA_QP_DEST_QPN = 1 << 20,
};

struct shca_qp_cap {
	u32 max_send_wr, max_recv_wr, max_send_sge, max_recv_sge, max_inline_data;
};

struct shca_qp_init {
	u32 type; /* a backend refuses SMI and GSI to processes */
	struct shca_cq *send_cq, *recv_cq;
	struct shca_srq *srq;
	struct shca_qp_cap cap;
	void *backend_data;
};

struct shca_qp {
	struct shca_pd *pd;
	void *backend_data;
	struct list_head in_context;
	u32 qpn;
	u8 type;
	bool xrc_initiator;
	struct shca_xrcd *xrcd; /* of a target */
	struct shca_qp *xrc_peer; /* from the first grant between the two */
	struct list_head in_srq;
	u32 groups;
	struct shca_ranges memberships; /* by the address of the group */
	struct shca_qp_cap cap; /* as granted */
	struct shca_qp_attr attr;
	struct shca_cq *send_cq, *recv_cq;
	struct shca_srq *srq;
	struct shca_rq own_rq, *rq;
	struct shca_block *record_block, *sq_block;
	struct shca_qp_record *record;
	u32 generation, reset_generation;
	bool supervised; /* by chaos or by an injector, who must see each request start */
	bool established; /* has had a packet since it reached RTR */
	bool seeks_grant; /* its provider has asked for the direct path, and may get it */
	bool had_readers; /* has been open to readers, who may not all have left */
	bool resetting, last_wqe_reached;
	u8 wrong_keys; /* that readers have shown since it was last reset */
	u32 closed_epoch;
	u64 given_up_until; /* datagrams that find it blocked are dropped at once */
	struct shca_task flush_task;

	/* Why it is in SQE or ERR. Any status ends the sentence. */
	const char *error_cause;
	u8 error_status;
	bool told_sends_flush, told_receives_flush;

	const char *told_remote_drop; /* the last cause that its process was given */

	struct shca_requester requester;
	struct shca_responder responder;
	struct shca_delivery delivery;
	struct shca_sq sq;
	struct shca_rc rc;
	struct shca_endpoint endpoint;
};

static inline struct shca_context *shca_qp_context(const struct shca_qp *qp)
{
	return qp->pd->context;
}

/* Whose memory and queues its responder uses: for an XRC target, those of the last SRQ named. */
static inline struct shca_context *shca_responder_context(const struct shca_qp *qp)
{
	return qp->responder.keys;
}

static inline struct shca_scheduler *shca_qp_scheduler(const struct shca_qp *qp)
{
	return shca_scheduler_of(shca_qp_context(qp));
}

static inline const struct shca_av *shca_qp_av(const struct shca_qp *qp,
					       const struct shca_send_wqe *wqe)
{
	return qp->type == SHCA_QPT_UD ? &wqe->av : &qp->attr.av;
}

static inline u32 shca_qp_dest(const struct shca_qp *qp, const struct shca_send_wqe *wqe)
{
	return qp->type == SHCA_QPT_UD ? wqe->dest_qpn & SHCA_QPN_MASK : qp->attr.dest_qpn;
}

/* As its creator named it: "type" has XRC as RC. */
static inline u32 shca_qp_full_type(const struct shca_qp *qp)
{
	if (qp->xrcd)
		return SHCA_QPT_XRC_TARGET;
	return qp->xrc_initiator ? SHCA_QPT_XRC_INITIATOR : qp->type;
}

/* Those of its access flags that its type has operations for. */
static inline u32 shca_qp_remote_rights(const struct shca_qp *qp)
{
	u32 rights = qp->type == SHCA_QPT_UD ? 0 : SHCA_ACCESS_REMOTE_WRITE;

	if (qp->type == SHCA_QPT_RC)
		rights |= SHCA_ACCESS_REMOTE_READ | SHCA_ACCESS_REMOTE_ATOMIC;
	return qp->responder.access & rights;
}

static inline bool shca_qp_awaits_first_packet(const struct shca_qp *qp)
{
	return qp->type != SHCA_QPT_UD && qp->attr.state == SHCA_QPS_RTR && !qp->established;
}

/* Any other number is unique in the fabric, so the QP may be on another adapter. */
static inline struct shca_qp *shca_adapter_qp(const struct shca_adapter *adapter, u32 qpn)
{
	return shca_qpn_is_management(qpn) ? adapter->management_qps[qpn] :
					     shca_table_find(&adapter->fabric->qps, qpn);
}

static inline struct shca_qp *shca_qp_find(const struct shca_context *context, u32 qpn)
{
	struct shca_qp *qp = shca_adapter_qp(context->adapter, qpn);

	return qp && shca_qp_context(qp) == context ? qp : NULL;
}

/* The RC QP on this fabric that is connected to this one, if it is still there. */
static inline struct shca_qp *shca_rc_peer(const struct shca_qp *qp)
{
	struct shca_qp *peer = shca_table_find(&qp->endpoint.fabric->qps, qp->attr.dest_qpn);

	if (qp->endpoint.remote || qp->type != SHCA_QPT_RC)
		return NULL;
	return peer && peer->type == SHCA_QPT_RC && peer->attr.dest_qpn == qp->qpn ? peer : NULL;
}

int shca_qp_create(struct shca_pd *pd, const struct shca_qp_init *init, struct shca_qp **qp);
void shca_qp_describe(const struct shca_qp *qp, struct shca_qp_resp *resp);

/* A refusal is logged for "caller", since an XRC target is no process's own. */
int shca_qp_modify(struct shca_context *caller, struct shca_qp *qp, const struct shca_qp_attr *attr,
		   u32 mask);
void shca_qp_query(const struct shca_qp *qp, struct shca_qp_attr *attr);
int shca_qp_destroy(struct shca_qp *qp);

/* ---- qp_state.c ---- */

/* Puts qp->attr into effect, which ends every grant from and to the QP. */
void shca_qp_changed(struct shca_qp *qp);

/* Gives the work on the QP's own queues to the receive context of the vector's lane. */
void shca_qp_steer(struct shca_qp *qp, const struct shca_av *av);

/* Points the transport at the QP's CQs and receive queue as they are now. */
void shca_qp_use_own_queues(struct shca_qp *qp);

/* An XRC target lets go of the SRQ of its last packet. Any other QP stays as it is. */
void shca_xrc_release(struct shca_qp *target);

void shca_qp_enter_error(struct shca_qp *qp, bool by_request);
void shca_qp_fail(struct shca_qp *qp, enum shca_event event);
int shca_qp_flush_receives(struct shca_qp *qp);

/* Raises the event, and fails the QPs that use the CQ. */
void shca_cq_overrun(struct shca_cq *cq);

/* Stops all work on the QP, by the driver and by readers. A reset then empties its queues. */
int shca_qp_quiesce(struct shca_qp *qp);
int shca_qp_reset(struct shca_qp *qp);

#endif
