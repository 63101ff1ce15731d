// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/daemon/control/control.h"

#include "drivers/common/fabric/switch.h"
#include "drivers/common/verbs/inspect.h"
#include "drivers/hosted/daemon/cm/cm.h"
#include "drivers/hosted/daemon/context/ufile.h"
#include "drivers/hosted/daemon/core/daemon.h"
#include "drivers/hosted/daemon/mad/umad.h"

static const char *const copy_reasons[] = {
	[SHCA_COPY_NONE] = NULL,
	[SHCA_COPY_REQUESTED] = "requested",
	[SHCA_COPY_THREADS] = "threads",
	[SHCA_COPY_PINNED] = "pinned",
	[SHCA_COPY_STACK] = "stack",
	[SHCA_COPY_MAPPING_KIND] = "mapping-kind",
	[SHCA_COPY_OVERLAP] = "overlap",
	[SHCA_COPY_SHORT_LIVED] = "short-lived",
	[SHCA_COPY_RESOURCES] = "resources",
	[SHCA_COPY_VALGRIND] = "valgrind",
	[SHCA_COPY_PART_OF_PAGE] = "part-of-page",
	[SHCA_COPY_DETACHED] = "detached",
};
_Static_assert(ARRAY_SIZE(copy_reasons) == SHCA_COPY_REASONS, "each reason has a name");

static json_t *describe_region(const struct shca_uobject *object)
{
	const struct shca_mr *mr = object->mr;
	u64 mapped = shca_pages_mapped_bytes(&object->pages, mr->region.addr, mr->region.length);
	u64 copied = mr->region.length - mapped;

	return json_pack("{sI sI sI sI ss?}", "key", (json_int_t)mr->region.key, "address",
			 (json_int_t)mr->region.addr, "mapped_bytes", (json_int_t)mapped,
			 "copied_bytes", (json_int_t)copied, "copy_reason",
			 copied ? copy_reasons[object->pages.copy_reason] : NULL);
}

static json_t *describe_traffic(const struct shca_traffic *traffic)
{
	return json_pack("{sI sI}", "messages", (json_int_t)traffic->messages, "bytes",
			 (json_int_t)(traffic->request_bytes + traffic->response_bytes));
}

static json_t *describe_ufile(struct shca_ufile *ufile)
{
	const struct shca_context *context = ufile->context;
	struct shca_traffic direct, by_driver, served = shca_context_received(context);
	json_t *regions = json_array();
	struct shca_uobject *object;
	u32 handle;

	shca_table_for_each(&ufile->objects, handle, object)
		if (object->kind == SHCA_KIND_MR)
			json_array_append_new(regions, describe_region(object));
	shca_context_traffic(context, &direct, &by_driver);
	return json_pack(
		"{sI si so ss ss si so so so so so so}", "id", (json_int_t)context->id, "pid",
		ufile->caller->pid, "name", shca_describe_process(ufile->caller->pid), "node",
		ufile->hca->node->name, "adapter", ufile->hca->name, "qps", context->qp_count,
		"queue_pairs", shca_describe_qps(context), "completion_queues",
		shca_describe_cqs(context), "regions", regions, "direct", describe_traffic(&direct),
		"driver", describe_traffic(&by_driver), "served", describe_traffic(&served));
}

static json_t *describe_packets(u64 packets, u64 bytes)
{
	return json_pack("{sI sI}", "packets", (json_int_t)packets, "bytes", (json_int_t)bytes);
}

static const char *const port_states[] = {
	[SHCA_PORT_DOWN] = "down",
	[SHCA_PORT_INIT] = "init",
	[SHCA_PORT_ARMED] = "armed",
	[SHCA_PORT_ACTIVE] = "active",
};

static json_t *describe_hca(const struct shca_hca *hca)
{
	struct shca_adapter *adapter = hca->adapter;
	const struct shca_port *far_end = shca_switch_port_of(adapter);
	const struct shca_port_traffic traffic = shca_port_traffic(adapter);

	return json_pack("{ss so si ss ss so so so so so*}", "name", hca->name, "guid",
			 json_sprintf("%016llx", (u64)be64_to_cpu(adapter->guid)), "lid",
			 adapter->port.lid, "link_layer", hca->node->identity.link_layer, "state",
			 port_states[adapter->port.state], "switch_port",
			 far_end ? json_integer(far_end->management.number) : json_null(), "sent",
			 describe_packets(traffic.sent_packets, traffic.sent_bytes), "received",
			 describe_packets(traffic.received_packets, traffic.received_bytes),
			 "errors", shca_counters_describe_errors(adapter), "roce",
			 shca_roce_if_describe(hca));
}

