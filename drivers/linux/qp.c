// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Creating, changing and destroying queue pairs. */
#include <linux/delay.h>

#include "drivers/common/verbs/multicast.h"
#include "drivers/linux/verbs.h"
#include "transport/queue/epoch.h"

static_assert((int)SHCA_QPT_SMI == IB_QPT_SMI && (int)SHCA_QPT_GSI == IB_QPT_GSI &&
	      (int)SHCA_QPT_UD == IB_QPT_UD && (int)SHCA_QPS_ERR == IB_QPS_ERR &&
	      (int)SHCA_QP_DEST_QPN == IB_QP_DEST_QPN);

/* An XRC target is no one process's, but has no queues for a kernel consumer to use either. */
static bool is_kernels(const struct ib_qp *qp)
{
	return !qp->uobject && qp->qp_type != IB_QPT_XRC_TGT;
}

static struct shca_ib_context *context_of(struct ib_qp *qp)
{
	return qp->qp_type == IB_QPT_XRC_TGT ? &to_shca_device(qp->device)->kernel :
					       to_shca_pd(qp->pd)->context;
}

static bool is_supported(const struct ib_qp *qp, const struct ib_qp_init_attr *init)
{
	if (init->create_flags || init->rwq_ind_tbl)
		return false;
	switch (init->qp_type) {
	case IB_QPT_SMI:
	case IB_QPT_GSI:
		return is_kernels(qp);
	case IB_QPT_XRC_INI:
	case IB_QPT_XRC_TGT:
		return !is_kernels(qp);
	case IB_QPT_RC:
	case IB_QPT_UC:
	case IB_QPT_UD:
		return true;
	default:
		return false;
	}
}

static struct shca_cq *model_of(struct ib_cq *cq)
{
	return cq ? to_shca_cq(cq)->model : NULL;
}

static struct shca_qp_init init_from(struct ib_qp *qp, const struct ib_qp_init_attr *init)
{
	return (struct shca_qp_init){
		.type = init->qp_type,
		.send_cq = model_of(init->send_cq),
		.recv_cq = model_of(init->recv_cq),
		.srq = init->srq ? to_shca_srq(init->srq)->model : NULL,
		.cap = { init->cap.max_send_wr, init->cap.max_recv_wr, init->cap.max_send_sge,
			 init->cap.max_recv_sge, init->cap.max_inline_data },
		.backend_data = qp,
	};
}

static void report_cap(const struct shca_ib_qp *qp, struct ib_qp_cap *cap)
{
	const struct shca_qp_cap *granted = &qp->model->cap;

	cap->max_send_wr = granted->max_send_wr;
	cap->max_recv_wr = granted->max_recv_wr;
	cap->max_send_sge = granted->max_send_sge;
	cap->max_recv_sge = granted->max_recv_sge;
	cap->max_inline_data = is_kernels(&qp->ib) ? 0 : granted->max_inline_data;
}

static int create_model(struct shca_ib_qp *qp, const struct ib_qp_init_attr *init)
{
	struct shca_qp_init model_init;

	if (init->qp_type == IB_QPT_XRC_TGT)
		return shca_xrcd_create_target(to_shca_xrcd(init->xrcd)->model, &qp->ib,
					       &qp->model);
	model_init = init_from(&qp->ib, init);
	return shca_qp_create(to_shca_pd(qp->ib.pd)->model, &model_init, &qp->model);
}

int shca_ib_create_qp(struct ib_qp *ib_qp, struct ib_qp_init_attr *init, struct ib_udata *udata)
{
	struct shca_ib_qp *qp = to_shca_qp(ib_qp);
	struct shca_qp_resp resp;
	int err;

	if (!is_supported(ib_qp, init))
		return -EOPNOTSUPP;
	/* The core does not say for which context it creates an XRC target. */
	qp->account = init->qp_type == IB_QPT_XRC_TGT ? shca_callers_account() :
							context_of(ib_qp)->account;
	if ((!qp->account && !is_kernels(ib_qp)) || !shca_charge(qp->account, SHCA_QPS, 1))
		return -ENOMEM;
	err = shca_call_for(qp->account, context_of(ib_qp), create_model(qp, init));
	if (err)
		goto err_refund;

	ib_qp->qp_num = qp->model->qpn;
	qp->signals_all = init->sq_sig_type == IB_SIGNAL_ALL_WR;
	report_cap(qp, &init->cap);
	shca_qp_describe(qp->model, &resp);
	err = is_kernels(ib_qp) ? shca_ib_queues_init(qp) : shca_answer(udata, &resp, sizeof(resp));
	if (err)
		goto err_destroy;
	WRITE_ONCE(qp->created, true);
	return 0;

err_destroy:
	shca_call(context_of(ib_qp), shca_qp_destroy(qp->model));
err_refund:
	shca_refund(qp->account, SHCA_QPS, 1);
	return err;
}

static struct shca_qp_attr attr_from(const struct ib_qp_attr *attr)
{
	return (struct shca_qp_attr){
		.state = attr->qp_state,
		.cur_state = attr->cur_qp_state,
		.access = attr->qp_access_flags,
		.qkey = attr->qkey,
		.rq_psn = attr->rq_psn,
		.sq_psn = attr->sq_psn,
		.dest_qpn = attr->dest_qp_num,
		.av = shca_av_from_attr(&attr->ah_attr),
		.path_mtu = attr->path_mtu,
		.path_mig_state = attr->path_mig_state,
		.pkey_index = attr->pkey_index,
		.notify_drained = attr->en_sqd_async_notify,
		.port = attr->port_num,
		.timeout = attr->timeout,
		.retry_cnt = attr->retry_cnt,
		.rnr_retry = attr->rnr_retry,
		.min_rnr_timer = attr->min_rnr_timer,
		.max_rd_atomic = attr->max_rd_atomic,
		.max_dest_rd_atomic = attr->max_dest_rd_atomic,
	};
}

