// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* SLtoVLMappingTable and VLArbitrationTable. */
#include "drivers/common/fabric/lanes.h"
#include "drivers/common/management/sma.h"

/* In the modifier of a switch's SLtoVLMappingTable, above the input port and the output port. */
#define ALL_OUTPUTS (1U << 16)
#define ALL_INPUTS (1U << 17)

/* The blocks of VLArbitrationTable. The second and the fourth are for longer tables. */
#define LOW_BLOCK 1
#define HIGH_BLOCK 3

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
		shca_note_discards(sw->fabric,
				   shca_sl_to_vl_replace(&call->home->sl_to_vl, table, call->home));
		return SHCA_MAD_OK;
	}
	if (inputs.last > sw->port_count || outputs.last > sw->port_count)
		return SHCA_MAD_BAD_VALUE;
	for (u32 out = outputs.first; out <= outputs.last; out++)
		for (u32 in = inputs.first; in <= inputs.last; in++)
			if (sw->sl_to_vl[out][in] != table)
				changed |= shca_sl_to_vl_replace(&sw->sl_to_vl[out][in], table,
								 &sw->ports[out]);
	shca_note_discards(sw->fabric, changed);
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
