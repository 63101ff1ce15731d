// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * PortInfo. A port has fields for its LID, for its link, or both: the switch's port 0 has no link,
 * and its other ports have no LID. A Set with any bad value changes nothing.
 */
#include "drivers/common/fabric/lanes.h"
#include "drivers/common/fabric/link.h"
#include "drivers/common/management/attributes.h"
#include "drivers/common/management/sma.h"

#define NO_CHANGE 0
#define ALL_WIDTHS 0xff
#define ALL_SPEEDS 0xf
#define NO_EXTENDED_SPEEDS 0x1e
#define ALL_EXTENDED_SPEEDS 0x1f
#define SPEED_QDR 4
#define LMC_MASK 0x7
#define TIMEOUT_MASK 0x1f
#define PROTECTION_SHIFT 6

/* The modifier's highest bit says that the manager knows of extended speeds. */
#define PORT_NUMBER_MASK 0x7fffffffU

static u8 nibbles(u8 upper, u8 lower)
{
	return upper << 4 | lower;
}

static u8 upper(u8 byte)
{
	return byte >> 4;
}

static u8 lower(u8 byte)
{
	return byte & 0xf;
}

static bool has_link(const struct shca_port *port)
{
	return port->management.number;
}

static void describe_address(const struct shca_mad_call *call, struct shca_port_info *info)
{
	const struct shca_port *port = call->home;
	const struct shca_port_management *own = &port->management;

	info->m_key =
		!shca_sma_has_key(call) && call->home->management.m_key_protection ? 0 : own->m_key;
	info->gid_prefix = port->gids[0].prefix;
	info->lid = cpu_to_be16(port->lid);
	info->sm_lid = cpu_to_be16(port->sm_lid);
	info->cap_mask = cpu_to_be32(port->cap_mask);
	info->m_key_lease = cpu_to_be16(own->m_key_lease);
	info->protection_and_lmc = own->m_key_protection << PROTECTION_SHIFT | port->lmc;
	info->m_key_violations = shca_count16(own->m_key_violations);
	info->pkey_violations = shca_count16(own->pkey_violations);
	info->qkey_violations = shca_count16(port->qkey_violations);
	info->guid_cap = port->gid_table_length;
	info->reregister_and_subnet_timeout = own->subnet_timeout;
	info->response_time = SHCA_MAD_RESPONSE_TIME;
}

static void describe_link(const struct shca_port *port, struct shca_port_info *info)
{
	const struct shca_port_management *own = &port->management;
	u8 extended_speed = port->speed >> SHCA_EXTENDED_SPEED_SHIFT;

	info->widths_enabled = own->widths_enabled;
	info->widths_supported = SHCA_WIDTHS_SUPPORTED;
	info->width = port->width;
	info->speeds_supported_and_state = nibbles(SHCA_SPEEDS_SUPPORTED, port->state);
	info->phys_state_and_down_default = nibbles(port->phys_state, own->link_down_default);
	info->speed_and_speeds_enabled =
		nibbles(extended_speed ? SPEED_QDR : port->speed, own->speeds_enabled);
	info->neighbor_mtu_and_sm_sl = nibbles(port->mtu, port->sm_sl);
	info->vl_cap_and_init_type = nibbles(port->vl_cap, 0);
	info->vl_high_limit = port->arbiter.high_limit;
	info->vl_arbitration_high_cap = info->vl_arbitration_low_cap = SHCA_ARBITRATION_ENTRIES;
	info->init_reply_and_mtu_cap = nibbles(0, SHCA_MTU_4096);
	info->stall_count_and_lifetime = own->stall_count_and_lifetime;
	info->operational_vls_and_enforcement =
		nibbles(own->operational_vls,
			(own->enforces_inbound ? SHCA_ENFORCES_INBOUND : 0) |
				(own->enforces_outbound ? SHCA_ENFORCES_OUTBOUND : 0));
	info->error_thresholds = own->error_thresholds;
	info->extended_speed_and_supported =
		nibbles(extended_speed, SHCA_EXTENDED_SPEEDS_SUPPORTED);
	info->extended_speeds_enabled = own->extended_speeds_enabled;
}

enum shca_mad_status shca_get_port_info(const struct shca_mad_call *call)
{
	const struct shca_port *port = shca_call_port(call, call->modifier & PORT_NUMBER_MASK);
	struct shca_port_info *info = call->out;

