/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A request on its way through the daemon. */
#ifndef SHCA_DAEMON_CORE_CALL_H
#define SHCA_DAEMON_CORE_CALL_H

#include <jansson.h>

#include "drivers/hosted/daemon/core/daemon.h"

struct shca_call {
	struct shca_ufile *ufile;
	const struct shca_caller *caller;

	/* What is left of the request, and its descriptor or a negative number. */
	const void *request;
	size_t request_size;
	int request_fd;

	/* The reply so far. There is room for SHCA_MAX_EXTENTS extents. */
	void *reply;
	size_t reply_size;
	int reply_fd;
	/* Whether to close "reply_fd" once it is sent. */
	bool gives_fd;
};

/* Consumes the next part of the request. Returns NULL if the request is too short. */
static inline const void *shca_call_take(struct shca_call *call, size_t size)
{
	const void *part = call->request;

	if (size > call->request_size)
		return NULL;
	call->request = (const char *)part + size;
	call->request_size -= size;
	return part;
}

/* Adds a zeroed part to the reply. */
static inline void *shca_call_append(struct shca_call *call, size_t size)
{
	void *part = (char *)call->reply + call->reply_size;

	call->reply_size += size;
	return memset(part, 0, size);
}

/*
 * A request of the softhca command. Its handler, from the table in control/control.c, returns 0, a
 * negative errno, or the value of one of the functions below.
 */
struct shca_control {
	struct shca_daemon *daemon;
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

/* Answers "not yet" until shca_overrides_are_in_effect(). */
int shca_control_await_overrides(struct shca_control *control);

/* json_unpack() on the arguments. */
int shca_control_unpack(struct shca_control *control, const char *format, ...);

/* The process's name, which is empty if it cannot be seen. */
json_t *shca_describe_process(pid_t pid);

#endif
