/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Finds stacks and thread control blocks. Our own code and the kernel write to them at any moment,
 * whatever the program vouches for. Needs the lock.
 */
#ifndef SHCA_MEMORY_STACKS_H
#define SHCA_MEMORY_STACKS_H

#include <stdbool.h>
#include <stdint.h>

/* Notes the stacks within a range, for shca_stacks_contain(). */
int shca_stacks_find(uintptr_t start, uintptr_t end, bool threads);
bool shca_stacks_contain(uintptr_t page);

/* Whether the caller runs on this range, as a coroutine whose stack is on the heap may. */
bool shca_running_on(uintptr_t start, uintptr_t end);

#endif
