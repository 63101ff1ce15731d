// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The commands for queue pairs and shared receive queues. */
#include "drivers/common/verbs/multicast.h"
#include "drivers/hosted/daemon/uverbs/uverbs.h"

#include <rdma/ib_user_ioctl_verbs.h>

#include "drivers/common/verbs/log.h"

/* The uverbs structures spell out the members of struct shca_qp_cap. */
#define COPY_CAP(to, from)                                     \
	do {                                                   \
		(to).max_send_wr = (from).max_send_wr;         \
		(to).max_recv_wr = (from).max_recv_wr;         \
		(to).max_send_sge = (from).max_send_sge;       \
		(to).max_recv_sge = (from).max_recv_sge;       \
		(to).max_inline_data = (from).max_inline_data; \
	} while (0)

static void *model_of(const struct shca_command *command, enum shca_kind kind, u32 handle)
{
	const struct shca_uobject *object = shca_uobject_find(command->ufile, kind, handle);

	return object ? object->model : NULL;
}

int shca_uverbs_create_qp(struct shca_command *command)
{
	const struct ib_uverbs_create_qp *req = command->request;
	struct ib_uverbs_create_qp_resp *resp = command->response;
	struct shca_pd *pd = model_of(command, SHCA_KIND_PD, req->pd_handle);
	struct shca_uobject *object = command->object;
	struct shca_qp_init init = {
		.type = req->qp_type,
		.send_cq = model_of(command, SHCA_KIND_CQ, req->send_cq_handle),
		.recv_cq = model_of(command, SHCA_KIND_CQ, req->recv_cq_handle),
		.srq = req->is_srq ? model_of(command, SHCA_KIND_SRQ, req->srq_handle) : NULL,
		.backend_data = object,
	};
	int err;

	if (req->qp_type == SHCA_QPT_XRC_TARGET)
		return shca_xrc_create_target(command, req->pd_handle);
	if (req->qp_type < SHCA_QPT_RC)
		return -EOPNOTSUPP;
	if (!pd || (req->is_srq && !init.srq))
		return -EINVAL;
	COPY_CAP(init.cap, *req);
	err = shca_memlock_add_qp(command->ufile, object, &init);
	if (!err)
		err = shca_qp_create(pd, &init, &object->qp);
	if (err)
		return err;
	object->signals_all = req->sq_sig_all;
	resp->qp_handle = SHCA_HANDLE_OF(object->id);
	resp->qpn = object->qp->qpn;
	COPY_CAP(*resp, object->qp->cap);
	shca_qp_describe(object->qp, command->driver_response);
	return 0;
}

static struct shca_av av_from(const struct ib_uverbs_qp_dest *dest)
{
	struct shca_av av = {
		.dlid = dest->dlid,
		.sl = dest->sl,
		.path_bits = dest->src_path_bits,
		.static_rate = dest->static_rate,
		.port = dest->port_num,
	};

	if (dest->is_global) {
		av.global = true;
		av.gid_index = dest->sgid_index;
		av.hop_limit = dest->hop_limit;
		av.traffic_class = dest->traffic_class;
		av.flow_label = dest->flow_label;
		memcpy(&av.dgid, dest->dgid, sizeof(av.dgid));
	}
	return av;
}

static struct ib_uverbs_qp_dest dest_from(const struct shca_av *av)
{
	struct ib_uverbs_qp_dest dest = {
		.flow_label = av->flow_label,
		.dlid = av->dlid,
		.sgid_index = av->gid_index,
		.hop_limit = av->hop_limit,
		.traffic_class = av->traffic_class,
		.sl = av->sl,
		.src_path_bits = av->path_bits,
		.static_rate = av->static_rate,
		.is_global = av->global,
		.port_num = av->port,
	};

	memcpy(dest.dgid, &av->dgid, sizeof(dest.dgid));
	return dest;
}

int shca_uverbs_modify_qp(struct shca_command *command)
{
	const struct ib_uverbs_modify_qp *req = command->request;
	struct shca_qp *qp = model_of(command, SHCA_KIND_QP, req->qp_handle);
	const struct shca_qp_attr attr = {
		.state = req->qp_state,
		.cur_state = req->cur_qp_state,
		.access = req->qp_access_flags,
		.qkey = req->qkey,
		.rq_psn = req->rq_psn,
		.sq_psn = req->sq_psn,
		.dest_qpn = req->dest_qp_num,
		.av = av_from(&req->dest),
		.path_mtu = req->path_mtu,
		.path_mig_state = req->path_mig_state,
		.pkey_index = req->pkey_index,
		.notify_drained = req->en_sqd_async_notify,
		.port = req->port_num,
		.timeout = req->timeout,
		.retry_cnt = req->retry_cnt,
		.rnr_retry = req->rnr_retry,
		.min_rnr_timer = req->min_rnr_timer,
		.max_rd_atomic = req->max_rd_atomic,
		.max_dest_rd_atomic = req->max_dest_rd_atomic,
	};

	return qp ? shca_qp_modify(command->ufile->context, qp, &attr, req->attr_mask) : -EINVAL;
}

