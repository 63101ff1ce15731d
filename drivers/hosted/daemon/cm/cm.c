// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The connection manager's life, its sessions and their channels. */
#include "drivers/hosted/daemon/cm/internal.h"

struct shca_cm *shca_cm_create(struct shca_daemon *daemon)
{
	struct shca_cm *cm = shca_zalloc(sizeof(*cm));

	if (!cm)
		return NULL;
	cm->base = daemon->base;
	cm->daemon = daemon;
	cm->id_mask = shca_cm_random() | SHCA_TABLE_END;
	INIT_LIST_HEAD(&cm->sessions);
	INIT_LIST_HEAD(&cm->resolving);
	INIT_LIST_HEAD(&cm->groups);
	INIT_LIST_HEAD(&cm->half_open);
	if (!shca_cm_post_init(cm))
		return cm;
	shca_free(cm);
	return NULL;
}

void shca_cm_destroy(struct shca_cm *cm)
{
	struct shca_node *node;

	shca_for_each_node(node, cm->daemon)
		shca_free(node->cm);
	shca_cm_post_uninit(cm);
	shca_free(cm);
}

static void empty(struct shca_cm_channel *channel)
{
	struct shca_cm_id *id, *later;

	list_for_each_entry_safe(id, later, &channel->ids, in_channel)
		shca_cm_id_destroy(id);
}

static void destroy_channel(struct shca_cm_channel *channel)
{
	empty(channel);
	shca_table_remove(&channel->session->channels, channel->handle);
	shca_event_fd_uninit(&channel->events);
	shca_free(channel);
}

static void on_released(evutil_socket_t fd, short what, void *channel)
{
	destroy_channel(channel);
}

static int create_channel(struct shca_cm_session *session, struct shca_cm_channel **created)
{
	struct shca_cm_channel *channel;
	int err;

	if (session->channels.count >= SHCA_CM_MAX_CHANNELS)
		return -EMFILE;
	channel = shca_zalloc(sizeof(*channel));
	if (!channel)
		return -ENOMEM;
	channel->session = session;
	INIT_LIST_HEAD(&channel->ids);
	err = shca_event_fd_init(&channel->events, session->cm->base, on_released, channel);
	if (!err &&
	    shca_table_add(&session->channels, 1, SHCA_TABLE_END, channel, &channel->handle))
		err = -ENOMEM;
	if (err) {
		destroy_channel(channel);
		return err;
	}
	*created = channel;
	return 0;
}

static int start_session(struct shca_node *node, struct shca_cm_session **session)
{
	if (!node->cm)
		node->cm = shca_zalloc(sizeof(*node->cm));
	*session = node->cm ? shca_zalloc(sizeof(**session)) : NULL;
	if (!*session)
		return -ENOMEM;
	(*session)->cm = node->daemon->cm;
	(*session)->node = node;
	list_add_tail(&(*session)->in_cm, &node->daemon->cm->sessions);
	return 0;
}

void shca_cm_session_end(struct shca_cm_session *session)
{
	struct shca_cm_channel *channel;
	u32 handle;

	if (!session)
		return;
	shca_table_for_each(&session->channels, handle, channel)
		destroy_channel(channel);
	shca_cm_deliver(session->cm);
	list_del_init(&session->in_cm);
	shca_free(session);
}

static int serve_open(struct shca_node *node, struct shca_cm_session **session,
		      struct shca_call *call)
{
	const struct shca_cm_open *req = shca_call_take(call, sizeof(*req));
	struct shca_cm_channel *channel;
	int err;

	if (!req || !req->response_timeout_ms)
		return -EINVAL;
	err = *session ? 0 : start_session(node, session);
	if (!err)
		err = create_channel(*session, &channel);
	if (err)
		return err;
	(*session)->caller = call->caller;
	(*session)->response_timeout_ms = req->response_timeout_ms;
	*(u32 *)shca_call_append(call, sizeof(u32)) = channel->handle;
	call->reply_fd = channel->events.outer;
	return 0;
}

int shca_cm_serve(struct shca_node *node, struct shca_cm_session **session, u32 request,
		  struct shca_call *call)
{
	const struct shca_cm_caller *caller;
	struct shca_cm_channel *channel;
	int err = 0;

	if (request == SHCA_REQ_CM_OPEN)
		return serve_open(node, session, call);
	caller = shca_call_take(call, sizeof(*caller));
	channel = caller && *session ? shca_cm_channel_find(*session, caller->channel) : NULL;
	if (!channel)
		return -EINVAL;

	channel->session->may_bind_low_ports = caller->may_bind_low_ports;
	if (request == SHCA_REQ_CM_CLOSE) {
		/* The rest goes once the process has let go of the descriptor. */
		empty(channel);
		shca_event_fd_retire(&channel->events);
	} else {
		err = shca_cm_command(channel, call);
	}
	shca_cm_deliver(node->daemon->cm);
	return err;
}
