// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The fabric and its adapters. */
#include "drivers/common/fabric/lanes.h"
#include "drivers/common/fabric/transit.h"

#define SEGMENT_GROWTH_LIMIT (64U << 20)

static void init_endpoints(struct shca_endpoint *endpoints, struct shca_fabric *fabric,
			   struct shca_adapter *adapter)
{
	for (u32 qpn = 0; qpn < SHCA_MANAGEMENT_QPS; qpn++) {
		endpoints[qpn] = (struct shca_endpoint){
			.fabric = fabric,
			.adapter = adapter,
			.port = adapter ? &adapter->port : fabric->sw->ports,
			.qpn = qpn,
			.service = SHCA_SERVICE_UD,
			.share = &fabric->wire.mads,
			.requests.task.run = fabric->ops->receive_mad,
		};
		shca_endpoint_init(&endpoints[qpn], NULL);
	}
}

static void reset_endpoints(struct shca_endpoint *endpoints)
{
	for (u32 qpn = 0; qpn < SHCA_MANAGEMENT_QPS; qpn++)
		shca_endpoint_reset(&endpoints[qpn]);
}

struct shca_fabric *shca_fabric_create(const struct shca_fabric_ops *ops, u16 stage_buffers)
{
	struct shca_fabric *fabric = shca_zalloc(sizeof(*fabric));

	if (!fabric)
		return NULL;
	fabric->stage_buffers = stage_buffers;
	for (int i = 0; i < SHCA_GROUP_BUCKETS; i++)
		INIT_LIST_HEAD(&fabric->groups[i]);
	INIT_LIST_HEAD(&fabric->overrides);
	shca_wire_init(&fabric->wire);
	shca_scheduler_init(&fabric->scheduler);
	fabric->segment_growth_limit = SEGMENT_GROWTH_LIMIT;
	fabric->ops = ops;
	fabric->sw = shca_switch_create(fabric);
	if (!fabric->sw) {
		shca_free(fabric);
		return NULL;
	}
	init_endpoints(fabric->sw->endpoints, fabric, NULL);
	return fabric;
}

void shca_fabric_destroy(struct shca_fabric *fabric)
{
	reset_endpoints(fabric->sw->endpoints);
	shca_free(fabric->sw);
	shca_free(fabric);
}

static void init_adapter(struct shca_adapter *adapter, struct shca_fabric *fabric, u32 number,
			 __be64 guid)
{
	adapter->fabric = fabric;
	adapter->number = number;
	adapter->guid = guid;
	shca_port_init(&adapter->port, fabric->sw, 1, guid);
	adapter->port.gid_table_length = SHCA_GID_TABLE_LENGTH;
	adapter->port.cap_mask |= SHCA_PORT_CLIENT_REREGISTER;
	INIT_LIST_HEAD(&adapter->contexts);
	init_endpoints(adapter->endpoints, fabric, adapter);
	shca_gateway_init(adapter);
	shca_switch_connect(adapter);
	shca_cable_init(adapter);
	shca_lanes_recount(fabric);
}

int shca_adapter_create(struct shca_fabric *fabric, struct shca_adapter **created)
{
	struct shca_adapter *adapter = shca_zalloc(sizeof(*adapter));
	u32 lid;

	if (!adapter ||
	    shca_table_add(&fabric->adapters, 1, SHCA_FIRST_MULTICAST_LID, adapter, &lid)) {
		shca_free(adapter);
		return -ENOMEM;
	}
	init_adapter(adapter, fabric, lid, cpu_to_be64((u64)SHCA_VENDOR_ID << 40 | lid));
	*created = adapter;
	return 0;
}

int shca_adapter_create_at(struct shca_fabric *fabric, u32 number, __be64 guid,
			   struct shca_adapter **created)
{
	struct shca_adapter *adapter = shca_zalloc(sizeof(*adapter));

	if (!adapter || shca_table_insert(&fabric->adapters, number, adapter)) {
		shca_free(adapter);
		return -ENOMEM;
	}
	init_adapter(adapter, fabric, number, guid);
	*created = adapter;
	return 0;
}

void shca_adapter_destroy(struct shca_adapter *adapter)
{
	reset_endpoints(adapter->endpoints);
	shca_cable_uninit(adapter);
	shca_table_remove(&adapter->fabric->adapters, adapter->number);
	shca_switch_disconnect(adapter);
	shca_lanes_recount(adapter->fabric);
	shca_free(adapter);
}

void shca_adapter_use_ethernet(struct shca_adapter *adapter)
{
	struct shca_port *port = &adapter->port;

	shca_switch_disconnect(adapter);
	port->ethernet = true;
	port->lid = 0;
	port->cap_mask = SHCA_PORT_CM | SHCA_PORT_IP_BASED_GIDS;
	port->pkey_table_length = 1;
	port->gid_table_length = SHCA_ROCE_GID_TABLE_LENGTH;
	port->gids[1] = port->gids[0];
	port->link_downs = 0;
	port->vl_cap = port->management.operational_vls = SHCA_ONE_LANE;
	adapter->cable.in.arbiter = NULL;
	shca_lanes_recount(adapter->fabric);
	shca_link_train(adapter);
}

void shca_adapter_set_gid(struct shca_adapter *adapter, u32 index, const struct shca_gid *gid)
{
	struct shca_gid *entry = &adapter->port.gids[index];
	bool withdraws = !shca_gid_is_empty(entry) && !shca_gid_equal(entry, gid);

	*entry = *gid;
	if (withdraws)
		shca_routes_changed(adapter->fabric);
}
