/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the softhca command asks of the daemon. tools/control.h is the other end. */
#ifndef SHCA_DAEMON_CONTROL_H
#define SHCA_DAEMON_CONTROL_H

#include <jansson.h>

#include "drivers/hosted/daemon/call.h"

/*
 * A handler is a function "int (struct shca_control *)" in the table of control.c. It returns 0, a
 * negative errno, or the value of one of the functions below.
 */
struct shca_control {
	struct shca_engine *engine;
	/* The process that asks. */
	pid_t pid;
	json_t *arguments;
	/* The descriptor that came with the first asking, or -1. To keep it, set this to -1. */
	int fd;

	/* Set if the handler's last answer to this request was "not yet". */
	bool again;
	/* The handler's to set. It starts as an empty object or, with "again", as it was left. */
	json_t *result;

	json_t *reason;
};

/* Gives the user a sentence, with no full stop. */
__attribute__((format(printf, 2, 3))) int shca_control_fail(struct shca_control *control,
							    const char *format, ...);

/* Has the command ask again soon. If that goes on, it tells the user "waiting for WHAT". */
int shca_control_not_yet(struct shca_control *control, const char *what);

/* Answers "not yet" until shca_detours_are_in_effect(). */
int shca_control_await_detours(struct shca_control *control);

/* json_unpack() on the arguments. */
int shca_control_unpack(struct shca_control *control, const char *format, ...);

int shca_control_serve(struct shca_engine *engine, pid_t pid, struct shca_call *call);

#endif
