// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Brings the work requests that a rule could hit to the driver, and decides on each. */
#include "drivers/hosted/daemon/inject/inject.h"

static bool could_hit(const struct shca_faults *faults, const struct shca_qp *qp, u32 command)
{
	const struct shca_rule *rule;
	struct shca_actor actor;

	if (list_empty(&faults->rules))
		return false;
	actor = shca_actor_of(command == SHCA_WORK_RECEIVE ? shca_responder_context(qp) :
							     shca_qp_context(qp));
	list_for_each_entry(rule, &faults->rules, in_faults)
		if (shca_rule_watches(rule, SHCA_SITE_WORK, command, &actor) &&
		    (!rule->qpn || rule->qpn == qp->qpn))
			return true;
	return false;
}

static bool covers(const struct shca_override *override, const struct shca_qp *sender,
		   const struct shca_qp *target)
{
	const struct shca_faults *faults = container_of(override, struct shca_faults, override);

	return could_hit(faults, sender, SHCA_WORK_SEND) ||
	       could_hit(faults, target, SHCA_WORK_RECEIVE);
}

static bool watches(const struct shca_injector *injector, const struct shca_qp *qp)
{
	return could_hit(container_of(injector, struct shca_faults, injector), qp, SHCA_WORK_SEND);
}

static struct shca_attempt attempt_of(const struct shca_work *work)
{
	return (struct shca_attempt){
		.actor = shca_actor_of(work->context),
		.site = SHCA_SITE_WORK,
		.command = work->is_receive ? SHCA_WORK_RECEIVE : SHCA_WORK_SEND,
		.detail = work->opcode < SHCA_OPCODES ? 1U << work->opcode : 0,
		.qpn = work->qp->qpn,
		.work = work,
	};
}

static bool foresee(const struct shca_injector *injector, const struct shca_work *work, u8 *status)
{
	const struct shca_attempt attempt = attempt_of(work);
	const struct shca_rule *rule =
		shca_faults_foresee(container_of(injector, struct shca_faults, injector), &attempt);

	if (rule && rule->effect == SHCA_EFFECT_STATUS)
		*status = rule->code;
	return rule;
}

static void count(struct shca_injector *injector, const struct shca_work *work)
{
	struct shca_faults *faults = container_of(injector, struct shca_faults, injector);
	const struct shca_attempt attempt = attempt_of(work);
	const struct shca_rule *rule = shca_faults_count(faults, &attempt);

	if (rule && rule->effect != SHCA_EFFECT_STATUS)
		shca_fault_break_at(faults, rule, work);
}

void shca_fault_watch_work(struct shca_faults *faults)
{
	struct shca_fabric *fabric = faults->daemon->fabric;

	faults->injector = (struct shca_injector){ watches, foresee, count };
	fabric->injector = &faults->injector;
	faults->override.covers = covers;
	shca_override_start(fabric, &faults->override);
}
