// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Creating, resizing and destroying completion queues. */
#include "drivers/linux/verbs.h"

static int report_layout(struct shca_ib_cq *cq, struct ib_udata *udata)
{
	struct shca_cq_resp resp;

	shca_engine_lock();
	resp.cq = cq->model->layout;
	shca_engine_unlock();
	cq->ib.cqe = resp.cq.capacity;
	return shca_answer(udata, &resp, sizeof(resp));
}

int shca_ib_create_cq(struct ib_cq *ib_cq, const struct ib_cq_init_attr *attr,
		      struct shca_cq_caller *caller)
{
	struct ib_udata *udata = shca_cq_udata(caller);
	struct shca_ib_cq *cq = to_shca_cq(ib_cq);
	/* For a process the context is its completion channel. */
	bool has_channel = !udata || ib_cq->cq_context;
	int err;

	if (attr->flags)
		return -EOPNOTSUPP;
	if (attr->comp_vector >= ib_cq->device->num_comp_vectors)
		return -EINVAL;
	cq->context = shca_caller(ib_cq->device, udata);
	spin_lock_init(&cq->poll_lock);
	shca_interrupt_init(&cq->interrupt, ib_cq, attr->comp_vector);
	err = shca_call(cq->context, shca_cq_create(cq->context->model, attr->cqe, has_channel,
						    ib_cq, &cq->model));
	if (err)
		return err;

	err = report_layout(cq, udata);
	if (err)
		shca_ib_destroy_cq(ib_cq, udata);
	else
		WRITE_ONCE(cq->created, true);
	return err;
}

/* A kernel consumer's queues keep their own copies of the ring. */
int shca_ib_resize_cq(struct ib_cq *ib_cq, int entries, struct ib_udata *udata)
{
	struct shca_ib_cq *cq = to_shca_cq(ib_cq);
	int err = udata ? shca_call(cq->context, shca_cq_resize(cq->model, entries)) : -EOPNOTSUPP;

	return err ? err : report_layout(cq, udata);
}

/* No interrupt is pending: destroying the last QP has waited for it. */
int shca_ib_destroy_cq(struct ib_cq *ib_cq, struct ib_udata *udata)
{
	struct shca_ib_cq *cq = to_shca_cq(ib_cq);
	int err = shca_call(cq->context, shca_cq_destroy(cq->model));

	if (!err)
		shca_backlog_uninit(&cq->wakes, cq->context->account);
	return err;
}
