// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/common/fabric/link.h"

struct shca_switch *shca_switch_create(struct shca_fabric *fabric)
{
	struct shca_switch *sw = shca_zalloc(sizeof(*sw));

	if (!sw)
		return NULL;
	sw->fabric = fabric;
	sw->guid = cpu_to_be64((u64)SHCA_VENDOR_ID << 40);
	sw->port_count = SHCA_SWITCH_PORTS;
	memset(sw->linear, SHCA_NO_ROUTE, sizeof(sw->linear));
	for (size_t i = 0; i < ARRAY_SIZE(sw->ports); i++)
		shca_port_init(&sw->ports[i], sw, i, sw->guid);
	sw->ports[0].state = SHCA_PORT_ACTIVE;
	sw->ports[0].phys_state = SHCA_PHYS_LINK_UP;
	return sw;
}

struct shca_adapter *shca_switch_forward(const struct shca_switch *sw, u16 lid)
{
	if (lid <= sw->linear_top && sw->linear[lid] <= sw->port_count)
		return shca_adapter_behind(&sw->ports[sw->linear[lid]]);
	return shca_table_find(&sw->unmanaged, lid);
}

struct shca_adapter *shca_switch_reach(struct shca_adapter *from, u16 lid)
{
	if (shca_port_has_lid(&from->port, lid))
		return from;
	return shca_switch_forward(from->fabric->sw, lid);
}

bool shca_switch_replicates(const struct shca_adapter *to, u16 mlid)
{
	const struct shca_port *port = shca_switch_port_of(to);
	const struct shca_switch *sw = to->fabric->sw;
	u32 index = mlid - SHCA_FIRST_MULTICAST_LID;

	/* Nobody could join a group without a subnet manager, so attaching to it is enough. */
	if (!sw->managers || !port)
		return true;
	return index < SHCA_MULTICAST_LIDS &&
	       (sw->multicast[index][port->management.number / SHCA_PORTS_PER_MASK] &
		1U << port->management.number % SHCA_PORTS_PER_MASK);
}

#define for_each_lid(lid, port) \
	for ((lid) = shca_port_source_lid(port, 0); shca_port_has_lid(port, lid); (lid)++)

static bool is_taken(const struct shca_adapter *adapter, u16 lid)
{
	const struct shca_switch *sw = adapter->fabric->sw;
	const struct shca_adapter *holder = shca_switch_forward(sw, lid);

	return !lid || shca_port_has_lid(&sw->ports[0], lid) ||
	       (holder && holder != adapter && shca_port_has_lid(&holder->port, lid));
}

static bool may_keep_lids(const struct shca_adapter *adapter)
{
	u16 lid;

	for_each_lid(lid, &adapter->port) if (is_taken(adapter, lid)) return false;
	return adapter->port.lid;
}

/* Returns 0 if there is none. */
static u16 find_free_lid(const struct shca_adapter *adapter)
{
	for (u32 i = 0; i < SHCA_UNICAST_LIDS; i++) {
		u16 lid = (adapter->number + i) % SHCA_UNICAST_LIDS;

		if (!is_taken(adapter, lid))
			return lid;
	}
	return 0;
}

static void add_route(struct shca_adapter *adapter, u16 lid)
{
	const struct shca_port *port = shca_switch_port_of(adapter);
	struct shca_switch *sw = adapter->fabric->sw;

	sw->linear[lid] = port ? port->management.number : SHCA_NO_ROUTE;
	if (port)
		sw->linear_top = max_t(u16, sw->linear_top, lid);
	else if (!shca_table_find(&sw->unmanaged, lid))
		shca_table_insert(&sw->unmanaged, lid,
				  adapter); /* without memory, it has no route */
}

void shca_switch_forget(struct shca_adapter *adapter)
{
	struct shca_switch *sw = adapter->fabric->sw;
	u16 lid;

	for_each_lid(lid, &adapter->port)
	{
		if (shca_table_find(&sw->unmanaged, lid) == adapter)
			shca_table_remove(&sw->unmanaged, lid);
		if (shca_switch_forward(sw, lid) == adapter)
			sw->linear[lid] = SHCA_NO_ROUTE;
	}
}

void shca_switch_activate(struct shca_adapter *adapter)
{
	struct shca_port *port = &adapter->port, *far_end = shca_switch_port_of(adapter);
	u16 lid;

	if (!may_keep_lids(adapter)) {
		shca_switch_forget(adapter);
		port->lid = find_free_lid(adapter);
		port->lmc = 0;
	}
	if (!port->lid)
		return;
	for_each_lid(lid, port) add_route(adapter, lid);
	port->state = SHCA_PORT_ACTIVE;
	if (far_end)
		far_end->state = SHCA_PORT_ACTIVE;
}

void shca_switch_count_manager(struct shca_switch *sw, bool arrives)
{
	struct shca_adapter *adapter;
	u32 number;

	sw->managers += arrives ? 1 : -1;
	/* Groups now obey the multicast table. */
	if (arrives && sw->managers == 1 && sw->fabric->group_count)
		shca_routes_changed(sw->fabric);
	if (!sw->managers)
		shca_traps_stop(&sw->ports[0].management.traps);
	shca_table_for_each(&sw->unmanaged, number, adapter)
		if (sw->managers)
			shca_table_remove(&sw->unmanaged, number);
	shca_table_for_each(&sw->fabric->adapters, number, adapter)
		shca_link_update(adapter);
}

static void plug(struct shca_adapter *adapter, struct shca_port *port)
{
	adapter->port.management.far_end = port;
	port->management.far_end = &adapter->port;
}

void shca_switch_connect(struct shca_adapter *adapter)
{
	struct shca_switch *sw = adapter->fabric->sw;

	for (u32 i = 1; i <= sw->port_count && !shca_switch_port_of(adapter); i++)
		if (!shca_adapter_behind(&sw->ports[i]))
			plug(adapter, &sw->ports[i]);
	/* A subnet manager leaves a port the LID that it finds there, if it can. */
	adapter->port.lid = is_taken(adapter, adapter->number) ? 0 : adapter->number;
	shca_link_train(adapter);
}

static void clear_counters(struct shca_port *port)
{
	struct shca_port_management *management = &port->management;

	port->link_downs = port->losses = port->discards = 0;
	management->relay_errors = management->inbound_violations =
		management->outbound_violations = 0;
	memset(management->counter_bases, 0, sizeof(management->counter_bases));
}

void shca_switch_disconnect(struct shca_adapter *adapter)
{
	struct shca_port *port = &adapter->port, *far_end = shca_switch_port_of(adapter);
	struct shca_switch *sw = adapter->fabric->sw;

	if (port->ethernet)
		return;
	shca_traps_stop(&port->management.traps);
	shca_switch_forget(adapter);
	port->management.unplugged = true;
	/* It has no QPs, so no link need end. */
	if (port->state == SHCA_PORT_ACTIVE)
		port->state = SHCA_PORT_INIT;
	shca_link_train(adapter);
	port->management.unplugged = false;
	if (far_end) {
		far_end->management.far_end = port->management.far_end = NULL;
		clear_counters(far_end);
	}
	if (port->cap_mask & SHCA_PORT_IS_SM)
		shca_switch_count_manager(sw, false);
}
