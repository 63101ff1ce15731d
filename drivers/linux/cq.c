// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Creating and destroying completion queues. */
#include "drivers/linux/verbs.h"

int shca_ib_create_cq(struct ib_cq *ib_cq, const struct ib_cq_init_attr *attr,
		      struct shca_cq_caller *caller)
{
	struct ib_udata *udata = shca_cq_udata(caller);
	struct shca_ib_cq *cq = to_shca_cq(ib_cq);
	/* For a process the context is its completion channel. */
	bool has_channel = !udata || ib_cq->cq_context;
	struct shca_cq_resp resp;
	int err;

	if (attr->flags)
		return -EOPNOTSUPP;
	cq->context = shca_caller(ib_cq->device, udata);
	spin_lock_init(&cq->poll_lock);
	INIT_WORK(&cq->notification, shca_ib_notify_consumer);
	err = shca_call(cq->context, shca_cq_create(cq->context->model, attr->cqe, has_channel,
						    ib_cq, &cq->model));
	if (err)
		return err;

	ib_cq->cqe = cq->model->layout.capacity;
	resp = (struct shca_cq_resp){ .cq = cq->model->layout };
	err = shca_answer(udata, &resp, sizeof(resp));
	if (err)
		shca_ib_destroy_cq(ib_cq, udata);
	return err;
}

/* No notification is pending: destroying the last QP has waited for it. */
int shca_ib_destroy_cq(struct ib_cq *ib_cq, struct ib_udata *udata)
{
	struct shca_ib_cq *cq = to_shca_cq(ib_cq);

	return shca_call(cq->context, shca_cq_destroy(cq->model));
}
