// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Shared receive queues. */
#include "drivers/common/verbs/log.h"
#include "drivers/common/verbs/rq.h"
#include "drivers/common/verbs/xrc.h"

int shca_srq_create(struct shca_pd *pd, u32 max_wr, u32 max_sge, void *backend_data,
		    struct shca_srq **created)
{
	struct shca_context *context = pd->context;
	struct shca_srq *srq;

	if (!max_wr || max_wr > SHCA_MAX_WR)
		return shca_refusal(context, "ibv_create_srq", -EINVAL,
				    "max_wr is %u, and must be 1 to %u", max_wr, SHCA_MAX_WR);
	if (max_sge > SHCA_MAX_SGE)
		return shca_refusal(context, "ibv_create_srq", -EINVAL,
				    "max_sge is %u, above the device's %u", max_sge, SHCA_MAX_SGE);
	srq = context->srq_count < SHCA_MAX_SRQ ? shca_zalloc(sizeof(*srq)) : NULL;
	if (!srq)
		return shca_no_room(context, "ibv_create_srq", context->srq_count, SHCA_MAX_SRQ);
	if (shca_rq_init(context, &srq->rq, SHCA_RQ_SHARED, max_wr, max_sge))
		goto err_free;
	if (shca_table_add(&shca_fabric_of(context)->srqs, 1, SHCA_QPN_MASK, srq, &srq->id))
		goto err_rq;

	srq->pd = pd;
	srq->backend_data = backend_data;
	pd->users++;
	context->srq_count++;
	*created = srq;
	return 0;

err_rq:
	shca_rq_uninit(context, &srq->rq);
err_free:
	shca_free(srq);
	return -ENOMEM;
}

void shca_srq_describe(const struct shca_srq *srq, struct shca_srq_resp *resp)
{
	*resp = (struct shca_srq_resp){ .rq = srq->rq.layout, .id = srq->id };
}

static void set_limit(struct shca_srq *srq, u32 limit)
{
	srq->limit = limit;
	shca_store(&srq->rq.ring.header->limit, limit);
}

int shca_srq_modify(struct shca_srq *srq, u32 mask, u32 limit)
{
	struct shca_context *context = srq->pd->context;

	if (mask & ~(SHCA_SRQ_MAX_WR | SHCA_SRQ_LIMIT))
		return shca_refusal(context, "ibv_modify_srq", -EINVAL,
				    "the mask 0x%x has unknown bits", mask);
	if (mask & SHCA_SRQ_MAX_WR)
		return shca_refusal(context, "ibv_modify_srq", -EOPNOTSUPP,
				    "the device cannot resize an SRQ");
	if (mask & SHCA_SRQ_LIMIT) {
		if (limit > srq->rq.capacity)
			return shca_refusal(context, "ibv_modify_srq", -EINVAL,
					    "srq_limit is %u, above the SRQ's max_wr of %u", limit,
					    srq->rq.capacity);
		set_limit(srq, limit);
	}
	return 0;
}

void shca_srq_check_limit(struct shca_srq *srq, const struct shca_receive *taken)
{
	if (shca_rq_left_after(&srq->rq.ring, taken) >= srq->limit)
		return;
	set_limit(srq, 0);
	shca_backend_event(srq->pd->context, SHCA_EVENT_SRQ_LIMIT_REACHED, srq->backend_data);
}

int shca_srq_destroy(struct shca_srq *srq)
{
	struct shca_context *context = srq->pd->context;

	if (srq->users)
		return shca_refusal(context, "ibv_destroy_srq", -EBUSY, "a QP still uses the SRQ");
	if (srq->xrcd && shca_xrc_remove_srq(srq))
		return -EAGAIN;
	shca_table_remove(&shca_fabric_of(context)->srqs, srq->id);
	shca_rq_uninit(context, &srq->rq);
	srq->pd->users--;
	context->srq_count--;
	shca_free(srq);
	return 0;
}