	if (!port)
		return SHCA_MAD_BAD_VALUE;
	info->local_port = call->arrival;
	describe_link(port, info);
	if (port == call->home)
		describe_address(call, info);
	return SHCA_MAD_OK;
}

static bool is_valid_address(const struct shca_port *port, const struct shca_port_info *info)
{
	u16 lid = be16_to_cpu(info->lid);

	if (be16_to_cpu(info->sm_lid) >= SHCA_UNICAST_LIDS)
		return false;
	/* No LID of the range may be 0. */
	return lid ? lid < SHCA_UNICAST_LIDS && lid >> (info->protection_and_lmc & LMC_MASK) :
		     !port->lid;
}

/* Only a link that trains enters INIT, and it leaves that one step at a time. */
static bool may_enter(const struct shca_port *port, u8 state)
{
	if (state == SHCA_PORT_ARMED || state == SHCA_PORT_ACTIVE)
		return port->state == state || port->state == state - 1;
	return state == NO_CHANGE || state == SHCA_PORT_DOWN;
}

static bool is_choice(u8 wanted, u8 all, u8 supported)
{
	return wanted == all || !(wanted & ~supported);
}

static bool is_valid_link(const struct shca_port *port, const struct shca_port_info *info)
{
	u8 extended_speeds = info->extended_speeds_enabled & ALL_EXTENDED_SPEEDS;
	u8 phys_state = upper(info->phys_state_and_down_default);

	return may_enter(port, lower(info->speeds_supported_and_state)) &&
	       (phys_state == NO_CHANGE || phys_state == SHCA_PHYS_POLLING ||
		phys_state == SHCA_PHYS_DISABLED) &&
	       lower(info->phys_state_and_down_default) <= SHCA_PHYS_POLLING &&
	       is_choice(info->widths_enabled, ALL_WIDTHS, SHCA_WIDTHS_SUPPORTED) &&
	       is_choice(lower(info->speed_and_speeds_enabled), ALL_SPEEDS,
			 SHCA_SPEEDS_SUPPORTED) &&
	       (extended_speeds == NO_EXTENDED_SPEEDS ||
		is_choice(extended_speeds, ALL_EXTENDED_SPEEDS, SHCA_EXTENDED_SPEEDS_SUPPORTED)) &&
	       upper(info->neighbor_mtu_and_sm_sl) <= SHCA_MTU_4096 &&
	       upper(info->operational_vls_and_enforcement) <= port->vl_cap;
}

static u32 set_lid(const struct shca_mad_call *call, u16 lid, u8 lmc)
{
	bool needs_route = call->adapter && !call->sw->managers;
	struct shca_port *port = call->home;

	if (port->lid == lid && port->lmc == lmc)
		return 0;
	if (needs_route)
		shca_switch_forget(call->adapter);
	port->lid = lid;
	port->lmc = lmc;
	if (needs_route && port->state != SHCA_PORT_DOWN)
		shca_switch_activate(call->adapter);
	return SHCA_PORT_EVENT_LID;
}

static u32 set_prefix(struct shca_port *port, __be64 prefix)
{
	if (port->gids[0].prefix == prefix)
		return 0;
	for (int i = 0; i < port->gid_table_length; i++)
		if (port->gids[i].guid)
			port->gids[i].prefix = prefix;
	return SHCA_PORT_EVENT_GID;
}

static u32 set_manager(struct shca_port *port, u16 lid, u8 sl)
{
	if (port->sm_lid == lid && port->sm_sl == sl)
		return 0;
	port->sm_lid = lid;
	port->sm_sl = sl;
	return SHCA_PORT_EVENT_SM;
}

/* Returns the events. A manager writes back the counts that it read, so only 0 has an effect. */
static u32 set_address(const struct shca_mad_call *call, const struct shca_port_info *info)
{
	struct shca_port *port = call->home;
	struct shca_port_management *own = &port->management;

	own->m_key = info->m_key;
	own->m_key_protection = info->protection_and_lmc >> PROTECTION_SHIFT;
	own->m_key_lease = be16_to_cpu(info->m_key_lease);
	own->subnet_timeout = info->reregister_and_subnet_timeout & TIMEOUT_MASK;
	if (!info->m_key_violations)
		own->m_key_violations = 0;
	if (!info->pkey_violations)
		own->pkey_violations = 0;
	if (!info->qkey_violations)
		port->qkey_violations = 0;

	return set_lid(call, be16_to_cpu(info->lid),
		       call->adapter ? info->protection_and_lmc & LMC_MASK : 0) |
	       set_prefix(port, info->gid_prefix) |
	       set_manager(port, be16_to_cpu(info->sm_lid), lower(info->neighbor_mtu_and_sm_sl)) |
	       (info->reregister_and_subnet_timeout & SHCA_REREGISTER ? SHCA_PORT_EVENT_REREGISTER :
									0);
}

