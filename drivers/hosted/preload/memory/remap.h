/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SHCA_MEMORY_REMAP_H
#define SHCA_MEMORY_REMAP_H

#include "drivers/hosted/preload/memory/maps.h"

/*
 * mremap() of what the program made as one anonymous mapping. A shell that comes home in a forked
 * child does not merge with its neighbours, and the kernel then says EFAULT. Needs the lock.
 */
long shca_remap_unmerged(uintptr_t start, size_t old_length, size_t length, long flags,
			 uintptr_t to);

/* Adds anonymous pages at the end of a mapping, of which "live" is a part. */
long shca_grow_in_place(const struct shca_vma *live, uintptr_t end, size_t growth);

#endif
