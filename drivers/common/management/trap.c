// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/common/management/trap.h"

#include "drivers/common/management/datagram.h"
#include "drivers/common/management/sma.h"

#define INTERVAL SHCA_SECOND
#define TRIES 4

#define GENERIC 0x80
#define URGENT 1
#define SECURITY 2
#define INFORMATIONAL 4

#define OTHER_LOCAL_CHANGES 1
#define DESCRIPTION_CHANGED 1

struct notice {
	u8 type;
	u8 producer[3];
	__be16 number;
	__be16 issuer_lid;
	__be16 toggle_and_count;
	u8 details[SHCA_NOTICE_DETAILS_SIZE];
};

union details {
	u8 bytes[SHCA_NOTICE_DETAILS_SIZE];
	__be16 switch_lid;
	struct __attribute__((__packed__)) {
		__be16 reserved1, lid;
		u8 reserved2, other_changes;
		__be32 cap_mask;
		__be16 change_flags;
	} local;
	struct __attribute__((__packed__)) {
		__be16 reserved1, lid, dr_slid;
		u8 method, reserved2;
		__be16 attribute;
		__be32 modifier;
		__be64 m_key;
	} m_key;
	struct __attribute__((__packed__)) {
		__be16 reserved, source_lid, destination_lid;
		__be32 key, sl_and_source_qpn, destination_qpn;
	} pkey;
};

static const struct {
	u16 number;
	u8 type;
} kinds[SHCA_TRAPS] = {
	[SHCA_TRAP_LINK_STATE] = { 128, URGENT },
	[SHCA_TRAP_LOCAL_CHANGE] = { 144, INFORMATIONAL },
	[SHCA_TRAP_BAD_M_KEY] = { 256, SECURITY },
	[SHCA_TRAP_BAD_P_KEY] = { 257, SECURITY },
};

static void send_trap(struct shca_port *port, enum shca_trap kind)
{
	const struct shca_traps *traps = &port->management.traps;
	struct shca_adapter *adapter = shca_port_adapter(traps->sw, port);
	const struct shca_mad_address to = { .av = { .dlid = port->sm_lid, .sl = port->sm_sl } };
	union shca_mad mad = {
		.smp.header = {
			.base_version = SHCA_MAD_BASE_VERSION,
			.class = SHCA_CLASS_SUBNET,
			.class_version = SHCA_SMA_VERSION,
			.method = SHCA_MAD_TRAP,
			.tid = cpu_to_be64(traps->pending[kind].serial),
			.attribute = cpu_to_be16(SHCA_ATTR_NOTICE),
		},
	};
	struct notice *notice = (void *)mad.smp.data;

	notice->type = GENERIC | kinds[kind].type;
	notice->producer[2] = adapter ? SHCA_NODE_ADAPTER : SHCA_NODE_SWITCH;
	notice->number = cpu_to_be16(kinds[kind].number);
	notice->issuer_lid = cpu_to_be16(port->lid);
	memcpy(notice->details, traps->pending[kind].details, sizeof(notice->details));
	shca_datagram_originate(traps->sw, port, SHCA_QPT_SMI, &to, &mad);
}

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
			send_trap(port, kind);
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

static void raise_trap(struct shca_port *port, enum shca_trap kind, const union details *details)
{
	struct shca_traps *traps = &port->management.traps;
	struct shca_pending_trap *trap = &traps->pending[kind];
	u64 now = shca_backend_now();

	if (!traps->sw->managers || !port->sm_lid || !port->lid)
		return;
	if (kinds[kind].type == SECURITY && (trap->tries_left || now < trap->due))
		return;
	trap->due = now;
	trap->serial = ++traps->serial;
	trap->tries_left = TRIES;
	memcpy(trap->details, details->bytes, sizeof(trap->details));
	shca_schedule_at(&traps->sw->fabric->scheduler, &traps->task, now);
}

void shca_trap_link_state(struct shca_switch *sw)
{
	union details details = {};

	details.switch_lid = cpu_to_be16(sw->ports[0].lid);
	raise_trap(&sw->ports[0], SHCA_TRAP_LINK_STATE, &details);
}

void shca_trap_local_change(struct shca_port *port, bool description)
{
	const struct shca_pending_trap *earlier =
		&port->management.traps.pending[SHCA_TRAP_LOCAL_CHANGE];
	union details details = {};

	/* It takes the place of an earlier one, whose news must not be lost. */
	if (earlier->tries_left)
		memcpy(details.bytes, earlier->details, sizeof(details.bytes));
	details.local.lid = cpu_to_be16(port->lid);
	details.local.cap_mask = cpu_to_be32(port->cap_mask);
	if (description) {
		details.local.other_changes = OTHER_LOCAL_CHANGES;
		details.local.change_flags = cpu_to_be16(DESCRIPTION_CHANGED);
	}
	raise_trap(port, SHCA_TRAP_LOCAL_CHANGE, &details);
}

void shca_trap_bad_m_key(const struct shca_mad_call *call)
{
	const struct shca_smp *smp = &call->request->smp;
	union details details = {};

	details.m_key.lid = cpu_to_be16(call->from->av.dlid);
	details.m_key.dr_slid = smp->dr_slid;
	details.m_key.method = smp->header.method;
	details.m_key.attribute = smp->header.attribute;
	details.m_key.modifier = smp->header.modifier;
	details.m_key.m_key = smp->m_key;
	raise_trap(call->home, SHCA_TRAP_BAD_M_KEY, &details);
}

void shca_trap_bad_pkey(const struct shca_passage *passage)
{
	union details details = {};

	details.pkey.source_lid = cpu_to_be16(passage->from->lid);
	details.pkey.destination_lid = cpu_to_be16(passage->to->lid);
	details.pkey.key = cpu_to_be32(passage->pkey);
	details.pkey.sl_and_source_qpn = cpu_to_be32((u32)passage->sl << 28 | passage->src_qpn);
	details.pkey.destination_qpn = cpu_to_be32(passage->dest_qpn);
	raise_trap(passage->to, SHCA_TRAP_BAD_P_KEY, &details);
}

/* The upper half of a transaction's number is for the MAD layer of whoever sends it. */
void shca_trap_repress(const struct shca_mad_call *call)
{
	struct shca_traps *traps = &call->home->management.traps;
	u32 serial = (u32)be64_to_cpu(call->request->header.tid);

	for (int kind = 0; kind < SHCA_TRAPS; kind++)
		if (traps->pending[kind].serial == serial)
			traps->pending[kind].tries_left = 0;
}
