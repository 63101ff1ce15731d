// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Rates, delays and outages, to the nanosecond. */
#include "drivers/common/engine/inject.h"
#include "drivers/common/fabric/gateway.h"
#include "tests/wire/simulation.h"

#define MESSAGE (64 * KIB)

/* The LRH, the BTH and the two CRCs; and those with a RETH, an AETH or a DETH. */
#define HEADERS 26ULL
#define WRITE_BYTES (MESSAGE + 16 * HEADERS + 16)
#define READ_REQUEST_BYTES (HEADERS + 16)
#define READ_RESPONSE_BYTES (MESSAGE + 16 * HEADERS + 2 * 4)
#define ACK_BYTES (HEADERS + 4)
#define DATAGRAM_BYTES (4096 + HEADERS + 8)

/* At this rate, a byte takes a nanosecond. */
#define RATE (8 * GBIT)

static void a_rate_holds_at_either_end(void **state)
{
	shape(0, .rate = RATE);
	for (int from = 0; from < 2; from++)
		assert_int_equal(time_messages(open_pair(from, !from, SHCA_QPT_RC), SHCA_OP_WRITE,
					       100, MESSAGE),
				 100 * WRITE_BYTES + ACK_BYTES);
}

static void on_one_adapter_acknowledgements_share_the_rate(void **state)
{
	shape(0, .rate = RATE);
	assert_int_equal(time_messages(open_pair(0, 0, SHCA_QPT_RC), SHCA_OP_WRITE, 100, MESSAGE),
			 100 * (WRITE_BYTES + ACK_BYTES));
}

static void the_slower_end_decides(void **state)
{
	shape(0, .rate = 10 * RATE);
	shape(1, .rate = RATE);
	assert_int_equal(time_messages(open_pair(0, 1, SHCA_QPT_RC), SHCA_OP_WRITE, 100, MESSAGE),
			 100 * WRITE_BYTES + ACK_BYTES);
	assert_int_equal(time_messages(open_pair(1, 0, SHCA_QPT_RC), SHCA_OP_WRITE, 100, MESSAGE),
			 100 * WRITE_BYTES + ACK_BYTES);
}

static void a_rate_holds_for_read_responses(void **state)
{
	shape(1, .rate = RATE);
	assert_int_equal(time_messages(open_pair(0, 1, SHCA_QPT_RC), SHCA_OP_READ, 100, MESSAGE),
			 READ_REQUEST_BYTES + 100 * READ_RESPONSE_BYTES);
}

static void a_datagram_completes_as_it_leaves(void **state)
{
	shape(0, .rate = RATE, .delay = 100 * MS);
	assert_int_equal(time_messages(open_pair(0, 1, SHCA_QPT_UD), SHCA_OP_SEND, 1000, 4096),
			 999 * DATAGRAM_BYTES);
}

static void a_slow_link_times_nothing_out(void **state)
{
	connection.retry_cnt = 0;
	shape(0, .rate = RATE / 4000);
	assert_int_equal(time_messages(open_pair(0, 1, SHCA_QPT_RC), SHCA_OP_WRITE, 2, MESSAGE),
			 4000 * (2 * WRITE_BYTES + ACK_BYTES));
}

static void a_late_host_loses_no_rate(void **state)
{
	u64 due = 1000 * WRITE_BYTES + ACK_BYTES;

	lateness = 3 * MS;
	shape(0, .rate = RATE);
	assert_in_range(time_messages(open_pair(0, 1, SHCA_QPT_RC), SHCA_OP_WRITE, 1000, MESSAGE),
			due, due + lateness);
}

static void a_late_host_times_nothing_out(void **state)
{
	connection.retry_cnt = 0;
	lateness = 10 * ACK_TIMEOUT;
	shape(0, .rate = RATE, .delay = 50 * US);
	time_messages(open_pair(0, 1, SHCA_QPT_RC), SHCA_OP_READ, 10, BUFFER_SIZE);
	time_messages(open_pair(0, 1, SHCA_QPT_RC), SHCA_OP_WRITE, 10, BUFFER_SIZE);
}

