// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Who gets a link with a rate, and static rates. */
#include "drivers/common/fabric/transit.h"
#include "tests/qos/fixture.h"

#define RATE_2_5_GBPS 2
#define RATE_10_GBPS 3
#define RATE_100_GBPS 16
#define RATE_200_GBPS 17

/* To within the messages that are under way at the end. */
#define assert_done(stream, messages) assert_in_range((stream).done, (messages)-2, (messages) + 2)

static void weigh(u8 first, u8 second)
{
	map_levels_to_lanes();
	set_low_table(0, first, 1, second);
}

static void expect_three_to_one(int first, int second, int to)
{
	struct stream streams[] = { open_stream(first, to, 0, SHCA_OP_WRITE, MESSAGE),
				    open_stream(second, to, 1, SHCA_OP_WRITE, MESSAGE) };

	run_streams(streams, 400 * WRITE_BYTES);
	assert_done(streams[0], 300);
	assert_done(streams[1], 100);
	for (EACH(stream, streams)) {
		close_end(stream->end->peer);
		close_end(stream->end);
	}
	pass_time(MS);
}

static void weights_share_an_adapters_link(void **state)
{
	shape(0, .rate = RATE);
	for (u32 unit = 1; unit <= 64; unit *= 8) {
		weigh(3 * unit, unit);
		expect_three_to_one(0, 0, 1);
	}
}

static void weights_share_a_port_of_the_switch(void **state)
{
	weigh(192, 64);
	shape(2, .rate = RATE);
	expect_three_to_one(0, 1, 2);
	expect_three_to_one(0, 0, 2);
	shape(0, .rate = RATE);
	shape(1, .rate = RATE);
	expect_three_to_one(0, 1, 2);
}

static void the_entries_of_a_lane_add_up(void **state)
{
	map_levels_to_lanes();
	set_low_table(0, 10, 1, 10, 0, 15, 2, 200, 1, 0, 15, 99, 0, 5);
	shape(0, .rate = RATE);
	expect_three_to_one(0, 0, 1);
}

static void a_late_host_changes_no_share(void **state)
{
	struct stream streams[] = { open_stream(0, 2, 0, SHCA_OP_WRITE, MESSAGE),
				    open_stream(1, 2, 1, SHCA_OP_WRITE, MESSAGE) };

	weigh(192, 64);
	shape(2, .rate = RATE);
	lateness = 3 * MS;
	run_streams(streams, 1000 * WRITE_BYTES);
	assert_in_range(streams[0].done + streams[1].done, 950, 1050);
	assert_in_range(streams[0].done, 3 * streams[1].done - 6, 3 * streams[1].done + 6);
}

static void shares_are_of_bytes_whatever_the_messages_and_the_qps(void **state)
{
	struct stream streams[] = { open_stream(0, 1, 0, SHCA_OP_SEND, 4096),
				    open_stream(0, 1, 1, SHCA_OP_WRITE, MESSAGE),
				    open_stream(0, 2, 1, SHCA_OP_WRITE, MESSAGE) };

	weigh(3, 1);
	shape(0, .rate = RATE);
	run_streams(streams, 400 * WRITE_BYTES);
	assert_in_range(streams[0].done * DATAGRAM_BYTES, 299 * WRITE_BYTES, 301 * WRITE_BYTES);
	assert_done(streams[1], 50);
	assert_done(streams[2], 50);
}

static void read_responses_have_shares_too(void **state)
{
	struct stream streams[] = { open_stream(0, 2, 0, SHCA_OP_READ, MESSAGE),
				    open_stream(1, 2, 1, SHCA_OP_READ, MESSAGE) };

	weigh(192, 64);
	shape(2, .rate = RATE);
	run_streams(streams, 400 * WRITE_BYTES);
	assert_done(streams[0], 300);
	assert_done(streams[1], 100);
}

static void a_lane_gets_what_others_leave(void **state)
{
	struct stream streams[] = { open_stream(0, 1, 2, SHCA_OP_WRITE, MESSAGE),
				    open_stream(0, 1, 1, SHCA_OP_WRITE, MESSAGE) };

	weigh(192, 1);
	shape(0, .rate = RATE);
	run_some_streams(streams, 1, 100 * WRITE_BYTES);
	assert_done(streams[0], 100);
	run_streams(streams, 100 * WRITE_BYTES);
	assert_in_range(streams[0].done, 0, 2);
	assert_done(streams[1], 100);
}

