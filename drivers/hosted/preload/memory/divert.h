/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Brings calls inside libc to this library. malloc() reaches the kernel, and fork() its child,
 * by direct calls that no symbol can intercept, so the code itself is changed, as UCX, libfabric
 * and Open MPI do. Those may change it again. They make their own calls through syscall().
 */
#ifndef SHCA_PRELOAD_MEMORY_DIVERT_H
#define SHCA_PRELOAD_MEMORY_DIVERT_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <sys/types.h>

struct shca_diversion {
	const char *name;
	void *to;
	/*
	 * If there is one, only calls in or near this function are diverted, and "name" stays as it
	 * is.
	 */
	const char *caller;
	bool optional;
};

/* While the process has one thread. False if one that is needed could not be made. */
bool shca_divert(const struct shca_diversion *diversions, size_t count);

/* libc's own definition, whichever library hides it. */
void *shca_libc_function(const char *name);

/* A system call that is not diverted. It returns a negative errno, and needs no stack. */
long shca_kernel(long number, long a, long b, long c, long d, long e, long f);

/* ---- fork.c ---- */

/* "diverted" says whether fork() calls shca_fork(). */
void shca_fork_init(bool diverted);

/* Takes the place of _Fork(). */
pid_t shca_fork(void);

bool shca_clone_forks(long number, long first_argument);

/* Whether a system call makes a process with a copy of our memory. */
static inline bool shca_call_forks(long number, long first_argument)
{
#ifdef SYS_fork
	if (number == SYS_fork)
		return true;
#endif
	return (number == SYS_clone || number == SYS_clone3) &&
	       shca_clone_forks(number, first_argument);
}

/* Makes such a call. Returns a negative errno on failure. */
long shca_fork_by_call(long number, long a, long b, long c, long d, long e);

#endif
