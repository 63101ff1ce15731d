/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Faults on demand, as drivers/hosted/ipc/fault.h describes them.
 *
 *	rules.c		the faults that are set, and which operations they hit
 *	control.c	adding, listing and clearing them
 *	verbs.c		failing a verb
 *	work.c		failing a work request
 *	objects.c	breaking a QP, a CQ, an SRQ or the device
 *	../cm/inject.c	failing a call or a step of rdma_cm
 */
#ifndef SHCA_DAEMON_INJECT_H
#define SHCA_DAEMON_INJECT_H

#include "drivers/common/engine/inject.h"
#include "drivers/common/verbs/override.h"
#include "drivers/hosted/daemon/context/ufile.h"
#include "drivers/hosted/ipc/fault.h"

/* The format of an explanation, for a rule's id. */
#define SHCA_FAULT_CAUSE "fault %u was injected"

/* Who does something. A process has a pid only if the daemon's namespace shows it. */
struct shca_actor {
	const struct shca_node *node;
	/* NULL for an rdma_cm id that could yet get any of them. */
	const struct shca_hca *hca;
	pid_t pid;
	u64 space;
};

/* An operation that is about to happen. */
struct shca_attempt {
	struct shca_actor actor;
	enum shca_fault_site site;
	u32 command;
	/* Its opcode or QP state as a mask, and its QP. Each is 0 if it has none. */
	u32 detail, qpn;
	const struct shca_work *work;
	bool is_datagram_id;
};

struct shca_rule {
	struct list_head in_faults;
	u32 id;
	/* The description, which holds the strings. */
	json_t *spec;
	const char *text, *operation, *error;

	/* A member that is 0 or NULL matches all. */
	struct shca_actor actor;
	u32 qpn;
	enum shca_fault_site site;
	u64 commands;
	u32 details;

	/* Of the matches from "first" on, each "every"th fails if it is in the share. */
	u64 first, every, share, seed, times;
	u64 matches, hits;

	enum shca_fault_effect effect;
	int code;
	/* The process that it was given to, if it came from the environment. */
	struct shca_rule_owner *owner;
};

/* A process that has brought faults along. It is remembered, so its counts outlast a context. */
struct shca_rule_owner {
	struct list_head in_faults;
	u64 space;
	pid_t pid;
};

struct shca_faults {
	struct shca_daemon *daemon;
	struct list_head rules, owners;
	u32 last_id, own_rule_count, owner_count;
	struct shca_injector injector;
	struct shca_override override;
	/* Ends the overrides of rules that are spent. */
	struct shca_task tidy;
};

/* ---- rules.c ---- */

struct shca_faults *shca_faults_create(struct shca_daemon *daemon);
void shca_faults_destroy(struct shca_faults *faults);

/* The rule is the faults' from here on. */
void shca_rule_add(struct shca_faults *faults, struct shca_rule *rule);
void shca_rule_remove(struct shca_faults *faults, struct shca_rule *rule);
void shca_rule_owner_remove(struct shca_faults *faults, struct shca_rule_owner *owner);

static inline bool shca_rule_is_spent(const struct shca_rule *rule)
{
	return rule->hits == rule->times;
}

struct shca_actor shca_actor_of_ufile(const struct shca_ufile *ufile);
struct shca_actor shca_actor_of(const struct shca_context *context);
bool shca_rule_covers(const struct shca_rule *rule, const struct shca_actor *actor);

/* Whether the rule could yet hit such a command of the actor's. */
bool shca_rule_watches(const struct shca_rule *rule, enum shca_fault_site site, u32 command,
		       const struct shca_actor *actor);

/* The rule that hits the attempt if it is counted next, or NULL. Older rules come first. */
const struct shca_rule *shca_faults_foresee(const struct shca_faults *faults,
					    const struct shca_attempt *attempt);

/* Counts it, and returns the same. */
const struct shca_rule *shca_faults_count(struct shca_faults *faults,
					  const struct shca_attempt *attempt);

/* ---- control.c ---- */

int shca_fault_add(struct shca_control *control);
int shca_fault_list(struct shca_control *control);
int shca_fault_clear(struct shca_control *control);

/* Takes the value of SHCA_ENV_FAULTS, unless the process has brought it before. */
int shca_faults_inherit(struct shca_faults *faults, pid_t pid, u64 space, const char *text,
			size_t length);

/* ---- verbs.c ---- */

/* "request" is the command's, and its length has been checked. */
struct shca_attempt shca_verb_attempt(struct shca_ufile *ufile, u32 command, const void *request);

/* Returns the errno with which the verb fails. After 0, it is run, and its result is passed on. */
int shca_fault_before_verb(struct shca_ufile *ufile, const struct shca_attempt *attempt);
void shca_fault_after_verb(struct shca_ufile *ufile, const struct shca_attempt *attempt,
			   int result);

/* A provider makes address handles by itself, and asks for this only while a rule watches them. */
int shca_fault_confirm_ah(struct shca_ufile *ufile);
void shca_fault_watch_ahs(struct shca_ufile *ufile);

/* ---- work.c ---- */

void shca_fault_watch_work(struct shca_faults *faults);

/* ---- objects.c ---- */

/* Breaks all that the rule covers, and gives a description of each in a new array. */
json_t *shca_fault_break_all(struct shca_faults *faults, const struct shca_rule *rule);
void shca_fault_break_at(struct shca_faults *faults, const struct shca_rule *rule,
			 const struct shca_work *work);

/* Whether any QP that the rule could have broken is still being flushed. */
bool shca_fault_is_flushing(struct shca_faults *faults, const struct shca_rule *rule);

#endif
