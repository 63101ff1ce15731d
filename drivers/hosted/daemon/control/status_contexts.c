// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/daemon/control/control.h"

static json_t *describe_lane(const struct shca_receive_map *map, u8 lane)
{
	json_t *contexts = json_array();

	for (u32 qpn = 0; qpn < 1U << map->index.qp_bits; qpn++)
		json_array_append_new(contexts,
				      json_integer(shca_receive_map_find(map, lane, qpn)));
	return contexts;
}

json_t *shca_describe_receive_contexts(const struct shca_receive_map *map)
{
	json_t *table = map->size ? json_array() : json_null(), *per_lane = json_array();

	for (u32 lane = 0; lane < map->lanes; lane++) {
		json_array_append_new(per_lane, json_integer(map->lane_contexts[lane]));
		if (map->size)
			json_array_append_new(table, describe_lane(map, lane));
	}
	return json_pack("{si so si si si so ss?}", "count", map->contexts, "per_lane", per_lane,
			 "qp_bits", map->index.qp_bits, "lane_bits", map->index.lane_bits,
			 "map_entries", map->size, "map", table, "plain_because",
			 shca_receive_map_objection(map));
}
