// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "providers/softhca/idle.h"

#include <sched.h>

#include "util/base.h"

#define MOST_POLLS 4096U
#define MOST_HALVINGS 10

/*
 * A yield that takes longer than both has let another thread run. The second follows the machine's
 * speed: under emulation every yield is slow.
 */
#define LONE_YIELD_NS 2000
#define LONE_YIELD_CLOCK_READS 64

/* The other models of thread-local storage cost a call for each poll. */
static __thread __attribute__((tls_model("initial-exec"))) struct {
	unsigned int polls;
	unsigned int halvings;
} idle;

static void yield(void)
{
	u64 before = shca_clock_ns();
	u64 start = shca_clock_ns();
	u64 taken;

	sched_yield();
	taken = shca_clock_ns() - start;
	if (taken > LONE_YIELD_NS && taken > LONE_YIELD_CLOCK_READS * (start - before))
		idle.halvings = MOST_HALVINGS;
	else
		idle.halvings /= 2;
	idle.polls = 0;
}

static bool is_due(void)
{
	return idle.polls >= MOST_POLLS >> idle.halvings;
}

bool shca_idle_found_nothing(void)
{
	idle.polls++;
	return is_due();
}

void shca_idle_yield_if_due(void)
{
	if (is_due())
		yield();
}

void shca_idle_found_work(void)
{
	idle.polls = 0;
}
