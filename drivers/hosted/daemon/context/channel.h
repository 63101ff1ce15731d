/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A queue of events that a process reads. Each record starts with its object's id. Completion
 * events go through a FIFO, to which peers may write too. Asynchronous events go through a socket,
 * because the end of a socket is readable: that is how DEVICE_FATAL shows once the daemon is dead.
 */
#ifndef SHCA_DAEMON_CONTEXT_CHANNEL_H
#define SHCA_DAEMON_CONTEXT_CHANNEL_H

#include <event2/event.h>

#include "drivers/hosted/ipc/protocol.h"
#include "util/base.h"

enum shca_channel_kind {
	SHCA_CHANNEL_COMPLETIONS,
	SHCA_CHANNEL_ASYNC,
};

struct shca_channel {
	/* Open for reading too, so that writing raises no SIGPIPE and records can be taken back. */
	int pipe;
	/* If "pipe" is a socket, the process's end of it. Otherwise -1. */
	int far_end;
	/* If it is a FIFO, SHCA_STATE_DIR and its name below that. */
	int state;
	char name[SHCA_WAKER_NAME_SIZE];
	size_t record_size;
	unsigned int references;
	/* What the pipe has no room for. */
	struct evbuffer *overflow;
	struct event *has_room;
};

/* Gives the reading end in "reader", which is the caller's to close. */
int shca_channel_create(struct event_base *base, int state, enum shca_channel_kind kind,
			struct shca_channel **channel, int *reader);
struct shca_channel *shca_channel_get(struct shca_channel *channel);
void shca_channel_put(struct shca_channel *channel);

/* Opens the directory that has a completion channel's FIFO, or returns a negative errno. */
int shca_channel_open_directory(const struct shca_channel *channel);

void shca_channel_post(struct shca_channel *channel, const void *record);

/* Takes back the object's unread records. */
void shca_channel_purge(struct shca_channel *channel, u64 id);

#endif
