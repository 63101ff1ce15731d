// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The states of ports with and without a subnet manager, their events, and the switch's limit. */
#include "tests/management/manager.h"

#define BAD_VALUE 0x1c

static void expect_link(int adapter, u8 state, u32 events)
{
	assert_int_equal(adapters[adapter]->port.state, state);
	assert_int_equal(port_info(SWITCH, adapter + 1).speeds_supported_and_state & 0xf, state);
	assert_int_equal(take_events(adapter), events);
}

static bool take_state_change(void)
{
	struct shca_switch_info info;

	assert_ok(get(SWITCH, SHCA_ATTR_SWITCH_INFO, 0));
	memcpy(&info, mailbox.mad.smp.data, sizeof(info));
	assert_ok(set(SWITCH, SHCA_ATTR_SWITCH_INFO, 0, &info, sizeof(info)));
	return info.lifetime_and_flags & SHCA_PORT_STATE_CHANGE;
}

static void a_returning_link_waits_for_the_manager(void **state)
{
	take_state_change();
	assert_false(take_state_change());
	shca_cable_set_up(adapters[1], false);
	expect_link(1, SHCA_PORT_DOWN, SHCA_PORT_EVENT_ERROR);
	assert_true(take_state_change());
	shca_cable_set_up(adapters[1], true);
	expect_link(1, SHCA_PORT_INIT, 0);
	assert_true(take_state_change());

	assert_int_equal(set_state(1, 1, SHCA_PORT_ACTIVE), BAD_VALUE);
	activate(1);
	expect_link(1, SHCA_PORT_ACTIVE, SHCA_PORT_EVENT_ACTIVE);
	assert_false(take_state_change());
	assert_int_equal(set_state(1, 1, SHCA_PORT_ARMED), BAD_VALUE);
	assert_int_equal(set_state(1, 1, SHCA_PORT_INIT), BAD_VALUE);
	assert_ok(set_state(1, 1, SHCA_PORT_DOWN));
	expect_link(1, SHCA_PORT_INIT, SHCA_PORT_EVENT_ERROR);
}

static void with_no_manager_links_activate_themselves(void **state)
{
	assert_ok(set_state(1, 1, SHCA_PORT_DOWN));
	shca_cable_set_up(adapters[2], false);
	set_route(3, SHCA_NO_ROUTE);
	set_manager_running(false);
	expect_link(1, SHCA_PORT_ACTIVE, SHCA_PORT_EVENT_ERROR | SHCA_PORT_EVENT_ACTIVE);
	expect_link(2, SHCA_PORT_DOWN, SHCA_PORT_EVENT_ERROR);
	shca_cable_set_up(adapters[2], true);
	expect_link(2, SHCA_PORT_ACTIVE, SHCA_PORT_EVENT_ACTIVE);
	assert_ptr_equal(shca_switch_forward(sw, 3), adapters[2]);

	assert_ok(change_port(2, 1, info.lid = cpu_to_be16(77)));
	assert_ptr_equal(shca_switch_forward(sw, 77), adapters[2]);
	assert_null(shca_switch_forward(sw, 3));
}

static void a_disabled_port_keeps_its_link_down(void **state)
{
	assert_ok(set_phys_state(SWITCH, 2, SHCA_PHYS_DISABLED));
	expect_link(1, SHCA_PORT_DOWN, SHCA_PORT_EVENT_ERROR);
	assert_int_equal(port_info(SWITCH, 2).phys_state_and_down_default >> 4, SHCA_PHYS_DISABLED);
	assert_int_equal(adapters[1]->port.phys_state, SHCA_PHYS_POLLING);
	assert_false(shca_cable_set_up(adapters[1], true));

	shca_cable_set_up(adapters[1], false);
	assert_ok(set_phys_state(SWITCH, 2, SHCA_PHYS_POLLING));
	expect_link(1, SHCA_PORT_DOWN, 0);
	assert_true(shca_cable_set_up(adapters[1], true));
	expect_link(1, SHCA_PORT_INIT, 0);
	assert_int_equal(adapters[1]->port.link_downs, 1);
}

static void the_ends_agree_on_width_and_speed_when_they_train(void **state)
{
	const struct shca_port *port = &adapters[1]->port;

	assert_ok(
		change_port(SWITCH, 2, info.widths_enabled = 1; info.extended_speeds_enabled = 1));
	assert_true(port->width == 2 && port->speed == 32);
	assert_ok(set_phys_state(SWITCH, 2, SHCA_PHYS_POLLING));
	assert_true(port->width == 1 && port->speed == 16);

	assert_ok(change_port(1, 1, info.extended_speeds_enabled = 30;
			      info.speed_and_speeds_enabled = 3; info.widths_enabled = 2));
	assert_ok(set_phys_state(SWITCH, 2, SHCA_PHYS_POLLING));
	assert_int_equal(port->state, SHCA_PORT_DOWN);
	assert_ok(change_port(SWITCH, 2, info.widths_enabled = 255));
	assert_true(port->state == SHCA_PORT_INIT && port->width == 2 && port->speed == 2);
	assert_int_equal(port_info(1, 1).speed_and_speeds_enabled, 0x23);
	assert_int_equal(port_info(1, 1).extended_speed_and_supported, 0x03);
}

#define expect_refusal(statement) \
	assert_int_equal(change_port(1, 1, info.sm_lid = cpu_to_be16(1); statement), BAD_VALUE)

