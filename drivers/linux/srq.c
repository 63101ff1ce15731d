// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Shared receive queues. */
#include "drivers/linux/verbs.h"

static void report_size(const struct shca_srq *srq, struct ib_srq_attr *attr)
{
	attr->max_wr = srq->rq.capacity;
	attr->max_sge = srq->rq.layout.max_sge;
}

static int create_model(struct shca_ib_srq *srq, const struct ib_srq_init_attr *init)
{
	int err = shca_srq_create(to_shca_pd(srq->ib.pd)->model, init->attr.max_wr,
				  init->attr.max_sge, &srq->ib, &srq->model);

	if (!err && init->srq_type == IB_SRQT_XRC) {
		shca_xrcd_add_srq(to_shca_xrcd(init->ext.xrc.xrcd)->model, srq->model,
				  to_shca_cq(init->ext.cq)->model);
		srq->ib.ext.xrc.srq_num = srq->model->id;
	}
	return err;
}

int shca_ib_create_srq(struct ib_srq *ib_srq, struct ib_srq_init_attr *init, struct ib_udata *udata)
{
	struct shca_ib_pd *pd = to_shca_pd(ib_srq->pd);
	struct shca_ib_srq *srq = to_shca_srq(ib_srq);
	struct shca_srq_resp resp;
	int err;

	if (init->srq_type == IB_SRQT_TM || (init->srq_type == IB_SRQT_XRC && !udata))
		return -EOPNOTSUPP;
	err = shca_call(pd->context, create_model(srq, init));
	if (err)
		return err;

	report_size(srq->model, &init->attr);
	shca_srq_describe(srq->model, &resp);
	err = udata ? shca_answer(udata, &resp, sizeof(resp)) :
		      shca_ib_rq_init(&srq->rq, pd->context->model, &srq->model->rq,
				      srq->model->id);
	if (err)
		shca_call(pd->context, shca_srq_destroy(srq->model));
	return err;
}

int shca_ib_modify_srq(struct ib_srq *srq, struct ib_srq_attr *attr, enum ib_srq_attr_mask mask,
		       struct ib_udata *udata)
{
	struct shca_ib_context *context = to_shca_pd(srq->pd)->context;

	return shca_call(context, shca_srq_modify(to_shca_srq(srq)->model, mask, attr->srq_limit));
}

int shca_ib_query_srq(struct ib_srq *ib_srq, struct ib_srq_attr *attr)
{
	const struct shca_srq *srq = to_shca_srq(ib_srq)->model;

	report_size(srq, attr);
	shca_engine_lock();
	attr->srq_limit = srq->limit;
	shca_engine_unlock();
	return 0;
}

int shca_ib_destroy_srq(struct ib_srq *srq, struct ib_udata *udata)
{
	struct shca_ib_context *context = to_shca_pd(srq->pd)->context;
	int err = shca_call(context, shca_srq_destroy(to_shca_srq(srq)->model));

	if (err)
		return err;
	if (!srq->uobject)
		shca_ib_rq_uninit(&to_shca_srq(srq)->rq);
	shca_backlog_uninit(&to_shca_srq(srq)->events, context->account);
	return 0;
}
