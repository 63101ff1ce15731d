// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * XRC domains. A target is an RC QP whose responder borrows, for each packet, the queue, the CQ
 * and the keys of the SRQ that the packet names.
 */
#include "drivers/common/verbs/xrc.h"

#include "drivers/common/verbs/readers.h"
#include "drivers/common/verbs/xrc_readers.h"

int shca_xrcd_create(struct shca_adapter *adapter, struct shca_xrcd **created)
{
	struct shca_fabric *fabric = adapter->fabric;
	struct shca_xrcd *xrcd =
		fabric->xrcd_count < SHCA_MAX_XRCD ? shca_zalloc(sizeof(*xrcd)) : NULL;

	if (!xrcd)
		return -ENOMEM;
	if (shca_context_create(adapter, (uintptr_t)xrcd, NULL, &xrcd->context))
		goto err_free;
	if (shca_pd_create(xrcd->context, &xrcd->pd))
		goto err_context;
	/* Every QP has a CQ, though nothing ever completes to this one. */
	if (shca_cq_create(xrcd->context, 1, false, NULL, &xrcd->cq))
		goto err_pd;
	fabric->xrcd_count++;
	*created = xrcd;
	return 0;

err_pd:
	shca_pd_destroy(xrcd->pd);
err_context:
	shca_context_destroy(xrcd->context);
err_free:
	shca_free(xrcd);
	return -ENOMEM;
}

int shca_xrcd_destroy(struct shca_xrcd *xrcd)
{
	if (xrcd->srqs || xrcd->pd->users)
		return -EBUSY;
	shca_fabric_of(xrcd->context)->xrcd_count--;
	shca_cq_destroy(xrcd->cq);
	shca_pd_destroy(xrcd->pd);
	shca_context_destroy(xrcd->context);
	shca_free(xrcd);
	return 0;
}

int shca_xrcd_create_target(struct shca_xrcd *xrcd, void *backend_data, struct shca_qp **qp)
{
	struct shca_qp_init init = {
		.type = SHCA_QPT_RC,
		.send_cq = xrcd->cq,
		.recv_cq = xrcd->cq,
		.backend_data = backend_data,
	};
	int err = shca_qp_create(xrcd->pd, &init, qp);

	if (!err) {
		(*qp)->xrcd = xrcd;
		(*qp)->endpoint.service = SHCA_SERVICE_XRC;
	}
	return err;
}

void shca_xrcd_add_srq(struct shca_xrcd *xrcd, struct shca_srq *srq, struct shca_cq *cq)
{
	srq->xrcd = xrcd;
	srq->cq = cq;
	INIT_LIST_HEAD(&srq->targets);
	xrcd->srqs++;
	cq->users++;
}

int shca_xrc_remove_srq(struct shca_srq *srq)
{
	struct shca_context *context = srq->pd->context;

	if (srq->had_readers && !srq->closing) {
		srq->closing = true;
		shca_xrc_end_grants(context);
		srq->closed_epoch = shca_grace_period_start(context);
	}
	if (srq->closing && shca_grace_period_pending(context, srq->closed_epoch,
						      SHCA_SECTION_SRQ | srq->id, SHCA_ANY_READER))
		return -EAGAIN;
	while (!list_empty(&srq->targets))
		shca_xrc_release(list_first_entry(&srq->targets, struct shca_qp, in_srq));
	srq->xrcd->srqs--;
	srq->cq->users--;
	return 0;
}

static void use_keys(struct shca_qp *target, const struct shca_srq *srq)
{
	target->responder.keys = srq->pd->context;
	target->responder.pd = srq->pd->id;
}

bool shca_xrc_aim(struct shca_qp *target, u32 number, bool has_response)
{
	struct shca_srq *srq =
		shca_table_find(&shca_fabric_of(target->xrcd->context)->srqs, number);
	struct shca_responder *responder = &target->responder;

	if (!srq || srq->xrcd != target->xrcd || srq->closing || srq->pd->context->closing)
		return false;
	/* A READ may come again in the middle of a later SEND, whose receive must stay held. */
	if (target->delivery.holding && has_response) {
		use_keys(target, srq);
		return true;
	}
	if (target->srq != srq) {
		shca_xrc_release(target);
		list_add_tail(&target->in_srq, &srq->targets);
	}
	target->srq = srq;
	target->rq = &srq->rq;
	target->recv_cq = srq->cq;
	use_keys(target, srq);
	responder->receive_pd = srq->pd->id;
	responder->xrc_srq = srq->id;
	responder->rq = srq->rq.ring;
	responder->cq = srq->cq->ring;
	return true;
}

void shca_xrc_aim_back(struct shca_qp *target)
{
	if (target->xrcd && target->srq)
		use_keys(target, target->srq);
}