static void a_bad_value_changes_nothing(void **state)
{
	const struct shca_port_info before = port_info(1, 1);

	expect_refusal(info.lid = 0);
	expect_refusal(info.lid = cpu_to_be16(0xc000));
	expect_refusal(info.sm_lid = cpu_to_be16(0xc000));
	expect_refusal(info.protection_and_lmc = 2);
	expect_refusal(info.widths_enabled = 8);
	expect_refusal(info.speed_and_speeds_enabled = 8);
	expect_refusal(info.extended_speeds_enabled = 4);
	expect_refusal(info.speeds_supported_and_state = 5);
	expect_refusal(info.phys_state_and_down_default = SHCA_PHYS_LINK_UP << 4);
	expect_refusal(info.neighbor_mtu_and_sm_sl = 6 << 4);
	expect_refusal(info.operational_vls_and_enforcement = 6 << 4);
	assert_memory_equal(mailbox.mad.smp.data, &before, sizeof(before));
	assert_int_equal(take_events(1), 0);
}

#define expect_event(event, statement) \
	(assert_ok(change_port(1, 1, statement)), assert_int_equal(take_events(1), event))

static void each_change_has_its_event(void **state)
{
	const __be64 guids[] = { 0, cpu_to_be64(0xa11a5) }, prefix = cpu_to_be64(0xfec0ULL << 48);
	const struct shca_gid *gids = adapters[1]->port.gids;

	expect_event(0, );
	expect_event(SHCA_PORT_EVENT_LID, info.lid = cpu_to_be16(8));
	expect_event(SHCA_PORT_EVENT_LID, info.protection_and_lmc = 1);
	expect_event(SHCA_PORT_EVENT_SM, info.sm_lid = cpu_to_be16(1));
	expect_event(SHCA_PORT_EVENT_REREGISTER,
		     info.reregister_and_subnet_timeout |= SHCA_REREGISTER);
	expect_event(0, );
	for (int changes = 1; changes >= 0; changes--) {
		set_pkey(1, 0, 0x8001);
		assert_int_equal(take_events(1), changes ? SHCA_PORT_EVENT_PKEY : 0);
		assert_ok(set(1, SHCA_ATTR_GUID_INFO, 0, guids, sizeof(guids)));
		assert_int_equal(take_events(1), changes ? SHCA_PORT_EVENT_GID : 0);
	}
	expect_event(SHCA_PORT_EVENT_GID, info.gid_prefix = prefix);
	assert_true(gids[0].prefix == prefix && gids[0].guid == adapters[1]->guid);
	assert_true(gids[1].prefix == prefix && gids[1].guid == guids[1]);
	assert_true(shca_gid_is_empty(&gids[2]));
}

static void a_new_adapter_is_noticed_and_takes_no_lid_in_use(void **state)
{
	const u16 next = ADAPTERS + 1;
	struct shca_adapter *late;

	assert_ok(change_port(1, 1, info.lid = cpu_to_be16(next)));
	set_route(next, 2);
	assert_ok(shca_adapter_create(sw->fabric, &late));
	assert_true(take_state_change());
	assert_true(late->port.state == SHCA_PORT_INIT && !late->port.lid);
	assert_ok(get(ADAPTERS, SHCA_ATTR_NODE_INFO, 0));

	set_manager_running(false);
	assert_true(late->port.state == SHCA_PORT_ACTIVE && late->port.lid == next + 1);
	shca_adapter_destroy(late);
	assert_true(take_state_change());
	assert_null(shca_switch_forward(sw, next + 1));
}

static void an_ethernet_adapter_is_not_on_the_subnet(void **state)
{
	struct shca_adapter *late;

	assert_ok(shca_adapter_create(sw->fabric, &late));
	shca_adapter_use_ethernet(late);
	assert_int_equal(late->port.state, SHCA_PORT_ACTIVE);
	assert_int_equal(late->port.link_downs, 0);
	assert_int_equal(get(ADAPTERS, SHCA_ATTR_NODE_INFO, 0), NO_RESPONSE);
	shca_adapter_destroy(late);
}

static void adapters_beyond_the_ports_work_only_with_no_manager(void **state)
{
	struct shca_adapter *more[SHCA_SWITCH_PORTS + 1 - ADAPTERS], *first = adapters[1], *extra;
	struct end *end;

	set_manager_running(false);
	for (EACH(adapter, more))
		assert_ok(shca_adapter_create(sw->fabric, adapter));
	adapters[1] = extra = more[ARRAY_SIZE(more) - 1];
	end = open_pair(0, 1, SHCA_QPT_RC);
	adapters[1] = first;
	assert_ok(ask_for_grant(end));

	set_manager_running(true);
	assert_ok(get(SHCA_SWITCH_PORTS - 1, SHCA_ATTR_NODE_INFO, 0));
	assert_int_equal(extra->port.state, SHCA_PORT_DOWN);
	assert_int_equal(ask_for_grant(end), -EAGAIN);
	set_manager_running(false);
	post(end, SHCA_OP_WRITE, .length = 8);
	expect(end, SHCA_WC_SUCCESS);

	close_end(end->peer);
	for (EACH(adapter, more))
		shca_adapter_destroy(*adapter);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		MANAGED(a_returning_link_waits_for_the_manager),
		MANAGED(with_no_manager_links_activate_themselves),
		MANAGED(a_disabled_port_keeps_its_link_down),
		MANAGED(the_ends_agree_on_width_and_speed_when_they_train),
		MANAGED(a_bad_value_changes_nothing),
		MANAGED(each_change_has_its_event),
		MANAGED(a_new_adapter_is_noticed_and_takes_no_lid_in_use),
		MANAGED(an_ethernet_adapter_is_not_on_the_subnet),
		MANAGED(adapters_beyond_the_ports_work_only_with_no_manager),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
