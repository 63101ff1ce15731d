/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A request on its way through the daemon. */
#ifndef SHCA_DAEMON_CALL_H
#define SHCA_DAEMON_CALL_H

#include "drivers/hosted/daemon/user.h"

struct shca_call {
	struct shca_user *user;
	pid_t pid;
	const struct shca_scenario *scenario; /* all zeroes if the process has none */
	struct shca_outlet *outlet; /* or NULL */

	/* What is left of the request, and the descriptor that came with it, or a negative number.
	 */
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

#endif