static void senders_share_a_receivers_rate_evenly(void **state)
{
	struct end *senders[3];
	struct shca_cqe cqe;

	shape(3, .rate = RATE);
	for (int i = 0; i < 3; i++) {
		senders[i] = open_pair(i, 3, SHCA_QPT_RC);
		for (int n = 0; n < 200; n++)
			post(senders[i], SHCA_OP_WRITE, .length = MESSAGE);
	}
	pass_time(300 * WRITE_BYTES + ACK_BYTES);
	for (EACH(sender, senders)) {
		int done = 0;

		while (poll_end(*sender, &cqe))
			done++;
		assert_in_range(done, 99, 101);
		assert_int_equal((*sender)->qp->sq.stall, SHCA_STALL_LINK);
	}
}

static void each_direction_has_the_rate(void **state)
{
	struct end *end = open_pair(0, 1, SHCA_QPT_RC);

	shape(0, .rate = RATE);
	for (int i = 0; i < 100; i++)
		post(end->peer, SHCA_OP_WRITE, .length = MESSAGE);
	assert_in_range(time_messages(end, SHCA_OP_WRITE, 100, MESSAGE), 100 * WRITE_BYTES,
			101 * (WRITE_BYTES + ACK_BYTES));
}

static void delays_add_up_along_the_way(void **state)
{
	struct end *end = open_pair(0, 1, SHCA_QPT_RC);
	u64 start = now;

	shape(0, .delay = 50 * US);
	shape(1, .delay = 7 * US);
	post_receive(end->peer, 0, 8);
	post(end, SHCA_OP_SEND, .length = 8);
	expect(end->peer, SHCA_WC_SUCCESS);
	assert_int_equal(now - start, 57 * US);
	assert_int_equal(end->qp->sq.stall, SHCA_STALL_ACK);
	expect(end, SHCA_WC_SUCCESS);
	assert_int_equal(now - start, 114 * US);
	assert_int_equal(end->qp->sq.stall, SHCA_STALL_NONE);
	assert_int_equal(time_messages(open_pair(0, 0, SHCA_QPT_RC), SHCA_OP_FETCH_ADD, 1, 8),
			 100 * US);
	assert_int_equal(time_messages(open_pair(2, 3, SHCA_QPT_RC), SHCA_OP_WRITE, 1, 8), 0);
}

static void a_delay_costs_one_round_trip_for_all_messages(void **state)
{
	shape(0, .rate = RATE, .delay = 10 * MS);
	assert_int_equal(time_messages(open_pair(0, 1, SHCA_QPT_RC), SHCA_OP_WRITE, 1000, MESSAGE),
			 1000 * WRITE_BYTES + ACK_BYTES + 20 * MS);
}

static void a_request_leaves_when_it_is_posted(void **state)
{
	struct end *end = open_pair(0, 1, SHCA_QPT_RC);
	u64 start = now;

	shape(0, .delay = 10 * MS);
	for (int i = 0; i < 5; i++) {
		post(end, SHCA_OP_WRITE, .length = 8);
		pass_time(MS);
	}
	for (int i = 0; i < 5; i++) {
		expect(end, SHCA_WC_SUCCESS);
		assert_int_equal(now - start, (20 + i) * MS);
	}
}

static void a_delay_counts_from_the_post(void **state)
{
	struct end *end = open_pair(0, 1, SHCA_QPT_RC);
	u64 start = now;

	shape(0, .delay = 50 * US);
	post(end, SHCA_OP_READ, .length = 8);
	now += 30 * US;
	lateness = 2 * US;
	expect(end, SHCA_WC_SUCCESS);
	assert_int_equal(now - start, 100 * US + lateness);
}

static void reads_are_limited_by_max_rd_atomic(void **state)
{
	connection.max_rd_atomic = 4;
	shape(0, .delay = MS);
	assert_int_equal(time_messages(open_pair(0, 1, SHCA_QPT_RC), SHCA_OP_READ, 20, 8),
			 5 * 2 * MS);
}

static void a_fence_waits_for_reads(void **state)
{
	struct end *end = open_pair(0, 1, SHCA_QPT_RC);

	shape(0, .delay = MS);
	end->peer->buffer[0] = 42;
	post(end, SHCA_OP_READ, .length = 1);
	post(end, SHCA_OP_WRITE, .length = 1, .remote = 1, .flags = SHCA_SEND_FENCE);
	expect(end, SHCA_WC_SUCCESS);
	expect(end, SHCA_WC_SUCCESS);
	assert_int_equal(end->peer->buffer[1], 42);
}