static json_t *describe_nodes(struct shca_daemon *daemon)
{
	json_t *nodes = json_array();
	struct shca_node *node;
	struct shca_hca *hca;

	shca_for_each_node(node, daemon) {
		json_t *adapters = json_array();

		shca_for_each_hca(hca, node)
			json_array_append_new(adapters, describe_hca(hca));
		json_array_append_new(
			nodes, json_pack("{ss so}", "name", node->name, "adapters", adapters));
	}
	return nodes;
}

static int count_ports_under(const struct shca_adapter *manager)
{
	const struct shca_adapter *adapter;
	int count = 0;
	u32 number;

	shca_table_for_each(&manager->fabric->adapters, number, adapter)
		count += shca_port_has_lid(&manager->port, adapter->port.sm_lid);
	return count;
}

static json_t *describe_manager(const struct shca_hca *hca, pid_t pid)
{
	return json_pack("{si so ss ss si si}", "pid", pid, "name", shca_describe_process(pid),
			 "node", hca->node->name, "adapter", hca->name, "lid",
			 hca->adapter->port.lid, "ports", count_ports_under(hca->adapter));
}

static json_t *describe_subnet(struct shca_daemon *daemon)
{
	json_t *managers = json_array();
	struct shca_node *node;
	struct shca_hca *hca;
	pid_t pid;

	shca_for_each_node(node, daemon)
		shca_for_each_hca(hca, node)
			if (shca_issm_find_holder(hca, &pid))
				json_array_append_new(managers, describe_manager(hca, pid));
	return json_pack("{so sI}", "managers", managers, "dropped_mads",
			 (json_int_t)daemon->fabric->sw->dropped_mads);
}

static json_t *describe_lane(const struct shca_receive_map *map, u8 lane)
{
	json_t *contexts = json_array();

	for (u32 qpn = 0; qpn < 1U << map->qp_bits; qpn++)
		json_array_append_new(contexts,
				      json_integer(shca_receive_map_find(map, lane, qpn)));
	return contexts;
}

static json_t *describe_receive_contexts(const struct shca_receive_map *map)
{
	json_t *table = map->size ? json_array() : json_null(), *per_lane = json_array();

	for (u32 lane = 0; lane < map->lanes; lane++) {
		json_array_append_new(per_lane, json_integer(map->lane_contexts[lane]));
		if (map->size)
			json_array_append_new(table, describe_lane(map, lane));
	}
	return json_pack("{si so si si si so ss?}", "count", map->contexts, "per_lane", per_lane,
			 "qp_bits", map->qp_bits, "lane_bits", map->lane_bits, "map_entries",
			 map->size, "map", table, "plain_because",
			 shca_receive_map_fallback_reason(map));
}

int shca_status_report(struct shca_control *control)
{
	struct shca_daemon *daemon = control->daemon;
	json_t *contexts = json_array();
	struct shca_ufile *ufile;

	list_for_each_entry(ufile, &daemon->ufiles, in_daemon)
		if (ufile->context)
			json_array_append_new(contexts, describe_ufile(ufile));
	json_object_set_new(control->result, "nodes", describe_nodes(daemon));
	json_object_set_new(control->result, "subnet", describe_subnet(daemon));
	json_object_set_new(control->result, "receive_contexts",
			    describe_receive_contexts(&daemon->fabric->scheduler.map));
	json_object_set_new(control->result, "contexts", contexts);
	json_object_set_new(control->result, "rdma_cm_ids", shca_cm_describe_ids(daemon->cm));
	json_object_set_new(control->result, "recent_errors", shca_recent_describe());
	json_object_set_new(control->result, "closed",
			    json_pack("{so so}", "direct", describe_traffic(&daemon->closed_direct),
				      "driver", describe_traffic(&daemon->closed_by_driver)));
	return 0;
}
