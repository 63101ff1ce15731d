/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The module's own allocator, which never touches the program's heap. Needs the lock. */
#ifndef SHCA_MEMORY_POOL_H
#define SHCA_MEMORY_POOL_H

#include <stddef.h>

/* Returns zeroed memory, or NULL. */
void *shca_memory_alloc(size_t size);
void shca_memory_free(void *block, size_t size);

#endif
