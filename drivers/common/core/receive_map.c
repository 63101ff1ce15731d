// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/common/core/receive_map.h"

static void choose_size(struct shca_receive_map *map)
{
	u32 most = 1;

	for (u32 lane = 0; lane < map->lanes; lane++)
		most = max_t(u32, most, map->lane_contexts[lane]);
	map->qp_bits = ilog2(roundup_pow_of_two(most));
	map->lane_bits = ilog2(roundup_pow_of_two(map->lanes));

	if (map->lanes == 1)
		map->spreading = SHCA_SPREAD_ONE_LANE;
	else if (most > SHCA_MAPPED_LANE_CONTEXTS)
		map->spreading = SHCA_SPREAD_TOO_MANY_CONTEXTS;
	else if (map->qp_bits + map->lane_bits > SHCA_RECEIVE_MAP_BITS)
		map->spreading = SHCA_SPREAD_TOO_MANY_BITS;
	else
		map->spreading = SHCA_SPREAD_BY_TABLE;
	map->size = map->spreading ? 0 : 1U << (map->qp_bits + map->lane_bits);
}

const char *shca_receive_map_fallback_reason(const struct shca_receive_map *map)
{
	static const char *const reasons[] = {
		[SHCA_SPREAD_ONE_LANE] = "only one lane is in operation",
		[SHCA_SPREAD_TOO_MANY_CONTEXTS] = "a lane has more than 32 contexts",
		[SHCA_SPREAD_TOO_MANY_BITS] =
			"the map would need more than 7 bits of QP number and VL",
	};

	return reasons[map->spreading];
}

static u32 entry_of(const struct shca_receive_map *map, u32 lane, u32 qpn)
{
	return (qpn << map->lane_bits | (lane & ((1U << map->lane_bits) - 1))) & (map->size - 1);
}

void shca_receive_map_fill(struct shca_receive_map *map)
{
	u32 first = SHCA_CONTROL_CONTEXT + 1;

	choose_size(map);
	memset(map->entries, SHCA_CONTROL_CONTEXT, sizeof(map->entries));
	for (u32 lane = 0; lane < map->lanes; first += map->lane_contexts[lane++])
		for (u32 qpn = 0; qpn < (u32)map->size >> map->lane_bits; qpn++)
			map->entries[entry_of(map, lane, qpn)] =
				first + qpn % map->lane_contexts[lane];
	map->contexts = first - (SHCA_CONTROL_CONTEXT + 1);
}

u32 shca_receive_map_find(const struct shca_receive_map *map, u8 lane, u32 qpn)
{
	if (lane == SHCA_MANAGEMENT_LANE)
		return SHCA_CONTROL_CONTEXT;
	return map->size ? map->entries[entry_of(map, lane, qpn)] :
			   SHCA_CONTROL_CONTEXT + 1 + qpn % map->contexts;
}
