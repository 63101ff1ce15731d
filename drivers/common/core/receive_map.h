/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The table that spreads the driver's work over receive contexts, by lane and QP number. */
#ifndef SHCA_COMMON_CORE_RECEIVE_MAP_H
#define SHCA_COMMON_CORE_RECEIVE_MAP_H

#include "kernel-abi/infiniband.h"
#include "util/base.h"

/* Receive contexts for a lane: by default, the most that the table takes, and the most at all. */
#define SHCA_DEFAULT_LANE_CONTEXTS 4
#define SHCA_MAPPED_LANE_CONTEXTS 32
#define SHCA_MAX_LANE_CONTEXTS 64

#define SHCA_RECEIVE_MAP_BITS 7

/* It has VL15, and the work that belongs to no QP. The lanes' contexts follow it. */
#define SHCA_CONTROL_CONTEXT 0

/* All but the first are reasons for plain spreading by QP number. */
enum shca_spreading {
	SHCA_SPREAD_BY_TABLE,
	SHCA_SPREAD_ONE_LANE,
	SHCA_SPREAD_TOO_MANY_CONTEXTS,
	SHCA_SPREAD_TOO_MANY_BITS,
};

struct shca_receive_map {
	u8 lane_contexts[SHCA_DATA_LANES];
	u8 lanes; /* that are in operation */

	/* These follow from the two above. */
	enum shca_spreading spreading;
	u8 qp_bits, lane_bits;
	u16 contexts; /* without the control context */
	u16 size; /* 0 if there is no table */
	u8 entries[1 << SHCA_RECEIVE_MAP_BITS];
};

/* Says why there is no table, or returns NULL. */
const char *shca_receive_map_fallback_reason(const struct shca_receive_map *map);

void shca_receive_map_fill(struct shca_receive_map *map);
u32 shca_receive_map_find(const struct shca_receive_map *map, u8 lane, u32 qpn);

#endif
