/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Who else could write to a page while it moves. When in doubt, both answers are yes.
 * Needs the lock.
 */
#ifndef SHCA_MEMORY_WRITERS_H
#define SHCA_MEMORY_WRITERS_H

#include <stdbool.h>
#include <stdint.h>

bool shca_has_threads(void);

/* A process that shares our memory counts as a thread, for good. Needs no lock. */
void shca_note_clone(uint64_t flags);

/* Whether the kernel or a device may hold the program's pages, and go on using the old ones. */
bool shca_may_be_pinned(bool threads);

#endif
