// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/common/fabric/partition.h"

#include "drivers/common/management/trap.h"

int shca_port_match_pkey(const struct shca_port *port, u16 pkey)
{
	int found = -ENOENT;

	for (int i = 0; i < port->pkey_table_length; i++) {
		if (!shca_pkeys_match(port->pkeys[i], pkey))
			continue;
		if (port->pkeys[i] & SHCA_PKEY_FULL_MEMBER)
			return i;
		found = i;
	}
	return found;
}

/* A sender may claim less than the table gives it, but not more. */
static bool may_claim(const struct shca_port *port, u16 pkey)
{
	for (int i = 0; i < port->pkey_table_length; i++)
		if (shca_pkeys_name_one_partition(port->pkeys[i], pkey) && port->pkeys[i] >= pkey)
			return true;
	return false;
}

static const char *switch_drop_reason(const struct shca_passage *passage)
{
	struct shca_port *in = passage->from->management.far_end;
	struct shca_port *out = passage->to->management.far_end;

	if (in && in->management.enforces_inbound && !may_claim(in, passage->pkey)) {
		in->management.inbound_violations += passage->counts;
		return "the switch does not let the sender's port use that P_Key";
	}
	if (out && out->management.enforces_outbound &&
	    shca_port_match_pkey(out, passage->pkey) < 0) {
		out->management.outbound_violations += passage->counts;
		return may_claim(out, passage->pkey) ?
			       "the switch keeps two limited members of a partition apart" :
			       "the switch does not have the peer's port in that partition";
	}
	return NULL;
}

const char *shca_partition_drop_reason(const struct shca_passage *passage, u16 own_pkey)
{
	const char *reason = passage->from == passage->to ? NULL : switch_drop_reason(passage);

	if (reason || shca_pkeys_match(passage->pkey, own_pkey))
		return reason;
	if (passage->counts) {
		passage->to->management.pkey_violations++;
		shca_trap_bad_pkey(passage);
	}
	return shca_pkeys_name_one_partition(passage->pkey, own_pkey) ?
		       "both P_Keys are those of limited members" :
		       "the P_Keys do not match";
}
