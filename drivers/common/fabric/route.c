// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/common/fabric/route.h"

#define NO_ROUTE "the switch has no route to that LID"
#define NO_ROUTE_BACK "the switch has no route back to the sender's LID"

/* ---- The sender ---- */

bool shca_route_can_leave(const struct shca_endpoint *sender, const struct shca_av *av,
			  struct shca_cause *cause)
{
	const struct shca_port *port = sender->port;

	if (shca_av_is_valid(av, SHCA_PORTS, port->gid_table_length, port->ethernet) &&
	    (!av->global || shca_av_suits_source(av, &port->gids[av->gid_index], port->ethernet)))
		return true;
	return shca_cause_format(cause, sender->owner, "the source GID has gone", "sgid_index %u",
				 av->gid_index);
}

static enum shca_network network_of(const struct shca_port *port, const struct shca_av *av)
{
	if (!port->ethernet || !shca_gid_index_is_roce_v2(av->gid_index))
		return SHCA_NETWORK_GRH;
	return shca_gid_is_ipv4(&port->gids[av->gid_index]) && shca_gid_is_ipv4(&av->dgid) ?
		       SHCA_NETWORK_IPV4 :
		       SHCA_NETWORK_IPV6;
}

struct shca_path shca_path_from(const struct shca_endpoint *sender, const struct shca_av *av)
{
	const struct shca_port *port = sender->port;
	enum shca_network network = network_of(port, av);

	return (struct shca_path){
		.sgid = port->gids[av->global ? av->gid_index : 0],
		.slid = port->ethernet ? 0 : shca_port_source_lid(port, av->path_bits),
		.sl = port->ethernet ? network : av->sl & 0xf,
		.network = network,
	};
}

u16 shca_pkey_from(const struct shca_endpoint *sender, const struct shca_av *av)
{
	u16 index = shca_qpn_is_management(sender->qpn) ? av->pkey_index : sender->pkey_index;

	return sender->port->pkeys[index % SHCA_PKEY_TABLE_LENGTH];
}

int shca_port_find_gid(const struct shca_port *port, const struct shca_gid *gid)
{
	if (shca_gid_is_empty(gid))
		return -ENOENT;
	for (int i = 0; i < port->gid_table_length; i++)
		if (shca_gid_equal(gid, &port->gids[i]))
			return i;
	return -ENOENT;
}

bool shca_gid_is_remote(const struct shca_adapter *adapter, const struct shca_gid *gid)
{
	const struct shca_adapter *other;
	u32 number;

	if (!adapter->gateway.carrier || shca_gid_is_empty(gid) || shca_gid_is_multicast(gid, true))
		return false;
	shca_table_for_each(&adapter->fabric->adapters, number, other)
		if (shca_port_find_gid(&other->port, gid) >= 0)
			return false;
	return true;
}

bool shca_av_is_remote(const struct shca_adapter *adapter, const struct shca_av *av)
{
	return av->global && shca_gid_index_is_roce_v2(av->gid_index) &&
	       shca_gid_is_remote(adapter, &av->dgid);
}

/* ---- Links ---- */

bool shca_cables_are_cut(const struct shca_adapter *a, const struct shca_adapter *b)
{
	return shca_table_find(&a->cable.cuts, b->number);
}

bool shca_cables_connect(const struct shca_adapter *from, const struct shca_adapter *to)
{
	return shca_link_is_active(from) && shca_link_is_active(to) &&
	       !shca_cables_are_cut(from, to);
}

static bool is_left_out(const struct shca_adapter *adapter)
{
	return !adapter->port.ethernet && !shca_switch_port_of(adapter) &&
	       adapter->fabric->sw->managers;
}

const char *shca_cables_drop_reason(const struct shca_adapter *from, const struct shca_adapter *to)
{
	if (is_left_out(from) || is_left_out(to))
		return "the switch has no port for one of the adapters, and a subnet manager runs";
	if (!shca_cable_is_up(from))
		return "the sender's link is down";
	if (!shca_cable_is_up(to))
		return "the receiver's link is down";
	if (!shca_link_is_active(from))
		return "the subnet manager has not activated the sender's link";
	if (!shca_link_is_active(to))
		return "the subnet manager has not activated the receiver's link";
	return "the two adapters are cut off from each other";
}

bool shca_route_passes(struct shca_adapter *from, const struct shca_endpoint *target, u32 packets,
		       struct shca_cause *cause)
{
	struct shca_adapter *to = target->adapter ?: from;
	/* Subnet management is what makes a link active. */
	bool (*carries)(const struct shca_adapter *adapter) =
		target->qpn == SHCA_QPT_SMI ? shca_cable_is_up : shca_link_is_active;

	/* The switch needs no link to reach itself. */
	if (!to)
		return true;
	from = from ?: to;
	if (carries(from) && carries(to) && !shca_cables_are_cut(from, to))
		return true;
	(carries(from) && !carries(to) ? to : from)->port.discards += packets;
	return shca_cause_set(cause, shca_cables_drop_reason(from, to));
}

/* ---- Partitions ---- */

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

static const char *switch_refusal(const struct shca_port *from, const struct shca_port *to,
				  u16 pkey, bool counts)
{
	struct shca_port *in = from->management.far_end, *out = to->management.far_end;

	if (in && in->management.enforces_inbound && !may_claim(in, pkey)) {
		in->management.inbound_violations += counts;
		return "the switch does not let the sender's port use that P_Key";
	}
	if (out && out->management.enforces_outbound && shca_port_match_pkey(out, pkey) < 0) {
		out->management.outbound_violations += counts;
		return may_claim(out, pkey) ?
			       "the switch keeps two limited members of a partition apart" :
			       "the switch does not have the peer's port in that partition";
	}
	return NULL;
}

