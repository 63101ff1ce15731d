// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* How MADs find their agents, what wrong ones get, M_Keys and traps. */
#include "tests/management/manager.h"

#define SECOND (1000 * MS)
#define VENDOR_CLASS 0x32

/* Offsets in NodeInfo and in a notice. */
#define NODE_GUID 12
#define LOCAL_PORT 36
#define TRAP_NUMBER 4

static void expect_node_info(__be64 guid, u8 arrival)
{
	assert_memory_equal(mailbox.mad.smp.data + NODE_GUID, &guid, sizeof(guid));
	assert_int_equal(mailbox.mad.smp.data[LOCAL_PORT], arrival);
}

static void expect_drop(u16 lid, const union shca_mad *mad)
{
	u64 dropped = sw->dropped_mads;

	assert_int_equal(ask(lid, mad), NO_RESPONSE);
	assert_int_equal(sw->dropped_mads, dropped + 1);
}

static void a_directed_route_reaches_each_node(void **state)
{
	union shca_mad mad = make_smp(SWITCH, SHCA_MAD_GET, SHCA_ATTR_NODE_INFO, 0);

	for (int i = 0; i < ADAPTERS; i++) {
		assert_ok(get(i, SHCA_ATTR_NODE_INFO, 0));
		expect_node_info(adapters[i]->guid, 1);
		assert_int_equal(mailbox.mad.header.hop_pointer, 0);
		assert_ok(ask_from(adapters[i], SHCA_PERMISSIVE_LID, &mad));
		expect_node_info(sw->guid, i + 1);
		assert_int_equal(mailbox.mad.smp.return_path[1], i + 1);
	}
	assert_int_equal(sw->dropped_mads, 0);
}

static void a_lid_reaches_each_node(void **state)
{
	const union shca_mad mad =
		make_mad(SHCA_CLASS_SUBNET, SHCA_MAD_GET, SHCA_ATTR_NODE_INFO, 0);

	for (int i = 0; i < ADAPTERS; i++) {
		assert_ok(ask(i + 1, &mad));
		expect_node_info(adapters[i]->guid, 1);
		assert_int_equal(mailbox.from.av.dlid, i + 1);
	}
	assert_ok(ask(SWITCH_LID, &mad));
	expect_node_info(sw->guid, 1);
	expect_drop(ADAPTERS + 1, &mad);
}

static void a_route_may_begin_or_end_by_lid(void **state)
{
	union shca_mad mad = make_smp(SWITCH, SHCA_MAD_GET, SHCA_ATTR_NODE_INFO, 0);

	mad.smp.dr_dlid = cpu_to_be16(3);
	assert_ok(ask(SHCA_PERMISSIVE_LID, &mad));
	expect_node_info(adapters[2]->guid, 1);

	mad.smp.dr_dlid = cpu_to_be16(SHCA_PERMISSIVE_LID);
	mad.smp.dr_slid = cpu_to_be16(1);
	mad.smp.initial_path[1] = 4;
	assert_ok(ask(SWITCH_LID, &mad));
	expect_node_info(adapters[3]->guid, 1);

	mad.header.hop_count = 0;
	assert_ok(ask(SWITCH_LID, &mad));
	expect_node_info(sw->guid, 1);
}

#define expect_bad_route(statement)                                                     \
	do {                                                                            \
		union shca_mad mad = make_smp(1, SHCA_MAD_GET, SHCA_ATTR_NODE_INFO, 0); \
		statement;                                                              \
		expect_drop(SHCA_PERMISSIVE_LID, &mad);                                 \
	} while (0)

static void a_bad_route_is_dropped_and_counted(void **state)
{
	expect_bad_route(mad.smp.initial_path[1] = 2);
	expect_bad_route(mad.smp.initial_path[2] = 0);
	expect_bad_route(mad.smp.initial_path[2] = ADAPTERS + 1);
	expect_bad_route(mad.smp.initial_path[2] = 255);
	expect_bad_route(mad.header.hop_count = 3);
	expect_bad_route(mad.header.hop_count = SHCA_SMP_PATH_SIZE);
	expect_bad_route(mad.header.hop_pointer = 1);
	expect_bad_route(mad.header.hop_pointer = 4);
	assert_ok(shca_cable_set_cut(adapters[0], adapters[1], true));
	expect_bad_route();
	assert_ok(shca_cable_set_cut(adapters[0], adapters[1], false));
	shca_cable_set_up(adapters[1], false);
	expect_bad_route();
}

