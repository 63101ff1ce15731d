// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Event channels. Only the daemon moves the byte that makes a channel's descriptor readable. */
#include <sys/socket.h>

#include "drivers/hosted/daemon/cm/internal.h"
#include "drivers/hosted/sys.h"

static void take_byte(struct shca_cm_channel *channel)
{
	char byte;

	recv(channel->outer, &byte, 1, MSG_DONTWAIT);
}

/* Each event brings a fresh byte, for those who poll for edges. */
static void enqueue(struct shca_cm_channel *channel, struct shca_cm_event *event)
{
	send(channel->inner, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
	if (!list_empty(&channel->events))
		take_byte(channel);
	list_add_tail(&event->in_channel, &channel->events);
}

static void dequeue(struct shca_cm_channel *channel, struct shca_cm_event *event)
{
	list_del_init(&event->in_channel);
	if (list_empty(&channel->events))
		take_byte(channel);
}

struct shca_cm_event *shca_cm_report(struct shca_cm_id *id, enum shca_cm_event_type type,
				     int status)
{
	struct shca_cm_event *event = id->uid ? shca_zalloc(sizeof(*event)) : NULL;

	if (!event)
		return NULL;
	shca_cm_explain_event(id, type, status);
	event->id = id;
	event->resp.uid = id->uid;
	event->resp.id = id->handle;
	event->resp.event = type;
	event->resp.status = status;
	list_add_tail(&event->in_id, &id->events);
	enqueue(id->channel, event);
	id->session->unread_events++;
	return event;
}

void shca_cm_event_drop(struct shca_cm_event *event)
{
	dequeue(event->id->channel, event);
	list_del_init(&event->in_id);
	event->id->session->unread_events--;
	shca_free(event);
}

int shca_cm_event_read(struct shca_cm_channel *channel, struct rdma_ucm_event_resp *resp)
{
	struct shca_cm_event *event;

	if (list_empty(&channel->events))
		return -EAGAIN;
	event = list_first_entry(&channel->events, struct shca_cm_event, in_channel);
	*resp = event->resp;
	event->id->events_read++;
	if (event->membership)
		event->membership->events_read++;
	if (event->request) {
		event->id->backlog++;
		shca_cm_channel_adopt(channel, event->request);
	}
	shca_cm_event_drop(event);
	return 0;
}

void shca_cm_channel_adopt(struct shca_cm_channel *channel, struct shca_cm_id *id)
{
	struct shca_cm_event *event;

	list_for_each_entry(event, &id->events, in_id) {
		dequeue(id->channel, event);
		enqueue(channel, event);
	}
	list_del_init(&id->in_channel);
	list_add_tail(&id->in_channel, &channel->ids);
	id->channel = channel;
}

static void on_released(evutil_socket_t fd, short what, void *channel)
{
	shca_cm_channel_destroy(channel);
}

int shca_cm_channel_create(struct shca_cm_session *session, struct shca_cm_channel **created)
{
	struct shca_cm_channel *channel;
	int ends[2];

	if (session->channels.count >= SHCA_CM_MAX_CHANNELS)
		return -EMFILE;
	channel = shca_zalloc(sizeof(*channel));
	if (!channel)
		return -ENOMEM;
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends)) {
		shca_free(channel);
		return -ENFILE;
	}
	*channel =
		(struct shca_cm_channel){ .session = session, .inner = ends[0], .outer = ends[1] };
	INIT_LIST_HEAD(&channel->ids);
	INIT_LIST_HEAD(&channel->events);
	channel->released = event_new(session->cm->base, ends[0], EV_READ, on_released, channel);
	if (!channel->released ||
	    shca_table_add(&session->channels, 1, SHCA_TABLE_END, channel, &channel->handle)) {
		shca_cm_channel_destroy(channel);
		return -ENOMEM;
	}
	*created = channel;
	return 0;
}

struct shca_cm_channel *shca_cm_channel_find(struct shca_cm_session *session, u32 handle)
{
	struct shca_cm_channel *channel = shca_table_find(&session->channels, handle);

	return channel && channel->outer >= 0 ? channel : NULL;
}

static void empty(struct shca_cm_channel *channel)
{
	struct shca_cm_id *id, *later;

	list_for_each_entry_safe(id, later, &channel->ids, in_channel)
		shca_cm_id_destroy(id);
	shca_sys_close(channel->outer);
	channel->outer = -1;
}

/* Hanging up would wake a thread that still waits for events, which Linux leaves asleep. */
void shca_cm_channel_close(struct shca_cm_channel *channel)
{
	empty(channel);
	event_add(channel->released, NULL);
}

void shca_cm_channel_destroy(struct shca_cm_channel *channel)
{
	empty(channel);
	shca_table_remove(&channel->session->channels, channel->handle);
	if (channel->released)
		event_free(channel->released);
	shca_sys_close(channel->inner);
	shca_free(channel);
}
