// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The faults that are set, and which operations they hit. */
#include "drivers/hosted/daemon/inject/inject.h"
#include "util/random.h"

static void tidy(struct shca_task *task)
{
	shca_overrides_changed(container_of(task, struct shca_faults, tidy)->daemon->fabric);
}

struct shca_faults *shca_faults_create(struct shca_daemon *daemon)
{
	struct shca_faults *faults = shca_zalloc(sizeof(*faults));

	if (!faults)
		return NULL;
	faults->daemon = daemon;
	faults->tidy.run = tidy;
	INIT_LIST_HEAD(&faults->rules);
	INIT_LIST_HEAD(&faults->owners);
	return faults;
}

void shca_faults_destroy(struct shca_faults *faults)
{
	struct shca_fabric *fabric = faults->daemon->fabric;
	struct shca_rule_owner *owner, *next_owner;
	struct shca_rule *rule, *next_rule;

	list_for_each_entry_safe(owner, next_owner, &faults->owners, in_faults)
		shca_rule_owner_remove(faults, owner);
	list_for_each_entry_safe(rule, next_rule, &faults->rules, in_faults)
		shca_rule_remove(faults, rule);
	shca_cancel(&fabric->scheduler, &faults->tidy);
	fabric->injector = NULL;
	shca_override_end(fabric, &faults->override);
	shca_free(faults);
}

void shca_rule_add(struct shca_faults *faults, struct shca_rule *rule)
{
	rule->id = ++faults->last_id;
	json_incref(rule->spec);
	list_add_tail(&rule->in_faults, &faults->rules);
	faults->own_rule_count += !rule->owner;
}

void shca_rule_remove(struct shca_faults *faults, struct shca_rule *rule)
{
	faults->own_rule_count -= !rule->owner;
	list_del_init(&rule->in_faults);
	json_decref(rule->spec);
	shca_free(rule);
}

void shca_rule_owner_remove(struct shca_faults *faults, struct shca_rule_owner *owner)
{
	struct shca_rule *rule, *next;

	list_for_each_entry_safe(rule, next, &faults->rules, in_faults)
		if (rule->owner == owner)
			shca_rule_remove(faults, rule);
	list_del_init(&owner->in_faults);
	faults->owner_count--;
	shca_free(owner);
}

struct shca_actor shca_actor_of_ufile(const struct shca_ufile *ufile)
{
	return (struct shca_actor){ ufile->hca->node, ufile->hca, ufile->caller->pid,
				    ufile->space };
}

/* An XRC domain's context belongs to no process. */
struct shca_actor shca_actor_of(const struct shca_context *context)
{
	const struct shca_hca *hca = shca_hca_of(context->adapter);

	return context->backend_data ? shca_actor_of_ufile(context->backend_data) :
				       (struct shca_actor){ .node = hca->node, .hca = hca };
}

bool shca_rule_covers(const struct shca_rule *rule, const struct shca_actor *actor)
{
	const struct shca_actor *wanted = &rule->actor;

	return (!rule->owner || rule->owner->space == actor->space) &&
	       (!wanted->pid || wanted->pid == actor->pid) &&
	       (!wanted->node || wanted->node == actor->node) &&
	       (!wanted->hca || !actor->hca || wanted->hca == actor->hca);
}

bool shca_rule_watches(const struct shca_rule *rule, enum shca_fault_site site, u32 command,
		       const struct shca_actor *actor)
{
	return rule->site == site && (rule->commands & 1ULL << command) &&
	       !shca_rule_is_spent(rule) && shca_rule_covers(rule, actor);
}

static bool is_possible(const struct shca_rule *rule, const struct shca_attempt *attempt)
{
	switch (rule->effect) {
	case SHCA_EFFECT_CM_EVENT:
		return !attempt->is_datagram_id || (rule->code != SHCA_CM_EVENT_REJECTED &&
						    rule->code != SHCA_CM_EVENT_CONNECT_ERROR);
	case SHCA_EFFECT_STATUS:
		return shca_work_can_fail_with(attempt->work, rule->code);
	case SHCA_EFFECT_SRQ:
		return attempt->work->qp->srq;
	default:
		return true;
	}
}

static bool matches(const struct shca_rule *rule, const struct shca_attempt *attempt)
{
	return shca_rule_watches(rule, attempt->site, attempt->command, &attempt->actor) &&
	       (!rule->details || (rule->details & attempt->detail)) &&
	       (!rule->qpn || rule->qpn == attempt->qpn) && is_possible(rule, attempt);
}

static bool hits_next_match(const struct shca_rule *rule)
{
	u64 match = rule->matches + 1;

	return match >= rule->first && match % rule->every == 0 &&
	       shca_random_at(rule->seed, match) % SHCA_WHOLE_SHARE < rule->share;
}

const struct shca_rule *shca_faults_foresee(const struct shca_faults *faults,
					    const struct shca_attempt *attempt)
{
	const struct shca_rule *rule;

	list_for_each_entry(rule, &faults->rules, in_faults)
		if (matches(rule, attempt) && hits_next_match(rule))
			return rule;
	return NULL;
}

const struct shca_rule *shca_faults_count(struct shca_faults *faults,
					  const struct shca_attempt *attempt)
{
	struct shca_rule *rule, *hit = NULL;

	list_for_each_entry(rule, &faults->rules, in_faults) {
		if (!matches(rule, attempt))
			continue;
		if (!hit && hits_next_match(rule)) {
			hit = rule;
			rule->hits++;
		}
		rule->matches++;
	}
	/* Later, since the model may be in the middle of a request. */
	if (hit && hit->site == SHCA_SITE_WORK && shca_rule_is_spent(hit))
		shca_schedule_at(&faults->daemon->fabric->scheduler, &faults->tidy, 0);
	return hit;
}
