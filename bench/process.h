/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Where a thread runs, and what a process takes. Any failure ends the program. */
#ifndef BENCH_PROCESS_H
#define BENCH_PROCESS_H

#include <sys/types.h>

void pin(const char *cpu);

/* Lets the thread run wherever its process's parent may. */
void unpin(void);

/* Bytes: its page tables, and its share of each resident page. */
double memory_of(pid_t pid);

#endif
