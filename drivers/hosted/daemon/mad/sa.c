// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/daemon/mad/sa.h"

#include <infiniband/umad_sa.h>

#include "drivers/common/fabric/switch.h"
#include "drivers/hosted/daemon/mad/agent.h"

#define DEFAULT_PARTITION 0x7fff
/* An administrator ignores questions until its first sweep has ended. */
#define ATTEMPTS 10

struct shca_sa_query {
	struct shca_mad_agent agent;
	shca_sa_response_fn *on_response;
	void *owner;
	struct shca_gid group;
};

bool shca_sa_serves(const struct shca_adapter *adapter)
{
	const struct shca_adapter *other;
	u32 number;

	if (adapter->port.ethernet || !adapter->fabric->sw->managers)
		return false;
	shca_table_for_each(&adapter->fabric->adapters, number, other)
		if ((other->port.cap_mask & SHCA_PORT_IS_SM) &&
		    shca_port_has_lid(&other->port, adapter->port.sm_lid))
			return true;
	return false;
}

static struct shca_sa_query *to_query(struct shca_mad_agent *agent)
{
	return container_of(agent, struct shca_sa_query, agent);
}

static void receive(struct shca_mad_agent *agent, struct shca_mad_message *message)
{
	const struct umad_sa_packet *mad = (const struct umad_sa_packet *)message->bytes;
	int status = message->timed_out ? -ETIMEDOUT : mad->mad_hdr.status ? -EINVAL : 0;
	const struct shca_sa_query query = *to_query(agent);

	shca_sa_cancel(to_query(agent));
	if (query.on_response)
		query.on_response(query.owner, status, status ? NULL : mad->data);
	shca_free(message);
}

static u16 default_pkey_index(const struct shca_port *port)
{
	for (u16 index = 0; index < port->pkey_table_length; index++)
		if ((port->pkeys[index] & DEFAULT_PARTITION) == DEFAULT_PARTITION)
			return index;
	return 0;
}

static int send_request(struct shca_mad_agent *agent, const struct shca_sa_request *request)
{
	struct shca_mad_message *message = shca_mad_message_create(SHCA_MAD_SIZE);
	const struct shca_port *port = &agent->hca->adapter->port;
	struct umad_sa_packet *mad;

	if (!message)
		return -ENOMEM;
	message->peer = (struct shca_mad_address){
		.av = { .dlid = port->sm_lid, .sl = port->sm_sl },
		.qpn = SHCA_QPT_GSI,
		.qkey = SHCA_GSI_QKEY,
		.pkey_index = default_pkey_index(port),
	};
	message->timeout_ms = request->timeout_ms / ATTEMPTS ?: 1;
	message->retries = ATTEMPTS - 1;
	mad = (struct umad_sa_packet *)message->bytes;
	mad->mad_hdr = (struct umad_hdr){
		.base_version = UMAD_BASE_VERSION,
		.mgmt_class = UMAD_CLASS_SUBN_ADM,
		.class_version = UMAD_SA_CLASS_VERSION,
		.method = request->method,
		.attr_id = cpu_to_be16(request->attribute),
	};
	mad->comp_mask = cpu_to_be64(request->components);
	memcpy(mad->data, request->record, request->size);
	return shca_mad_agent_send(agent, message);
}

/* A repeat of a leave could otherwise come after the next join, and undo it. */
static void supersede(struct shca_hca *hca, const struct shca_gid *group)
{
	struct shca_mad_agent *agent, *later;

	list_for_each_entry_safe(agent, later, &hca->agents, in_hca)
		if (agent->receive == receive && !to_query(agent)->on_response &&
		    shca_gid_equal(&to_query(agent)->group, group))
			shca_sa_cancel(to_query(agent));
}

struct shca_sa_query *shca_sa_send(const struct shca_adapter *adapter,
				   const struct shca_sa_request *request,
				   shca_sa_response_fn *on_response, void *owner)
{
	struct shca_sa_query *query = shca_zalloc(sizeof(*query));

	if (!query)
		return NULL;
	*query = (struct shca_sa_query){
		.agent = { shca_hca_of(adapter), { .qpn = SHCA_QPT_GSI }, .receive = receive },
		.on_response = on_response,
		.owner = owner,
		.group = request->group,
	};
	if (!shca_gid_is_empty(&request->group))
		supersede(query->agent.hca, &request->group);
	if (shca_mad_agent_register(&query->agent)) {
		shca_free(query);
		return NULL;
	}
	if (!send_request(&query->agent, request))
		return query;
	shca_sa_cancel(query);
	return NULL;
}

void shca_sa_cancel(struct shca_sa_query *query)
{
	if (!query)
		return;
	shca_mad_agent_unregister(&query->agent);
	shca_free(query);
}

void shca_sa_cancel_all(struct shca_daemon *daemon)
{
	struct shca_mad_agent *agent, *later;
	struct shca_adapter *adapter;
	u32 number;

	shca_table_for_each(&daemon->fabric->adapters, number, adapter)
		list_for_each_entry_safe(agent, later, &shca_hca_of(adapter)->agents, in_hca)
			if (agent->receive == receive)
				shca_sa_cancel(to_query(agent));
}
