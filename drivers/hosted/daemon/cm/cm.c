// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The connection manager's life, and its sessions. */
#include "drivers/hosted/daemon/cm/internal.h"

struct shca_cm *shca_cm_create(struct shca_engine *engine)
{
	struct shca_cm *cm = shca_zalloc(sizeof(*cm));

	if (!cm)
		return NULL;
	cm->base = engine->base;
	cm->node.adapter = engine->adapter;
	cm->node.addresses = &engine->addresses;
	INIT_LIST_HEAD(&cm->in_flight);
	INIT_LIST_HEAD(&cm->resolving);
	cm->watcher.changed = shca_cm_addresses_changed;
	shca_addresses_watch(cm->node.addresses, &cm->watcher);
	return cm;
}

void shca_cm_destroy(struct shca_cm *cm)
{
	shca_addresses_unwatch(&cm->watcher);
	shca_free(cm);
}

static int start_session(struct shca_cm *cm, struct shca_cm_session **session)
{
	int err = shca_addresses_follow(cm->node.addresses, cm->base);

	if (err)
		return err;
	*session = shca_zalloc(sizeof(**session));
	if (!*session)
		return -ENOMEM;
	(*session)->cm = cm;
	(*session)->node = &cm->node;
	return 0;
}

void shca_cm_session_end(struct shca_cm_session *session)
{
	struct shca_cm_channel *channel;
	u32 handle;

	if (!session)
		return;
	shca_table_for_each(&session->channels, handle, channel)
		shca_cm_channel_destroy(channel);
	shca_cm_deliver(session->cm);
	shca_free(session);
}

static int serve_open(struct shca_cm *cm, struct shca_cm_session **session, struct shca_call *call)
{
	const struct shca_cm_open *req = shca_call_take(call, sizeof(*req));
	struct shca_cm_channel *channel;
	int err;

	if (!req || !req->response_timeout_ms)
		return -EINVAL;
	err = *session ? 0 : start_session(cm, session);
	if (!err)
		err = shca_cm_channel_create(*session, &channel);
	if (err)
		return err;
	(*session)->response_timeout_ms = req->response_timeout_ms;
	*(u32 *)shca_call_append(call, sizeof(u32)) = channel->handle;
	call->reply_fd = channel->outer;
	return 0;
}

int shca_cm_serve(struct shca_cm *cm, struct shca_cm_session **session, u32 request,
		  struct shca_call *call)
{
	const struct shca_cm_caller *caller;
	struct shca_cm_channel *channel;
	int err = 0;

	if (request == SHCA_REQ_CM_OPEN)
		return serve_open(cm, session, call);
	caller = shca_call_take(call, sizeof(*caller));
	channel = caller && *session ? shca_cm_channel_find(*session, caller->channel) : NULL;
	if (!channel)
		return -EINVAL;

	channel->session->may_bind_low_ports = caller->may_bind_low_ports;
	if (request == SHCA_REQ_CM_CLOSE)
		shca_cm_channel_close(channel);
	else
		err = shca_cm_command(channel, call);
	shca_cm_deliver(cm);
	return err;
}
