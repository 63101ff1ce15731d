/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The descriptor through which the daemon and peers reach the process's memory. */
#ifndef SHCA_PRELOAD_OWN_MEMORY_H
#define SHCA_PRELOAD_OWN_MEMORY_H

/* Inside a critical section. Returns a new descriptor or a negative errno. */
int shca_own_memory_open(void);

/* Call these before the process may stop being dumpable, and before it may stop spawning. */
void shca_own_memory_keep_file(void);
void shca_own_memory_keep_copier(void);

#endif