static u16 pkey_index_at(const struct shca_endpoint *target, u16 pkey)
{
	if (target->qpn == SHCA_QPT_GSI)
		return max_t(int, shca_port_match_pkey(target->port, pkey), 0);
	return target->pkey_index;
}

static bool share_partition(const struct shca_endpoint *sender, const struct shca_av *av,
			    const struct shca_endpoint *target, struct shca_cause *cause)
{
	u16 pkey = shca_pkey_from(sender, av),
	    own = target->port->pkeys[pkey_index_at(target, pkey)];
	const char *reason = NULL;

	if (target->qpn == SHCA_QPT_SMI)
		return true;
	if (sender->port != target->port)
		reason = switch_refusal(sender->port, target->port, pkey, cause);
	if (!reason && !shca_pkeys_match(pkey, own)) {
		reason = shca_pkeys_name_one_partition(pkey, own) ?
				 "both P_Keys are those of limited members" :
				 "the P_Keys do not match";
		if (cause) {
			target->port->management.pkey_violations++;
			shca_trap_bad_pkey(sender, target, pkey, av->sl & 0xf);
		}
	}
	return !reason ||
	       shca_cause_format(cause, target->owner, reason, "0x%x and 0x%x", pkey, own);
}

/* ---- Addresses ---- */

/* A subnet manager removes the routes to a link that is down, which is the better explanation. */
static const char *why_no_route(const struct shca_adapter *from, const struct shca_adapter *to,
				const char *otherwise)
{
	return !from || shca_cables_connect(from, to) ? otherwise :
							shca_cables_drop_reason(from, to);
}

static struct shca_adapter *reach(const struct shca_endpoint *sender, u16 lid)
{
	return sender->adapter ? shca_switch_reach(sender->adapter, lid) :
				 shca_switch_forward(sender->fabric->sw, lid);
}

struct shca_adapter *shca_route_by_lid(const struct shca_endpoint *sender, u16 lid,
				       struct shca_cause *cause)
{
	struct shca_port *entry =
		sender->adapter ? shca_switch_port_of(sender->adapter) : sender->port;
	struct shca_adapter *adapter = reach(sender, lid);
	const char *text = "no adapter has that LID";
	u32 number;

	if (adapter || !cause)
		return adapter;
	if (entry && entry->state == SHCA_PORT_ACTIVE && sender->port->state == SHCA_PORT_ACTIVE)
		entry->management.relay_errors++;
	shca_table_for_each(&sender->fabric->adapters, number, adapter)
		if (shca_port_has_lid(&adapter->port, lid))
			text = why_no_route(sender->adapter, adapter, NO_ROUTE);
	shca_cause_format(cause, sender->owner, text, "dlid %u", lid);
	return NULL;
}

/* Whether a vector of "from" leads to the port of "to". It is the peer's if the way is "back". */
static bool addresses(const struct shca_endpoint *from, const struct shca_av *av,
		      const struct shca_endpoint *to, bool back, struct shca_cause *cause)
{
	const struct shca_port *port = to->port;

	if (!port->ethernet && !shca_port_has_lid(port, av->dlid))
		return shca_cause_format(cause, from->owner,
					 back ? "the peer QP answers to another LID" :
						"the peer QP is on an adapter with another LID",
					 "dlid is %u, not %u", av->dlid, port->lid);
	if (!port->ethernet && to->adapter && reach(from, av->dlid) != to->adapter)
		return shca_cause_format(
			cause, from->owner,
			back ? why_no_route(to->adapter, from->adapter, NO_ROUTE_BACK) :
			       why_no_route(from->adapter, to->adapter, NO_ROUTE),
			"dlid %u", av->dlid);
	if (av->global ? shca_port_find_gid(port, &av->dgid) < 0 : port->ethernet)
		return shca_cause_format(
			cause, from->owner,
			back ? "the peer QP answers to a GID that the sender's port lacks" :
			       "the peer's port does not have that GID",
			"dgid " SHCA_GID_FORMAT, SHCA_GID_ARGS(&av->dgid));
	return true;
}

bool shca_route_check(const struct shca_endpoint *sender, const struct shca_av *av,
		      const struct shca_endpoint *target, struct shca_cause *cause)
{
	return shca_route_can_leave(sender, av, cause) &&
	       addresses(sender, av, target, false, cause) &&
	       share_partition(sender, av, target, cause);
}

bool shca_route_check_member(const struct shca_endpoint *sender, const struct shca_av *av,
			     const struct shca_endpoint *member, struct shca_cause *cause)
{
	if (!shca_route_can_leave(sender, av, cause))
		return false;
	/* An adapter gives its own members a copy, whatever the switch does. */
	if (sender->port != member->port && !shca_switch_replicates(member->adapter, av->dlid))
		return shca_cause_format(
			cause, sender->owner,
			"the member's port has not joined the group at the subnet manager",
			"LID 0x%x", av->dlid);
	return share_partition(sender, av, member, cause);
}

bool shca_route_check_return(const struct shca_endpoint *sender, const struct shca_endpoint *target,
			     struct shca_cause *cause)
{
	if (!addresses(target, target->av, sender, true, cause))
		return false;
	if (!shca_endpoint_is_reliable(target) ||
	    share_partition(target, target->av, sender, cause))
		return true;
	if (cause)
		cause->text = "the switch does not pass the P_Key of the peer's answers";
	return false;
}

void shca_path_arrive(struct shca_path *path, const struct shca_endpoint *target, u16 dlid,
		      u16 pkey)
{
	path->pkey_index = pkey_index_at(target, pkey);
	path->path_bits = shca_port_path_bits(target->port, dlid);
}
