// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/preload/memory/lock.h"

#include <pthread.h>

#include "drivers/hosted/preload/critical.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static __thread bool held __attribute__((tls_model("initial-exec")));

void shca_memory_lock(void)
{
	shca_critical_enter();
	held = true;
	pthread_mutex_lock(&lock);
}

void shca_memory_unlock(void)
{
	pthread_mutex_unlock(&lock);
	held = false;
	shca_critical_leave();
}

bool shca_memory_is_locked_by_caller(void)
{
	return held;
}

void shca_memory_lock_forget(void)
{
	pthread_mutex_init(&lock, NULL);
}
