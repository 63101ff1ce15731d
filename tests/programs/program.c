// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* One program: its set-up, its random steps, and a teardown in random order. */
#include <malloc.h>
#include <unistd.h>

#include "tests/programs/steps.h"
#include "util/random.h"

#define STEPS 200

struct world world = { .sides = { { .name = "A" }, { .name = "B" } } };

enum {
	LOCAL = 1, /* needs nothing of the other side */
	FINAL = 2, /* brings the end nearer */
};

static const struct step {
	const char *name;
	bool (*take)(struct side *side);
	unsigned int weight;
	unsigned int flags;
} steps[] = {
	{ "malloc", step_malloc, 14, LOCAL },
	{ "realloc", step_realloc, 5, LOCAL },
	{ "free", step_free, 6, LOCAL | FINAL },
	{ "mmap", step_mmap, 12, LOCAL },
	{ "munmap", step_munmap, 6, LOCAL | FINAL },
	{ "map_fixed", step_map_fixed, 4, LOCAL },
	{ "mremap", step_mremap, 4, LOCAL },
	{ "madvise", step_madvise, 4, LOCAL },
	{ "mprotect", step_mprotect, 5, LOCAL },
	{ "store", step_store, 10, LOCAL },
	{ "register", step_register, 24, LOCAL },
	{ "deregister", step_deregister, 10, LOCAL | FINAL },
	{ "connect", step_connect, 12, 0 },
	{ "disconnect", step_disconnect, 3, LOCAL },
	{ "destroy", step_destroy, 1, LOCAL | FINAL },
	{ "write", step_write, 24, 0 },
	{ "read", step_read, 24, 0 },
	{ "atomic", step_atomic, 8, 0 },
	{ "send", step_send, 28, 0 },
	{ "poll", step_poll, 10, LOCAL | FINAL },
	{ "reuse", step_reuse, 6, LOCAL },
	{ "stream", step_stream, 3, 0 },
	{ "stop", step_stop, 1, 0 },
	{ "futex", step_futex, 5, LOCAL },
	{ "thread", step_thread, 2, LOCAL },
	{ "cache", step_cache, 2, LOCAL },
	{ "signals", step_signals, 1, LOCAL },
	{ "join", step_join, 7, LOCAL | FINAL },
	{ "fopen", step_fopen, 3, LOCAL },
	{ "fclose", step_fclose, 2, LOCAL | FINAL },
	{ "fork", step_fork, 4, LOCAL },
	{ "clone", step_clone, 1, LOCAL },
	{ "raw_clone", step_raw_clone, 1, LOCAL },
	{ "reap", step_reap, 4, LOCAL | FINAL },
};

bool is_step(const char *name)
{
	for (EACH(step, steps))
		if (!strcmp(step->name, name))
			return true;
	return false;
}

/* Tries the steps that have the flags, in a random order, until one can be taken. */
static bool take_step(struct side *side, unsigned int flags)
{
	unsigned int weights[COUNT_OF(steps)], total = 0;

	for (size_t i = 0; i < COUNT_OF(steps); i++) {
		const bool is_wanted = flags == FINAL || !is_left_out(steps[i].name);

		weights[i] = is_wanted && (steps[i].flags & flags) == flags ? steps[i].weight : 0;
		total += weights[i];
	}
	while (total) {
		unsigned int lot = pick(total), i = 0;

		while (lot >= weights[i])
			lot -= weights[i++];
		alarm(STEP_LIMIT_S);
		if (steps[i].take(side))
			return true;
		total -= weights[i];
		weights[i] = 0;
	}
	return false;
}

void take_local_step(struct side *side)
{
	take_step(side, LOCAL);
	compare_memory(side);
}

static void finish_step(void)
{
	for (EACH(side, world.sides))
		compare_memory(side);
	world.step++;
}

static void set_up(void)
{
	const struct ep_config config = { .size = PAGE, .cqe = 64, .srq_depth = one_of(0, 0, 16) };

	/* Left alone, glibc raises this when it first unmaps a block. */
	if (chance(70))
		mallopt(M_MMAP_THRESHOLD, 128 * KIB);
	world.board =
		mmap(NULL, sizeof(*world.board), READ_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	assert_ptr_not_equal(world.board, MAP_FAILED);
	for (EACH(side, world.sides)) {
		side->first_thread = one_of(0, pick(STEPS), pick(STEPS), STEPS);
		note(side, "open the device%s", config.srq_depth ? ", with an SRQ" : "");
		side->ep = ep_spawn_config(config);
	}
	for (int i = 0; i < CONNECTIONS; i++) {
		world.connections[i].requester.side = &world.sides[i % 2];
		world.connections[i].responder.side = &world.sides[1 - i % 2];
		connect_ends(&world.connections[i]);
	}
}

static void close_device_here(struct endpoint *ep, void *unused)
{
	ep_close_device(ep);
}

static void close_abruptly(struct side *side)
{
	while (step_join(side))
		finish_step();
	note(side, "close the device, with all that is left");
	ep_call(side->ep, close_device_here, NULL, 0);
	expect_no_change(side);
	for (EACH(region, side->regions))
		region->mr = NULL;
	for (EACH(connection, world.connections)) {
		end_at(connection, side)->ep = NULL;
		if (connection->responder.side == side)
			connection->message_count = 0;
	}
}

static void tear_down(void)
{
	struct side *abrupt = chance(30) ? pick_from(world.sides) : NULL;
	struct side *a = &world.sides[0], *b = &world.sides[1];

	if (abrupt)
		close_abruptly(abrupt);
	while (take_step(pick_from(world.sides), FINAL) || take_step(a, FINAL) ||
	       take_step(b, FINAL))
		finish_step();
	for (EACH(side, world.sides)) {
		note(side, "exit");
		if (side == abrupt) {
			peer_kill(side->ep);
			continue;
		}
		expect_nothing_left(side);
		ep_close(side->ep);
	}
}

void run_program(uint32_t seed)
{
	seed_choices(shca_random_at(seed, 0));
	alarm(STEP_LIMIT_S);
	set_up();
	while (world.step < STEPS) {
		take_step(pick_from(world.sides), 0);
		finish_step();
	}
	tear_down();
}
