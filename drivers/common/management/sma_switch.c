// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* SwitchInfo and the forwarding tables. A new route ends no link, since none can depend on it. */
#include "drivers/common/management/attributes.h"
#include "drivers/common/management/sma.h"

#define LIFETIME_SHIFT 3
#define LIDS_PER_BLOCK SHCA_SMP_DATA_SIZE
#define MASKS_PER_BLOCK (SHCA_SMP_DATA_SIZE / sizeof(__be16))
#define MULTICAST_BLOCK_MASK 0x1ff
#define POSITION_SHIFT 28

enum shca_mad_status shca_get_switch_info(const struct shca_mad_call *call)
{
	struct shca_switch_info *info = call->out;
	const struct shca_switch *sw = call->sw;

	info->linear_cap = cpu_to_be16(SHCA_UNICAST_LIDS);
	info->multicast_cap = cpu_to_be16(SHCA_MULTICAST_LIDS);
	info->linear_top = cpu_to_be16(sw->linear_top);
	memcpy(info->default_ports, sw->default_ports, sizeof(info->default_ports));
	info->lifetime_and_flags = sw->lifetime << LIFETIME_SHIFT |
				   (sw->port_state_changed ? SHCA_PORT_STATE_CHANGE : 0);
	info->partition_cap = cpu_to_be16(SHCA_PKEY_TABLE_LENGTH);
	info->caps = SHCA_CAN_ENFORCE_BOTH_WAYS;
	return SHCA_MAD_OK;
}

enum shca_mad_status shca_set_switch_info(const struct shca_mad_call *call)
{
	const struct shca_switch_info *info = call->in;
	u16 top = be16_to_cpu(info->linear_top);
	struct shca_switch *sw = call->sw;

	if (top >= SHCA_UNICAST_LIDS)
		return SHCA_MAD_BAD_VALUE;
	if (top < sw->linear_top)
		shca_routes_changed(sw->fabric);
	sw->linear_top = top;
	memcpy(sw->default_ports, info->default_ports, sizeof(sw->default_ports));
	sw->lifetime = info->lifetime_and_flags >> LIFETIME_SHIFT;
	if (info->lifetime_and_flags & SHCA_PORT_STATE_CHANGE)
		sw->port_state_changed = false;
	return SHCA_MAD_OK;
}

static u8 *linear_block(const struct shca_mad_call *call)
{
	if (call->modifier >= SHCA_UNICAST_LIDS / LIDS_PER_BLOCK)
		return NULL;
	return &call->sw->linear[(size_t)call->modifier * LIDS_PER_BLOCK];
}

enum shca_mad_status shca_get_linear_table(const struct shca_mad_call *call)
{
	const u8 *block = linear_block(call);

	if (!block)
		return SHCA_MAD_BAD_VALUE;
	memcpy(call->out, block, LIDS_PER_BLOCK);
	return SHCA_MAD_OK;
}

enum shca_mad_status shca_set_linear_table(const struct shca_mad_call *call)
{
	const u8 *ports = call->in;
	u8 *block = linear_block(call);
	bool withdraws = false;

	if (!block)
		return SHCA_MAD_BAD_VALUE;
	for (int i = 0; i < LIDS_PER_BLOCK; i++) {
		withdraws |= block[i] != SHCA_NO_ROUTE && block[i] != ports[i];
		block[i] = ports[i];
	}
	if (withdraws)
		shca_routes_changed(call->sw->fabric);
	return SHCA_MAD_OK;
}

/* A block has one mask of ports for each of its LIDs. The modifier's position says which. */
static u16 *multicast_mask(const struct shca_mad_call *call, u32 entry)
{
	u32 index = (call->modifier & MULTICAST_BLOCK_MASK) * MASKS_PER_BLOCK + entry;
	u32 position = call->modifier >> POSITION_SHIFT;

	if (index >= SHCA_MULTICAST_LIDS || position * SHCA_PORTS_PER_MASK > call->sw->port_count)
		return NULL;
	return &call->sw->multicast[index][position];
}

enum shca_mad_status shca_get_multicast_table(const struct shca_mad_call *call)
{
	__be16 *masks = call->out;

	for (u32 i = 0; i < MASKS_PER_BLOCK; i++) {
		const u16 *mask = multicast_mask(call, i);

		if (!mask)
			return SHCA_MAD_BAD_VALUE;
		masks[i] = cpu_to_be16(*mask);
	}
	return SHCA_MAD_OK;
}

enum shca_mad_status shca_set_multicast_table(const struct shca_mad_call *call)
{
	const __be16 *masks = call->in;
	bool withdraws = false;

	for (u32 i = 0; i < MASKS_PER_BLOCK; i++) {
		u16 *mask = multicast_mask(call, i);

		if (!mask)
			return SHCA_MAD_BAD_VALUE;
		withdraws |= *mask & ~be16_to_cpu(masks[i]);
		*mask = be16_to_cpu(masks[i]);
	}
	if (withdraws)
		shca_routes_changed(call->sw->fabric);
	return SHCA_MAD_OK;
}
