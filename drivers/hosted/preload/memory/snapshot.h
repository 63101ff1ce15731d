/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Gives a child private copies of the moved pages, which it does not inherit. Needs the lock. */
#ifndef SHCA_MEMORY_SNAPSHOT_H
#define SHCA_MEMORY_SNAPSHOT_H

#include <stdbool.h>

/* Just before the fork. Nothing may write to the program's memory from here to the fork. */
bool shca_snapshots_take(void);

/* In the child, before it touches any of the program's memory. */
bool shca_snapshots_install(void);

/* In the parent. */
void shca_snapshots_drop(void);

#endif
