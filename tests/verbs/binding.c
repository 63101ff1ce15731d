// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A type 2 bind and its invalidation make no system call, whatever other threads do. */
#include <pthread.h>

#include "tests/verbs/tracer.h"

#define CYCLES scaled(1000000)

/* These live in the peer, and share its context, PD and region. */
static struct rival {
	pthread_t thread;
	struct endpoint *ep;
	_Atomic bool running;
} rivals[2];
static _Atomic bool finished;

static void cycle_step(struct endpoint *ep, const struct request *unused)
{
	bind_window(ep, ep_span(ep, 0, 4 * KIB), REMOTE_ACCESS);
	post_withdrawal(ep);
	expect_success(ep, 0);
}

static void expect_no_calls(struct endpoint *peer)
{
	/* The first cycles pay for mappings. */
	count_calls(peer, (struct workload){ cycle_step, .count = 1000 });
	assert_int_equal(count_calls(peer, (struct workload){ cycle_step, .count = CYCLES }), 0);
}

static void on_one_thread(void **state)
{
	expect_no_calls(connected_pair(.window = IBV_MW_TYPE_2).peer);
}

static void *cycle_until_finished(void *arg)
{
	struct rival *rival = arg;

	while (!finished) {
		cycle_step(rival->ep, NULL);
		rival->running = true;
	}
	return NULL;
}

static void start_rivals(struct endpoint *ep, void *unused)
{
	for (EACH(rival, rivals)) {
		rival->ep = ep_neighbour(ep);
		ep_connect(rival->ep, rival->ep);
	}
	for (EACH(rival, rivals)) {
		assert_ok(pthread_create(&rival->thread, NULL, cycle_until_finished, rival));
		wait_until(rival->running);
	}
}

static void stop_rivals(struct endpoint *ep, void *unused)
{
	finished = true;
	for (EACH(rival, rivals))
		assert_ok(pthread_join(rival->thread, NULL));
	for (EACH(rival, rivals))
		ep_close(rival->ep);
}

/* One thread is traced. The others do the same work, so it stands for them all. */
static void among_other_threads(void **state)
{
	struct endpoint *peer = connected_pair(.window = IBV_MW_TYPE_2).peer;

	ep_call(peer, start_rivals, NULL, 0);
	expect_no_calls(peer);
	ep_call(peer, stop_rivals, NULL, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = { TEST(on_one_thread), TEST(among_other_threads) };

	return RUN_TESTS(tests);
}
