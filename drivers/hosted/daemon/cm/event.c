// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The events that wait in a channel. */
#include "drivers/hosted/daemon/cm/internal.h"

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
	shca_event_fd_enqueue(&id->channel->events, &event->in_channel);
	id->session->unread_events++;
	return event;
}

void shca_cm_event_drop(struct shca_cm_event *event)
{
	shca_event_fd_dequeue(&event->id->channel->events, &event->in_channel);
	list_del_init(&event->in_id);
	event->id->session->unread_events--;
	shca_free(event);
}

int shca_cm_event_read(struct shca_cm_channel *channel, struct rdma_ucm_event_resp *resp)
{
	struct shca_cm_event *event;

	if (list_empty(&channel->events.queue))
		return -EAGAIN;
	event = list_first_entry(&channel->events.queue, struct shca_cm_event, in_channel);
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
		shca_event_fd_dequeue(&id->channel->events, &event->in_channel);
		shca_event_fd_enqueue(&channel->events, &event->in_channel);
	}
	list_del_init(&id->in_channel);
	list_add_tail(&id->in_channel, &channel->ids);
	id->channel = channel;
}

struct shca_cm_channel *shca_cm_channel_find(struct shca_cm_session *session, u32 handle)
{
	struct shca_cm_channel *channel = shca_table_find(&session->channels, handle);

	return channel && !shca_event_fd_is_retired(&channel->events) ? channel : NULL;
}