int shca_ib_modify_qp(struct ib_qp *ib_qp, struct ib_qp_attr *attr, int mask,
		      struct ib_udata *udata)
{
	struct shca_ib_context *context = context_of(ib_qp);
	struct shca_qp_attr model_attr = attr_from(attr);
	struct shca_ib_qp *qp = to_shca_qp(ib_qp);
	int err;

	if (mask & ~IB_QP_ATTR_STANDARD_BITS)
		return -EOPNOTSUPP;
	err = shca_call(context, shca_qp_modify(shca_caller(ib_qp->device, udata)->model, qp->model,
						&model_attr, mask));
	if (!err && is_kernels(ib_qp) && (mask & IB_QP_STATE) && attr->qp_state == IB_QPS_RESET)
		shca_ib_queues_reset(qp);
	return err;
}

static void report_attr(const struct shca_qp_attr *own, struct ib_qp_attr *attr)
{
	*attr = (struct ib_qp_attr){
		.qp_state = own->state,
		.cur_qp_state = own->cur_state,
		.qp_access_flags = own->access,
		.qkey = own->qkey,
		.rq_psn = own->rq_psn,
		.sq_psn = own->sq_psn,
		.dest_qp_num = own->dest_qpn,
		.path_mtu = own->path_mtu,
		.path_mig_state = own->path_mig_state,
		.pkey_index = own->pkey_index,
		.sq_draining = own->sq_draining,
		.port_num = own->port,
		.timeout = own->timeout,
		.retry_cnt = own->retry_cnt,
		.rnr_retry = own->rnr_retry,
		.min_rnr_timer = own->min_rnr_timer,
		.max_rd_atomic = own->max_rd_atomic,
		.max_dest_rd_atomic = own->max_dest_rd_atomic,
	};
	shca_av_to_attr(&own->av, &attr->ah_attr);
}

int shca_ib_query_qp(struct ib_qp *ib_qp, struct ib_qp_attr *attr, int mask,
		     struct ib_qp_init_attr *init)
{
	struct shca_ib_qp *qp = to_shca_qp(ib_qp);
	struct shca_qp_attr own;

	shca_engine_lock();
	shca_qp_query(qp->model, &own);
	shca_engine_unlock();

	report_attr(&own, attr);
	report_cap(qp, &attr->cap);
	*init = (struct ib_qp_init_attr){
		.qp_context = ib_qp->qp_context,
		.send_cq = ib_qp->send_cq,
		.recv_cq = ib_qp->recv_cq,
		.srq = ib_qp->srq,
		.cap = attr->cap,
		.sq_sig_type = qp->signals_all ? IB_SIGNAL_ALL_WR : IB_SIGNAL_REQ_WR,
		.qp_type = ib_qp->qp_type,
		.port_num = ib_qp->port,
	};
	return 0;
}

static int change_group(struct ib_qp *qp, const union ib_gid *gid, u16 lid,
			int (*change)(struct shca_qp *qp, const struct shca_gid *mgid, u16 mlid))
{
	struct shca_gid mgid = { gid->global.subnet_prefix, gid->global.interface_id };

	return shca_call(context_of(qp), change(to_shca_qp(qp)->model, &mgid, lid));
}

int shca_ib_attach_mcast(struct ib_qp *qp, union ib_gid *gid, u16 lid)
{
	return change_group(qp, gid, lid, shca_qp_attach);
}

int shca_ib_detach_mcast(struct ib_qp *qp, union ib_gid *gid, u16 lid)
{
	return change_group(qp, gid, lid, shca_qp_detach);
}

/* A reader that outlasts its eviction has reopened its gate, and uses nothing of the target's. */
static int destroy_qp(struct shca_qp *qp, unsigned int attempts)
{
	if (attempts > 10 * SHCA_EVICTION_WAIT / SHCA_MILLISECOND)
		qp->had_readers = false;
	return shca_qp_destroy(qp);
}

int shca_ib_destroy_qp(struct ib_qp *ib_qp, struct ib_udata *udata)
{
	struct shca_ib_context *context = context_of(ib_qp);
	struct shca_ib_qp *qp = to_shca_qp(ib_qp);
	unsigned int attempts = 0;
	int err;

	/*
	 * A kernel QP has no readers, so neither call can fail. It keeps its number until the last.
	 */
	if (is_kernels(ib_qp)) {
		shca_call(context, shca_qp_modify(shca_qp_context(qp->model), qp->model,
						  &(struct shca_qp_attr){ .state = SHCA_QPS_RESET },
						  SHCA_QP_STATE));
		shca_ib_queues_uninit(qp);
	}
	/* The core cannot keep an XRC target. Its readers leave, or are soon evicted. */
	while ((err = shca_call(context, destroy_qp(qp->model, attempts++))) == -EAGAIN &&
	       ib_qp->qp_type == IB_QPT_XRC_TGT)
		msleep(1);
	if (err)
		return err;
	shca_backlog_uninit(&qp->events, qp->account);
	shca_refund(qp->account, SHCA_QPS, 1);
	return 0;
}
