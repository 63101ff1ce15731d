/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Which VL a packet takes on each link. */
#ifndef SHCA_COMMON_FABRIC_LANES_H
#define SHCA_COMMON_FABRIC_LANES_H

#include "drivers/common/fabric/switch.h"

/* For the packets of a service level that a table maps to VL15, or to a lane out of operation. */
#define SHCA_NO_LANE SHCA_DATA_LANES

/* PortInfo's codes for VL0 alone, and for all of SHCA_DATA_LANES. */
#define SHCA_ONE_LANE 1
#define SHCA_VL_CAP 4

static inline u8 shca_av_level(const struct shca_av *av)
{
	return av->sl % SHCA_SERVICE_LEVELS;
}

/* The lane by which a packet leaves its adapter, and the one by which it leaves the switch. */
u8 shca_lane_out(const struct shca_endpoint *sender, const struct shca_av *av);
u8 shca_lane_in(const struct shca_endpoint *sender, const struct shca_endpoint *target, u8 lane,
		u8 level);

/* Whether either is SHCA_NO_LANE. Without a target, whether the second could be for any. */
bool shca_lanes_may_discard(const struct shca_endpoint *sender, const struct shca_av *av,
			    const struct shca_endpoint *target);

/* For when a port's OperationalVLs has changed, or an adapter has come or gone. */
void shca_lanes_recount(struct shca_fabric *fabric);

/* Takes OperationalVLs as a Set has it, where 0 is no change. */
void shca_port_set_lanes(struct shca_fabric *fabric, struct shca_port *port, u8 operational_vls);

/* Returns the levels that are discarded now and were not, or the other way round, for the next. */
u16 shca_sl_to_vl_replace(u64 *table, u64 new_table, const struct shca_port *port);
void shca_note_discards(struct shca_fabric *fabric, u16 changed_levels);

#endif
