/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Ways to turn one mapping of moved pages into private memory. "flags" are those that the result
 * should have, and "punch" frees the file's pages along the way. On failure, nothing has changed.
 * Needs the lock.
 */
#ifndef SHCA_MEMORY_PRIVATE_H
#define SHCA_MEMORY_PRIVATE_H

#include <stdbool.h>
#include <stdint.h>

#include "drivers/hosted/preload/memory/maps.h"

/* Zeroes in place of the mapping. */
bool shca_private_blank(const struct shca_mapping *mapping, unsigned int flags);

/* A copy at a new address, which it returns, or 0. */
uintptr_t shca_private_snapshot(const struct shca_mapping *mapping, unsigned int flags);

/* Anonymous memory that merges with its neighbours. Nobody may even read it meanwhile. */
bool shca_private_in_place(const struct shca_mapping *mapping, unsigned int flags, bool punch);

/* Safe while other threads read and write. Clears "complete" if it still needs the file's pages. */
bool shca_private_atomically(const struct shca_mapping *mapping, unsigned int flags, bool punch,
			     bool *complete);

#endif
