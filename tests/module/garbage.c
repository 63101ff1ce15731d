// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * One user misbehaves and is killed. Two others must not notice.
 *
 *	scribbler (THIRD_USER) ---> itself, or the granted part of a target (USER)
 *	worker (USER) ------------> partner (OTHER_USER), through the driver, checking every byte
 */
#include <sys/mman.h>

#include "tests/module/apart.h"
#include "tests/module/identity.h"
#include "tests/module/scribbler.h"

#define ROUNDS 4
#define STEPS 60
#define GRANT_OFFSET (PAGE + 104)
#define GRANT_SIZE (3 * PAGE)
#define WORK_SIZE (2 * PAGE)
#define LARGE (4 * MIB)

static struct {
	struct scribbler_progress scribbler;
	_Atomic unsigned int round_trips;
} * shared;

static void work_until_halted(struct endpoint *ep, void *arg)
{
	const struct span out = ep_span(ep, 0, WORK_SIZE), back = ep_span(ep, WORK_SIZE, WORK_SIZE);
	const struct span *far = arg;

	while (!peer_should_halt(ep)) {
		const uint32_t seed = fresh_seed();

		fill(out, seed);
		perform(ep, IBV_WR_RDMA_WRITE, out, *far);
		perform(ep, IBV_WR_RDMA_READ, back, *far);
		expect_pattern(back, seed);
		shared->round_trips++;
	}
}

static struct pair start_bystanders(struct mappings *theirs)
{
	struct pair p = { spawn_as(USER), spawn_as(OTHER_USER) };
	const struct span far = ep_span(p.peer, 0, WORK_SIZE);

	ep_connect(p.self, p.peer);
	*theirs = device_mappings(p.self);
	peer_start(p.self, work_until_halted, &far, sizeof(far));
	return p;
}

/* Sleeps between looks, and so leaves both CPUs to the peers. A peer that fails wakes it. */
static void await_count(struct endpoint *peer, const _Atomic unsigned int *count, unsigned int goal)
{
	const uint64_t deadline = now_ns() + WAIT_LIMIT_MS * NS_PER_MS;

	while (*count < goal) {
		require(!is_readable(peer->socket, 5), "peer %d has failed", peer->pid);
		require(now_ns() < deadline, "peer %d is stuck at %u of %u", peer->pid, *count,
			goal);
	}
}

static void expect_progress(struct pair bystanders)
{
	await_count(bystanders.self, &shared->round_trips, shared->round_trips + 2);
}

static void finish_bystanders(struct pair bystanders)
{
	expect_progress(bystanders);
	peer_halt(bystanders.self, NULL, 0);
	expect_delivery(bystanders.peer, bystanders.self);
	expect_no_event(bystanders.self);
	expect_no_event(bystanders.peer);
}

static struct span open_target(struct endpoint *scribbler)
{
	struct endpoint *target = spawn_as(USER, .type = scribbler->config.type);
	const struct span grant =
		register_instead(ep_span(target, GRANT_OFFSET, GRANT_SIZE), FULL_ACCESS);

	ep_bring_up(target, link_attr(target, scribbler), IBV_QPS_RTS);
	for (uint32_t i = 0; i < target->config.depth; i++)
		post_recv(target, grant, i);
	return grant;
}

static void expect_blank_around(struct span grant)
{
	const uint32_t end = GRANT_OFFSET + GRANT_SIZE;

	expect_pattern(ep_span(grant.owner, 0, GRANT_OFFSET), BLANK);
	expect_pattern(ep_span(grant.owner, end, grant.owner->config.size - end), BLANK);
}

/* The seed's low bits choose whom the scribbler addresses, and whether it has an SRQ. */
static void run_round(enum ibv_qp_type type, uint32_t seed, struct pair bystanders)
{
	struct endpoint *scribbler = spawn_as(THIRD_USER, .type = type, .cqe = 32, .channel = true,
					      .max_sge = 2, .srq_depth = seed & 2 ? 16 : 0);
	const struct span target =
		seed & 1 ? open_target(scribbler) : ep_span(scribbler, 0, GRANT_SIZE);
	const struct scribbler_plan plan = { seed, link_attr(scribbler, target.owner), target,
					     &shared->scribbler };

	print_message("seed %u\n", seed);
	shared->scribbler.steps = shared->scribbler.answered = 0;
	peer_start(scribbler, scribble_forever, &plan, sizeof(plan));
	await_count(scribbler, &shared->scribbler.steps, STEPS);
	expect_progress(bystanders);
	peer_kill(scribbler);
	assert_int_not_equal(shared->scribbler.answered, 0);
	if (target.owner != scribbler) {
		expect_blank_around(target);
		ep_close(target.owner);
	}
	ep_close(scribbler);
}

/* GARBAGE_SEED starts somewhere else, for a longer hunt. */
static void garbage_disturbs_nobody(void **state)
{
	const uint32_t first = strtoul(getenv("GARBAGE_SEED") ?: "4", NULL, 0);
	struct mappings theirs;
	struct pair bystanders = start_bystanders(&theirs);

	for (uint32_t seed = first; seed < first + ROUNDS; seed++)
		run_round(TEST_PARAMETER(state), seed, bystanders);
	finish_bystanders(bystanders);
}

static void asking_for_offsets_disturbs_nobody(void **state)
{
	struct mappings theirs;
	struct pair bystanders = start_bystanders(&theirs);
	struct endpoint *asker = spawn_as(THIRD_USER);
	const struct mappings own = device_mappings(asker);

	expect_only_own_offsets(asker, &own, &theirs);
	finish_bystanders(bystanders);
}

/* The queue holds far more than can be copied before the signal arrives. */
static void death_in_mid_transfer_disturbs_nobody(void **state)
{
	struct mappings theirs;
	struct pair bystanders = start_bystanders(&theirs);
	struct endpoint *reader = spawn_as(THIRD_USER, .size = LARGE);
	struct endpoint *source = spawn_as(USER, .size = LARGE);
	struct endpoint *victim = TEST_PARAMETER(state) == USER ? source : reader;
	const struct span local = ep_span(reader, 0, LARGE), remote = ep_span(source, 0, LARGE);

	ep_connect(reader, source);
	store_word(remote, 1);
	for (uint32_t i = 0; i < reader->config.depth; i++)
		post(reader, IBV_WR_RDMA_READ, local, remote, .id = i);
	wait_until(load_word(local) == 1);
	peer_kill(victim);
	finish_bystanders(bystanders);
}

int main(void)
{
	struct CMUnitTest tests[] = {
		TEST_EACH_TYPE(garbage_disturbs_nobody),
		TEST(asking_for_offsets_disturbs_nobody),
		TEST_WITH(death_in_mid_transfer_disturbs_nobody, THIRD_USER),
		TEST_WITH(death_in_mid_transfer_disturbs_nobody, USER),
	};

	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	assert_ptr_not_equal(shared, MAP_FAILED);
	return RUN_MODULE_TESTS(tests);
}
