/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The last errors that the daemon saw, whether or not anyone asked to have them explained. */
#ifndef SHCA_DAEMON_RECENT_H
#define SHCA_DAEMON_RECENT_H

#include <jansson.h>
#include <sys/types.h>

#include "drivers/common/model.h"

/* "pid" is 0 for what belongs to no process. */
void shca_recent_add(pid_t pid, const struct shca_note *note);

/* For the fabric's on_note. */
void shca_recent_add_for(struct shca_context *context, const struct shca_note *note);

/* An array, oldest first. */
json_t *shca_recent_describe(void);

#endif
