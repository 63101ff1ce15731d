// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Fuzzes the management agents and the routing of MADs, on a switch with fewer ports than adapters.
 * An input is a list of steps. Most read an attribute of some node, as a manager would, and send it
 * back with a few bytes changed.
 */
#include "drivers/common/engine/engine.h"
#include "drivers/common/fabric/cable.h"
#include "drivers/common/fabric/switch.h"
#include "drivers/common/management/attributes.h"
#include "drivers/common/management/management.h"
#include "tests/fuzz/host.h"
#include "util/base.h"

#define PORTS 3
#define ADAPTERS (PORTS + 1)

struct step {
	u8 action, sender, target, attribute, modifier;
	struct {
		u8 offset, value;
	} edits[3];
};

static const struct target {
	u8 class, version;
	u16 first_attribute, attributes;
} classes[] = {
	{ SHCA_CLASS_DIRECTED, 1, SHCA_ATTR_PORT_INFO, 1 },
	{ SHCA_CLASS_DIRECTED, 1, 0x10, 17 },
	{ SHCA_CLASS_SUBNET, 1, 0x10, 17 },
	{ SHCA_CLASS_PERFORMANCE, 1, SHCA_ATTR_PORT_COUNTERS, 12 },
	{ SHCA_CLASS_CONGESTION, 2, 0x11, 8 },
};

static struct shca_fabric *fabric;
static struct shca_adapter *adapters[ADAPTERS];
static union shca_mad latest;
static unsigned int received;

static bool receive(struct shca_adapter *adapter, u32 qpn, const struct shca_mad_address *from,
		    const void *mad, u32 length)
{
	insist(length >= sizeof(latest.header) && from->pkey_index < SHCA_PKEY_TABLE_LENGTH);
	memcpy(&latest, mad, length);
	received++;
	return latest.header.method & SHCA_MAD_RESPONSE;
}

static void port_changed(struct shca_adapter *adapter, u32 events)
{
	insist(!(events & SHCA_PORT_EVENT_ACTIVE) || adapter->port.state == SHCA_PORT_ACTIVE);
}

static union shca_mad make_get(const struct step *step)
{
	const struct target *class = &classes[step->attribute % ARRAY_SIZE(classes)];
	u8 attribute = step->attribute / ARRAY_SIZE(classes) % class->attributes;
	union shca_mad mad = {};

	mad.header = (struct shca_mad_header){
		.base_version = SHCA_MAD_BASE_VERSION,
		.class = class->class,
		.class_version = class->version,
		.method = SHCA_MAD_GET,
		.attribute = cpu_to_be16(class->first_attribute + attribute),
		.modifier = cpu_to_be32(step->modifier < 128 ? step->modifier % (PORTS + 1) :
							       awkward_number(2 * step->modifier)),
	};
	if (class->class == SHCA_CLASS_DIRECTED) {
		mad.header.hop_count = step->target % 3;
		mad.smp.dr_slid = mad.smp.dr_dlid = cpu_to_be16(SHCA_PERMISSIVE_LID);
		mad.smp.initial_path[1] = 1;
		mad.smp.initial_path[2] = 1 + step->target / 3 % PORTS;
	}
	return mad;
}

/* One MAD reaches a host at most twice: as a request that it refuses, and as the refusal. */
static bool send_mad(const struct step *step, const union shca_mad *mad, u32 length)
{
	u32 node = step->target % (ADAPTERS + 1), qpn = !shca_mad_is_smp(&mad->header);
	const struct shca_port *port =
		node < ADAPTERS ? &adapters[node]->port : &fabric->sw->ports[0];
	const struct shca_mad_address to = {
		{ .dlid = port->lid, .global = step->sender >> 7, .dgid = port->gids[0] },
		qpn,
		SHCA_GSI_QKEY,
		0,
		0,
	};

	received = 0;
	insist(!shca_mad_send(adapters[step->sender % ADAPTERS], qpn, &to, mad, length));
	insist(received <= 2);
	return received;
}

/* Half of the edits go to the attribute, and the others anywhere. */
static void read_and_write(const struct step *step)
{
	union shca_mad mad = make_get(step);
	const size_t data = offsetof(struct shca_smp, data);

	if (send_mad(step, &mad, sizeof(mad)))
		memcpy(mad.smp.data, latest.smp.data, sizeof(mad.smp.data));
	if (be16_to_cpu(mad.header.attribute) == SHCA_ATTR_PORT_INFO)
		((struct shca_port_info *)mad.smp.data)->phys_state_and_down_default = 0;
	mad.header.method = SHCA_MAD_SET;
	for (size_t i = 0; i < ARRAY_SIZE(step->edits); i++) {
		u8 offset = step->edits[i].offset;

		mad.bytes[step->action >> (4 + i) & 1 ? offset :
							data + offset % SHCA_SMP_DATA_SIZE] =
			step->edits[i].value;
	}
	send_mad(step, &mad, step->action >> 7 ? max_t(u32, step->modifier, 24) : sizeof(mad));
}

static void take(const struct step *step)
{
	struct shca_adapter *adapter = adapters[step->sender % ADAPTERS];
	bool on = step->target % 2;

	switch (step->action % 16) {
	case 0:
		shca_cable_set_up(adapter, on);
		break;
	case 1:
		shca_port_change_caps(adapter, on ? SHCA_PORT_IS_SM : 0, on ? 0 : SHCA_PORT_IS_SM);
		break;
	case 2:
		host.now += SHCA_SECOND;
		shca_scheduler_run(&fabric->scheduler);
		break;
	default:
		read_and_write(step);
	}
}

static void check_link(const struct shca_adapter *adapter)
{
	const struct shca_port *port = &adapter->port, *far_end = shca_switch_port_of(adapter);
	bool up = shca_cable_is_up(adapter);

	insist(port->state >= SHCA_PORT_DOWN && port->state <= SHCA_PORT_ACTIVE);
	insist(up == (port->phys_state == SHCA_PHYS_LINK_UP));
	insist(port->lid < SHCA_UNICAST_LIDS && port->mtu && port->gids[0].guid == adapter->guid);
	insist(fabric->sw->managers || !up || port->state == SHCA_PORT_ACTIVE);
	if (far_end)
		insist(up == (far_end->state != SHCA_PORT_DOWN) && port->width == far_end->width &&
		       port->speed == far_end->speed);
	else
		insist(!up || !fabric->sw->managers);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	static const struct shca_management_ops callbacks = { receive, port_changed };
	const struct step *steps = (const void *)data;

	fabric = shca_model_create(0);
	fabric->sw->ops = &callbacks;
	fabric->sw->port_count = PORTS;
	for (int i = 0; i < ADAPTERS; i++)
		insist(!shca_adapter_create(fabric, &adapters[i]));

	for (size_t n = 0; n < size / sizeof(*steps); n++) {
		take(&steps[n]);
		for (int i = 0; i < ADAPTERS; i++)
			check_link(adapters[i]);
	}

	for (int i = 0; i < ADAPTERS; i++)
		shca_adapter_destroy(adapters[i]);
	insist(!fabric->sw->unmanaged.count &&
	       shca_scheduler_due(&fabric->scheduler) == SHCA_NEVER);
	shca_fabric_destroy(fabric);
	return 0;
}
