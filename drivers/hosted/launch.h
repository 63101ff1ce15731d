/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SHCA_HOSTED_LAUNCH_H
#define SHCA_HOSTED_LAUNCH_H

#include <limits.h>

/* glibc's other name for clone(), which newer ThreadSanitizers would take for a fork(). */
int shca_clone(int (*function)(void *), void *stack, int flags, void *arg, ...) __asm__("__clone");

/* For what such a child runs. A sanitizer would keep its marks on the child's stack for ever. */
#define SHCA_UNSANITIZED __attribute__((no_sanitize("address", "thread")))

/* Gives the path of one of our programs, or returns a negative errno. */
typedef int shca_find_program(const char *name, char path[PATH_MAX]);

/* The same, in the directory of the file "neighbour". */
int shca_path_beside(const char *neighbour, const char *name, char path[PATH_MAX]);

struct shca_launch {
	shca_find_program *find;
	const char *name;
	const char *arguments[2];
	/* Its standard input and error. Without the latter, it gets no other descriptor either. */
	int input, errors;
};

/* Starts it in a session of its own, unnoticed by the caller's program. Returns a negative errno.
 */
int shca_launch(const struct shca_launch *launch);

#endif
