// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Adding, listing and clearing faults, by the command or through a process's environment. */
#include <signal.h>

#include "drivers/hosted/daemon/inject/inject.h"

#define MAX_RULES 1024

/* Beyond this many, those that have no context open are forgotten, oldest first. */
#define MAX_OWNERS 256

static bool effect_suits_site(int effect, int site, int code)
{
	if (site == SHCA_SITE_WORK)
		return effect == SHCA_EFFECT_STATUS ?
			       code > 0 && code <= UINT8_MAX :
			       effect >= SHCA_EFFECT_QP && effect < SHCA_EFFECTS;
	if (effect == SHCA_EFFECT_CM_EVENT)
		return site == SHCA_SITE_CM;
	return effect == SHCA_EFFECT_ERRNO && code > 0 &&
	       (site == SHCA_SITE_VERB || site == SHCA_SITE_CM);
}

/* The rule borrows the description. "node" is NULL if it names none. */
static bool parse(json_t *spec, struct shca_rule *rule, const char **node)
{
	json_int_t commands, nth = 0, every = 1, share = SHCA_WHOLE_SHARE, seed = 0, times = 0;
	int site, effect;

	*rule = (struct shca_rule){ .spec = spec };
	*node = NULL;
	if (json_unpack(spec, "{ss ss ss si sI si si s?i s?s s?i s?i s?I s?I s?I s?I s?I}", "text",
			&rule->text, "operation", &rule->operation, "error", &rule->error, "site",
			&site, "commands", &commands, "effect", &effect, "code", &rule->code,
			"details", &rule->details, "node", node, "pid", &rule->actor.pid, "qp",
			&rule->qpn, "nth", &nth, "every", &every, "share", &share, "seed", &seed,
			"times", &times) ||
	    every <= 0 || !effect_suits_site(effect, site, rule->code))
		return false;
	rule->site = site;
	rule->commands = commands;
	rule->effect = effect;
	rule->first = nth;
	rule->every = every;
	rule->share = share;
	rule->seed = seed;
	rule->times = times ? (u64)times : nth ? 1 : U64_MAX;
	return true;
}

static int find_node(struct shca_daemon *daemon, struct shca_rule *rule, const char *name,
		     char why[SHCA_WHY_SIZE])
{
	struct shca_node *node = NULL;
	struct shca_hca *hca = NULL;
	int err = name ? shca_node_lookup(daemon, name, &node, &hca, why) : 0;

	rule->actor.node = node;
	rule->actor.hca = hca;
	return err;
}

static struct shca_rule *keep(struct shca_faults *faults, const struct shca_rule *draft)
{
	struct shca_rule *rule = shca_zalloc(sizeof(*rule));

	if (rule) {
		*rule = *draft;
		shca_rule_add(faults, rule);
	}
	return rule;
}

static json_t *describe(const struct shca_rule *rule)
{
	pid_t pid = rule->owner ? rule->owner->pid : rule->actor.pid;

	return json_pack("{si ss ss ss sI sI sb sb so?}", "id", rule->id, "fault", rule->text,
			 "operation", rule->operation, "error", rule->error, "matches",
			 (json_int_t)rule->matches, "hits", (json_int_t)rule->hits, "spent",
			 shca_rule_is_spent(rule), "inherited", rule->owner != NULL, "pid",
			 pid ? json_integer(pid) : NULL);
}

static bool breaks_at_once(const struct shca_rule *rule)
{
	static const char *const triggers[] = { "nth", "every", "share", "times" };

	for (size_t i = 0; i < ARRAY_SIZE(triggers); i++)
		if (json_object_get(rule->spec, triggers[i]))
			return false;
	return rule->effect >= SHCA_EFFECT_QP;
}

static int break_now(struct shca_control *control, const struct shca_rule *rule)
{
	struct shca_faults *faults = control->daemon->faults;
	int err;

	if (!control->again) {
		json_t *broken = shca_fault_break_all(faults, rule);

		json_object_set_new(control->result, "broken", broken);
		if (!json_array_size(broken))
			return shca_control_fail(control, "'%s' matches nothing that still works",
						 rule->text);
		shca_overrides_changed(control->daemon->fabric);
	}
	err = shca_control_await_overrides(control);
	if (!err && shca_fault_is_flushing(faults, rule))
		return shca_control_not_yet(control, "work requests to be flushed");
	return err;
}

static int add_rule(struct shca_control *control, const struct shca_rule *draft)
{
	struct shca_faults *faults = control->daemon->faults;
	const struct shca_rule *rule;
	struct shca_ufile *ufile;

	if (faults->own_rule_count == MAX_RULES)
		return shca_control_fail(control, "a fabric takes %d faults; clear some",
					 MAX_RULES);
	rule = keep(faults, draft);
	if (!rule)
		return -ENOMEM;
	json_object_set_new(control->result, "faults", json_pack("[o]", describe(rule)));
	if (rule->site == SHCA_SITE_WORK)
		shca_overrides_changed(control->daemon->fabric);
	list_for_each_entry(ufile, &control->daemon->ufiles, in_daemon)
		shca_fault_watch_ahs(ufile);
	return 0;
}

