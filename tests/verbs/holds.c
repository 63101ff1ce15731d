// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tests/verbs/holds.h"

#include <limits.h>
#include <signal.h>
#include <sys/param.h>
#include <time.h>

#include "tests/support/random.h"
#include "tests/verbs/tracer.h"

#define NS_PER_S (1000 * NS_PER_MS)

struct order {
	struct series series;
	uint64_t delay_ns; /* until its own timer holds it, or 0 */
};

static void stop_in_handler(int number)
{
	raise(SIGSTOP);
}

/* A signal from outside would mostly come before or after so short a series. */
static timer_t start_timer(const struct order *order)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL,
				  .sigev_signo =
					  order->series.hold == IN_HANDLER ? SIGUSR1 : SIGSTOP };
	const struct itimerspec delay = { .it_value = { order->delay_ns / NS_PER_S,
							order->delay_ns % NS_PER_S } };
	timer_t timer;

	assert_ok(sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = stop_in_handler }, NULL));
	assert_ok(timer_create(CLOCK_MONOTONIC, &event, &timer));
	assert_ok(timer_settime(timer, 0, &delay, NULL));
	return timer;
}

static bool perform_part(struct endpoint *ep, const struct series *series, uint32_t index)
{
	struct request request = series->first;
	struct ibv_send_wr wr, *bad;
	struct ibv_sge sge;
	int error;

	request.local.addr += index * request.local.length;
	request.remote.addr += index * request.local.length;
	wr = build_send_wr(ep, &request, &sge);
	if (is_traced(series->hold))
		begin_traced_part();
	error = ibv_post_send(ep->qp, &wr, &bad);
	if (is_traced(series->hold))
		end_traced_part();
	assert_ok(error);
	return wait_completion(ep).status == IBV_WC_SUCCESS;
}

static void run_series(struct endpoint *ep, void *arg)
{
	struct order *order = arg;
	struct series *series = &order->series;
	const timer_t timer = start_timer(order);
	const uint64_t start = now_ns();

	for (series->successes = 0; series->successes < series->count; series->successes++)
		if (!perform_part(ep, series, series->successes))
			break;
	series->extent = now_ns() - start;
	expect_no_completion(ep);
	wait_until(has_fired(timer));
	assert_ok(timer_delete(timer));
}

void rehearse_series(struct endpoint *peer, struct series *series)
{
	struct order order = { .series = *series };

	if (is_traced(series->hold)) {
		trace_peer(peer, run_series, &order, sizeof(order));
		series->extent = run_to_call(peer, UINT_MAX);
		finish_series(peer, series);
	} else {
		ep_call(peer, run_series, &order, sizeof(order));
		*series = order.series;
	}
	assert_int_equal(series->successes, series->count);
}

void hold_in_series(struct endpoint *peer, const struct series *series)
{
	const uint32_t point = 1 + pick(MIN(series->extent, NS_PER_S));
	const struct order order = { *series, is_traced(series->hold) ? 0 : point };

	if (!is_traced(series->hold)) {
		peer_start(peer, run_series, &order, sizeof(order));
		peer_await_signal(peer, SIGSTOP);
		return;
	}
	trace_peer(peer, run_series, &order, sizeof(order));
	/* Counting the instructions would take a second. Most requests need few. */
	if (series->hold == AT_INSTRUCTION)
		run_instructions(peer, pick(one_of(250, 500, 1000, 2000, 6000)));
	else
		run_to_call(peer, point);
}

void finish_series(struct endpoint *peer, struct series *series)
{
	struct order order;

	if (is_traced(series->hold))
		release_peer(peer);
	else
		peer_continue(peer);
	peer_join(peer, &order, sizeof(order));
	series->successes = order.series.successes;
}
