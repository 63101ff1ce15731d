/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The module's own allocator, which never touches the program's heap. Needs the lock. */
#ifndef SHCA_MEMORY_POOL_H
#define SHCA_MEMORY_POOL_H

#include <stddef.h>
#include <stdint.h>

/* Returns zeroed memory, or NULL. */
void *shca_memory_alloc(size_t size);
void shca_memory_free(void *block, size_t size);

/*
 * Reserves room for pages that are now at "addr", or returns 0. It is far from the program's
 * mappings, so that it does not fill a gap that the program has just made and means to use.
 */
uintptr_t shca_memory_reserve(uintptr_t addr, size_t length);

#endif