/* The limit counts from each packet of low priority, in 4 KiB; 0 stands for one packet. */
static void the_high_limit_leaves_low_priority_a_share(void **state)
{
	static const u32 cases[][2] = { { 0, 200 }, { 3, 100 }, { 7, 50 }, { 255, 0 } };
	struct stream streams[] = { open_stream(0, 2, 0, SHCA_OP_WRITE, MESSAGE),
				    open_stream(1, 2, 1, SHCA_OP_WRITE, MESSAGE) };

	map_levels_to_lanes();
	set_high_table(1, 1);
	set_low_table(0, 255);
	shape(2, .rate = RATE);
	for (EACH(limit, cases)) {
		set_high_limit((*limit)[0]);
		run_streams(streams, 20 * WRITE_BYTES);
		run_streams(streams, 400 * WRITE_BYTES);
		assert_in_range(streams[0].done + 2, (*limit)[1], (*limit)[1] + 4);
		assert_done(streams[1], 400 - streams[0].done);
	}
}

static void high_priority_passes_a_bulk_flow(void **state)
{
	struct stream bulk[] = { open_stream(0, 1, 0, SHCA_OP_WRITE, MESSAGE) };
	struct end *urgent = open_level(0, 1, SHCA_QPT_RC, 1);
	struct end *ordinary = open_level(0, 1, SHCA_QPT_RC, 0);
	u64 own_time = HEADERS + 16 + 8 + ACK_BYTES;

	map_levels_to_lanes();
	set_high_table(1, 1);
	set_low_table(0, 255);
	shape(1, .rate = RATE);
	/* It waits for the half of a burst that is on the link, and not for the switch's buffer. */
	run_streams(bulk, 10 * WRITE_BYTES + WRITE_BYTES / 2);
	assert_int_equal(time_message(urgent, SHCA_OP_WRITE, 8), WRITE_BYTES / 2 + own_time);
	assert_true(time_message(ordinary, SHCA_OP_WRITE, 8) > SHCA_BUFFER_BURSTS * WRITE_BYTES);
}

static bool take_response(struct shca_adapter *adapter, u32 qpn,
			  const struct shca_mad_address *from, const void *mad, u32 length)
{
	memcpy(&response, mad, length);
	return true;
}

static void ignore_change(struct shca_adapter *adapter, u32 events)
{
}

static void vl15_passes_everything(void **state)
{
	static const struct shca_management_ops host = { take_response, ignore_change };
	struct stream bulk[] = { open_stream(0, 1, 0, SHCA_OP_WRITE, MESSAGE),
				 open_stream(1, 0, 0, SHCA_OP_WRITE, MESSAGE) };
	const union shca_mad request = {
		.header = { SHCA_MAD_BASE_VERSION, SHCA_CLASS_SUBNET, 1, SHCA_MAD_GET,
			    .attribute = cpu_to_be16(SHCA_ATTR_NODE_INFO) }
	};
	const struct shca_mad_address to = { .av.dlid = adapters[1]->port.lid };

	adapters[0]->fabric->sw->ops = &host;
	set_high_table(0, 255);
	set_high_limit(SHCA_NO_HIGH_LIMIT);
	shape(0, .rate = RATE);
	shape(1, .rate = RATE / 2);
	run_streams(bulk, 100 * WRITE_BYTES);
	assert_int_equal(adapters[0]->cable.buffers[0].length, SHCA_BUFFER_BURSTS);
	assert_ok(shca_mad_send(adapters[0], SHCA_QPT_SMI, &to, &request, sizeof(request)));
	/* On each link it waits for the burst that has begun, but not for the full buffer. */
	pass_time(MS);
	assert_int_equal(field(64 + 12, 8), be64_to_cpu(adapters[1]->guid));
}

static void expect_discards(u8 level, struct shca_adapter *where)
{
	struct end *datagrams = open_level(0, 1, SHCA_QPT_UD, level);
	struct end *reliable = open_level(0, 1, SHCA_QPT_RC, level);
	u64 before = where->port.discards;
	struct shca_cqe cqe;

	assert_int_equal(ask_for_grant(datagrams), -EPERM);
	assert_int_equal(ask_for_grant(reliable), -EPERM);
	post_receive(datagrams->peer, 0, 64);
	time_message(datagrams, SHCA_OP_SEND, 8);
	post(reliable, SHCA_OP_WRITE, .length = 8);
	expect(reliable, SHCA_WC_RETRY_EXC_ERR);
	assert_false(poll_end(datagrams->peer, &cqe));
	assert_int_equal(where->port.discards - before, 1 + 8);
}

