/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SHCA_MEMORY_REMAP_H
#define SHCA_MEMORY_REMAP_H

#include <stddef.h>
#include <stdint.h>

/*
 * mremap() of what the program made as one anonymous mapping. A shell that comes home in a forked
 * child does not merge with its neighbours, and the kernel then says EFAULT. Needs the lock.
 */
long shca_remap_unmerged(uintptr_t start, size_t old_length, size_t length, long flags,
			 uintptr_t to);

/* Adds anonymous pages to a mapping that has moved pages. */
long shca_grow_in_place(uintptr_t start, size_t old_length, size_t length, int prot);

#endif
