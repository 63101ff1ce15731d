// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <signal.h>
#include <time.h>

#include "tests/soak/fuse.h"
#include "tests/support/wait.h"

#define NS_PER_S (1000 * NS_PER_MS)

const char *const activity_names[ACTIVITIES] = {
	"opening", "connecting", "posting", "polling", "serving", "retiring", "closing", "waiting",
};

static struct fuse *fuse;
static atomic_ullong *usual_ns;
static timer_t stopper, killer;
static uint64_t began;

static timer_t create_timer(int signal)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = signal };
	timer_t timer;

	assert_ok(timer_create(CLOCK_MONOTONIC, &event, &timer));
	return timer;
}

void fuse_init(struct fuse *own, struct durations *durations)
{
	fuse = own;
	usual_ns = durations->usual_ns;
	stopper = create_timer(SIGSTOP);
	killer = create_timer(SIGKILL);
	fuse->current = WAITING;
}

static void light(uint64_t ns)
{
	const struct itimerspec delay = { .it_value = { ns / NS_PER_S, ns % NS_PER_S } };
	const int signal = atomic_exchange(&fuse->signal, 0);

	assert_ok(timer_settime(signal == SIGSTOP ? stopper : killer, 0, &delay, NULL));
}

void light_fuse_now(void)
{
	if (fuse->signal)
		light(1);
}

/* Tends to the median, which the times that a worker spent stopped do not spoil. */
static void learn(enum activity activity, uint64_t ns)
{
	uint64_t usual = usual_ns[activity];

	if (usual)
		ns = ns > usual ? usual + usual / 8 + 1 : usual - usual / 8;
	usual_ns[activity] = ns;
}

void begin(enum activity activity)
{
	if (began)
		learn(fuse->current, now_ns() - began);
	fuse->current = activity;
	if (fuse->signal && fuse->activity == activity && !fuse->passes--)
		light(1 + (uint64_t)(fuse->share * (double)usual_ns[activity]));
	began = now_ns();
}
