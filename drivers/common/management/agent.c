// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/common/management/agent.h"

#include "drivers/common/management/pma.h"
#include "drivers/common/management/sma.h"

static const struct shca_agent *find_agent(u8 class)
{
	switch (class) {
	case SHCA_CLASS_SUBNET:
	case SHCA_CLASS_DIRECTED:
		return &shca_sma;
	case SHCA_CLASS_PERFORMANCE:
		return &shca_pma;
	case SHCA_CLASS_CONGESTION:
		return &shca_congestion_agent;
	default:
		return NULL;
	}
}

static const struct shca_attribute *find_attribute(const struct shca_agent *agent,
						   const struct shca_mad_call *call)
{
	u8 node = call->adapter ? SHCA_ON_ADAPTERS : SHCA_ON_SWITCH;
	u16 id = be16_to_cpu(call->request->header.attribute);

	for (const struct shca_attribute *attribute = agent->attributes; attribute->get;
	     attribute++)
		if (attribute->id == id && (attribute->nodes & node))
			return attribute;
	return NULL;
}

static enum shca_mad_status perform(const struct shca_agent *agent,
				    const struct shca_mad_call *call)
{
	const struct shca_attribute *attribute = find_attribute(agent, call);
	const struct shca_mad_header *header = &call->request->header;
	enum shca_mad_status status, read_status;
	bool sets = header->method == SHCA_MAD_SET;

	if (header->base_version != SHCA_MAD_BASE_VERSION ||
	    header->class_version != agent->version)
		return SHCA_MAD_BAD_VERSION;
	if (!sets && header->method != SHCA_MAD_GET)
		return SHCA_MAD_BAD_METHOD;
	if (!attribute || (sets && !attribute->set))
		return SHCA_MAD_BAD_ATTRIBUTE;
	status = sets ? attribute->set(call) : SHCA_MAD_OK;
	read_status = attribute->get(call);
	return status ?: read_status;
}

static void make_response(struct shca_mad_header *header, enum shca_mad_status status)
{
	header->method = header->method == SHCA_MAD_SET ? SHCA_MAD_GET_RESPONSE :
							  header->method | SHCA_MAD_RESPONSE;
	header->status = cpu_to_be16(
		status | (header->class == SHCA_CLASS_DIRECTED ? SHCA_SMP_RETURNING : 0));
}

static bool is_for_manager(const struct shca_mad_header *header)
{
	return (header->method & SHCA_MAD_RESPONSE) || header->method == SHCA_MAD_TRAP ||
	       (shca_mad_is_smp(header) && be16_to_cpu(header->attribute) == SHCA_ATTR_SM_INFO);
}

enum shca_mad_outcome shca_agents_answer(struct shca_mad_call *call)
{
	const struct shca_mad_header *header = &call->request->header;
	const struct shca_agent *agent = find_agent(header->class);
	bool represses = header->method == SHCA_MAD_TRAP_REPRESS;

	if (!agent || is_for_manager(header) || (represses && !agent->repress))
		return SHCA_MAD_DECLINED;

	*call->response = *call->request;
	call->modifier = be32_to_cpu(header->modifier);
	call->in = call->request->bytes + agent->data_offset;
	call->out = call->response->bytes + agent->data_offset;
	memset(call->out, 0, agent->data_size);

	if (call->from && agent->accepts_key && !agent->accepts_key(call)) {
		call->sw->dropped_mads++;
		return SHCA_MAD_CONSUMED;
	}
	if (represses) {
		agent->repress(call);
		return SHCA_MAD_CONSUMED;
	}
	make_response(&call->response->header, perform(agent, call));
	return SHCA_MAD_ANSWERED;
}

enum shca_mad_outcome shca_mad_process(struct shca_adapter *adapter,
				       const struct shca_mad_address *from,
				       const union shca_mad *request, union shca_mad *response)
{
	struct shca_mad_call call = {
		.sw = adapter->fabric->sw,
		.adapter = adapter,
		.home = &adapter->port,
		.arrival = adapter->port.management.number,
		.from = from,
		.request = request,
		.response = response,
	};

	return shca_agents_answer(&call);
}

bool shca_mad_refuse(const union shca_mad *request, union shca_mad *response)
{
	if (request->header.method != SHCA_MAD_GET && request->header.method != SHCA_MAD_SET)
		return false;
	*response = *request;
	make_response(&response->header, SHCA_MAD_BAD_ATTRIBUTE);
	return true;
}
