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
} blocking;

void shca_block_signals(void)
{
	sigset_t all;

	if (!blocking.depth) {
		sigfillset(&all);
		/* The kernel kills a process that causes one of these while it is blocked. */
		sigdelset(&all, SIGSEGV);
		sigdelset(&all, SIGBUS);
		sigdelset(&all, SIGSYS);
		sigdelset(&all, SIGTRAP);
		pthread_sigmask(SIG_BLOCK, &all, &blocking.mask);
		pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &blocking.cancel_state);
	}
	blocking.depth++;
}

void shca_unblock_signals(void)
{
	if (--blocking.depth)
		return;
	pthread_setcancelstate(blocking.cancel_state, NULL);
	pthread_sigmask(SIG_SETMASK, &blocking.mask, NULL);
}

/* Ctrl-C must still work while the daemon is stopped. */
static void deliver_unhandled_signals(void)
{
	sigset_t pending, unhandled, blocked;
	struct sigaction action;

	sigpending(&pending);
	sigemptyset(&unhandled);
	for (int number = 1; number < NSIG; number++)
		if (sigismember(&pending, number) == 1 && !sigismember(&blocking.mask, number) &&
		    !sigaction(number, NULL, &action) && action.sa_handler == SIG_DFL)
			sigaddset(&unhandled, number);
	pthread_sigmask(SIG_UNBLOCK, &unhandled, &blocked);
	pthread_sigmask(SIG_SETMASK, &blocked, NULL);
}

void shca_wait_for_fd(int fd, short events)
{
	while (shca_sys_poll(fd, events, SIGNAL_CHECK_MS) <= 0)
		deliver_unhandled_signals();
}

void shca_pause_ms(long ms)
{
	shca_sys_poll(-1, 0, ms);
	deliver_unhandled_signals();
}
