// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* For our own processes, which serve many programs and so keep nothing of their starter's. */
#include "drivers/hosted/ipc/spawn.h"

#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "drivers/hosted/ipc/sys.h"
#include "util/base.h"

/* fs.nr_open's default. */
#define MOST_FILES (1 << 20)
/* The kernel's default. Retry timers are shorter than a starter's slack may be. */
#define TIMER_SLACK_NS 50000L

static const int resources[] = { RLIMIT_NOFILE, RLIMIT_FSIZE, RLIMIT_AS,
				 RLIMIT_DATA,	RLIMIT_CPU,   RLIMIT_RTTIME };

static void raise_limits(bool hard)
{
	for (size_t i = 0; i < ARRAY_SIZE(resources); i++) {
		rlim_t most = resources[i] == RLIMIT_NOFILE ? MOST_FILES : RLIM_INFINITY;
		struct rlimit limit;

		if (getrlimit(resources[i], &limit))
			continue;
		if (hard && limit.rlim_max < most)
			limit.rlim_max = most;
		limit.rlim_cur = limit.rlim_max;
		setrlimit(resources[i], &limit);
	}
}

void shca_raise_soft_limits(void)
{
	raise_limits(false);
}

static void reset_signals(void)
{
	sigset_t none;

	for (int number = 1; number < NSIG; number++)
		signal(number, SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
}

/* A higher priority stays: the starter may spin while it waits for the daemon. */
static void reset_scheduling(void)
{
	int policy = sched_getscheduler(0);
	cpu_set_t all_cpus;

	memset(&all_cpus, 0xff, sizeof(all_cpus));
	sched_setaffinity(0, sizeof(all_cpus), &all_cpus);
	if (getpriority(PRIO_PROCESS, 0) > 0)
		setpriority(PRIO_PROCESS, 0, 0);
	if (policy == SCHED_BATCH || policy == SCHED_IDLE)
		sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){});
	if (prctl(PR_GET_TIMERSLACK) > TIMER_SLACK_NS)
		prctl(PR_SET_TIMERSLACK, TIMER_SLACK_NS);
}

int shca_disown_starter(void)
{
	int null;

	raise_limits(true);
	shca_raise_soft_limits();
	if (dup2(STDIN_FILENO, SHCA_FIRST_INPUT) < 0)
		return -errno;
	closefrom(SHCA_FIRST_INPUT + 1);
	null = open("/dev/null", O_RDWR);
	if (null < 0 || chdir("/"))
		return -errno;
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		dup2(null, fd);
	if (null > STDERR_FILENO)
		close(null);
	reset_signals();
	reset_scheduling();
	return 0;
}
