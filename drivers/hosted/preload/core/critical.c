// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/preload/core/descriptor.h"

#include <pthread.h>
#include <signal.h>

#include "drivers/hosted/ipc/sys.h"

#define SIGNAL_CHECK_MS 500

static __thread __attribute__((tls_model("initial-exec"))) struct {
	unsigned int depth;
	int cancel_state;
	sigset_t mask;
} section;

void shca_critical_enter(void)
{
	sigset_t all;

	if (!section.depth) {
		sigfillset(&all);
		/* The kernel kills a process that causes one of these while it is blocked. */
		sigdelset(&all, SIGSEGV);
		sigdelset(&all, SIGBUS);
		sigdelset(&all, SIGSYS);
		sigdelset(&all, SIGTRAP);
		pthread_sigmask(SIG_BLOCK, &all, &section.mask);
		pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &section.cancel_state);
	}
	section.depth++;
}

void shca_critical_leave(void)
{
	if (--section.depth)
		return;
	pthread_setcancelstate(section.cancel_state, NULL);
	pthread_sigmask(SIG_SETMASK, &section.mask, NULL);
}

/* Ctrl-C must still work while the daemon is stopped. */
static void deliver_unhandled_signals(void)
{
	sigset_t pending, unhandled, blocked;
	struct sigaction action;

	sigpending(&pending);
	sigemptyset(&unhandled);
	for (int number = 1; number < NSIG; number++)
		if (sigismember(&pending, number) == 1 && !sigismember(&section.mask, number) &&
		    !sigaction(number, NULL, &action) && action.sa_handler == SIG_DFL)
			sigaddset(&unhandled, number);
	pthread_sigmask(SIG_UNBLOCK, &unhandled, &blocked);
	pthread_sigmask(SIG_SETMASK, &blocked, NULL);
}

void shca_critical_wait(int fd, short events)
{
	while (shca_sys_poll(fd, events, SIGNAL_CHECK_MS) <= 0)
		deliver_unhandled_signals();
}

void shca_critical_pause(long ms)
{
	shca_sys_poll(-1, 0, ms);
	deliver_unhandled_signals();
}
