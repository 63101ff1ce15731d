// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The notices that wait for a port's subnet manager. management/ sends them. */
#include "drivers/common/fabric/link.h"

#define INTERVAL SHCA_SECOND
#define TRIES 4

#define OTHER_LOCAL_CHANGES 1
#define DESCRIPTION_CHANGED 1

static void send_due_traps(struct shca_task *task)
{
	struct shca_port *port = container_of(task, struct shca_port, management.traps.task);
	struct shca_traps *traps = &port->management.traps;
	u64 now = shca_backend_now(), next = SHCA_NEVER;

	for (int kind = 0; kind < SHCA_TRAPS; kind++) {
		struct shca_pending_trap *trap = &traps->pending[kind];

		if (!traps->sw->managers)
			trap->tries_left = 0;
		if (trap->tries_left && trap->due <= now) {
			trap->tries_left--;
			trap->due = now + INTERVAL;
			traps->sw->fabric->ops->send_trap(port, kind);
		}
		if (trap->tries_left)
			next = min_t(u64, next, trap->due);
	}
	if (next != SHCA_NEVER)
		shca_schedule_at(&traps->sw->fabric->scheduler, task, next);
}

void shca_traps_init(struct shca_traps *traps, struct shca_switch *sw)
{
	traps->sw = sw;
	traps->task.run = send_due_traps;
}

void shca_traps_stop(struct shca_traps *traps)
{
	memset(traps->pending, 0, sizeof(traps->pending));
	shca_cancel(&traps->sw->fabric->scheduler, &traps->task);
}

void shca_trap_raise(struct shca_port *port, enum shca_trap kind,
		     const union shca_notice_details *details)
{
	struct shca_traps *traps = &port->management.traps;
	struct shca_pending_trap *trap = &traps->pending[kind];
	u64 now = shca_backend_now();

	if (!traps->sw->managers || !port->sm_lid || !port->lid)
		return;
	if (kind >= SHCA_TRAP_BAD_M_KEY && (trap->tries_left || now < trap->due))
		return;
	trap->due = now;
	trap->serial = ++traps->serial;
	trap->tries_left = TRIES;
	trap->details = *details;
	shca_schedule_at(&traps->sw->fabric->scheduler, &traps->task, now);
}

void shca_trap_link_state(struct shca_switch *sw)
{
	union shca_notice_details details = {};

	details.switch_lid = cpu_to_be16(sw->ports[0].lid);
	shca_trap_raise(&sw->ports[0], SHCA_TRAP_LINK_STATE, &details);
}

void shca_trap_local_change(struct shca_port *port, bool description)
{
	const struct shca_pending_trap *earlier =
		&port->management.traps.pending[SHCA_TRAP_LOCAL_CHANGE];
	union shca_notice_details details = {};

	/* It takes the place of an earlier one, whose news must not be lost. */
	if (earlier->tries_left)
		details = earlier->details;
	details.local.lid = cpu_to_be16(port->lid);
	details.local.cap_mask = cpu_to_be32(port->cap_mask);
	if (description) {
		details.local.other_changes = OTHER_LOCAL_CHANGES;
		details.local.change_flags = cpu_to_be16(DESCRIPTION_CHANGED);
	}
	shca_trap_raise(port, SHCA_TRAP_LOCAL_CHANGE, &details);
}

void shca_trap_bad_pkey(const struct shca_endpoint *sender, const struct shca_endpoint *target,
			u16 pkey, u8 sl)
{
	union shca_notice_details details = {};

	details.pkey.source_lid = cpu_to_be16(sender->port->lid);
	details.pkey.destination_lid = cpu_to_be16(target->port->lid);
	details.pkey.key = cpu_to_be32(pkey);
	details.pkey.sl_and_source_qpn = cpu_to_be32((u32)sl << 28 | sender->qpn);
	details.pkey.destination_qpn = cpu_to_be32(target->qpn);
	shca_trap_raise(target->port, SHCA_TRAP_BAD_P_KEY, &details);
}