static void choose(u8 *enabled, u8 wanted, u8 supported)
{
	if (wanted != NO_CHANGE)
		*enabled = wanted & supported;
}

/* Widths and speeds count from the next time that the link trains. */
static void set_abilities(struct shca_port_management *own, const struct shca_port_info *info)
{
	u8 extended_speeds = info->extended_speeds_enabled & ALL_EXTENDED_SPEEDS;

	choose(&own->widths_enabled, info->widths_enabled, SHCA_WIDTHS_SUPPORTED);
	choose(&own->speeds_enabled, lower(info->speed_and_speeds_enabled), SHCA_SPEEDS_SUPPORTED);
	choose(&own->extended_speeds_enabled, extended_speeds,
	       extended_speeds == NO_EXTENDED_SPEEDS ? 0 : SHCA_EXTENDED_SPEEDS_SUPPORTED);
	own->link_down_default = lower(info->phys_state_and_down_default) ?: own->link_down_default;
	own->stall_count_and_lifetime = info->stall_count_and_lifetime;
	own->error_thresholds = info->error_thresholds;
}

/* Returns whether a packet that could pass may now be unable to. */
static bool set_filters(const struct shca_mad_call *call, struct shca_port *port,
			const struct shca_port_info *info)
{
	u8 flags = call->adapter ? 0 : lower(info->operational_vls_and_enforcement);
	bool inbound = flags & SHCA_ENFORCES_INBOUND, outbound = flags & SHCA_ENFORCES_OUTBOUND;
	u8 mtu = upper(info->neighbor_mtu_and_sm_sl) ?: port->mtu;
	struct shca_port_management *own = &port->management;
	bool changed = mtu != port->mtu || inbound > own->enforces_inbound ||
		       outbound > own->enforces_outbound;

	port->mtu = mtu;
	own->enforces_inbound = inbound;
	own->enforces_outbound = outbound;
	return changed;
}

/* Returns the event of an adapter's port that becomes active. The link announces any others. */
static u32 set_state(const struct shca_mad_call *call, struct shca_port *port,
		     const struct shca_port_info *info)
{
	struct shca_adapter *adapter = call->adapter ?: shca_adapter_behind(port);
	u8 phys_state = upper(info->phys_state_and_down_default);
	u8 state = lower(info->speeds_supported_and_state);

	if (phys_state == NO_CHANGE && state != SHCA_PORT_DOWN) {
		bool activates = state == SHCA_PORT_ACTIVE && port->state != state;

		port->state = state ?: port->state;
		if (adapter)
			shca_link_update(adapter);
		return activates ? SHCA_PORT_EVENT_ACTIVE : 0;
	}
	if (phys_state != NO_CHANGE)
		port->management.disabled = phys_state == SHCA_PHYS_DISABLED;
	if (adapter)
		shca_link_restart(adapter);
	else
		port->phys_state = phys_state ?: port->phys_state;
	return 0;
}

enum shca_mad_status shca_set_port_info(const struct shca_mad_call *call)
{
	struct shca_port *port = shca_call_port(call, call->modifier & PORT_NUMBER_MASK);
	const struct shca_port_info *info = call->in;
	bool ends_grants = false;
	u32 events = 0;

	if (!port || (port == call->home && !is_valid_address(port, info)) ||
	    (has_link(port) && !is_valid_link(port, info)))
		return SHCA_MAD_BAD_VALUE;

	if (has_link(port)) {
		set_abilities(&port->management, info);
		port->arbiter.high_limit = info->vl_high_limit;
		shca_port_set_lanes(call->sw->fabric, port,
				    upper(info->operational_vls_and_enforcement));
		ends_grants = set_filters(call, port, info);
	}
	if (port == call->home)
		events = set_address(call, info);
	if (has_link(port))
		events |= set_state(call, port, info);
	if (ends_grants ||
	    (call->adapter && (events & (SHCA_PORT_EVENT_LID | SHCA_PORT_EVENT_GID))))
		shca_routes_changed(call->sw->fabric);
	if (call->adapter)
		shca_port_announce(call->adapter, events);
	return SHCA_MAD_OK;
}
