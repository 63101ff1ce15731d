// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/common/management/sma.h"

#define SWITCH_DESCRIPTION "softhca switch"

/* What a request without the M_Key may still do. At higher levels, nothing. */
#define PROTECTION_READ_ALL 0
#define PROTECTION_HIDE_KEY 1

struct node_info {
	u8 base_version, class_version;
	u8 node_type;
	u8 ports;
	__be64 system_image_guid, node_guid, port_guid;
	__be16 partition_cap;
	__be16 device_id;
	__be32 revision;
	__be32 local_port_and_vendor; /* 8 and 24 bits */
} __attribute__((__packed__));
SHCA_ASSERT_SIZE(node_info, 40);

static enum shca_mad_status get_node_description(const struct shca_mad_call *call)
{
	if (call->adapter)
		memcpy(call->out, call->adapter->description, SHCA_DESCRIPTION_SIZE);
	else
		memcpy(call->out, SWITCH_DESCRIPTION, sizeof(SWITCH_DESCRIPTION));
	return SHCA_MAD_OK;
}

static enum shca_mad_status get_node_info(const struct shca_mad_call *call)
{
	__be64 guid = call->adapter ? call->adapter->guid : call->sw->guid;

	*(struct node_info *)call->out = (struct node_info){
		.base_version = SHCA_MAD_BASE_VERSION,
		.class_version = SHCA_SMA_VERSION,
		.node_type = call->adapter ? SHCA_NODE_ADAPTER : SHCA_NODE_SWITCH,
		.ports = call->adapter ? SHCA_PORTS : call->sw->port_count,
		.system_image_guid = guid,
		.node_guid = guid,
		.port_guid = guid,
		.partition_cap = cpu_to_be16(call->home->pkey_table_length),
		.revision = cpu_to_be32(SHCA_HARDWARE_VERSION),
		.local_port_and_vendor = cpu_to_be32((u32)call->arrival << 24 | SHCA_VENDOR_ID),
	};
	return SHCA_MAD_OK;
}

static void raise_bad_m_key(const struct shca_mad_call *call)
{
	const struct shca_smp *smp = &call->request->smp;
	union shca_notice_details details = {};

	details.m_key.lid = cpu_to_be16(call->from->av.dlid);
	details.m_key.dr_slid = smp->dr_slid;
	details.m_key.method = smp->header.method;
	details.m_key.attribute = smp->header.attribute;
	details.m_key.modifier = smp->header.modifier;
	details.m_key.m_key = smp->m_key;
	shca_trap_raise(call->home, SHCA_TRAP_BAD_M_KEY, &details);
}

/* The upper half of a transaction's number is for the MAD layer of whoever sends it. */
static void repress(const struct shca_mad_call *call)
{
	struct shca_traps *traps = &call->home->management.traps;
	u32 serial = (u32)be64_to_cpu(call->request->header.tid);

	for (int kind = 0; kind < SHCA_TRAPS; kind++)
		if (traps->pending[kind].serial == serial)
			traps->pending[kind].tries_left = 0;
}

/* The lease lets a new subnet manager read the key, if its owner no longer shows up to use it. */
static bool accepts_key(const struct shca_mad_call *call)
{
	struct shca_port_management *port = &call->home->management;
	u64 now = shca_backend_now();

	if (port->m_key_expiry && now >= port->m_key_expiry) {
		port->m_key_protection = PROTECTION_READ_ALL;
		port->m_key_expiry = 0;
	}
	if (shca_sma_has_key(call)) {
		port->m_key_expiry = 0;
		return true;
	}
	if (call->request->header.method == SHCA_MAD_GET &&
	    port->m_key_protection <= PROTECTION_HIDE_KEY)
		return true;

	port->m_key_violations++;
	if (port->m_key_lease && !port->m_key_expiry)
		port->m_key_expiry = now + port->m_key_lease * SHCA_SECOND;
	raise_bad_m_key(call);
	return false;
}

static const struct shca_attribute attributes[] = {
	{ SHCA_ATTR_NODE_DESCRIPTION, SHCA_ON_ALL, get_node_description, NULL },
	{ SHCA_ATTR_NODE_INFO, SHCA_ON_ALL, get_node_info, NULL },
	{ SHCA_ATTR_SWITCH_INFO, SHCA_ON_SWITCH, shca_get_switch_info, shca_set_switch_info },
	{ SHCA_ATTR_GUID_INFO, SHCA_ON_ALL, shca_get_guid_info, shca_set_guid_info },
	{ SHCA_ATTR_PORT_INFO, SHCA_ON_ALL, shca_get_port_info, shca_set_port_info },
	{ SHCA_ATTR_PKEY_TABLE, SHCA_ON_ALL, shca_get_pkey_table, shca_set_pkey_table },
	{ SHCA_ATTR_SL_TO_VL_TABLE, SHCA_ON_ALL, shca_get_sl_to_vl, shca_set_sl_to_vl },
	{ SHCA_ATTR_VL_ARBITRATION_TABLE, SHCA_ON_ALL, shca_get_vl_arbitration,
	  shca_set_vl_arbitration },
	{ SHCA_ATTR_LINEAR_TABLE, SHCA_ON_SWITCH, shca_get_linear_table, shca_set_linear_table },
	{ SHCA_ATTR_MULTICAST_TABLE, SHCA_ON_SWITCH, shca_get_multicast_table,
	  shca_set_multicast_table },
	{},
};

const struct shca_agent shca_sma = {
	.version = SHCA_SMA_VERSION,
	.data_offset = offsetof(struct shca_smp, data),
	.data_size = SHCA_SMP_DATA_SIZE,
	.attributes = attributes,
	.accepts_key = accepts_key,
	.repress = repress,
};
