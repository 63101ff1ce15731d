/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The way in: moves a range's pages onto the page file, at the same address. Needs the lock. */
#ifndef SHCA_MEMORY_MOVE_H
#define SHCA_MEMORY_MOVE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "drivers/hosted/extent.h"

struct shca_layout {
	enum shca_copy_reason reason; /* the first one met */
	size_t count;
	struct shca_extent extents[SHCA_MAX_EXTENTS];
};

/* Moves what may be moved, and lists it with what had moved before. */
void shca_move_range(uintptr_t addr, size_t length, bool short_lived, struct shca_layout *layout);

#endif
