/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Where a process's explanations go, and what their lines look like. Not for the kernel. */
#ifndef SHCA_UTIL_USER_LOG_H
#define SHCA_UTIL_USER_LOG_H

#include <sys/types.h>

#include "util/text.h"

#define SHCA_ENV_EXPLAIN "SOFTHCA_EXPLAIN"
#define SHCA_ENV_LOG "SOFTHCA_LOG"

/* Less than PIPE_BUF, so that one write() of a line is never split. */
#define SHCA_LOG_LINE 640

/* Returns 1 for yes, 0 for no, or -EINVAL. */
int shca_parse_switch(const char *value);

/* These two tell what the variables were when the library was loaded. The path may be NULL. */
bool shca_log_is_on(void);
const char *shca_log_path(void);

/* Returns a descriptor that appends, or a negative errno. It never waits for a FIFO's reader. */
int shca_log_open(const char *path);

/* Makes a whole line of the text, with its newline. A log file's lines are "stamped". */
size_t shca_log_format(char line[SHCA_LOG_LINE], bool stamped, const char *program, pid_t pid,
		       const char *text);

/* Writes a line of the calling process. It keeps errno, and is no cancellation point. */
void shca_log_print(const char *text);

#endif
