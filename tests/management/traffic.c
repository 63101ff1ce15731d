// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What a subnet manager sets decides where programs' packets go, and the counters follow them. */
#include "drivers/common/engine/grant.h"
#include "tests/management/manager.h"

#define TRIES 8
#define GROUP_LID 0xc021

static char entries[4096];

static void keep_note(struct shca_context *context, const struct shca_log_entry *entry)
{
	snprintf(entries + strlen(entries), sizeof(entries) - strlen(entries), "%s\n", entry->text);
}

static void expect_way(struct end *end)
{
	assert_ok(ask_for_grant(end));
	post(end, SHCA_OP_WRITE, .length = 8);
	expect(end, SHCA_WC_SUCCESS);
}

static void expect_no_way(struct end *end, const char *cause)
{
	entries[0] = '\0';
	sw->fabric->on_log_entry = keep_note;
	assert_int_equal(ask_for_grant(end), -EAGAIN);
	post(end, SHCA_OP_WRITE, .length = 8);
	expect(end, SHCA_WC_RETRY_EXC_ERR);
	require(strstr(entries, cause), "\"%s\" is not in: %s", cause, entries);
}

/* A provider keeps a grant for as long as its QP's generation. */
#define expect_end_of_way(statement, cause)                            \
	do {                                                           \
		struct end *end = open_pair(1, 2, SHCA_QPT_RC);        \
		u32 generation = end->qp->generation;                  \
		expect_way(end);                                       \
		statement;                                             \
		assert_int_not_equal(end->qp->generation, generation); \
		expect_no_way(end, cause);                             \
	} while (0)

static void routes_are_obeyed(void **state)
{
	expect_end_of_way(set_route(3, SHCA_NO_ROUTE), "no route to that LID");
	set_route(3, 3);
	expect_end_of_way(set_route(3, 4), "no route to that LID");
	set_route(3, 3);
	expect_end_of_way(set_route(2, SHCA_NO_ROUTE), "no route back");
	expect_way(open_pair(1, 1, SHCA_QPT_RC));
	set_route(2, 2);
	expect_end_of_way(assert_ok(set(SWITCH, SHCA_ATTR_SWITCH_INFO, 0,
					&(struct shca_switch_info){ .linear_top = cpu_to_be16(2) },
					sizeof(struct shca_switch_info))),
			  "no route to that LID");
}

static void a_new_lid_is_obeyed(void **state)
{
	set_route(0x1234, 3);
	expect_end_of_way(assert_ok(change_port(2, 1, info.lid = cpu_to_be16(0x1234))),
			  "another LID");
	expect_way(open_pair(1, 2, SHCA_QPT_RC));
}

static void only_an_active_link_carries_data(void **state)
{
	expect_end_of_way(assert_ok(set_state(2, 1, SHCA_PORT_DOWN)),
			  "has not activated the receiver's link");
	assert_ok(set_state(2, 1, SHCA_PORT_ARMED));
	assert_ok(set_state(2, 1, SHCA_PORT_ACTIVE));
	expect_no_way(open_pair(2, 1, SHCA_QPT_RC), "has not activated the sender's link");
	assert_int_equal(ask_counters(3, SHCA_MAD_GET, SHCA_ATTR_PORT_COUNTERS, 1, 0), NO_RESPONSE);
	assert_ok(set_state(SWITCH, 3, SHCA_PORT_ARMED));
	assert_ok(set_state(SWITCH, 3, SHCA_PORT_ACTIVE));
	expect_way(open_pair(1, 2, SHCA_QPT_RC));
}

static void a_sweep_that_changes_nothing_ends_no_grant(void **state)
{
	struct end *end = open_pair(1, 2, SHCA_QPT_RC);
	u32 generation = end->qp->generation;

	set_manager_running(false);
	set_manager_running(true);
	for (int i = 0; i < ADAPTERS; i++) {
		assert_ok(change_port(i, 1, info.sm_lid = cpu_to_be16(1)));
		assert_ok(change_port(SWITCH, i + 1, ));
		set_pkey(i, 0, 0);
		set_pkey(SWITCH, i + 1, 0);
		set_route(i + 1, i + 1);
	}
	set_route(SWITCH_LID, 0);
	assert_int_equal(end->qp->generation, generation);
}

static void give_lids(int adapter, u16 lid, u8 lmc)
{
	assert_ok(change_port(adapter, 1, info.lid = cpu_to_be16(lid);
			      info.protection_and_lmc = lmc));
	for (int i = 0; i < 1 << lmc; i++)
		set_route(lid + i, adapter + 1);
}