static void a_wrong_request_gets_its_status(void **state)
{
	static const struct {
		u8 class, method;
		u16 attribute;
		u32 modifier;
		int at_adapter, at_switch;
	} cases[] = {
		{ SHCA_CLASS_SUBNET, 0x03, SHCA_ATTR_NODE_INFO, 0, 0x08, 0x08 },
		{ SHCA_CLASS_SUBNET, SHCA_MAD_SET, SHCA_ATTR_NODE_INFO, 0, 0x0c, 0x0c },
		{ SHCA_CLASS_SUBNET, SHCA_MAD_GET, 0xff90, 0, 0x0c, 0x0c },
		{ SHCA_CLASS_SUBNET, SHCA_MAD_GET, SHCA_ATTR_SM_INFO, 0, 0x0c, 0x0c },
		{ SHCA_CLASS_SUBNET, SHCA_MAD_GET, SHCA_ATTR_SWITCH_INFO, 0, 0x0c, 0 },
		{ SHCA_CLASS_SUBNET, SHCA_MAD_GET, SHCA_ATTR_PORT_INFO, 2, 0x1c, 0 },
		{ SHCA_CLASS_SUBNET, SHCA_MAD_GET, SHCA_ATTR_PORT_INFO, 255, 0x1c, 0x1c },
		{ SHCA_CLASS_SUBNET, SHCA_MAD_GET, SHCA_ATTR_GUID_INFO, 1, 0x1c, 0x1c },
		{ SHCA_CLASS_SUBNET, SHCA_MAD_SET, SHCA_ATTR_PKEY_TABLE, 1, 0x1c, 0x1c },
		{ SHCA_CLASS_SUBNET, SHCA_MAD_GET, SHCA_ATTR_PKEY_TABLE, 255 << 16, 0, 0x1c },
		{ SHCA_CLASS_SUBNET, SHCA_MAD_GET, SHCA_ATTR_LINEAR_TABLE, 767, 0x0c, 0 },
		{ SHCA_CLASS_SUBNET, SHCA_MAD_SET, SHCA_ATTR_LINEAR_TABLE, 768, 0x0c, 0x1c },
		{ SHCA_CLASS_SUBNET, SHCA_MAD_GET, SHCA_ATTR_MULTICAST_TABLE, 15U << 28 | 127, 0x0c,
		  0 },
		{ SHCA_CLASS_SUBNET, SHCA_MAD_SET, SHCA_ATTR_MULTICAST_TABLE, 128, 0x0c, 0x1c },
		{ SHCA_CLASS_PERFORMANCE, SHCA_MAD_GET, SHCA_ATTR_CLASS_PORT_INFO, 0, 0, 0 },
		{ SHCA_CLASS_PERFORMANCE, SHCA_MAD_GET, 0x10, 0, 0x0c, 0x0c },
		{ VENDOR_CLASS, SHCA_MAD_GET, 0, 0, 0x0c, 0x0c },
		{ VENDOR_CLASS, 0x03, 0, 0, NO_RESPONSE, NO_RESPONSE },
	};
	union shca_mad mad;

	mailbox.refuses_requests = true;
	for (EACH(wrong, cases)) {
		mad = make_mad(wrong->class, wrong->method, wrong->attribute, wrong->modifier);
		assert_int_equal(ask(2, &mad), wrong->at_adapter);
		assert_int_equal(ask(SWITCH_LID, &mad), wrong->at_switch);
	}
	assert_int_equal(sw->dropped_mads, 2);

	mad = make_mad(SHCA_CLASS_SUBNET, SHCA_MAD_GET, SHCA_ATTR_NODE_INFO, 0);
	mad.header.class_version = 2;
	assert_int_equal(ask(2, &mad), 0x04);
	mad.header.class_version = 1;
	mad.header.base_version = 0x80;
	assert_int_equal(ask(2, &mad), 0x04);
}

