// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The attributes with which librdmacm, or the program, takes a QP from state to state. */
#include <infiniband/verbs.h>

#include "drivers/hosted/daemon/cm/internal.h"
#include "transport/explain/names.h"

#define RDMA_CM_QKEY 0x01234567
#define IPOIB_QKEY 0x0b1b

u32 shca_cm_qkey(const struct shca_cm_id *id)
{
	if (id->local.qkey)
		return id->local.qkey;
	return id->port_space == RDMA_PS_IPOIB ? IPOIB_QKEY : RDMA_CM_QKEY;
}

static int for_init(const struct shca_cm_id *id, struct ib_uverbs_qp_attr *attr)
{
	int pkey_index = shca_cm_pkey_index(id);

	if (pkey_index < 0)
		return pkey_index;
	attr->qp_attr_mask = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT;
	attr->pkey_index = pkey_index;
	attr->port_num = SHCA_CM_PORT;
	if (shca_cm_is_datagram(id)) {
		attr->qp_attr_mask |= IBV_QP_QKEY;
		attr->qkey = shca_cm_qkey(id);
		return 0;
	}
	attr->qp_attr_mask |= IBV_QP_ACCESS_FLAGS;
	if (id->state >= SHCA_CM_REQ_SENT)
		attr->qp_access_flags = IBV_ACCESS_REMOTE_WRITE;
	if (id->state >= SHCA_CM_REQ_SENT && id->local.responder_resources)
		attr->qp_access_flags |= IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
	return 0;
}

static void for_rtr(const struct shca_cm_id *id, struct ib_uverbs_qp_attr *attr)
{
	attr->qp_attr_mask =
		IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
	shca_cm_path_to_ah(id, &id->path, &attr->ah_attr);
	attr->path_mtu = id->path.mtu;
	attr->dest_qp_num = id->remote.qpn;
	attr->rq_psn = id->local.psn;
	if (id->qp_type == IBV_QPT_RC || id->qp_type == IBV_QPT_XRC_RECV) {
		attr->qp_attr_mask |= IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
		attr->max_dest_rd_atomic = id->local.responder_resources;
	}
}

static void for_rts(const struct shca_cm_id *id, struct ib_uverbs_qp_attr *attr)
{
	attr->qp_attr_mask = IBV_QP_STATE | IBV_QP_SQ_PSN;
	attr->sq_psn = id->remote.psn;
	if (id->qp_type == IBV_QPT_UC)
		return;
	attr->qp_attr_mask |= IBV_QP_TIMEOUT;
	attr->timeout = id->has_ack_timeout ? id->ack_timeout : id->path.packet_lifetime + 1;
	if (id->qp_type == IBV_QPT_XRC_RECV)
		return;
	attr->qp_attr_mask |= IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
	attr->retry_cnt = id->passive ? id->remote.retry_count : id->local.retry_count;
	attr->rnr_retry = id->remote.rnr_retry_count;
	attr->max_rd_atomic = id->local.initiator_depth;
}

int shca_cm_qp_attr(const struct shca_cm_id *id, u32 state, struct ib_uverbs_qp_attr *attr)
{
	if (!id->adapter)
		return shca_cm_out_of_turn(id, "have an adapter");
	if (state > IBV_QPS_ERR)
		return shca_cm_fail(-EINVAL, "%u is no state", state);
	attr->qp_state = state;
	/* Until there is a connection, Linux gives the first step's attributes for every state. */
	if (id->state < SHCA_CM_REQ_SENT || shca_cm_is_datagram(id))
		return for_init(id, attr);
	if (id->state > SHCA_CM_ESTABLISHED)
		return shca_cm_out_of_turn(id, "still have a connection");
	if (state == IBV_QPS_INIT)
		return for_init(id, attr);
	if (id->state == SHCA_CM_REQ_SENT)
		return shca_cm_out_of_turn(id, "have had its reply");
	if (state != IBV_QPS_RTR && state != IBV_QPS_RTS)
		return shca_cm_fail(-EINVAL, "a connection has no attributes for %s",
				    shca_state_name(state));
	if (state == IBV_QPS_RTR)
		for_rtr(id, attr);
	else
		for_rts(id, attr);
	return 0;
}
