// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The ids, as "softhca status" lists them. */
#include "drivers/hosted/daemon/cm/internal.h"

static const char *const states[] = {
	[SHCA_CM_IDLE] = "idle",
	[SHCA_CM_BOUND] = "bound",
	[SHCA_CM_LISTENING] = "listening",
	[SHCA_CM_ADDR_QUERY] = "addr-query",
	[SHCA_CM_ADDR_RESOLVED] = "addr-resolved",
	[SHCA_CM_ROUTE_RESOLVED] = "route-resolved",
	[SHCA_CM_REQ_SENT] = "req-sent",
	[SHCA_CM_REQ_RECEIVED] = "req-received",
	[SHCA_CM_REP_SENT] = "rep-sent",
	[SHCA_CM_REP_RECEIVED] = "rep-received",
	[SHCA_CM_ESTABLISHED] = "established",
	[SHCA_CM_DREQ_SENT] = "dreq-sent",
	[SHCA_CM_DREQ_RECEIVED] = "dreq-received",
	[SHCA_CM_TIMEWAIT] = "timewait",
	[SHCA_CM_FINISHED] = "finished",
};

static const char *port_space_name(u16 port_space)
{
	switch (port_space) {
	case RDMA_PS_TCP:
		return "tcp";
	case RDMA_PS_UDP:
		return "udp";
	case RDMA_PS_IB:
		return "ib";
	case RDMA_PS_IPOIB:
		return "ipoib";
	default:
		return "unknown";
	}
}

static json_t *describe_address(const union shca_sockaddr *addr, bool is_known)
{
	if (!is_known || !addr->family)
		return json_null();
	return json_pack("{ss si}", "address", shca_cm_host_name(addr).text, "port",
			 shca_sockaddr_port(addr));
}

static json_t *describe_id(const struct shca_cm_id *id)
{
	const struct shca_cm_session *session = id->session;

	return json_pack("{si si so ss ss? ss ss so so so so}", "id", id->handle, "pid",
			 session->caller->pid, "name", shca_describe_process(session->caller->pid),
			 "node", session->node->name, "adapter",
			 id->adapter ? shca_hca_of(id->adapter)->name : NULL, "port_space",
			 port_space_name(id->port_space), "state", states[id->state], "source",
			 describe_address(&id->source, true), "destination",
			 describe_address(&id->destination, id->state >= SHCA_CM_ADDR_QUERY), "qpn",
			 id->local.qpn ? json_integer(id->local.qpn) : json_null(), "peer_qpn",
			 id->remote.qpn ? json_integer(id->remote.qpn) : json_null());
}

json_t *shca_cm_describe_ids(const struct shca_cm *cm)
{
	const struct shca_cm_session *session;
	const struct shca_cm_id *id;
	json_t *ids = json_array();
	u32 handle;

	list_for_each_entry(session, &cm->sessions, in_cm)
		shca_table_for_each(&session->ids, handle, id)
			json_array_append_new(ids, describe_id(id));
	return ids;
}