int shca_uverbs_query_qp(struct shca_command *command)
{
	const struct ib_uverbs_query_qp *req = command->request;
	struct ib_uverbs_query_qp_resp *resp = command->response;
	const struct shca_uobject *object =
		shca_uobject_find(command->ufile, SHCA_KIND_QP, req->qp_handle);
	struct shca_qp_attr attr;

	if (!object)
		return -EINVAL;
	shca_qp_query(object->qp, &attr);
	*resp = (struct ib_uverbs_query_qp_resp){
		.dest = dest_from(&attr.av),
		.qkey = attr.qkey,
		.rq_psn = attr.rq_psn,
		.sq_psn = attr.sq_psn,
		.dest_qp_num = attr.dest_qpn,
		.qp_access_flags = attr.access,
		.pkey_index = attr.pkey_index,
		.qp_state = attr.state,
		.cur_qp_state = attr.state,
		.path_mtu = attr.path_mtu,
		.path_mig_state = attr.path_mig_state,
		.max_rd_atomic = attr.max_rd_atomic,
		.max_dest_rd_atomic = attr.max_dest_rd_atomic,
		.min_rnr_timer = attr.min_rnr_timer,
		.port_num = attr.port,
		.timeout = attr.timeout,
		.retry_cnt = attr.retry_cnt,
		.rnr_retry = attr.rnr_retry,
		.sq_draining = attr.sq_draining,
		.sq_sig_all = object->signals_all,
	};
	COPY_CAP(*resp, object->qp->cap);
	return 0;
}

/* The two commands have the same members. */
static int change_group(struct shca_command *command,
			int (*change)(struct shca_qp *qp, const struct shca_gid *mgid, u16 mlid))
{
	const struct ib_uverbs_attach_mcast *req = command->request;
	struct shca_qp *qp = model_of(command, SHCA_KIND_QP, req->qp_handle);
	struct shca_gid mgid;

	memcpy(&mgid, req->gid, sizeof(mgid));
	return qp ? change(qp, &mgid, req->mlid) : -EINVAL;
}

int shca_uverbs_attach_mcast(struct shca_command *command)
{
	return change_group(command, shca_qp_attach);
}

int shca_uverbs_detach_mcast(struct shca_command *command)
{
	return change_group(command, shca_qp_detach);
}

static int make_srq(struct shca_command *command, u32 pd_handle, u32 max_wr, u32 max_sge)
{
	struct ib_uverbs_create_srq_resp *resp = command->response;
	struct shca_pd *pd = model_of(command, SHCA_KIND_PD, pd_handle);
	struct shca_uobject *object = command->object;
	int err = pd ? shca_memlock_add_srq(command->ufile, object, max_wr, max_sge) : -EINVAL;

	if (!err)
		err = shca_srq_create(pd, max_wr, max_sge, object, &object->srq);
	if (err)
		return err;
	resp->srq_handle = SHCA_HANDLE_OF(object->id);
	resp->max_wr = object->srq->rq.capacity;
	resp->max_sge = object->srq->rq.layout.max_sge;
	resp->srqn = object->srq->id;
	shca_srq_describe(object->srq, command->driver_response);
	return 0;
}

int shca_uverbs_create_srq(struct shca_command *command)
{
	const struct ib_uverbs_create_srq *req = command->request;

	return make_srq(command, req->pd_handle, req->max_wr, req->max_sge);
}

static struct shca_srq *working_srq(const struct shca_command *command, const char *verb,
				    u32 handle)
{
	struct shca_srq *srq = model_of(command, SHCA_KIND_SRQ, handle);

	if (!srq || !srq->broken)
		return srq;
	shca_refusal(command->ufile->context, verb, -EINVAL, "the SRQ is in error");
	return NULL;
}

int shca_uverbs_modify_srq(struct shca_command *command)
{
	const struct ib_uverbs_modify_srq *req = command->request;
	struct shca_srq *srq = working_srq(command, "ibv_modify_srq", req->srq_handle);

	return srq ? shca_srq_modify(srq, req->attr_mask, req->srq_limit) : -EINVAL;
}

int shca_uverbs_query_srq(struct shca_command *command)
{
	const struct ib_uverbs_query_srq *req = command->request;
	struct ib_uverbs_query_srq_resp *resp = command->response;
	const struct shca_srq *srq = working_srq(command, "ibv_query_srq", req->srq_handle);

	if (!srq)
		return -EINVAL;
	resp->max_wr = srq->rq.capacity;
	resp->max_sge = srq->rq.layout.max_sge;
	resp->srq_limit = srq->limit;
	return 0;
}

int shca_uverbs_create_xsrq(struct shca_command *command)
{
	const struct ib_uverbs_create_xsrq *req = command->request;
	struct shca_uobject *xrcd =
		shca_uobject_find(command->ufile, SHCA_KIND_XRCD, req->xrcd_handle);
	struct shca_uobject *cq = shca_uobject_find(command->ufile, SHCA_KIND_CQ, req->cq_handle);
	int err;

	if (req->srq_type != IB_UVERBS_SRQT_XRC)
		return -EOPNOTSUPP;
	if (!xrcd || !cq)
		return -EINVAL;
	err = make_srq(command, req->pd_handle, req->max_wr, req->max_sge);
	if (err)
		return err;
	shca_xrcd_add_srq(xrcd->domain->xrcd, command->object->srq, cq->cq);
	command->object->xrcd = xrcd;
	xrcd->xrc_users++;
	return 0;
}
