// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Keeps the device model running from the event loop. */
#include "drivers/hosted/daemon/core/daemon.h"

#include <malloc.h>
#include <sched.h>

#include "drivers/common/core/backend.h"

#define KEPT_HEAP (64 << 20)
#define US_PER_S (SHCA_SECOND / SHCA_MICROSECOND)
#define MAX_LEAD_TIME (50 * SHCA_MICROSECOND)

/* They outlast a round trip to a host nearby, on a slow machine as on a fast one. */
#define POLLS 64
/* After a yield of the first length, the cores are taken to be busy for the second. */
#define LONG_YIELD SHCA_MILLISECOND
#define BUSY_TIME (100 * SHCA_MILLISECOND)

u64 shca_backend_now(void)
{
	return shca_clock_ns();
}

void shca_event_add_at(struct event *timer, u64 due)
{
	u64 now = shca_backend_now();
	u64 us = due > now ? (due - now + SHCA_MICROSECOND - 1) / SHCA_MICROSECOND : 0;

	evtimer_add(timer, (&(struct timeval){ .tv_sec = (time_t)(us / US_PER_S),
					       .tv_usec = (suseconds_t)(us % US_PER_S) }));
}

/* Otherwise malloc returns their pages at each lull, and faults cost as much as the copies. */
void shca_daemon_expect_bursts(void)
{
	mallopt(M_TRIM_THRESHOLD, KEPT_HEAP);
}

/* A wake-up takes as long as a short delay. So while a link has one, we wake early, and spin. */
static u64 lead_time(const struct shca_daemon *daemon)
{
	return daemon->fabric->wire.delaying_cables ? daemon->oversleep : 0;
}

void shca_daemon_run(struct shca_daemon *daemon)
{
	u64 due = shca_scheduler_run(&daemon->fabric->scheduler);

	if (due == SHCA_NEVER) {
		evtimer_del(daemon->timer);
		return;
	}
	due -= lead_time(daemon);
	daemon->alarm = due > shca_backend_now() ? due : 0;
	shca_event_add_at(daemon->timer, due);
}

static void on_timer(evutil_socket_t fd, short what, void *argument)
{
	struct shca_daemon *daemon = argument;
	u64 now = shca_backend_now(), due = shca_scheduler_due(&daemon->fabric->scheduler);
	u64 limit = now + lead_time(daemon);

	if (daemon->alarm && now >= daemon->alarm)
		daemon->oversleep =
			(7 * daemon->oversleep + min_t(u64, now - daemon->alarm, MAX_LEAD_TIME)) /
			8;
	while (now < due && due <= limit)
		now = shca_backend_now();
	shca_daemon_run(daemon);
}

int shca_daemon_create_timer(struct shca_daemon *daemon)
{
	daemon->timer = evtimer_new(daemon->base, on_timer, daemon);
	return daemon->timer ? 0 : -ENOMEM;
}

void shca_daemon_expect_packet(struct shca_daemon *daemon)
{
	if (shca_backend_now() >= daemon->busy_until)
		daemon->polls = POLLS;
}

/*
 * What we wait for may need our core. But a thread that keeps the core makes us late, where a
 * wake-up would have taken it back.
 */
static void yield(struct shca_daemon *daemon)
{
	u64 start = shca_backend_now();

	sched_yield();
	daemon->polls--;
	if (shca_backend_now() - start < LONG_YIELD)
		return;
	daemon->polls = 0;
	daemon->busy_until = start + BUSY_TIME;
}

void shca_daemon_loop(struct shca_daemon *daemon)
{
	int flags;

	do {
		flags = EVLOOP_ONCE | (daemon->polls ? EVLOOP_NONBLOCK : 0);
		if (daemon->polls)
			yield(daemon);
	} while (!event_base_loop(daemon->base, flags) && !event_base_got_break(daemon->base));
}
