// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/common/verbs/detour.h"

#include "drivers/common/verbs/readers.h"

void shca_detour_start(struct shca_fabric *fabric, struct shca_detour *detour)
{
	list_add_tail(&detour->in_fabric, &fabric->detours);
	shca_detours_changed(fabric);
}

void shca_detour_end(struct shca_fabric *fabric, struct shca_detour *detour)
{
	list_del_init(&detour->in_fabric);
	shca_detours_changed(fabric);
}

/* A queue that never drains gets back to its provider only by an offer. */
static void forget_refusals(struct shca_context *context)
{
	struct shca_qp *qp;

	list_for_each_entry(qp, &context->qps, in_context)
		qp->seeks_grant = qp->attr.state == SHCA_QPS_RTS && !qp->xrc_initiator;
}

/* A provider remembers a refusal until its QP's generation changes. */
void shca_detours_changed(struct shca_fabric *fabric)
{
	struct shca_context *context;
	u32 number;

	shca_table_for_each(&fabric->contexts, number, context) {
		context->detour_epoch = shca_context_end_grants(context);
		context->detour_pending = true;
		forget_refusals(context);
	}
}

bool shca_detours_are_in_effect(struct shca_fabric *fabric)
{
	struct shca_context *context;
	u32 number;

	shca_table_for_each(&fabric->contexts, number, context) {
		if (context->detour_pending &&
		    shca_grace_period_pending(context, context->detour_epoch, SHCA_ANY_QP,
					      SHCA_ANY_READER))
			return false;
		context->detour_pending = false;
	}
	return true;
}

bool shca_is_detoured(const struct shca_qp *sender, const struct shca_qp *target)
{
	struct shca_fabric *fabric = shca_fabric_of(shca_qp_context(sender));
	const struct shca_detour *detour;

	list_for_each_entry(detour, &fabric->detours, in_fabric)
		if (!detour->covers || detour->covers(detour, sender, target))
			return true;
	return false;
}