static void each_qp_has_its_classes_and_keys(void **state)
{
	const union shca_mad smp =
		make_mad(SHCA_CLASS_SUBNET, SHCA_MAD_GET, SHCA_ATTR_NODE_INFO, 0);
	const union shca_mad other = make_mad(VENDOR_CLASS, SHCA_MAD_GET, 0, 0);
	struct shca_mad_address to = { { .dlid = 2 }, 1, SHCA_GSI_QKEY, 0, 0 };

	mailbox.count = 0;
	assert_ok(shca_mad_send(adapters[0], 1, &to, &smp, sizeof(smp)));
	assert_int_equal(shca_mad_send(adapters[0], 0, &to, &smp, sizeof(smp)), -EINVAL);
	assert_int_equal(shca_mad_send(adapters[0], 1, &to, &other, 23), -EINVAL);
	to.pkey_index = SHCA_PKEY_TABLE_LENGTH;
	assert_int_equal(shca_mad_send(adapters[0], 1, &to, &other, sizeof(other)), -EINVAL);
	to.pkey_index = 1;
	assert_ok(shca_mad_send(adapters[0], 1, &to, &other, sizeof(other)));
	to = (struct shca_mad_address){ { .dlid = 2 }, 1, 0x1234, 0, 0 };
	assert_ok(shca_mad_send(adapters[0], 1, &to, &other, sizeof(other)));
	to.qpn = 0;
	assert_ok(shca_mad_send(adapters[0], 0, &to, &other, sizeof(other)));

	assert_int_equal(mailbox.count, 0);
	assert_int_equal(sw->dropped_mads, 4);
	assert_int_equal(be16_to_cpu(port_info(1, 1).pkey_violations), 1);
	assert_int_equal(be16_to_cpu(port_info(1, 1).qkey_violations), 1);
}

static void the_host_gets_other_classes_with_the_way_back(void **state)
{
	const struct shca_mad_address to = {
		{ .dlid = 2, .sl = 5, .global = true, .dgid = adapters[1]->port.gids[0] },
		1,
		SHCA_GSI_QKEY,
		1,
		0,
	};
	const union shca_mad mads[2] = { make_mad(VENDOR_CLASS, SHCA_MAD_GET, 0, 0) };

	set_pkey(0, 0, 0x0005);
	set_pkey(1, 0, 0x8005);
	assert_int_equal(shca_mad_send(adapters[0], 1, &to, mads, sizeof(mads)), -EINVAL);
	assert_ok(shca_mad_send(adapters[0], 1, &to, mads, 200));
	assert_ptr_equal(mailbox.adapter, adapters[1]);
	assert_int_equal(mailbox.length, 200);
	assert_int_equal(mailbox.from.av.dlid, 1);
	assert_int_equal(mailbox.from.av.sl, 5);
	assert_int_equal(mailbox.from.qpn, 1);
	assert_int_equal(mailbox.from.pkey_index, 1);
	assert_true(shca_gid_equal(&mailbox.from.av.dgid, &adapters[0]->port.gids[0]));
}

static void a_programs_datagram_to_qp_1_is_answered(void **state)
{
	const union shca_mad mad =
		make_mad(SHCA_CLASS_PERFORMANCE, SHCA_MAD_GET, SHCA_ATTR_CLASS_PORT_INFO, 0);
	struct end *end;
	const struct shca_mad_header *response;
	struct shca_cqe cqe;

	connection.qkey = SHCA_GSI_QKEY;
	end = open_pair(0, 1, SHCA_QPT_UD);
	end->dest_qpn = 1;
	end->av.dlid = SWITCH_LID;
	memcpy(end->buffer, &mad, sizeof(mad));
	post_receive(end, 1024, SHCA_GRH_SIZE + sizeof(mad));
	post(end, SHCA_OP_SEND, .length = sizeof(mad));
	cqe = expect(end, SHCA_WC_SUCCESS);
	assert_int_equal(cqe.slid, SWITCH_LID);
	assert_int_equal(cqe.src_qpn, 1);
	response = (void *)(end->buffer + 1024 + SHCA_GRH_SIZE);
	assert_true(response->method == SHCA_MAD_GET_RESPONSE && response->tid == mad.header.tid);
}

static void protect(int adapter, u8 level, u16 lease)
{
	m_key = cpu_to_be64(0x5ec2e7);
	assert_ok(change_port(adapter, 1, info.m_key = m_key; info.protection_and_lmc = level << 6;
			      info.m_key_lease = cpu_to_be16(lease)));
}

