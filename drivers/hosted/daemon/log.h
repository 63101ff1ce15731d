/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The daemon has no streams of its own, and writes where its clients have asked it to. */
#ifndef SHCA_DAEMON_LOG_H
#define SHCA_DAEMON_LOG_H

#include <sys/types.h>

#include "drivers/common/model.h"
#include "util/text.h"

/* A log file, or a process's standard error. Clients that name the same log share one. */
struct shca_outlet;

/* Takes over "fd". Returns NULL if memory has run out. */
struct shca_outlet *shca_outlet_get(int fd, bool is_log);
void shca_outlet_put(struct shca_outlet *outlet);

/* Prints a note on behalf of a process, and returns whether it could. "outlet" may be NULL. */
bool shca_outlet_print(struct shca_outlet *outlet, pid_t pid, const struct shca_note *note);

/* One of the daemon's own messages, for every log file that a client has now. */
shca_formats(1) void shca_daemon_log(const char *format, ...);

#endif
