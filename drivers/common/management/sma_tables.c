// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A port's tables of GUIDs and of P_Keys, each of which is one block. */
#include "drivers/common/fabric/link.h"
#include "drivers/common/management/sma.h"

_Static_assert(SHCA_GID_TABLE_LENGTH * sizeof(__be64) <= SHCA_SMP_DATA_SIZE, "one block");
_Static_assert(SHCA_PKEY_TABLE_LENGTH * sizeof(__be16) <= SHCA_SMP_DATA_SIZE, "one block");

static enum shca_mad_status finish_set(const struct shca_mad_call *call, bool changed, u32 event)
{
	if (changed)
		shca_routes_changed(call->sw->fabric);
	if (changed && call->adapter)
		shca_port_announce(call->adapter, event);
	return SHCA_MAD_OK;
}

enum shca_mad_status shca_get_guid_info(const struct shca_mad_call *call)
{
	__be64 *guids = call->out;

	if (call->modifier)
		return SHCA_MAD_BAD_VALUE;
	for (int i = 0; i < call->home->gid_table_length; i++)
		guids[i] = call->home->gids[i].guid;
	return SHCA_MAD_OK;
}

/* The first is the port's own, and cannot change. */
enum shca_mad_status shca_set_guid_info(const struct shca_mad_call *call)
{
	struct shca_gid *gids = call->home->gids;
	const __be64 *guids = call->in;
	bool changed = false;

	if (call->modifier)
		return SHCA_MAD_BAD_VALUE;
	for (int i = 1; i < call->home->gid_table_length; i++) {
		changed |= gids[i].guid != guids[i];
		gids[i] = (struct shca_gid){ guids[i] ? gids[0].prefix : 0, guids[i] };
	}
	return finish_set(call, changed, SHCA_PORT_EVENT_GID);
}

/* The modifier has the block, and above that a port's number, which only the switch reads. */
static struct shca_port *owner_of_pkeys(const struct shca_mad_call *call)
{
	if (call->modifier & 0xffff)
		return NULL;
	return call->adapter ? call->home : shca_call_port(call, call->modifier >> 16);
}

enum shca_mad_status shca_get_pkey_table(const struct shca_mad_call *call)
{
	const struct shca_port *port = owner_of_pkeys(call);
	__be16 *pkeys = call->out;

	if (!port)
		return SHCA_MAD_BAD_VALUE;
	for (int i = 0; i < port->pkey_table_length; i++)
		pkeys[i] = cpu_to_be16(port->pkeys[i]);
	return SHCA_MAD_OK;
}

enum shca_mad_status shca_set_pkey_table(const struct shca_mad_call *call)
{
	struct shca_port *port = owner_of_pkeys(call);
	const __be16 *pkeys = call->in;
	bool changed = false;

	if (!port)
		return SHCA_MAD_BAD_VALUE;
	for (int i = 0; i < port->pkey_table_length; i++) {
		changed |= port->pkeys[i] != be16_to_cpu(pkeys[i]);
		port->pkeys[i] = be16_to_cpu(pkeys[i]);
	}
	return finish_set(call, changed, SHCA_PORT_EVENT_PKEY);
}
