/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The lock between a process's own threads on the data path. All zeroes is unlocked. */
#ifndef SHCA_PROVIDER_LOCK_H
#define SHCA_PROVIDER_LOCK_H

#include <sched.h>
#include <sys/single_threaded.h>

#include "util/atomic.h"

#define SHCA_SPINS_BEFORE_YIELD 256

struct shca_lock {
	void *held; /* by this thread pointer */
	bool unneeded; /* the program has promised that only one thread uses the object */
};

/* One round of waiting for another thread, which may need our core. */
static inline void shca_spin(unsigned int *spins)
{
	if (++*spins % SHCA_SPINS_BEFORE_YIELD)
		shca_cpu_relax();
	else
		sched_yield();
}

/* A signal handler that tears everything down may have interrupted the holder, and goes ahead. */
shca_outlined __attribute__((unused)) static void shca_wait_for_lock(struct shca_lock *lock)
{
	void *self = __builtin_thread_pointer(), *holder;
	unsigned int spins = 0;

	while ((holder = shca_load(&lock->held)) != self &&
	       (holder || !shca_cas(&lock->held, NULL, self)))
		shca_spin(&spins);
}

/* A caller that waits in a function of its own need not save registers for that. */
shca_inline bool shca_try_lock(struct shca_lock *lock)
{
	/* The only thread cannot start another while it is in here. */
	return likely(__libc_single_threaded) || lock->unneeded ||
	       likely(shca_cas(&lock->held, NULL, __builtin_thread_pointer()));
}

shca_inline void shca_lock(struct shca_lock *lock)
{
	if (!shca_try_lock(lock))
		shca_wait_for_lock(lock);
}

shca_inline void shca_unlock(struct shca_lock *lock)
{
	shca_store_release(&lock->held, NULL);
}

#endif