static void path_bits_choose_among_a_ports_lids(void **state)
{
	struct shca_grant_req req = {};
	struct shca_grant_resp grant;
	struct end *end;

	give_lids(1, 8, 2);
	give_lids(2, 16, 3);
	end = open_pair(1, 2, SHCA_QPT_UD);
	end->av.dlid = 21;
	end->av.path_bits = 7;
	req = (struct shca_grant_req){ end->qp->qpn, end->dest_qpn, end->av,
				       .qkey = SHCA_QKEY_OWN };
	assert_ok(shca_method_grant(end->context, &req, &grant));
	assert_true(grant.path.slid == 11 && grant.path.path_bits == 5);

	for (u64 delay = 0; delay <= US; delay += US) {
		struct shca_cqe cqe;

		shape(1, .delay = delay);
		post_receive(end->peer, 0, 64);
		post(end, SHCA_OP_SEND, .length = 8);
		cqe = expect(end->peer, SHCA_WC_SUCCESS);
		assert_int_equal(cqe.slid, 11);
		assert_int_equal(cqe.path_bits, 5);
	}
}

static void join_partition(u16 first, u16 second)
{
	set_pkey(1, 0, first);
	set_pkey(2, 0, second);
	set_pkey(SWITCH, 2, first);
	set_pkey(SWITCH, 3, second);
	connection.pkey_index = 1;
}

static void a_partition_needs_a_full_member(void **state)
{
	join_partition(0x8005, 0x0005);
	expect_way(open_pair(2, 1, SHCA_QPT_RC));
	expect_end_of_way(join_partition(0x0005, 0x0005), "limited members");
	join_partition(0x8005, 0x8005);
	expect_end_of_way(join_partition(0x8005, 0x8006), "do not match");
	join_partition(0x8000, 0x8000);
	expect_no_way(open_pair(1, 2, SHCA_QPT_RC), "do not match");
	assert_int_equal(be16_to_cpu(port_info(2, 1).pkey_violations), 3 * TRIES);
	assert_int_equal(port_info(1, 1).pkey_violations, 0);
}

static struct shca_port_counters *port_counters(u16 lid, u8 port)
{
	assert_ok(ask_counters(lid, SHCA_MAD_GET, SHCA_ATTR_PORT_COUNTERS, port, 0));
	return counters();
}

static void enforce(u8 port, u8 ways)
{
	assert_ok(change_port(SWITCH, port, info.operational_vls_and_enforcement = ways));
}

static void the_switch_enforces_its_own_tables(void **state)
{
	join_partition(0x8005, 0x8005);
	set_pkey(SWITCH, 2, 0x0005);
	expect_end_of_way(enforce(2, SHCA_ENFORCES_INBOUND), "does not let the sender's port");
	assert_int_equal(port_counters(SWITCH_LID, 2)->inbound_violations, TRIES);

	join_partition(0x8005, 0x8005);
	enforce(3, SHCA_ENFORCES_OUTBOUND);
	expect_end_of_way(set_pkey(SWITCH, 3, 0), "does not have the peer's port");
	join_partition(0x0005, 0x0005);
	expect_no_way(open_pair(1, 2, SHCA_QPT_RC), "two limited members");
	assert_int_equal(port_counters(SWITCH_LID, 3)->outbound_violations, 2 * TRIES);
	assert_int_equal(port_info(2, 1).pkey_violations, 0);
}

/* The requests may pass, but not what the responder's port sends back. */
static void answers_obey_the_switch_on_any_link(void **state)
{
	join_partition(0x8005, 0x8005);
	set_pkey(SWITCH, 3, 0x0005);
	expect_end_of_way(enforce(3, SHCA_ENFORCES_INBOUND), "the peer's answers");
	assert_int_equal(port_counters(SWITCH_LID, 3)->inbound_violations, TRIES);
	assert_ok(ask_for_grant(open_pair(1, 2, SHCA_QPT_UC)));

	shape(1, .delay = US);
	expect_no_way(open_pair(1, 2, SHCA_QPT_RC), "the peer's answers");
}

/* Returns the mask of the adapters whose member got the datagram. */
static unsigned int multicast(struct end **members)
{
	unsigned int reached = 0;
	struct shca_cqe cqe;

	post(members[0], SHCA_OP_SEND, .length = 8);
	pass_time(MS);
	for (int i = 0; i < ADAPTERS; i++)
		while (poll_end(members[i], &cqe))
			reached |= !!(cqe.opcode & SHCA_WC_RECV) << i;
	return reached;
}