static void receiver_not_ready_costs_the_time_that_it_names(void **state)
{
	struct end *end;
	u64 start = now;

	connection.rnr_retry = 3;
	connection.min_rnr_timer = 14;
	end = open_pair(0, 1, SHCA_QPT_RC);
	shape(0, .delay = 50 * US);
	post(end, SHCA_OP_SEND, .length = 8);
	pass_time(MS);
	assert_int_equal(end->qp->sq.stall, SHCA_STALL_RECEIVE);
	expect(end, SHCA_WC_RNR_RETRY_EXC_ERR);
	assert_int_equal(now - start, 4 * 100 * US + 3 * 1280 * US);
}

static void expect_time_out(struct end *end)
{
	u64 start = now;

	post(end, SHCA_OP_WRITE, .length = 8);
	expect(end, SHCA_WC_RETRY_EXC_ERR);
	assert_int_equal(now - start, 8 * ACK_TIMEOUT);
}

static void a_pulled_cable_ends_in_a_time_out(void **state)
{
	assert_true(shca_cable_set_up(adapters[1], false));
	assert_false(shca_cable_set_up(adapters[1], false));
	for (u64 delay = 0; delay <= US; delay += US) {
		shape(1, .delay = delay);
		expect_time_out(open_pair(0, 1, SHCA_QPT_RC));
		expect_time_out(open_pair(1, 0, SHCA_QPT_RC));
		expect_time_out(open_pair(1, 1, SHCA_QPT_RC));
	}
	assert_int_equal(adapters[1]->port.link_downs, 1);
	assert_int_equal(adapters[1]->port.discards, 6 * 8);
	assert_int_equal(adapters[0]->port.discards, 0);
}

static void a_short_outage_is_ridden_out(void **state)
{
	for (u64 delay = 0; delay <= MS; delay += MS) {
		struct end *end = open_pair(0, 1, SHCA_QPT_RC);
		u64 start = now;

		shape(0, .delay = delay);
		shca_cable_set_up(adapters[1], false);
		post(end, SHCA_OP_WRITE, .length = 8);
		pass_time(7 * ACK_TIMEOUT - 1);
		assert_int_equal(end->qp->sq.stall, SHCA_STALL_ACK);
		assert_int_equal(end->qp->rc.retries, 6);
		shca_cable_set_up(adapters[1], true);
		expect(end, SHCA_WC_SUCCESS);
		assert_int_equal(now - start, 7 * ACK_TIMEOUT + 2 * delay);
	}
}

static void what_is_on_a_pulled_cable_is_lost(void **state)
{
	struct end *end = open_pair(0, 1, SHCA_QPT_RC);

	shape(0, .delay = MS);
	end->buffer[0] = 1;
	post(end, SHCA_OP_WRITE, .length = 1);
	pass_time(MS / 2);
	shca_cable_set_up(adapters[0], false);
	expect(end, SHCA_WC_RETRY_EXC_ERR);
	assert_int_equal(end->peer->buffer[0], 0);
}

static bool lose(struct shca_carrier *carrier, const struct shca_burst *burst)
{
	return true;
}

static void flush_nothing(struct shca_carrier *carrier)
{
}

static void silence_from_another_host_ends_in_a_time_out(void **state)
{
	static struct shca_carrier carrier = { lose, flush_nothing };
	const struct shca_gid own = { .guid = cpu_to_be64(0xffff0a000001) };
	struct end *end;

	shca_adapter_use_ethernet(adapters[0]);
	shca_adapter_set_gid(adapters[0], 1, &own);
	shca_gateway_open(adapters[0], &carrier, MIB);
	connection.av.global = true;
	connection.av.gid_index = 1;
	connection.av.dgid.guid = cpu_to_be64(0xffff0a000002);
	end = open_pair(0, 0, SHCA_QPT_RC);
	assert_true(end->qp->endpoint.remote);
	expect_time_out(end);
	shca_gateway_close(adapters[0]);
}

