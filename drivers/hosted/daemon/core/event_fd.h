/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A descriptor that a process polls, and that is readable while a queue in the daemon holds
 * something. Only the daemon moves the byte that makes it so.
 */
#ifndef SHCA_DAEMON_CORE_EVENT_FD_H
#define SHCA_DAEMON_CORE_EVENT_FD_H

#include <event2/event.h>

#include "util/list.h"

struct shca_event_fd {
	/* A socket pair. The process has "outer" too, which is -1 here once it is retired. */
	int inner, outer;
	struct event *released;
	struct list_head queue;
};

/* Whatever it returns, the event fd is to be uninitialised. */
int shca_event_fd_init(struct shca_event_fd *event_fd, struct event_base *base,
		       event_callback_fn on_released, void *argument);
void shca_event_fd_uninit(struct shca_event_fd *event_fd);

void shca_event_fd_enqueue(struct shca_event_fd *event_fd, struct list_head *item);
void shca_event_fd_dequeue(struct shca_event_fd *event_fd, struct list_head *item);

/*
 * For a file that is being closed: "on_released" follows once the process has let go of the
 * descriptor. Hanging up sooner would wake a thread that still waits, which Linux leaves asleep.
 */
void shca_event_fd_retire(struct shca_event_fd *event_fd);

static inline bool shca_event_fd_is_retired(const struct shca_event_fd *event_fd)
{
	return event_fd->outer < 0;
}

#endif
