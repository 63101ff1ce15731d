/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Gives a child the memory that it would have had, and leaves the parent's regions working. */
#ifndef SHCA_MEMORY_FORK_H
#define SHCA_MEMORY_FORK_H

#include <stdbool.h>
#include <sys/syscall.h>
#include <sys/types.h>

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
