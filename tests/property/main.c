// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Random sequences of verbs do what the reference says. TEST_SEED gives the first seed and
 * TEST_SEQUENCES their number, which is one if only the seed is given. The argument "shaped" or
 * "lossy" makes the link so, and TEST_PEER_HOST puts the second context on another host.
 */
#include "tests/property/paths.h"
#include "tests/property/steps.h"

#define SEQUENCES 24
#define SEQUENCES_ON_A_WIRE 12
#define STEPS 500

struct world world;

static void step_poll(struct side *side)
{
	struct cq *cq = pick_where(side->cqs, true);

	if (cq)
		compare_completions(side, cq, chance(50));
}

static void step_store(struct side *side)
{
	const uint32_t length = pick(4 * KIB), offset = pick(INBOX_START - length);

	note("store %u bytes at offset %#x of side %s", length, offset, side_name(side));
	fill_at_random(side->expected + offset, length);
	memcpy(side->memory + offset, side->expected + offset, length);
}

static void step_compare(struct side *side)
{
	compare_everything();
}

static void step_xrc_target(struct qp *qp)
{
	if (qp->attr.qp_state == IBV_QPS_ERR && chance(50))
		step_connect(qp);
	else
		(chance(10) ? step_modify : step_post_recv)(qp);
}

static void step_traffic(struct side *side)
{
	struct qp *qp = pick_where(side->qps, true);

	if (!qp)
		return;
	if (is_xrc_target(qp)) {
		step_xrc_target(qp);
		return;
	}
	/* A queue that is full of unsignalled requests stays so. */
	if (qp->attr.qp_state == IBV_QPS_RTS && qp->posted - qp->retired == qp->cap.max_send_wr &&
	    !qp->sends.due.count && chance(50))
		move_to(qp, IBV_QPS_ERR);
	else if (qp->attr.qp_state == IBV_QPS_SQD || qp->attr.qp_state == IBV_QPS_SQE)
		(chance(40) ? step_modify : step_post_send)(qp);
	else if (qp->attr.qp_state != IBV_QPS_RTS && chance(65))
		step_connect(qp);
	else if (chance(7))
		step_modify(qp);
	else if (chance(4))
		step_bind(qp);
	else if (chance(8))
		step_post_recv(qp);
	else
		step_post_send(qp);
}

static void step_freely(void)
{
	static const struct {
		void (*run)(struct side *side);
		unsigned int percent;
	} steps[] = {
		{ step_traffic, 70 }, { step_poll, 12 },   { step_region, 4 }, { step_cq, 4 },
		{ step_qp, 2 },	      { step_srq, 2 },	   { step_window, 2 }, { step_store, 2 },
		{ step_domain, 1 },   { step_compare, 1 },
	};
	unsigned int lot = pick(100), i = 0;

	while (lot >= steps[i].percent)
		lot -= steps[i++].percent;
	steps[i].run(pick_from(world.sides));
}

/* When a stalled sender notices any other change is up to the device. */
static void step_while_stalled(struct qp *sender)
{
	struct qp *receiver = reference_peer(sender);
	struct qp *either = chance(50) ? sender : receiver;

	if (chance(55))
		step_post_recv(receiver);
	else if (chance(35))
		step_post_send(sender);
	else if (chance(60))
		step_poll(either->side);
	else if (chance(80))
		move_to(either, one_of(IBV_QPS_ERR, IBV_QPS_RESET));
	else
		destroy_qp(either);
}

static void run_sequence(uint32_t seed)
{
	sequence_begin(seed);
	world.stalled = NULL;
	world.has_xrc = seed % 4 == 3;
	open_sides();
	shape_link(seed);
	for (int i = 0; i < STEPS || world.stalled; i++) {
		if (world.stalled)
			step_while_stalled(world.stalled);
		else
			step_freely();
		settle();
	}
	compare_everything();
	close_sides();
	sequence_end();
}

static void expect_every_status(void)
{
	static const enum ibv_wc_status statuses[] = {
		IBV_WC_SUCCESS,		  IBV_WC_LOC_LEN_ERR, IBV_WC_LOC_PROT_ERR,
		IBV_WC_WR_FLUSH_ERR,	  IBV_WC_MW_BIND_ERR, IBV_WC_REM_INV_REQ_ERR,
		IBV_WC_REM_ACCESS_ERR,	  IBV_WC_REM_OP_ERR,  IBV_WC_RETRY_EXC_ERR,
		IBV_WC_RNR_RETRY_EXC_ERR,
	};

	for (EACH(status, statuses)) {
		const unsigned int count = take_count_of(*status);

		print_message("%u x %s\n", count, ibv_wc_status_str(*status));
		assert_true(count);
	}
}

static void sequences_agree_with_the_reference(void **state)
{
	const uint32_t usual = has_wire() ? SEQUENCES_ON_A_WIRE : SEQUENCES;
	const uint32_t first = number_from("TEST_SEED", 1);
	const uint32_t count = number_from("TEST_SEQUENCES", getenv("TEST_SEED") ? 1 : usual);

	world.xrc_successes = 0;
	use_path(TEST_PARAMETER(state));
	for (uint32_t i = 0; i < count; i++)
		run_sequence(first + i);
	if (count >= usual && world.lossy)
		expect_losses();
	if (count >= usual) {
		expect_path_taken();
		print_message("%u of them by XRC\n", world.xrc_successes);
		assert_true(world.xrc_successes);
	}
	if (count >= SEQUENCES)
		expect_every_status();
}

static int report(void **state)
{
	sequence_report();
	return 0;
}

#define ON_PATH(path)                                                           \
	{                                                                       \
		.name = #path, .test_func = sequences_agree_with_the_reference, \
		.teardown_func = report, .initial_state = (void *)(path)        \
	}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = { ON_PATH(DIRECT), ON_PATH(THROUGH_DRIVER) };
	const struct CMUnitTest wire_tests[] = { ON_PATH(WIRE) };

	world.lossy = argc == 2 && !strcmp(argv[1], "lossy");
	world.shaped = world.lossy || (argc == 2 && !strcmp(argv[1], "shaped"));
	world.two_hosts = getenv("TEST_PEER_HOST");
	if (argc > 1 + world.shaped) {
		print_error("Usage: %s [shaped | lossy]\n", argv[0]);
		return 2;
	}
	return has_wire() ? RUN_TESTS(wire_tests) : RUN_TESTS(tests);
}
