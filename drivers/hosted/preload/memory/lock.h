/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * One lock covers the whole module. Allocators unmap memory under their own locks, and the heap
 * may be what is moving, so its holder never calls malloc(). It is a critical section too: a signal
 * handler could write to a page in mid-move.
 */
#ifndef SHCA_MEMORY_LOCK_H
#define SHCA_MEMORY_LOCK_H

#include <stdbool.h>

void shca_memory_lock(void);
void shca_memory_unlock(void);

/* Tells the module's own system calls from the program's. */
bool shca_memory_is_locked_by_caller(void);

/* In a child that was made without the lock. */
void shca_memory_lock_forget(void);

#endif
