// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/daemon/core/event_fd.h"

#include <sys/socket.h>

#include "drivers/hosted/ipc/sys.h"

int shca_event_fd_init(struct shca_event_fd *event_fd, struct event_base *base,
		       event_callback_fn on_released, void *argument)
{
	int ends[2];

	*event_fd = (struct shca_event_fd){ .inner = -1, .outer = -1 };
	INIT_LIST_HEAD(&event_fd->queue);
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return -ENFILE;
	event_fd->inner = ends[0];
	event_fd->outer = ends[1];
	event_fd->released = event_new(base, ends[0], EV_READ, on_released, argument);
	return event_fd->released ? 0 : -ENOMEM;
}

void shca_event_fd_uninit(struct shca_event_fd *event_fd)
{
	if (event_fd->released)
		event_free(event_fd->released);
	shca_sys_close(event_fd->outer);
	shca_sys_close(event_fd->inner);
}

static void take_byte(struct shca_event_fd *event_fd)
{
	char byte;

	recv(event_fd->outer, &byte, 1, MSG_DONTWAIT);
}

/* Each item brings a fresh byte, for those who poll for edges. */
void shca_event_fd_enqueue(struct shca_event_fd *event_fd, struct list_head *item)
{
	send(event_fd->inner, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
	if (!list_empty(&event_fd->queue))
		take_byte(event_fd);
	list_add_tail(item, &event_fd->queue);
}

void shca_event_fd_dequeue(struct shca_event_fd *event_fd, struct list_head *item)
{
	list_del_init(item);
	if (list_empty(&event_fd->queue))
		take_byte(event_fd);
}

void shca_event_fd_retire(struct shca_event_fd *event_fd)
{
	shca_sys_close(event_fd->outer);
	event_fd->outer = -1;
	event_add(event_fd->released, NULL);
}
