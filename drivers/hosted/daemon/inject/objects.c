// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Which QPs, CQs, SRQs or contexts a rule breaks. */
#include "drivers/hosted/daemon/inject/inject.h"

/* "broken" is NULL if nobody asks. */
static void note(json_t *broken, const char *kind, const struct shca_context *context, u32 number)
{
	json_t *object = json_pack("{ss si}", "kind", kind, "pid", shca_actor_of(context).pid);

	if (number)
		json_object_set_new(object, "number", json_integer(number));
	json_array_append_new(broken, object);
}

static void break_qp(struct shca_qp *qp, json_t *broken)
{
	if (shca_qp_break(qp))
		note(broken, "qp", qp->pd->context, qp->qpn);
}

static void break_cq(struct shca_cq *cq, json_t *broken)
{
	/* An XRC domain has one that no program knows of. */
	if (cq->backend_data && shca_cq_break(cq))
		note(broken, "cq", cq->context, 0);
}

static void break_srq(struct shca_srq *srq, json_t *broken)
{
	if (srq && shca_srq_break(srq))
		note(broken, "srq", srq->pd->context, 0);
}

static void break_context(struct shca_context *context, json_t *broken)
{
	if (shca_context_break(context) && context->backend_data)
		note(broken, "device", context, 0);
}

static bool covers(const struct shca_rule *rule, const struct shca_context *context)
{
	const struct shca_actor actor = shca_actor_of(context);

	return shca_rule_covers(rule, &actor);
}

static void break_around(const struct shca_rule *rule, struct shca_qp *qp, json_t *broken)
{
	struct shca_cq *recv_cq = qp->recv_cq;

	if (rule->effect == SHCA_EFFECT_QP) {
		break_qp(qp, broken);
	} else if (rule->effect == SHCA_EFFECT_CQ) {
		break_cq(qp->send_cq, broken);
		break_cq(recv_cq, broken);
	} else if (rule->effect == SHCA_EFFECT_SRQ) {
		break_srq(qp->srq, broken);
	} else {
		break_context(qp->pd->context, broken);
	}
}

static void break_within(const struct shca_rule *rule, struct shca_context *context, json_t *broken)
{
	const struct shca_ufile *ufile = context->backend_data;
	struct shca_uobject *object;
	struct shca_qp *qp;
	struct shca_cq *cq;
	u32 handle;

	if (rule->effect == SHCA_EFFECT_QP) {
		list_for_each_entry(qp, &context->qps, in_context)
			break_qp(qp, broken);
	} else if (rule->effect == SHCA_EFFECT_CQ) {
		list_for_each_entry(cq, &context->cqs, in_context)
			break_cq(cq, broken);
	} else if (rule->effect == SHCA_EFFECT_DEVICE) {
		break_context(context, broken);
	} else if (ufile) {
		shca_table_for_each(&ufile->objects, handle, object)
			if (object->kind == SHCA_KIND_SRQ)
				break_srq(object->srq, broken);
	}
}

json_t *shca_fault_break_all(struct shca_faults *faults, const struct shca_rule *rule)
{
	struct shca_fabric *fabric = faults->daemon->fabric;
	struct shca_qp *qp = shca_table_find(&fabric->qps, rule->qpn);
	json_t *broken = json_array();
	struct shca_context *context;
	u32 number;

	if (qp && covers(rule, qp->pd->context))
		break_around(rule, qp, broken);
	if (rule->qpn)
		return broken;
	shca_table_for_each(&fabric->contexts, number, context)
		if (covers(rule, context))
			break_within(rule, context, broken);
	return broken;
}

void shca_fault_break_at(struct shca_faults *faults, const struct shca_rule *rule,
			 const struct shca_work *work)
{
	struct shca_context *context;
	u32 number;

	if (rule->effect == SHCA_EFFECT_CQ) {
		break_cq(work->is_receive ? work->qp->recv_cq : work->qp->send_cq, NULL);
	} else if (rule->effect != SHCA_EFFECT_DEVICE || rule->qpn) {
		break_around(rule, work->qp, NULL);
	} else {
		shca_table_for_each(&faults->daemon->fabric->contexts, number, context)
			if (context->adapter == work->context->adapter && covers(rule, context))
				break_context(context, NULL);
	}
}

bool shca_fault_is_flushing(struct shca_faults *faults, const struct shca_rule *rule)
{
	const struct shca_qp *qp;
	u32 qpn;

	shca_table_for_each(&faults->daemon->fabric->qps, qpn, qp)
		if (shca_qp_is_flushing(qp) && covers(rule, qp->pd->context))
			return true;
	return false;
}
