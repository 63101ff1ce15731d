// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Sends the notices that the fabric has raised. */
#include "drivers/common/management/sma.h"

#define GENERIC 0x80
#define URGENT 1
#define SECURITY 2
#define INFORMATIONAL 4

struct notice {
	u8 type;
	u8 producer[3];
	__be16 number;
	__be16 issuer_lid;
	__be16 toggle_and_count;
	u8 details[SHCA_NOTICE_DETAILS_SIZE];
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

void shca_trap_send(struct shca_port *port, enum shca_trap kind)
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
	memcpy(notice->details, &traps->pending[kind].details, sizeof(notice->details));
	shca_mad_originate(adapter ? adapter->endpoints : traps->sw->endpoints, &to, &mad,
			   sizeof(mad));
}
