// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Fails verbs. */
#include <rdma/ib_user_verbs.h>

#include "drivers/common/verbs/log.h"
#include "drivers/hosted/daemon/core/daemon.h"
#include "drivers/hosted/daemon/inject/inject.h"
#include "util/atomic.h"

/* Returns 0, which no object has, for a command that names no QP. */
static u32 qp_handle_in(const void *request, u32 command)
{
	switch (command) {
	case IB_USER_VERBS_CMD_MODIFY_QP:
		return ((const struct ib_uverbs_modify_qp *)request)->qp_handle;
	case IB_USER_VERBS_CMD_QUERY_QP:
		return ((const struct ib_uverbs_query_qp *)request)->qp_handle;
	case IB_USER_VERBS_CMD_DESTROY_QP:
		return ((const struct ib_uverbs_destroy_qp *)request)->qp_handle;
	case IB_USER_VERBS_CMD_ATTACH_MCAST:
		return ((const struct ib_uverbs_attach_mcast *)request)->qp_handle;
	case IB_USER_VERBS_CMD_DETACH_MCAST:
		return ((const struct ib_uverbs_detach_mcast *)request)->qp_handle;
	default:
		return 0;
	}
}

static u32 new_state_in(const void *request, u32 command)
{
	const struct ib_uverbs_modify_qp *modify = request;

	if (command != IB_USER_VERBS_CMD_MODIFY_QP || !(modify->attr_mask & SHCA_QP_STATE) ||
	    modify->qp_state > SHCA_QPS_ERR)
		return 0;
	return 1U << modify->qp_state;
}

struct shca_attempt shca_verb_attempt(struct shca_ufile *ufile, u32 command, const void *request)
{
	const struct shca_uobject *qp =
		shca_uobject_find(ufile, SHCA_KIND_QP, qp_handle_in(request, command));

	return (struct shca_attempt){
		.actor = shca_actor_of_ufile(ufile),
		.site = SHCA_SITE_VERB,
		.command = command,
		.detail = new_state_in(request, command),
		.qpn = qp ? qp->qp->qpn : 0,
	};
}

/* Without a context, the process has no way to fetch a log entry. */
static void explain_opening(const struct shca_ufile *ufile, const struct shca_rule *rule)
{
	struct shca_log_entry entry = { .qpn = SHCA_NO_QPN, .count = 1 };
	struct shca_text text = SHCA_TEXT(entry.text);

	shca_text_add_failure(&text, rule->operation, rule->code);
	shca_text_add(&text, ": " SHCA_FAULT_CAUSE, rule->id);
	shca_caller_explain(ufile->caller, &entry);
}

int shca_fault_before_verb(struct shca_ufile *ufile, const struct shca_attempt *attempt)
{
	struct shca_faults *faults = ufile->daemon->faults;
	const struct shca_rule *rule;

	if (!shca_faults_foresee(faults, attempt))
		return 0;
	rule = shca_faults_count(faults, attempt);
	if (ufile->context)
		shca_refusal(ufile->context, rule->operation, -rule->code, SHCA_FAULT_CAUSE,
			     rule->id);
	else
		explain_opening(ufile, rule);
	return -rule->code;
}

void shca_fault_after_verb(struct shca_ufile *ufile, const struct shca_attempt *attempt, int result)
{
	/* The provider repeats such a command, and it counts when it is over. */
	if (result != -EAGAIN)
		shca_faults_count(ufile->daemon->faults, attempt);
	if (attempt->command == IB_USER_VERBS_CMD_GET_CONTEXT)
		shca_fault_watch_ahs(ufile);
}

void shca_fault_watch_ahs(struct shca_ufile *ufile)
{
	const struct shca_actor actor = shca_actor_of_ufile(ufile);
	const struct shca_rule *rule;
	bool watched = false;

	if (!ufile->context)
		return;
	list_for_each_entry(rule, &ufile->daemon->faults->rules, in_faults)
		watched |= shca_rule_watches(rule, SHCA_SITE_VERB, IB_USER_VERBS_CMD_CREATE_AH,
					     &actor);
	shca_store(&ufile->context->page->confirms_ahs, watched);
}

int shca_fault_confirm_ah(struct shca_ufile *ufile)
{
	const struct shca_attempt attempt =
		shca_verb_attempt(ufile, IB_USER_VERBS_CMD_CREATE_AH, NULL);
	int err = shca_fault_before_verb(ufile, &attempt);

	if (!err)
		shca_fault_after_verb(ufile, &attempt, 0);
	shca_fault_watch_ahs(ufile);
	return err;
}
