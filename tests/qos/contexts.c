// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The map of receive contexts, and their turns. */
#include "tests/qos/fixture.h"

#define BUSY_QPS 24

#define set_contexts(...)                                                                    \
	shca_scheduler_set_contexts(&adapters[0]->fabric->scheduler, (u32[]){ __VA_ARGS__ }, \
				    ARRAY_SIZE(((u32[]){ __VA_ARGS__ })))

static const struct shca_receive_map *the_map(void)
{
	return &adapters[0]->fabric->scheduler.map;
}

static void the_size_follows_from_the_bits(void **state)
{
	static const struct {
		u8 lanes, contexts[SHCA_DATA_LANES];
		u32 size;
		enum shca_spreading spreading;
		u8 qp_bits, lane_bits;
	} cases[] = {
		{ 2, { 1, 1 }, 2, SHCA_SPREAD_BY_TABLE, 0, 1 },
		{ 2, { 1, 3, 64 }, 8, SHCA_SPREAD_BY_TABLE, 2, 1 },
		{ 3, { 4, 2, 5 }, 32, SHCA_SPREAD_BY_TABLE, 3, 2 },
		{ 4, { 1, 1, 1, 32 }, 128, SHCA_SPREAD_BY_TABLE, 5, 2 },
		{ 8, { 16, 1, 1, 1, 1, 1, 1, 1 }, 128, SHCA_SPREAD_BY_TABLE, 4, 3 },
		{ 1, { 4 }, 0, SHCA_SPREAD_ONE_LANE, 2, 0 },
		{ 2, { 1, 33 }, 0, SHCA_SPREAD_TOO_MANY_CONTEXTS, 6, 1 },
		{ 8, { 1, 1, 1, 1, 1, 1, 1, 17 }, 0, SHCA_SPREAD_TOO_MANY_BITS, 5, 3 },
	};

	for (EACH(c, cases)) {
		struct shca_receive_map map = { .lanes = c->lanes };

		memcpy(map.lane_contexts, c->contexts, sizeof(map.lane_contexts));
		shca_receive_map_fill(&map);
		assert_int_equal(map.size, c->size);
		assert_int_equal(map.spreading, c->spreading);
		assert_int_equal(map.qp_bits, c->qp_bits);
		assert_int_equal(map.lane_bits, c->lane_bits);
	}
}

static void each_lane_has_contexts_of_its_own(void **state)
{
	static const u8 expected[4][4] = {
		{ 1, 2, 3, 1 }, { 4, 4, 4, 4 }, { 5, 6, 5, 6 }, { 7, 8, 7, 8 }
	};

	assert_ok(set_contexts(3, 1, 2));
	set_operational_vls(3);
	assert_int_equal(the_map()->size, 16);
	assert_int_equal(the_map()->contexts, 8);
	for (u32 lane = 0; lane < 4; lane++)
		for (u32 qpn = SHCA_QPN_MASK - 15; qpn <= SHCA_QPN_MASK; qpn++)
			assert_int_equal(shca_receive_map_find(the_map(), lane, qpn),
					 expected[lane][qpn % 4]);
	assert_int_equal(shca_receive_map_find(the_map(), 15, 0), SHCA_CONTROL_CONTEXT);
}

static void expect_plain(enum shca_spreading why, u32 contexts)
{
	assert_int_equal(the_map()->spreading, why);
	for (u32 qpn = 0; qpn < 1000; qpn++)
		assert_int_equal(shca_receive_map_find(the_map(), qpn % 2, qpn),
				 1 + qpn % contexts);
}

static void without_a_table_qp_numbers_decide(void **state)
{
	assert_ok(set_contexts(17));
	expect_plain(SHCA_SPREAD_TOO_MANY_BITS, 8 * 17);
	assert_ok(set_contexts(64));
	expect_plain(SHCA_SPREAD_TOO_MANY_CONTEXTS, 8 * 64);
	assert_ok(set_contexts(5));
	set_operational_vls(1);
	expect_plain(SHCA_SPREAD_ONE_LANE, 5);
}

