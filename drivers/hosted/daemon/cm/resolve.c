// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The steps before a connection, and their events. */
#include "drivers/common/fabric/cable.h"
#include "drivers/hosted/daemon/cm/internal.h"
#include "drivers/hosted/daemon/node/node.h"

static void finish(struct shca_cm_id *id, int status)
{
	list_del_init(&id->in_resolving);
	evtimer_del(id->timer);
	id->state = status ? SHCA_CM_BOUND : SHCA_CM_ADDR_RESOLVED;
	shca_cm_report(id, status ? SHCA_CM_EVENT_ADDR_ERROR : SHCA_CM_EVENT_ADDR_RESOLVED, status);
}

static int bind_towards(struct shca_cm_id *id, const union shca_sockaddr *source,
			const union shca_sockaddr *destination)
{
	union shca_sockaddr any = { .ib.sib_family = destination->family };

	if (source->family)
		return shca_cm_bind(id, source);
	if (any.family == AF_INET6)
		any.in6.sin6_scope_id = destination->in6.sin6_scope_id;
	else if (any.family == AF_IB)
		any.ib.sib_pkey = destination->ib.sib_pkey;
	return shca_cm_bind(id, &any);
}

int shca_cm_resolve_addr(struct shca_cm_id *id, const union shca_sockaddr *source,
			 const union shca_sockaddr *destination, u32 timeout_ms)
{
	int err = id->state == SHCA_CM_IDLE ? bind_towards(id, source, destination) : 0;

	if (err)
		return err;
	if (id->state != SHCA_CM_BOUND)
		return shca_cm_out_of_turn(id, "be new or bound");
	if (id->source.family != destination->family)
		return shca_cm_fail(
			-EINVAL, "the source %s and the destination %s are of different families",
			shca_cm_name(&id->source).text, shca_cm_name(destination).text);

	id->destination = *destination;
	if (id->injected) {
		finish(id, -ETIMEDOUT);
		return 0;
	}
	shca_networks_refresh(id->session->cm->daemon);
	err = shca_cm_locate(id);
	/* Nothing is asked about a GID, so there is no answer to wait for. */
	if (err && destination->family == AF_IB)
		return err;
	if (err == -EHOSTDOWN) {
		id->state = SHCA_CM_ADDR_QUERY;
		list_add_tail(&id->in_resolving, &id->session->cm->resolving);
		shca_cm_id_set_timer(id, timeout_ms);
	} else {
		finish(id, err);
	}
	return 0;
}

void shca_cm_resolve_expired(struct shca_cm_id *id)
{
	finish(id, -ETIMEDOUT);
}

void shca_cm_addresses_changed(struct shca_daemon *daemon)
{
	struct shca_cm_id *id, *later;

	list_for_each_entry_safe(id, later, &daemon->cm->resolving, in_resolving) {
		int err = shca_cm_locate(id);

		if (err != -EHOSTDOWN)
			finish(id, err);
	}
}

int shca_cm_set_route(struct shca_cm_id *id, const struct shca_cm_path *path)
{
	if (id->state != SHCA_CM_ADDR_RESOLVED || id->path_query)
		return shca_cm_out_of_turn(id, "have resolved its address and no more");
	if (path != &id->path)
		shca_cm_use_path(id, path);
	id->has_route = true;
	id->state = SHCA_CM_ROUTE_RESOLVED;
	shca_cm_report(id, SHCA_CM_EVENT_ROUTE_RESOLVED, 0);
	return 0;
}

static void on_path(void *owner, int status, const void *record)
{
	struct shca_cm_id *id = owner;
	struct shca_cm_path path;

	id->path_query = NULL;
	if (status) {
		shca_cm_report(id, SHCA_CM_EVENT_ROUTE_ERROR, status);
		return;
	}
	path = shca_cm_parse_path_record(record);
	/* A path within one port takes no time, but an acknowledgement does. */
	path.packet_lifetime = max_t(u8, path.packet_lifetime, SHCA_ACK_DELAY);
	shca_cm_set_route(id, &path);
}

int shca_cm_resolve_route(struct shca_cm_id *id, u32 timeout_ms)
{
	int status;

	if (id->state != SHCA_CM_ADDR_RESOLVED || id->path_query)
		return shca_cm_out_of_turn(id, "have resolved its address and no more");
	if (!id->adapter->port.ethernet && !shca_cable_is_up(id->adapter))
		return shca_cm_fail(-EAGAIN, "the port's link is down");
	status = id->injected ? -ETIMEDOUT : shca_cm_find_path(id);
	if (status) {
		shca_cm_report(id, SHCA_CM_EVENT_ROUTE_ERROR, status);
		return 0;
	}
	if (!shca_sa_serves(id->adapter))
		return shca_cm_set_route(id, &id->path);
	id->path_query = shca_cm_ask_path(id, timeout_ms, on_path);
	return id->path_query ? 0 : -ENOMEM;
}
