// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/common/fabric/lanes.h"

#include "drivers/common/verbs/override.h"

/* In the modifier of a switch's SLtoVLMappingTable, above the input port and the output port. */
#define ALL_OUTPUTS (1U << 16)
#define ALL_INPUTS (1U << 17)

/* The blocks of VLArbitrationTable. The second and the fourth are for longer tables. */
#define LOW_BLOCK 1
#define HIGH_BLOCK 3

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

u8 shca_lane_out(const struct shca_qp *sender, const struct shca_av *av)
{
	const struct shca_port *port = &shca_qp_context(sender)->adapter->port;

	return look_up(port->sl_to_vl, shca_av_level(av), port);
}

u8 shca_lane_in(const struct shca_adapter *from, const struct shca_adapter *to, u8 lane, u8 level)
{
	const struct shca_port *input = shca_switch_port_of(from);
	const struct shca_port *output = shca_switch_port_of(to);

	if (lane == SHCA_NO_LANE || from == to)
		return lane;
	if (!input || !output)
		return 0;
	return look_up(
		to->fabric->sw->sl_to_vl[output->management.number][input->management.number],
		level, output);
}

bool shca_lanes_may_discard(const struct shca_qp *sender, const struct shca_av *av,
			    const struct shca_qp *target)
{
	const struct shca_adapter *from = shca_qp_context(sender)->adapter;
	u8 lane;

	if (!(from->fabric->wire.doubtful_levels >> shca_av_level(av) & 1))
		return false;
	if (!target)
		return true;
	lane = shca_lane_out(sender, av);
	return shca_lane_in(from, shca_qp_context(target)->adapter, lane, shca_av_level(av)) ==
	       SHCA_NO_LANE;
}

void shca_qp_steer(struct shca_qp *qp, const struct shca_av *av)
{
	u8 lane = qp->qpn == SHCA_QPT_SMI ? SHCA_MANAGEMENT_LANE :
					    shca_lane_out(qp, av) % SHCA_DATA_LANES;

	qp->sq.task.key = qp->flush_task.key = qp->rc.timer.key = shca_scheduler_key(lane, qp->qpn);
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
static void note_discards(struct shca_fabric *fabric, u16 changed_levels)
{
	fabric->wire.doubtful_levels |= changed_levels;
	if (changed_levels)
		shca_overrides_changed(fabric);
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
	note_discards(fabric, before | port_discards(fabric->sw, port));
	shca_lanes_recount(fabric);
}

/* Returns the levels that are discarded now and were not, or the other way round. */
static u16 replace(u64 *table, u64 new_table, const struct shca_port *port)
{
	u16 changed = discarded_levels(*table, port) ^ discarded_levels(new_table, port);

	*table = new_table;
	return changed;
}

struct port_range {
	u32 first, last;
};

static struct port_range named_ports(const struct shca_mad_call *call, u32 shift, u32 all)
{
	u32 number = call->modifier >> shift & 0xff;

	return call->modifier & all ? (struct port_range){ 0, call->sw->port_count } :
				      (struct port_range){ number, number };
}

enum shca_mad_status shca_get_sl_to_vl(const struct shca_mad_call *call)
{
	struct port_range inputs = named_ports(call, 8, ALL_INPUTS);
	struct port_range outputs = named_ports(call, 0, ALL_OUTPUTS);
	__be64 *table = call->out;

	if (call->adapter)
		*table = cpu_to_be64(call->home->sl_to_vl);
	else if (inputs.last > call->sw->port_count || outputs.last > call->sw->port_count)
		return SHCA_MAD_BAD_VALUE;
	else
		*table = cpu_to_be64(call->sw->sl_to_vl[outputs.last][inputs.last]);
	return SHCA_MAD_OK;
}

enum shca_mad_status shca_set_sl_to_vl(const struct shca_mad_call *call)
{
	struct port_range inputs = named_ports(call, 8, ALL_INPUTS);
	struct port_range outputs = named_ports(call, 0, ALL_OUTPUTS);
	u64 table = be64_to_cpu(*(const __be64 *)call->in);
	struct shca_switch *sw = call->sw;
	u16 changed = 0;

	if (call->adapter) {
		note_discards(sw->fabric, replace(&call->home->sl_to_vl, table, call->home));
		return SHCA_MAD_OK;
	}
	if (inputs.last > sw->port_count || outputs.last > sw->port_count)
		return SHCA_MAD_BAD_VALUE;
	for (u32 out = outputs.first; out <= outputs.last; out++)
		for (u32 in = inputs.first; in <= inputs.last; in++)
			if (sw->sl_to_vl[out][in] != table)
				changed |= replace(&sw->sl_to_vl[out][in], table, &sw->ports[out]);
	note_discards(sw->fabric, changed);
	return SHCA_MAD_OK;
}

/* Returns NULL if the modifier names no table. An adapter has only one port to name. */
static struct shca_arbiter *named_arbiter(const struct shca_mad_call *call,
					  enum shca_priority *priority)
{
	struct shca_port *port =
		call->adapter ? call->home : shca_call_port(call, call->modifier & 0xffff);
	u32 block = call->modifier >> 16;

	*priority = block == HIGH_BLOCK ? SHCA_HIGH_PRIORITY : SHCA_LOW_PRIORITY;
	return port && (block == LOW_BLOCK || block == HIGH_BLOCK) ? &port->arbiter : NULL;
}

enum shca_mad_status shca_get_vl_arbitration(const struct shca_mad_call *call)
{
	enum shca_priority priority;
	const struct shca_arbiter *arbiter = named_arbiter(call, &priority);

	if (!arbiter)
		return SHCA_MAD_BAD_VALUE;
	memcpy(call->out, arbiter->tables[priority].entries, sizeof(arbiter->tables->entries));
	return SHCA_MAD_OK;
}

enum shca_mad_status shca_set_vl_arbitration(const struct shca_mad_call *call)
{
	struct shca_arbitration_entry entries[SHCA_ARBITRATION_ENTRIES];
	enum shca_priority priority;
	struct shca_arbiter *arbiter = named_arbiter(call, &priority);

	if (!arbiter)
		return SHCA_MAD_BAD_VALUE;
	memcpy(entries, call->in, sizeof(entries));
	for (u32 i = 0; i < SHCA_ARBITRATION_ENTRIES; i++)
		entries[i].lane %= SHCA_LANES;
	shca_arbiter_set_table(arbiter, priority, entries);
	return SHCA_MAD_OK;
}
