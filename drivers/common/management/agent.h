/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* An agent answers Get and Set for one class, at every node, from a table of attributes. */
#ifndef SHCA_COMMON_MANAGEMENT_AGENT_H
#define SHCA_COMMON_MANAGEMENT_AGENT_H

#include "drivers/common/fabric/link.h"
#include "drivers/common/management/management.h"

struct shca_mad_call {
	struct shca_switch *sw;
	struct shca_adapter *adapter; /* NULL at the switch */
	struct shca_port *home; /* has the node's LID: the adapter's port, or the switch's port 0 */
	u8 arrival; /* the number of the port by which the request came */
	const struct shca_mad_address *from; /* NULL for the backend's own */

	const union shca_mad *request;
	union shca_mad *response; /* has the request's bytes, up to the attribute */
	u32 modifier;
	const void *in; /* the attribute in the request */
	void *out; /* and in the response, zeroed */
};

enum shca_node_kinds {
	SHCA_ON_ADAPTERS = 1 << 0,
	SHCA_ON_SWITCH = 1 << 1,
	SHCA_ON_ALL = SHCA_ON_ADAPTERS | SHCA_ON_SWITCH,
};

/* Handlers return a status. After "set", even one that fails, "get" fills in the response. */
struct shca_attribute {
	u16 id;
	u8 nodes;
	enum shca_mad_status (*get)(const struct shca_mad_call *call);
	enum shca_mad_status (*set)(const struct shca_mad_call *call); /* may be NULL */
};

struct shca_agent {
	u8 version;
	u8 data_offset, data_size; /* of the attribute in a MAD */
	const struct shca_attribute *attributes; /* up to one with no "get" */

	/* Each may be NULL. A request with the wrong key gets no response. */
	bool (*accepts_key)(const struct shca_mad_call *call);
	void (*repress)(const struct shca_mad_call *call);
};

extern const struct shca_agent shca_congestion_agent;

/* The caller fills in the call up to "response". */
enum shca_mad_outcome shca_agents_answer(struct shca_mad_call *call);

/* Makes the response to a Get or a Set that nobody takes. Returns false for any other MAD. */
bool shca_mad_refuse(const union shca_mad *request, union shca_mad *response);

/* The node's port with that number, or NULL. At an adapter, 0 stands for its port too. */
static inline struct shca_port *shca_call_port(const struct shca_mad_call *call, u32 number)
{
	if (call->adapter)
		return number <= SHCA_PORTS ? call->home : NULL;
	return number <= call->sw->port_count ? &call->sw->ports[number] : NULL;
}

static inline void shca_class_describe(const struct shca_mad_call *call, u16 cap_mask)
{
	*(struct shca_class_port_info *)call->out = (struct shca_class_port_info){
		.base_version = SHCA_MAD_BASE_VERSION,
		.class_version = call->request->header.class_version,
		.cap_mask = cpu_to_be16(cap_mask),
		.cap_mask2_and_response_time = cpu_to_be32(SHCA_MAD_RESPONSE_TIME),
	};
}

/* Sends from a port's QP 0 or QP 1, and does the node's own part of directed routing. */
void shca_mad_originate(struct shca_endpoint *sender, const struct shca_mad_address *to,
			union shca_mad *mad, u32 length);

#endif
