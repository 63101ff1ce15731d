// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/common/fabric/lanes.h"

/* The codes from 1 on stand for 1, 2, 4 and 8 lanes. */
static u32 operational_lanes(const struct shca_port *port)
{
	return 1U << (port->management.operational_vls - 1);
}

/* A table has four bits for each level, with level 0 on top. */
static u8 look_up(u64 table, u8 level, const struct shca_port *port)
{
	u8 lane = table >> (60 - 4 * level) & 0xf;

	return lane < operational_lanes(port) ? lane : SHCA_NO_LANE;
}

u8 shca_lane_out(const struct shca_endpoint *sender, const struct shca_av *av)
{
	if (sender->qpn == SHCA_QPT_SMI)
		return SHCA_MANAGEMENT_LANE;
	return look_up(sender->port->sl_to_vl, shca_av_level(av), sender->port);
}

u8 shca_lane_in(const struct shca_endpoint *sender, const struct shca_endpoint *target, u8 lane,
		u8 level)
{
	const struct shca_port *input =
		sender->adapter ? sender->port->management.far_end : sender->port;
	const struct shca_port *output = target->port->management.far_end;

	if (lane >= SHCA_DATA_LANES || sender->port == target->port || !target->adapter)
		return lane;
	if (!input || !output)
		return 0;
	return look_up(
		sender->fabric->sw->sl_to_vl[output->management.number][input->management.number],
		level, output);
}

bool shca_lanes_may_discard(const struct shca_endpoint *sender, const struct shca_av *av,
			    const struct shca_endpoint *target)
{
	u8 level = shca_av_level(av);

	return (sender->fabric->wire.doubtful_levels >> level & 1) &&
	       (!target ||
		shca_lane_in(sender, target, shca_lane_out(sender, av), level) == SHCA_NO_LANE);
}

void shca_lanes_recount(struct shca_fabric *fabric)
{
	struct shca_adapter *adapter;
	u32 number, lanes = 0;

	shca_table_for_each(&fabric->adapters, number, adapter) {
		lanes = max_t(u32, lanes, operational_lanes(&adapter->port));
		if (lanes == SHCA_DATA_LANES)
			break;
	}
	shca_scheduler_set_lanes(&fabric->scheduler, lanes ?: SHCA_DATA_LANES);
}

/* A mask of the levels for which the table has no lane. */
static u16 discarded_levels(u64 table, const struct shca_port *port)
{
	u16 levels = 0;

	for (u32 level = 0; level < SHCA_SERVICE_LEVELS; level++)
		levels |= (look_up(table, level, port) == SHCA_NO_LANE) << level;
	return levels;
}

/* The direct path knows no lanes, so it must be asked for again if other levels are discarded. */
void shca_note_discards(struct shca_fabric *fabric, u16 changed_levels)
{
	fabric->wire.doubtful_levels |= changed_levels;
	if (changed_levels)
		shca_routes_changed(fabric);
}

static u16 port_discards(const struct shca_switch *sw, const struct shca_port *port)
{
	u32 number = port->management.number;
	u16 levels = 0;

	if (port != &sw->ports[number])
		return discarded_levels(port->sl_to_vl, port);
	for (u32 input = 0; input <= sw->port_count; input++)
		levels |= discarded_levels(sw->sl_to_vl[number][input], port);
	return levels;
}

void shca_port_set_lanes(struct shca_fabric *fabric, struct shca_port *port, u8 operational_vls)
{
	u16 before;

	if (!operational_vls || operational_vls == port->management.operational_vls)
		return;
	before = port_discards(fabric->sw, port);
	port->management.operational_vls = operational_vls;
	shca_note_discards(fabric, before | port_discards(fabric->sw, port));
	shca_lanes_recount(fabric);
}

u16 shca_sl_to_vl_replace(u64 *table, u64 new_table, const struct shca_port *port)
{
	u16 changed = discarded_levels(*table, port) ^ discarded_levels(new_table, port);

	*table = new_table;
	return changed;
}