static void a_level_without_a_data_lane_is_discarded(void **state)
{
	struct end *linked = open_level(0, 1, SHCA_QPT_RC, 1);
	u32 generation = linked->qp->generation;

	map_levels_to_lanes();
	assert_int_equal(linked->qp->generation, generation);
	assert_ok(ask(0, SMP(SHCA_ATTR_SL_TO_VL_TABLE, BYTES(0x0f, 0x23, 0x45))));
	assert_int_not_equal(linked->qp->generation, generation);
	expect_discards(1, adapters[0]);
	assert_int_equal(ask_for_grant(linked->peer), -EPERM);
	assert_ok(ask_for_grant(open_level(1, 2, SHCA_QPT_RC, 1)));

	assert_ok(ask(SWITCH, SMP(SHCA_ATTR_SL_TO_VL_TABLE, port_of(0) << 8 | port_of(1),
				  BYTES(0x01, 0xf3))));
	expect_discards(2, adapters[1]);
	assert_ok(ask_for_grant(open_level(2, 1, SHCA_QPT_RC, 2)));

	set_operational_vls(3);
	expect_discards(4, adapters[0]);
	assert_ok(ask_for_grant(open_level(0, 1, SHCA_QPT_RC, 3)));
}

static void the_switch_maps_levels_for_its_own_output(void **state)
{
	weigh(64, 192);
	assert_ok(ask(SWITCH, SMP(SHCA_ATTR_SL_TO_VL_TABLE, 2 << 16 | port_of(2), BYTES(0x10))));
	shape(2, .rate = RATE);
	expect_three_to_one(0, 1, 2);
}

static void tables_read_back_and_wrong_modifiers_are_refused(void **state)
{
	static const u32 wrong_blocks[] = { 0, 2 << 16, 4 << 16, 5 << 16, 1 << 16 | 255 };

	assert_ok(ask(SWITCH, SMP(SHCA_ATTR_SL_TO_VL_TABLE, 0x0203, BYTES(0x76, 0x54))));
	assert_int_equal(field(64, 8), 0x7654ULL << 48);
	assert_ok(ask(SWITCH, SMP(SHCA_ATTR_SL_TO_VL_TABLE, 0x0302)));
	assert_int_equal(field(64, 8), 0);
	assert_int_equal(ask(SWITCH, SMP(SHCA_ATTR_SL_TO_VL_TABLE, 0xff01)), SHCA_MAD_BAD_VALUE);
	assert_int_equal(ask(SWITCH, SMP(SHCA_ATTR_SL_TO_VL_TABLE, 0x01ff, BYTES(1))),
			 SHCA_MAD_BAD_VALUE);

	assert_ok(ask(1, SMP(SHCA_ATTR_VL_ARBITRATION_TABLE, 3 << 16, BYTES(0xf1, 7, 2, 9))));
	assert_int_equal(field(64, 6), 0x010702090000);
	for (EACH(modifier, wrong_blocks))
		assert_int_equal(ask(SWITCH, SMP(SHCA_ATTR_VL_ARBITRATION_TABLE, *modifier)),
				 SHCA_MAD_BAD_VALUE);
}

/* The gap follows each burst, so the last one takes no time on a link without a rate. */
static void a_static_rate_spaces_a_qps_bursts(void **state)
{
	struct end *end;

	connection.av.static_rate = RATE_10_GBPS;
	end = open_pair(0, 1, SHCA_QPT_RC);
	assert_int_equal(ask_for_grant(end), -EPERM);
	assert_int_equal(time_messages(end, SHCA_OP_WRITE, 101, MESSAGE),
			 100 * ((WRITE_BYTES * 8 + 9) / 10));
	assert_int_equal(time_messages(open_pair(0, 1, SHCA_QPT_RC), SHCA_OP_READ, 101, MESSAGE),
			 100 * ((WRITE_BYTES - 8) * 8 / 10));
}

static void each_address_handle_has_its_static_rate(void **state)
{
	struct end *end = open_pair(0, 1, SHCA_QPT_UD);

	assert_ok(ask_for_grant(end));
	assert_int_equal(time_messages(end, SHCA_OP_SEND, 101, 4096), 0);
	end->av.static_rate = RATE_2_5_GBPS;
	assert_int_equal(ask_for_grant(end), -EPERM);
	assert_int_equal(time_messages(end, SHCA_OP_SEND, 101, 4096),
			 100 * DATAGRAM_BYTES * 32 / 10);
}

static void a_static_rate_leaves_the_rest_of_a_link_to_others(void **state)
{
	struct stream streams[2] = { open_stream(0, 1, 0, SHCA_OP_WRITE, MESSAGE) };

	connection.av.static_rate = RATE_2_5_GBPS;
	streams[1] = open_stream(0, 1, 0, SHCA_OP_WRITE, MESSAGE);
	shape(0, .rate = 10 * GBIT);
	run_streams(streams, 400 * WRITE_BYTES * 8 / 10);
	assert_done(streams[0], 300);
	assert_done(streams[1], 100);
}

