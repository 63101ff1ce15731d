// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/daemon/core/event_fd.h"

#include <sys/socket.h>

#include "drivers/hosted/ipc/sys.h"

int shca_beacon_init(struct shca_beacon *beacon, struct event_base *base,
		     event_callback_fn on_released, void *argument)
{
	int ends[2];

	*beacon = (struct shca_beacon){ .inner = -1, .outer = -1 };
	INIT_LIST_HEAD(&beacon->queue);
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return -ENFILE;
	beacon->inner = ends[0];
	beacon->outer = ends[1];
	beacon->released = event_new(base, ends[0], EV_READ, on_released, argument);
	return beacon->released ? 0 : -ENOMEM;
}

void shca_beacon_uninit(struct shca_beacon *beacon)
{
	if (beacon->released)
		event_free(beacon->released);
	shca_sys_close(beacon->outer);
	shca_sys_close(beacon->inner);
}

static void take_byte(struct shca_beacon *beacon)
{
	char byte;

	recv(beacon->outer, &byte, 1, MSG_DONTWAIT);
}

/* Each item brings a fresh byte, for those who poll for edges. */
void shca_beacon_enqueue(struct shca_beacon *beacon, struct list_head *item)
{
	send(beacon->inner, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
	if (!list_empty(&beacon->queue))
		take_byte(beacon);
	list_add_tail(item, &beacon->queue);
}

void shca_beacon_dequeue(struct shca_beacon *beacon, struct list_head *item)
{
	list_del_init(item);
	if (list_empty(&beacon->queue))
		take_byte(beacon);
}

void shca_beacon_retire(struct shca_beacon *beacon)
{
	shca_sys_close(beacon->outer);
	beacon->outer = -1;
	event_add(beacon->released, NULL);
}
