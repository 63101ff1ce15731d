/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Counts, for each page, the holds through which peers copy it. Peers may write to such a page at
 * any moment, so it is never moved, in either direction. Ranges are whole pages. Needs the lock.
 */
#ifndef SHCA_MEMORY_COPIED_H
#define SHCA_MEMORY_COPIED_H

#include <stdbool.h>
#include <stdint.h>

/* Makes room to count a range, so that shca_copied_add() cannot fail. */
int shca_copied_reserve(uintptr_t start, uintptr_t end);
void shca_copied_add(uintptr_t start, uintptr_t end, int holds);

/* The first page that is, or is not, copied; "end" if there is none. */
uintptr_t shca_copied_find(uintptr_t start, uintptr_t end, bool copied);

void shca_copied_forget(void);

#endif