static void an_m_key_protects_by_its_level(void **state)
{
	for (u8 level = 0; level < 4; level++) {
		struct shca_port_info info;

		protect(1, level, 0);
		info = unchanged(1, 1);
		m_key = 0;
		assert_int_equal(set(1, SHCA_ATTR_PORT_INFO, 1, &info, sizeof(info)), NO_RESPONSE);
		if (level < 2)
			assert_true(port_info(1, 1).m_key == (level ? 0 : info.m_key));
		else
			assert_int_equal(get(1, SHCA_ATTR_NODE_INFO, 0), NO_RESPONSE);
	}
	m_key = cpu_to_be64(0x5ec2e7);
	assert_int_equal(be16_to_cpu(port_info(1, 1).m_key_violations), 6);
	assert_ok(change_port(1, 1, info.m_key_violations = 0));
	assert_int_equal(port_info(1, 1).m_key_violations, 0);
}

static void a_lease_ends_unless_the_owner_shows_up(void **state)
{
	for (int shows_up = 1; shows_up >= 0; shows_up--) {
		protect(1, 2, 10);
		m_key = 0;
		assert_int_equal(get(1, SHCA_ATTR_NODE_INFO, 0), NO_RESPONSE);
		pass_time(9 * SECOND);
		assert_int_equal(get(1, SHCA_ATTR_NODE_INFO, 0), NO_RESPONSE);
		if (shows_up)
			protect(1, 2, 10);
		m_key = 0;
		pass_time(SECOND);
		assert_int_equal(get(1, SHCA_ATTR_NODE_INFO, 0), shows_up ? NO_RESPONSE : 0);
	}
}

static void expect_trap(u16 number, u16 lid, u64 delay)
{
	mailbox.count = 0;
	pass_time(delay);
	assert_int_equal(mailbox.count, 1);
	assert_int_equal(mailbox.mad.header.method, SHCA_MAD_TRAP);
	assert_int_equal(be16_to_cpu(*(__be16 *)(mailbox.mad.smp.data + TRAP_NUMBER)), number);
	assert_int_equal(mailbox.from.av.dlid, lid);
}

static void repress_trap(void)
{
	union shca_mad mad = mailbox.mad;

	mad.header.method = SHCA_MAD_TRAP_REPRESS;
	mad.smp.m_key = m_key;
	mailbox.count = 0;
	assert_int_equal(ask(mailbox.from.av.dlid, &mad), NO_RESPONSE);
	pass_time(10 * SECOND);
	assert_int_equal(mailbox.count, 0);
}

static void traps_are_repeated_until_repressed(void **state)
{
	assert_ok(change_port(SWITCH, 0, info.sm_lid = cpu_to_be16(1)));
	assert_ok(change_port(1, 1, info.sm_lid = cpu_to_be16(1)));

	shca_cable_set_up(adapters[3], false);
	expect_trap(128, SWITCH_LID, 0);
	expect_trap(128, SWITCH_LID, SECOND);
	repress_trap();

	shca_port_change_caps(adapters[1], SHCA_PORT_CM, 0);
	expect_trap(144, 2, 0);
	repress_trap();
	shca_adapter_set_description(adapters[1], "new");
	expect_trap(144, 2, 0);
	repress_trap();
	assert_ok(get(1, SHCA_ATTR_NODE_DESCRIPTION, 0));
	assert_string_equal((char *)mailbox.mad.smp.data, "new");

	shca_cable_set_up(adapters[3], true);
	mailbox.count = 0;
	pass_time(100 * SECOND);
	assert_int_equal(mailbox.count, 4);
}

static void violations_raise_few_traps(void **state)
{
	struct end *end;

	assert_ok(change_port(1, 1, info.sm_lid = cpu_to_be16(1)));
	connection.pkey_index = 1;
	end = open_pair(0, 1, SHCA_QPT_UD);
	for (int i = 0; i < 10; i++)
		post(end, SHCA_OP_SEND, .length = 8);
	expect_trap(257, 2, MS);
	repress_trap();

	protect(1, 2, 0);
	m_key = ~m_key;
	for (int i = 0; i < 10; i++)
		assert_int_equal(get(1, SHCA_ATTR_NODE_INFO, 0), NO_RESPONSE);
	m_key = ~m_key;
	expect_trap(256, 2, MS);
	repress_trap();
}

