// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/common/fabric/lanes.h"
#include "drivers/common/fabric/route.h"

#define LINK_LOCAL_PREFIX 0xfe80000000000000ULL
#define WIDTH_4X 2
#define SPEED_EDR 32

void shca_port_init(struct shca_port *port, struct shca_switch *sw, u8 number, __be64 guid)
{
	port->state = SHCA_PORT_DOWN;
	port->phys_state = SHCA_PHYS_POLLING;
	port->mtu = SHCA_MTU_4096;
	port->width = WIDTH_4X;
	port->speed = SPEED_EDR;
	port->vl_cap = SHCA_VL_CAP;
	port->cap_mask = SHCA_PORT_TRAPS | SHCA_PORT_SL_MAPPING | SHCA_PORT_SYS_IMAGE_GUID |
			 SHCA_PORT_EXTENDED_SPEEDS | SHCA_PORT_CAP_MASK_NOTICE;
	port->gid_table_length = 1;
	port->gids[0] = (struct shca_gid){ cpu_to_be64(LINK_LOCAL_PREFIX), guid };
	port->pkey_table_length = SHCA_PKEY_TABLE_LENGTH;
	port->pkeys[0] = SHCA_DEFAULT_PKEY;
	port->management = (struct shca_port_management){
		.number = number,
		.widths_enabled = SHCA_WIDTHS_SUPPORTED,
		.speeds_enabled = SHCA_SPEEDS_SUPPORTED,
		.extended_speeds_enabled = SHCA_EXTENDED_SPEEDS_SUPPORTED,
		.link_down_default = SHCA_PHYS_POLLING,
		.operational_vls = port->vl_cap,
		.subnet_timeout = SHCA_SUBNET_TIMEOUT,
	};
	shca_arbiter_init(&port->arbiter);
	shca_traps_init(&port->management.traps, sw);
}

u64 shca_port_rate(const struct shca_port *port)
{
	/* In Mb/s, by the number of the speed's bit. */
	static const u32 speeds[] = { 2500, 5000, 10000, 10000, 14000, 25000 };

	return (port->width == WIDTH_4X ? 4 : 1) * 1000000ULL * speeds[ilog2(port->speed)];
}

void shca_port_announce(struct shca_adapter *adapter, u32 events)
{
	const struct shca_management_ops *ops = adapter->fabric->sw->ops;

	if (ops)
		ops->port_changed(adapter, events);
}

static u8 common_widths(const struct shca_port *a, const struct shca_port *b)
{
	return a->management.widths_enabled & b->management.widths_enabled;
}

static u8 common_speeds(const struct shca_port *a, const struct shca_port *b)
{
	const struct shca_port_management *first = &a->management, *second = &b->management;

	return (first->speeds_enabled & second->speeds_enabled) |
	       (first->extended_speeds_enabled & second->extended_speeds_enabled)
		       << SHCA_EXTENDED_SPEED_SHIFT;
}

static bool can_be_up(const struct shca_adapter *adapter)
{
	const struct shca_port *port = &adapter->port, *far_end = shca_switch_port_of(adapter);

	if (port->management.unplugged || port->management.disabled)
		return false;
	if (!far_end)
		return port->ethernet || !adapter->fabric->sw->managers;
	if (far_end->management.disabled)
		return false;
	return shca_cable_is_up(adapter) ||
	       (common_widths(port, far_end) && common_speeds(port, far_end));
}

static void bring_end_up(struct shca_port *port)
{
	const struct shca_port *far_end = port->management.far_end ?: port;

	port->state = SHCA_PORT_INIT;
	port->phys_state = SHCA_PHYS_LINK_UP;
	port->width = 1 << ilog2(common_widths(port, far_end));
	port->speed = 1 << ilog2(common_speeds(port, far_end));
}

static void bring_end_down(struct shca_port *port)
{
	port->link_downs += port->state != SHCA_PORT_DOWN;
	port->state = SHCA_PORT_DOWN;
	port->phys_state = port->ethernet || port->management.disabled ? SHCA_PHYS_DISABLED :
									 SHCA_PHYS_POLLING;
}

static void change_ends(struct shca_adapter *adapter, void (*change)(struct shca_port *port))
{
	struct shca_port *far_end = shca_switch_port_of(adapter);
	struct shca_switch *sw = adapter->fabric->sw;
	bool was_up = shca_cable_is_up(adapter);

	change(&adapter->port);
	if (!far_end)
		return;
	change(far_end);
	if (was_up != shca_cable_is_up(adapter)) {
		sw->port_state_changed = true;
		shca_trap_link_state(sw);
	}
}

static u32 bring_down(struct shca_adapter *adapter)
{
	bool was_active = adapter->port.state == SHCA_PORT_ACTIVE;

	change_ends(adapter, bring_end_down);
	if (!was_active)
		return 0;
	shca_routes_changed(adapter->fabric);
	return SHCA_PORT_EVENT_ERROR;
}

u32 shca_link_train(struct shca_adapter *adapter)
{
	struct shca_port *port = &adapter->port;
	bool was_active = port->state == SHCA_PORT_ACTIVE;
	u16 lid = port->lid;

	if (!can_be_up(adapter))
		return bring_down(adapter);
	if (!shca_cable_is_up(adapter))
		change_ends(adapter, bring_end_up);
	if (port->ethernet)
		port->state = SHCA_PORT_ACTIVE;
	else if (!adapter->fabric->sw->managers && !shca_link_is_active(adapter))
		shca_switch_activate(adapter);
	return (port->lid != lid ? SHCA_PORT_EVENT_LID : 0) |
	       (!was_active && port->state == SHCA_PORT_ACTIVE ? SHCA_PORT_EVENT_ACTIVE : 0);
}

void shca_link_update(struct shca_adapter *adapter)
{
	const struct shca_port *port = &adapter->port;
	u8 state = port->state, phys_state = port->phys_state;
	u32 events = shca_link_train(adapter);

	if (events || port->state != state || port->phys_state != phys_state)
		shca_port_announce(adapter, events);
}

void shca_link_restart(struct shca_adapter *adapter)
{
	shca_port_announce(adapter, bring_down(adapter));
	shca_link_update(adapter);
}

void shca_port_change_caps(struct shca_adapter *adapter, u32 set, u32 clear)
{
	struct shca_port *port = &adapter->port;
	u32 changed = port->cap_mask ^ ((port->cap_mask | set) & ~clear);

	if (!changed)
		return;
	port->cap_mask ^= changed;
	if ((changed & SHCA_PORT_IS_SM) && !port->ethernet)
		shca_switch_count_manager(adapter->fabric->sw, port->cap_mask & SHCA_PORT_IS_SM);
	shca_trap_local_change(port, false);
	shca_port_announce(adapter, 0);
}

void shca_adapter_set_description(struct shca_adapter *adapter, const char *text)
{
	size_t length = strnlen(text, sizeof(adapter->description));

	memset(adapter->description, 0, sizeof(adapter->description));
	memcpy(adapter->description, text, length);
	shca_trap_local_change(&adapter->port, true);
}