static void the_ports_own_rate_keeps_the_direct_path(void **state)
{
	static const u8 codes[] = { 0, 1, RATE_100_GBPS, RATE_200_GBPS, 24, 255 };

	for (EACH(code, codes)) {
		connection.av.static_rate = *code;
		assert_ok(ask_for_grant(open_pair(0, 1, SHCA_QPT_RC)));
	}
}

/* ---- The switch's buffers ---- */

static void a_slow_output_holds_up_its_senders_lane_and_no_other(void **state)
{
	struct stream streams[] = { open_stream(0, 1, 0, SHCA_OP_SEND, 4096),
				    open_stream(0, 2, 0, SHCA_OP_SEND, 4096),
				    open_stream(0, 2, 1, SHCA_OP_SEND, 4096) };

	map_levels_to_lanes();
	shape(0, .rate = RATE);
	shape(1, .rate = RATE / 10);
	run_streams(streams, 100 * DATAGRAM_BYTES);
	run_streams(streams, 1000 * DATAGRAM_BYTES);
	assert_done(streams[0], 100);
	assert_done(streams[1], 100);
	assert_in_range(streams[2].done, 796, 804);
}

static void a_wait_in_the_switch_times_nothing_out(void **state)
{
	struct end *writer, *reader, *other;

	connection.retry_cnt = 0;
	writer = open_pair(0, 1, SHCA_QPT_RC);
	reader = open_pair(1, 0, SHCA_QPT_RC);
	other = open_pair(0, 1, SHCA_QPT_RC);
	shape(1, .rate = RATE / 4000);
	post(other, SHCA_OP_WRITE, .length = 2 * MESSAGE);
	pass_time(MS);
	post(reader, SHCA_OP_READ, .length = 8192);
	post(reader, SHCA_OP_WRITE, .length = 8);
	assert_true(time_message(writer, SHCA_OP_WRITE, 8) > 3 * ACK_TIMEOUT);
	expect(reader, SHCA_WC_SUCCESS);
	expect(reader, SHCA_WC_SUCCESS);
	expect(other, SHCA_WC_SUCCESS);
}

static void a_destroyed_qp_frees_the_buffers_that_its_bursts_held(void **state)
{
	struct stream stuck[] = { open_stream(0, 1, 0, SHCA_OP_WRITE, MESSAGE) };
	struct end *next = open_pair(0, 2, SHCA_QPT_RC);
	u64 start;

	shape(1, .rate = SHCA_MIN_RATE);
	shape(2, .rate = RATE);
	run_streams(stuck, MS);
	post(next, SHCA_OP_WRITE, .length = MESSAGE);
	pass_time(MS);
	assert_int_equal(next->qp->sq.stall, SHCA_STALL_LINK);
	close_end(stuck->end->peer);
	start = now;
	expect(next, SHCA_WC_SUCCESS);
	assert_int_equal(now - start, WRITE_BYTES + ACK_BYTES);
}

static void the_direct_path_waits_for_what_is_in_the_switch(void **state)
{
	struct end *end = open_pair(0, 1, SHCA_QPT_UC);

	shape(1, .rate = SHCA_MIN_RATE);
	time_messages(end, SHCA_OP_WRITE, 10, 8);
	shape(1, .rate = 0);
	assert_int_equal(ask_for_grant(end), -EAGAIN);
	pass_time(1000 * MS);
	assert_ok(ask_for_grant(end));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SIMULATION(weights_share_an_adapters_link),
		SIMULATION(weights_share_a_port_of_the_switch),
		SIMULATION(the_entries_of_a_lane_add_up),
		SIMULATION(a_late_host_changes_no_share),
		SIMULATION(shares_are_of_bytes_whatever_the_messages_and_the_qps),
		SIMULATION(read_responses_have_shares_too),
		SIMULATION(a_lane_gets_what_others_leave),
		SIMULATION(the_high_limit_leaves_low_priority_a_share),
		SIMULATION(high_priority_passes_a_bulk_flow),
		SIMULATION(vl15_passes_everything),
		SIMULATION(a_level_without_a_data_lane_is_discarded),
		SIMULATION(the_switch_maps_levels_for_its_own_output),
		SIMULATION(tables_read_back_and_wrong_modifiers_are_refused),
		SIMULATION(a_static_rate_spaces_a_qps_bursts),
		SIMULATION(each_address_handle_has_its_static_rate),
		SIMULATION(a_static_rate_leaves_the_rest_of_a_link_to_others),
		SIMULATION(the_ports_own_rate_keeps_the_direct_path),
		SIMULATION(a_slow_output_holds_up_its_senders_lane_and_no_other),
		SIMULATION(a_wait_in_the_switch_times_nothing_out),
		SIMULATION(a_destroyed_qp_frees_the_buffers_that_its_bursts_held),
		SIMULATION(the_direct_path_waits_for_what_is_in_the_switch),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
