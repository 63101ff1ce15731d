// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Finds the listener for a new REQ or SIDR_REQ, and makes the passive id. */
#include <infiniband/verbs.h>

#include "drivers/hosted/daemon/cm/internal.h"

/* A request's IP addresses, as its receiver sees them. Their family is 0 if it has none. */
struct ends {
	union shca_sockaddr local, remote;
};

static bool is_gid(const union shca_sockaddr *addr, const struct shca_gid *gid)
{
	struct in6_addr host = shca_sockaddr_host(addr);

	return !memcmp(&host, gid, sizeof(*gid));
}

static struct ends ip_ends_of(const struct shca_node *node, const struct shca_cm_message *request)
{
	const struct shca_address *address;
	struct ends ends;

	if (!shca_cm_get_ip_header(request, &ends.remote, &ends.local))
		return (struct ends){};
	if (shca_cm_is_remote(&request->path) && !(is_gid(&ends.remote, &request->path.sgid) &&
						   is_gid(&ends.local, &request->path.dgid)))
		return (struct ends){};
	if (shca_sockaddr_is_any(&ends.local))
		return ends;
	address = shca_cm_local_address(node, &ends.local);
	if (!address)
		return (struct ends){};
	if (shca_sockaddr_is_link_local(&ends.local))
		ends.local.in6.sin6_scope_id = address->interface_index;
	if (shca_sockaddr_is_link_local(&ends.remote))
		ends.remote.in6.sin6_scope_id = address->interface_index;
	return ends;
}

/*
 * One that is bound to a GID hears only that adapter, and one on a loopback address only this host.
 */
static bool hears(const struct shca_cm_id *listener, const struct shca_cm_path *path)
{
	if (shca_cm_is_remote(path) && shca_sockaddr_is_loopback(&listener->source))
		return false;
	return listener->source.family != AF_IB || !listener->adapter ||
	       listener->adapter->number == path->to;
}

static u8 passive_qp_type(const struct shca_cm_message *request)
{
	u8 requester = request->offer.qp_type;

	return requester == IBV_QPT_XRC_SEND ? IBV_QPT_XRC_RECV : requester;
}

static bool takes_qp_type(const struct shca_cm_id *listener, u8 qp_type)
{
	return listener->qp_type ? listener->qp_type == qp_type : qp_type != IBV_QPT_UD;
}

static union shca_sockaddr gid_address(const struct shca_cm_path *path, const struct shca_gid *gid)
{
	union shca_sockaddr addr = { .ib = { .sib_family = AF_IB,
					     .sib_pkey = cpu_to_be16(path->pkey),
					     .sib_flowinfo = cpu_to_be32(path->flow_label) } };

	shca_sockaddr_set_host(&addr, gid);
	return addr;
}

static void describe(struct shca_cm_id *id, const struct shca_cm_id *listener,
		     const struct shca_cm_message *request, const struct ends *ends)
{
	id->adapter = shca_table_find(&id->session->cm->daemon->fabric->adapters, request->path.to);
	id->path = shca_cm_reverse_path(&request->path);
	id->has_route = !shca_cm_is_datagram(id);
	if (listener->source.family == AF_IB) {
		id->source = gid_address(&id->path, &id->path.sgid);
		id->source.ib.sib_sid = cpu_to_be64(request->service);
		id->source.ib.sib_sid_mask = cpu_to_be64(U64_MAX);
		id->destination = gid_address(&id->path, &id->path.dgid);
	} else {
		id->source = ends->local;
		id->destination = ends->remote;
	}
	id->passive = true;
	id->remote_id = request->sender;
	id->transaction = request->transaction;
	id->remote = request->offer;
	id->local.responder_resources = request->offer.initiator_depth;
	id->local.initiator_depth = request->offer.responder_resources;
}

/* A request that there is no room for gets no answer, so that its sender tries again. */
static void admit(struct shca_cm_id *listener, const struct shca_cm_message *request,
		  const struct ends *ends)
{
	struct shca_cm *cm = listener->session->cm;
	struct shca_cm_event *event = NULL;
	struct shca_cm_id *id;

	if (!listener->backlog || !shca_cm_has_room_for(cm, request)) {
		shca_cm_count(cm, &request->path, SHCA_CM_TURNED_AWAY);
		return;
	}
	id = shca_cm_id_create(listener->session, listener->port_space, passive_qp_type(request));
	if (!id)
		return;
	describe(id, listener, request, ends);
	if (!shca_cm_connection_begin(id))
		event = shca_cm_report_message(listener, SHCA_CM_EVENT_CONNECT_REQUEST, request);
	if (!event) {
		shca_cm_id_destroy(id);
		return;
	}
	shca_cm_enter(id, SHCA_CM_REQ_RECEIVED);
	event->request = id;
	event->resp.id = id->handle;
	listener->backlog--;
}

void shca_cm_receive_request(struct shca_cm *cm, struct shca_node *node,
			     const struct shca_cm_message *request)
{
	struct list_head *owners = shca_cm_port_owners(node, request->service);
	struct ends ends = ip_ends_of(node, request);
	bool is_served = false;
	struct shca_cm_id *id;

	if (shca_cm_end_stale(cm, request))
		return;
	if (request->kind == SHCA_CM_REQ &&
	    request->path.mtu > shca_cm_adapter(cm, request->path.to)->port.mtu) {
		shca_cm_answer(cm, request, SHCA_CM_REJ, SHCA_CM_REJ_INVALID_MTU);
		return;
	}
	if (owners) {
		list_for_each_entry(id, owners, in_port) {
			if (id->state != SHCA_CM_LISTENING)
				continue;
			if (shca_cm_listens_on(id, &ends.local) && hears(id, &request->path) &&
			    takes_qp_type(id, passive_qp_type(request))) {
				admit(id, request, &ends);
				return;
			}
			is_served = true;
		}
	}
	if (request->kind == SHCA_CM_SIDR_REQ)
		shca_cm_answer(cm, request, SHCA_CM_SIDR_REP,
			       is_served ? SHCA_CM_SIDR_REJECT : SHCA_CM_SIDR_UNSUPPORTED);
	else
		shca_cm_answer(cm, request, SHCA_CM_REJ,
			       is_served ? SHCA_CM_REJ_CONSUMER : SHCA_CM_REJ_INVALID_SERVICE_ID);
}