static void wrong_numbers_change_nothing(void **state)
{
	assert_int_equal(set_contexts(1, 0), -ERANGE);
	assert_int_equal(set_contexts(1, 65), -ERANGE);
	assert_int_equal(set_contexts(1, 1, 1, 1, 1, 1, 1, 1, 1), -EINVAL);
	assert_int_equal(the_map()->contexts, 8 * SHCA_DEFAULT_LANE_CONTEXTS);
}

/* Runs one task, and lets it take a little time, so that a context's tasks keep their order. */
static void take_turn(void)
{
	struct shca_fabric *fabric = adapters[0]->fabric;
	struct shca_task *task = shca_scheduler_take(&fabric->scheduler, now++);

	assert_non_null(task);
	task->run(task);
}

/* How many turns pass until a small message is through, behind QPs that each have many to take. */
static u32 turns_behind(struct end **busy, struct end *end)
{
	struct shca_cqe cqe;
	u32 turns = 0;

	for (int i = 0; i < BUSY_QPS; i++)
		post(busy[i], SHCA_OP_WRITE, .length = MIB);
	now++;
	post(end, SHCA_OP_WRITE, .length = 8);
	for (; !poll_end(end, &cqe); turns++)
		take_turn();
	for (int i = 0; i < BUSY_QPS; i++)
		expect(busy[i], SHCA_WC_SUCCESS);
	return turns;
}

/* Its QP's number is even or odd, as asked. */
static struct end *open_parity(u8 level, u32 parity)
{
	struct end *end = open_level(0, 1, SHCA_QPT_RC, level);

	assert_int_not_equal(end->qp->qpn % 2, end->peer->qp->qpn % 2);
	return end->qp->qpn % 2 == parity ? end : end->peer;
}

static void a_busy_context_holds_up_only_its_own(void **state)
{
	struct end *busy[BUSY_QPS];

	map_levels_to_lanes();
	for (EACH(end, busy))
		*end = open_parity(0, 0);

	assert_ok(set_contexts(2));
	assert_int_equal(turns_behind(busy, open_parity(0, 0)), BUSY_QPS + 1);
	assert_int_equal(turns_behind(busy, open_parity(0, 1)), 2);
	assert_int_equal(turns_behind(busy, open_parity(1, 0)), 2);

	assert_ok(set_contexts(1));
	assert_int_equal(turns_behind(busy, open_parity(0, 1)), BUSY_QPS + 1);
	assert_int_equal(turns_behind(busy, open_parity(1, 0)), 2);
}

static void the_driver_runs_by_those_turns(void **state)
{
	struct shca_cqe cqe;
	struct end *end;

	map_levels_to_lanes();
	end = open_parity(1, 0);
	for (int i = 0; i < BUSY_QPS; i++)
		post(open_parity(0, 0), SHCA_OP_WRITE, .length = MIB);
	now++;
	post(end, SHCA_OP_WRITE, .length = 8);
	assert_true(shca_scheduler_run(&adapters[0]->fabric->scheduler) <= now);
	assert_true(poll_end(end, &cqe));
}

/* They arrive together, by the lanes on which they leave the switch. */
static void arriving_frames_go_by_their_lane(void **state)
{
	struct end *bulk = open_level(0, 1, SHCA_QPT_UC, 0),
		   *end = open_level(2, 1, SHCA_QPT_UC, 1);
	struct shca_cqe cqe;
	u32 turns = 0;

	assert_ok(set_contexts(1));
	assert_ok(ask(SWITCH, SMP(SHCA_ATTR_SL_TO_VL_TABLE, 3 << 16, BYTES(0x01))));
	shape(1, .delay = MS);
	for (int i = 0; i < 100; i++)
		post(bulk, SHCA_OP_WRITE, .length = 8);
	pass_time(US);
	post_receive(end->peer, 0, 8);
	time_message(end, SHCA_OP_SEND, 8);
	for (now += MS; !poll_end(end->peer, &cqe); turns++)
		take_turn();
	assert_int_equal(turns, 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_size_follows_from_the_bits),
		SIMULATION(each_lane_has_contexts_of_its_own),
		SIMULATION(without_a_table_qp_numbers_decide),
		SIMULATION(wrong_numbers_change_nothing),
		SIMULATION(a_busy_context_holds_up_only_its_own),
		SIMULATION(the_driver_runs_by_those_turns),
		SIMULATION(arriving_frames_go_by_their_lane),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