/* Sends a Get that is not answered at once, and returns how long its response takes. */
static u64 round_trip(u16 lid, union shca_mad mad)
{
	unsigned int count = mailbox.count;
	u64 start = now;

	assert_int_equal(ask(lid, &mad), NO_RESPONSE);
	while (mailbox.count == count)
		if (!step_until(start + SHCA_SECOND))
			return SHCA_NEVER;
	assert_true(mailbox.mad.header.tid == mad.header.tid);
	return now - start;
}

static union shca_mad get_class(void)
{
	return make_mad(SHCA_CLASS_PERFORMANCE, SHCA_MAD_GET, SHCA_ATTR_CLASS_PORT_INFO, 0);
}

static u64 directed_round_trip(int node)
{
	return round_trip(SHCA_PERMISSIVE_LID,
			  make_smp(node, SHCA_MAD_GET, SHCA_ATTR_NODE_INFO, 0));
}

static void a_mad_is_delayed_by_each_link_that_it_crosses(void **state)
{
	shape(0, .delay = MS);
	shape(1, .delay = 10 * MS);
	assert_ok(get(0, SHCA_ATTR_NODE_INFO, 0));
	assert_in_range(directed_round_trip(SWITCH), 2 * MS, 3 * MS - 1);
	assert_in_range(round_trip(SWITCH_LID, get_class()), 2 * MS, 3 * MS - 1);
	assert_in_range(directed_round_trip(1), 22 * MS, 23 * MS - 1);
	assert_in_range(round_trip(2, get_class()), 22 * MS, 23 * MS - 1);
	assert_int_equal(sw->dropped_mads, 0);

	/* With its headers it has 290 bytes, which take 10 ms at this rate. */
	shape(0, .rate = 232000);
	assert_in_range(round_trip(3, get_class()), 20 * MS, 21 * MS - 1);
	shape(0, .rate = 0);
	assert_ok(get(2, SHCA_ATTR_NODE_INFO, 0));
}

static void a_lossy_link_loses_mads(void **state)
{
	shape(1, .loss = SHCA_TOTAL_LOSS);
	assert_true(directed_round_trip(1) == SHCA_NEVER);
	assert_true(round_trip(2, get_class()) == SHCA_NEVER);
	assert_int_equal(adapters[1]->port.losses, 2);
	assert_int_equal(sw->dropped_mads, 2);
	assert_ok(get(2, SHCA_ATTR_NODE_INFO, 0));
}

static void a_flood_of_mads_takes_bounded_memory(void **state)
{
	const union shca_mad mad = get_class();

	shape(1, .rate = SHCA_MIN_RATE);
	for (u32 i = 0; i < SHCA_WIRE_SHARE / SHCA_MAD_SIZE; i++)
		assert_int_equal(ask(2, &mad), NO_RESPONSE);
	assert_true(sw->dropped_mads);
	assert_in_range(sw->fabric->wire.bytes_in_flight, SHCA_WIRE_SHARE - 1024, SHCA_WIRE_SHARE);
}

static void an_acknowledgement_needs_a_route_too(void **state)
{
	struct end *end = open_pair(1, 2, SHCA_QPT_RC);

	shape(1, .delay = 10 * MS);
	post(end, SHCA_OP_WRITE, .length = 8);
	pass_time(MS);
	set_route(2, SHCA_NO_ROUTE);
	expect(end, SHCA_WC_RETRY_EXC_ERR);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		MANAGED(a_directed_route_reaches_each_node),
		MANAGED(a_lid_reaches_each_node),
		MANAGED(a_route_may_begin_or_end_by_lid),
		MANAGED(a_bad_route_is_dropped_and_counted),
		MANAGED(a_wrong_request_gets_its_status),
		MANAGED(each_qp_has_its_classes_and_keys),
		MANAGED(the_host_gets_other_classes_with_the_way_back),
		MANAGED(a_programs_datagram_to_qp_1_is_answered),
		MANAGED(an_m_key_protects_by_its_level),
		MANAGED(a_lease_ends_unless_the_owner_shows_up),
		MANAGED(traps_are_repeated_until_repressed),
		MANAGED(violations_raise_few_traps),
		MANAGED(a_mad_is_delayed_by_each_link_that_it_crosses),
		MANAGED(a_lossy_link_loses_mads),
		MANAGED(a_flood_of_mads_takes_bounded_memory),
		MANAGED(an_acknowledgement_needs_a_route_too),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