static int check_scope(struct shca_control *control, const struct shca_rule *rule)
{
	if (rule->actor.pid > 0 && kill(rule->actor.pid, 0) && errno == ESRCH)
		return shca_control_fail(control, "there is no process %d", rule->actor.pid);
	if (rule->qpn && !shca_table_find(&control->daemon->fabric->qps, rule->qpn))
		return shca_control_fail(control, "there is no QP %u (%#x)", rule->qpn, rule->qpn);
	return 0;
}

int shca_fault_add(struct shca_control *control)
{
	char why[SHCA_WHY_SIZE];
	struct shca_rule draft;
	const char *node;
	int err;

	if (!parse(control->arguments, &draft, &node))
		return shca_control_fail(control, "malformed fault");
	if (find_node(control->daemon, &draft, node, why))
		return shca_control_fail(control, "%s", why);
	err = control->again ? 0 : check_scope(control, &draft);
	if (err)
		return err;
	if (breaks_at_once(&draft))
		return break_now(control, &draft);
	err = control->again ? 0 : add_rule(control, &draft);
	return err || draft.site != SHCA_SITE_WORK ? err : shca_control_await_overrides(control);
}

int shca_fault_list(struct shca_control *control)
{
	json_t *list = json_array();
	const struct shca_rule *rule;

	list_for_each_entry(rule, &control->daemon->faults->rules, in_faults)
		json_array_append_new(list, describe(rule));
	return json_object_set_new(control->result, "faults", list) ? -ENOMEM : 0;
}

static bool is_among(const json_t *ids, json_int_t id)
{
	for (size_t i = 0; i < json_array_size(ids); i++)
		if (json_integer_value(json_array_get(ids, i)) == id)
			return true;
	return false;
}

static bool exists(const struct shca_faults *faults, json_int_t id)
{
	const struct shca_rule *rule;

	list_for_each_entry(rule, &faults->rules, in_faults)
		if (rule->id == id)
			return true;
	return false;
}

/* It gives the faults that it clears, with their final counts. */
int shca_fault_clear(struct shca_control *control)
{
	const json_t *ids = json_object_get(control->arguments, "ids");
	struct shca_faults *faults = control->daemon->faults;
	struct shca_rule *rule, *next;
	bool ends_override = false;
	json_t *cleared;

	for (size_t i = 0; i < json_array_size(ids); i++) {
		json_int_t id = json_integer_value(json_array_get(ids, i));

		if (!exists(faults, id))
			return shca_control_fail(control, "there is no fault %lld", id);
	}
	cleared = json_array();
	list_for_each_entry_safe(rule, next, &faults->rules, in_faults) {
		if (ids && !is_among(ids, rule->id))
			continue;
		ends_override |= rule->site == SHCA_SITE_WORK;
		json_array_append_new(cleared, describe(rule));
		shca_rule_remove(faults, rule);
	}
	if (ends_override)
		shca_overrides_changed(control->daemon->fabric);
	return json_object_set_new(control->result, "faults", cleared) ? -ENOMEM : 0;
}

static bool has_context(const struct shca_daemon *daemon, const struct shca_rule_owner *owner)
{
	const struct shca_ufile *ufile;

	list_for_each_entry(ufile, &daemon->ufiles, in_daemon)
		if (ufile->space == owner->space)
			return true;
	return false;
}

static struct shca_rule_owner *add_owner(struct shca_faults *faults, pid_t pid, u64 space)
{
	struct shca_rule_owner *owner, *next;

	list_for_each_entry_safe(owner, next, &faults->owners, in_faults)
		if (faults->owner_count >= MAX_OWNERS && !has_context(faults->daemon, owner))
			shca_rule_owner_remove(faults, owner);
	owner = shca_zalloc(sizeof(*owner));
	if (!owner)
		return NULL;
	*owner = (struct shca_rule_owner){ .space = space, .pid = pid };
	list_add_tail(&owner->in_faults, &faults->owners);
	faults->owner_count++;
	return owner;
}

/* The process has no QP yet, so no grant is in the way. */
static int inherit(struct shca_faults *faults, struct shca_rule_owner *owner, const json_t *specs)
{
	if (!json_is_array(specs) || json_array_size(specs) > SHCA_MAX_RUN_FAULTS)
		return -EINVAL;
	for (size_t i = 0; i < json_array_size(specs); i++) {
		char why[SHCA_WHY_SIZE];
		struct shca_rule draft;
		const char *node;

		if (!parse(json_array_get(specs, i), &draft, &node))
			return -EINVAL;
		draft.owner = owner;
		/* The process's own node exists, so any other is not meant for it. */
		if (!find_node(faults->daemon, &draft, node, why) && !keep(faults, &draft))
			return -ENOMEM;
	}
	return 0;
}

int shca_faults_inherit(struct shca_faults *faults, pid_t pid, u64 space, const char *text,
			size_t length)
{
	struct shca_rule_owner *owner;
	json_t *specs;
	int err;

	list_for_each_entry(owner, &faults->owners, in_faults)
		if (owner->space == space)
			return 0;
	owner = add_owner(faults, pid, space);
	if (!owner)
		return -ENOMEM;
	specs = json_loadb(text, length, 0, NULL);
	err = inherit(faults, owner, specs);
	json_decref(specs);
	if (err)
		shca_rule_owner_remove(faults, owner);
	return err;
}
