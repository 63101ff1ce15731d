// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/common/verbs/override.h"

#include "drivers/common/verbs/readers.h"

void shca_override_start(struct shca_fabric *fabric, struct shca_override *override)
{
	list_add_tail(&override->in_fabric, &fabric->overrides);
	shca_overrides_changed(fabric);
}

void shca_override_end(struct shca_fabric *fabric, struct shca_override *override)
{
	list_del_init(&override->in_fabric);
	shca_overrides_changed(fabric);
}

/* A queue that never drains gets back to its provider only by an offer. */
static void forget_refusals(struct shca_context *context)
{
	struct shca_qp *qp;

	list_for_each_entry(qp, &context->qps, in_context)
		qp->seeks_grant = qp->attr.state == SHCA_QPS_RTS;
}

/* A provider remembers a refusal until its QP's generation changes. */
void shca_overrides_changed(struct shca_fabric *fabric)
{
	struct shca_context *context;
	u32 number;

	shca_table_for_each(&fabric->contexts, number, context) {
		context->override_epoch = shca_context_end_grants(context);
		context->override_pending = true;
		forget_refusals(context);
	}
}

bool shca_overrides_are_in_effect(struct shca_fabric *fabric)
{
	struct shca_context *context;
	u32 number;

	shca_table_for_each(&fabric->contexts, number, context) {
		if (context->override_pending &&
		    shca_grace_period_pending(context, context->override_epoch, SHCA_ANY_QP,
					      SHCA_ANY_READER))
			return false;
		context->override_pending = false;
	}
	return true;
}

bool shca_override_applies(const struct shca_qp *sender, const struct shca_qp *target)
{
	struct shca_fabric *fabric = shca_fabric_of(shca_qp_context(sender));
	const struct shca_override *override;

	list_for_each_entry(override, &fabric->overrides, in_fabric)
		if (!override->covers || override->covers(override, sender, target))
			return true;
	return false;
}
