// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/preload/memory/lock.h"

#include <pthread.h>
#include <signal.h>

#include "drivers/hosted/preload/memory/memory.h"
#include "drivers/hosted/preload/memory/sys.h"

static pthread_mutex_t state_lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t saved_signals;

/* Taken before state_lock. It nests, since a fork takes it at two stages. */
static pthread_mutex_t registration_lock = PTHREAD_MUTEX_INITIALIZER;
static __thread unsigned int registration_depth __attribute__((tls_model("initial-exec")));
static int saved_cancel_state;

void shca_memory_lock(void)
{
	uint64_t all = UINT64_MAX, before;

	/* Unlike pthread_sigmask(), this holds off asynchronous cancellation too. */
	shca_sys(rt_sigprocmask, SIG_SETMASK, &all, &before, sizeof(all));
	pthread_mutex_lock(&state_lock);
	saved_signals = before;
}

void shca_memory_unlock(void)
{
	uint64_t before = saved_signals;

	pthread_mutex_unlock(&state_lock);
	shca_sys(rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof(before));
}

void shca_memory_begin_registration(void)
{
	int cancel_state;

	if (registration_depth++)
		return;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	pthread_mutex_lock(&registration_lock);
	saved_cancel_state = cancel_state;
}

void shca_memory_end_registration(void)
{
	if (registration_depth == 1) {
		int cancel_state = saved_cancel_state;

		pthread_mutex_unlock(&registration_lock);
		pthread_setcancelstate(cancel_state, NULL);
	}
	registration_depth--;
}

void shca_registration_after_fork(void)
{
	if (!registration_depth)
		pthread_mutex_init(&registration_lock, NULL);
}
