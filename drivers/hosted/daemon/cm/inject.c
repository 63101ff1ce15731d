// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Fails the calls that a fault hits, or marks their ids for an error event. */
#include "drivers/hosted/daemon/inject/inject.h"

#include "drivers/hosted/daemon/cm/internal.h"

static bool is_step(u32 command)
{
	return command == RDMA_USER_CM_CMD_RESOLVE_IP || command == RDMA_USER_CM_CMD_RESOLVE_ADDR ||
	       command == RDMA_USER_CM_CMD_RESOLVE_ROUTE || command == RDMA_USER_CM_CMD_CONNECT;
}

int shca_cm_inject(struct shca_cm_session *session, struct shca_cm_id *id, u32 command)
{
	const struct shca_attempt attempt = {
		.actor = { session->node, id && id->adapter ? shca_hca_of(id->adapter) : NULL,
			   session->caller->pid, session->caller->scenario.space },
		.site = SHCA_SITE_CM,
		.command = command,
		.is_datagram_id = id && shca_cm_is_datagram(id),
	};
	const struct shca_rule *rule;

	/* On the active side, this is how librdmacm acknowledges the reply. */
	if (id && command == RDMA_USER_CM_CMD_ACCEPT && !id->passive)
		return 0;
	rule = shca_faults_count(session->cm->daemon->faults, &attempt);
	if (id && is_step(command))
		id->injected = rule && rule->effect == SHCA_EFFECT_CM_EVENT ? rule->code : 0;
	if (!rule || rule->effect != SHCA_EFFECT_ERRNO)
		return 0;
	if (id && command == RDMA_USER_CM_CMD_ACCEPT)
		shca_cm_reject(id, SHCA_CM_REJ_CONSUMER, NULL, 0);
	return shca_cm_fail(-rule->code, SHCA_FAULT_CAUSE, rule->id);
}