static void a_cut_parts_only_two(void **state)
{
	assert_ok(shca_cable_set_cut(adapters[0], adapters[1], true));
	expect_time_out(open_pair(0, 1, SHCA_QPT_RC));
	expect_time_out(open_pair(1, 0, SHCA_QPT_RC));
	assert_int_equal(ask_for_grant(open_pair(0, 1, SHCA_QPT_RC)), -EAGAIN);
	assert_ok(ask_for_grant(open_pair(0, 2, SHCA_QPT_RC)));
	time_messages(open_pair(2, 1, SHCA_QPT_RC), SHCA_OP_WRITE, 1, 8);
	assert_ok(shca_cable_set_cut(adapters[1], adapters[0], false));
	time_messages(open_pair(0, 1, SHCA_QPT_RC), SHCA_OP_WRITE, 1, 8);
}

static void only_shaped_ways_lose_the_direct_path(void **state)
{
	struct end *end = open_pair(0, 1, SHCA_QPT_UC);

	shape(1, .delay = MS);
	assert_int_equal(ask_for_grant(end), -EPERM);
	assert_int_equal(ask_for_grant(end->peer), -EPERM);
	assert_ok(ask_for_grant(open_pair(0, 2, SHCA_QPT_UC)));

	/* A direct request would pass the one that is on its way. */
	time_messages(end, SHCA_OP_WRITE, 1, 8);
	shape(1, .delay = 0);
	assert_int_equal(ask_for_grant(end), -EAGAIN);
	pass_time(MS);
	assert_ok(ask_for_grant(end));
}

static void a_broken_device_completes_nothing_that_was_under_way(void **state)
{
	struct end *answered = open_pair(0, 1, SHCA_QPT_RC),
		   *ignored = open_pair(0, 2, SHCA_QPT_RC);
	struct shca_cqe cqe;

	shape(0, .delay = MS);
	shape(2, .loss = SHCA_TOTAL_LOSS);
	ignored->qp->attr.retry_cnt = 0;
	post(answered, SHCA_OP_WRITE, .length = 8);
	post(ignored, SHCA_OP_WRITE, .length = 8);
	pass_time(3 * MS / 2);
	assert_true(shca_context_break(answered->context));
	assert_true(shca_context_break(ignored->context));
	pass_time(16 * ACK_TIMEOUT);
	assert_false(poll_end(answered, &cqe));
	assert_false(poll_end(ignored, &cqe));
}

static void a_shape_has_limits(void **state)
{
	static const struct shca_shape wrong[] = { { .rate = SHCA_MIN_RATE - 1 },
						   { .rate = SHCA_MAX_RATE + 1 },
						   { .delay = SHCA_MAX_DELAY + 1 },
						   { .loss = SHCA_TOTAL_LOSS + 1 } };

	for (EACH(shape, wrong))
		assert_int_equal(shca_cable_set_shape(adapters[0], shape), -ERANGE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SIMULATION(a_rate_holds_at_either_end),
		SIMULATION(on_one_adapter_acknowledgements_share_the_rate),
		SIMULATION(the_slower_end_decides),
		SIMULATION(a_rate_holds_for_read_responses),
		SIMULATION(a_datagram_completes_as_it_leaves),
		SIMULATION(a_slow_link_times_nothing_out),
		SIMULATION(a_late_host_loses_no_rate),
		SIMULATION(a_late_host_times_nothing_out),
		SIMULATION(senders_share_a_receivers_rate_evenly),
		SIMULATION(each_direction_has_the_rate),
		SIMULATION(delays_add_up_along_the_way),
		SIMULATION(a_delay_costs_one_round_trip_for_all_messages),
		SIMULATION(a_request_leaves_when_it_is_posted),
		SIMULATION(a_delay_counts_from_the_post),
		SIMULATION(reads_are_limited_by_max_rd_atomic),
		SIMULATION(a_fence_waits_for_reads),
		SIMULATION(receiver_not_ready_costs_the_time_that_it_names),
		SIMULATION(a_pulled_cable_ends_in_a_time_out),
		SIMULATION(a_short_outage_is_ridden_out),
		SIMULATION(what_is_on_a_pulled_cable_is_lost),
		SIMULATION(silence_from_another_host_ends_in_a_time_out),
		SIMULATION(a_cut_parts_only_two),
		SIMULATION(only_shaped_ways_lose_the_direct_path),
		SIMULATION(a_broken_device_completes_nothing_that_was_under_way),
		SIMULATION(a_shape_has_limits),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
