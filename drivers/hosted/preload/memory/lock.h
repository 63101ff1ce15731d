/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * One lock covers the whole module. Allocators call madvise() under their own locks, and the heap
 * may be what is moving, so its holder never calls malloc(). Signals are blocked while it is held:
 * a handler could write to a page in mid-move.
 */
#ifndef SHCA_MEMORY_LOCK_H
#define SHCA_MEMORY_LOCK_H

void shca_memory_lock(void);
void shca_memory_unlock(void);

/* In a new child: frees the registration lock from a thread that the child does not have. */
void shca_registration_after_fork(void);

#endif
