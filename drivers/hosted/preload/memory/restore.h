/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The way back to private memory. A copy followed by a remapping would lose another thread's store,
 * and a futex's waiters. So with threads a piece stays until the program gives it up.
 * Needs the lock.
 */
#ifndef SHCA_MEMORY_RESTORE_H
#define SHCA_MEMORY_RESTORE_H

#include "drivers/hosted/preload/memory/maps.h"

/* For an entry of shca_pieces_list_live() that nobody else is using. Returns how far it got. */
uintptr_t shca_restore_live(const struct shca_vma *live);

/*
 * Before a fork with threads. Pages that no region has become a private mapping of the file, which
 * loses no store. The kernel can then give the child a snapshot of the same instant as all the
 * rest.
 */
void shca_restore_privacy(void);

/* Sees to the pieces that have no parts: at once if one has just lost its last, or now and then. */
void shca_restore_pieces(bool now);

#endif