static void the_multicast_table_counts_while_a_manager_runs(void **state)
{
	const struct shca_gid group = { cpu_to_be64(0xff12ULL << 48), cpu_to_be64(1) };
	const __be16 masks[] = { 0, cpu_to_be16(1 << 3) };
	struct end *members[ADAPTERS];
	u32 generation;

	for (int i = 0; i < ADAPTERS; i++) {
		members[i] = open_pair(i, i, SHCA_QPT_UD);
		assert_ok(shca_qp_attach(members[i]->qp, &group, GROUP_LID));
		for (int n = 0; n < 5; n++)
			post_receive(members[i], 0, 64);
	}
	members[0]->av = (struct shca_av){ GROUP_LID, .port = 1, .global = true, .dgid = group };
	members[0]->dest_qpn = SHCA_MULTICAST_QPN;

	assert_int_equal(multicast(members), 0x1);
	assert_ok(set(SWITCH, SHCA_ATTR_MULTICAST_TABLE, 1, masks, sizeof(masks)));
	assert_memory_equal(mailbox.mad.smp.data, masks, sizeof(masks));
	assert_int_equal(multicast(members), 0x5);

	generation = members[0]->qp->generation;
	assert_ok(set(SWITCH, SHCA_ATTR_MULTICAST_TABLE, 1, masks, sizeof(*masks)));
	assert_int_not_equal(members[0]->qp->generation, generation);
	assert_int_equal(multicast(members), 0x1);
	set_manager_running(false);
	assert_int_equal(multicast(members), (1 << ADAPTERS) - 1);

	/* The link is shaped just as the provider has reached the first member. */
	shape(0, .delay = US);
	members[0]->qp->record->last_member = sw->fabric->member_serial - ADAPTERS + 1;
	assert_int_equal(multicast(members), (1 << ADAPTERS) - 2);

	generation = members[0]->qp->generation;
	set_manager_running(true);
	assert_int_not_equal(members[0]->qp->generation, generation);
}

static void expect_traffic(u16 lid, u8 port, const u64 expected[4])
{
	const struct shca_port_counters *narrow = port_counters(lid, port);
	const struct shca_extended_counters *wide = counters();

	for (int i = 0; i < 4; i++)
		assert_int_equal(be32_to_cpu(narrow->traffic[i]), min_t(u64, expected[i], ~0U));
	assert_ok(ask_counters(lid, SHCA_MAD_GET, SHCA_ATTR_EXTENDED_COUNTERS, port, 0));
	for (int i = 0; i < 4; i++)
		assert_int_equal(be64_to_cpu(wide->traffic[i]), expected[i]);
}

static void counters_follow_traffic_until_reset(void **state)
{
	const u64 words = 3 * (4096 + 24) / 4, many = 1ULL << 33;
	struct end *end = open_pair(1, 2, SHCA_QPT_RC);

	post(end, SHCA_OP_WRITE, .length = 3 * 4096);
	expect(end, SHCA_WC_SUCCESS);
	expect_traffic(2, 1, (u64[]){ words, 0, 3, 0 });
	expect_traffic(3, 1, (u64[]){ 0, words, 0, 3 });
	expect_traffic(SWITCH_LID, 2, (u64[]){ 0, words, 0, 3 });
	expect_traffic(SWITCH_LID, SHCA_ALL_PORTS, (u64[]){ words, words, 3, 3 });
	expect_traffic(1, SHCA_ALL_PORTS, (u64[]){ 0, 0, 0, 0 });
	assert_int_equal(ask_counters(2, SHCA_MAD_GET, SHCA_ATTR_PORT_COUNTERS, 2, 0), 0x1c);

	assert_ok(ask_counters(2, SHCA_MAD_SET, SHCA_ATTR_PORT_COUNTERS, 1, 1 << 12));
	expect_traffic(2, 1, (u64[]){ 0, 0, 3, 0 });
	assert_ok(ask_counters(SWITCH_LID, SHCA_MAD_SET, SHCA_ATTR_EXTENDED_COUNTERS,
			       SHCA_ALL_PORTS, 0xfff7));
	expect_traffic(SWITCH_LID, SHCA_ALL_PORTS, (u64[]){ 0, 0, 0, 3 });

	/* As a provider counts on the direct path. */
	end->qp->record->traffic.request_bytes += 4 * many;
	expect_traffic(2, 1, (u64[]){ many, 0, 3, 0 });
}

static void errors_are_counted_at_both_ends_of_a_link(void **state)
{
	for (int i = 0; i < 300; i++)
		assert_ok(set_state(1, 1, SHCA_PORT_DOWN));
	activate(1);
	assert_int_equal(port_counters(2, 1)->link_downs, 255);
	assert_ok(ask_counters(2, SHCA_MAD_SET, SHCA_ATTR_PORT_COUNTERS, 1, 0xffff));
	assert_int_equal(port_counters(2, 1)->link_downs, 0);
	assert_int_equal(port_counters(SWITCH_LID, 2)->link_downs, 255);

	set_route(3, SHCA_NO_ROUTE);
	expect_no_way(open_pair(1, 2, SHCA_QPT_RC), "no route");
	assert_int_equal(be16_to_cpu(port_counters(SWITCH_LID, 2)->relay_errors), TRIES);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		MANAGED(routes_are_obeyed),
		MANAGED(a_new_lid_is_obeyed),
		MANAGED(only_an_active_link_carries_data),
		MANAGED(a_sweep_that_changes_nothing_ends_no_grant),
		MANAGED(path_bits_choose_among_a_ports_lids),
		MANAGED(a_partition_needs_a_full_member),
		MANAGED(the_switch_enforces_its_own_tables),
		MANAGED(answers_obey_the_switch_on_any_link),
		MANAGED(the_multicast_table_counts_while_a_manager_runs),
		MANAGED(counters_follow_traffic_until_reset),
		MANAGED(errors_are_counted_at_both_ends_of_a_link),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
