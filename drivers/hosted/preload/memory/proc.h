/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Reads /proc without allocating. Needs the lock. A visitor returns 0 to go on; any other value
 * ends the walk and is its result. A walk that fails returns a negative errno.
 */
#ifndef SHCA_MEMORY_PROC_H
#define SHCA_MEMORY_PROC_H

#include <stdbool.h>
#include <string.h>

/* Not /proc/self, which is empty once the main thread has exited. */
#define SHCA_PROC "/proc/thread-self/"

int shca_proc_each_line(const char *path, int (*visit)(const char *line, void *arg), void *arg);

int shca_proc_each_line_of(int fd, int (*visit)(const char *line, void *arg), void *arg);

/* Visits the entries of a directory of descriptors or threads. */
int shca_proc_each_number(const char *path, int (*visit)(int number, void *arg), void *arg);

static inline bool shca_proc_starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

#endif
