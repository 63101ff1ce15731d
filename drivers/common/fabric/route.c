// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The way from one QP to another: addresses, the switch's tables, partitions and states. */
#include "drivers/common/fabric/route.h"
#include "drivers/common/fabric/cable.h"
#include "drivers/common/fabric/gateway.h"
#include "drivers/common/fabric/link.h"
#include "drivers/common/fabric/partition.h"
#include "drivers/common/verbs/log.h"

#define NO_ROUTE "the switch has no route to that LID"
#define NO_ROUTE_BACK "the switch has no route back to the sender's LID"

static const struct shca_port *port_of(const struct shca_qp *qp)
{
	return &shca_qp_context(qp)->adapter->port;
}

bool shca_port_can_send(const struct shca_port *port, const struct shca_av *av)
{
	return shca_av_is_valid(av, SHCA_PORTS, port->gid_table_length, port->ethernet) &&
	       (!av->global ||
		shca_av_suits_source(av, &port->gids[av->gid_index], port->ethernet));
}

/* A subnet manager removes the routes to a link that is down, which is the better explanation. */
static const char *why_no_route(const struct shca_adapter *from, const struct shca_adapter *to,
				const char *otherwise)
{
	return shca_cables_connect(from, to) ? otherwise : shca_cables_drop_reason(from, to);
}

/* Whether a vector of "from" leads to the port of "to". It is the peer's if the way is "back". */
static bool addresses(const struct shca_qp *from, const struct shca_av *av,
		      const struct shca_qp *to, bool back, struct shca_cause *cause)
{
	struct shca_adapter *source = shca_qp_context(from)->adapter;
	const struct shca_adapter *end = shca_qp_context(to)->adapter;
	const struct shca_port *port = &end->port;

	if (!port->ethernet && !shca_port_has_lid(port, av->dlid))
		return shca_cause_format(cause, shca_qp_context(from),
					 back ? "the peer QP answers to another LID" :
						"the peer QP is on an adapter with another LID",
					 "dlid is %u, not %u", av->dlid, port->lid);
	if (!port->ethernet && shca_switch_reach(source, av->dlid) != end)
		return shca_cause_format(cause, shca_qp_context(from),
					 back ? why_no_route(end, source, NO_ROUTE_BACK) :
						why_no_route(source, end, NO_ROUTE),
					 "dlid %u", av->dlid);
	if (av->global ? shca_port_find_gid(port, &av->dgid) < 0 : port->ethernet)
		return shca_cause_format(
			cause, shca_qp_context(from),
			back ? "the peer QP answers to a GID that the sender's port lacks" :
			       "the peer's port does not have that GID",
			"dgid " SHCA_GID_FORMAT, SHCA_GID_ARGS(&av->dgid));
	return true;
}

static bool can_leave(const struct shca_qp *sender, const struct shca_av *av,
		      struct shca_cause *cause)
{
	return shca_port_can_send(port_of(sender), av) ||
	       shca_cause_format(cause, shca_qp_context(sender), "the source GID has gone",
				 "sgid_index %u", av->gid_index);
}

static bool share_partition(const struct shca_qp *a, const struct shca_av *av,
			    const struct shca_qp *b, struct shca_cause *cause)
{
	const struct shca_passage passage = {
		.from = &shca_qp_context(a)->adapter->port,
		.to = &shca_qp_context(b)->adapter->port,
		.pkey = port_of(a)->pkeys[a->qpn == SHCA_QPT_GSI ?
						  av->pkey_index % SHCA_PKEY_TABLE_LENGTH :
						  a->attr.pkey_index],
		.src_qpn = a->qpn,
		.dest_qpn = b->qpn,
		.sl = av->sl & 0xf,
		.counts = cause,
	};
	u16 own = passage.to->pkeys[b->attr.pkey_index];
	const char *reason = shca_partition_drop_reason(&passage, own);

	return !reason || shca_cause_format(cause, shca_qp_context(b), reason, "0x%x and 0x%x",
					    passage.pkey, own);
}

bool shca_qp_is_receiving(const struct shca_qp *qp, struct shca_cause *cause)
{
	if (shca_qp_context(qp)->closing)
		return shca_cause_set(cause, "the peer has closed its device");
	switch (qp->attr.state) {
	case SHCA_QPS_RESET:
		return shca_cause_set(cause, "the peer QP is in RESET, not yet in RTR");
	case SHCA_QPS_INIT:
		return shca_cause_set(cause, "the peer QP is in INIT, not yet in RTR");
	case SHCA_QPS_ERR:
		return shca_cause_set(cause, "the peer QP is in ERR");
	default:
		return true;
	}
}

static bool is_connected_to(const struct shca_qp *qp, const struct shca_qp *sender,
			    struct shca_cause *cause)
{
	if (qp->attr.dest_qpn != sender->qpn)
		return shca_cause_format(cause, shca_qp_context(qp),
					 "the peer QP is connected to another QP",
					 "its dest_qp_num is %u", qp->attr.dest_qpn);
	return addresses(qp, &qp->attr.av, sender, true, cause);
}

static bool may_talk(const struct shca_qp *a, const struct shca_qp *b, struct shca_cause *cause)
{
	if (b->qpn == SHCA_QPT_SMI)
		return shca_cause_set(cause, "QP 0 talks only to QP 0");
	if (a->type != b->type || a->xrc_initiator != !!b->xrcd || b->xrc_initiator)
		return shca_cause_format(cause, shca_qp_context(b),
					 "the peer QP is of another type", "%s",
					 shca_qp_type_name(shca_qp_full_type(b)));
	return true;
}

static void lose_at_switch(const struct shca_context *context, u16 lid, struct shca_cause *cause)
{
	const struct shca_adapter *source = context->adapter, *adapter;
	struct shca_port *entry = shca_switch_port_of(source);
	const char *kind = "no adapter has that LID";
	u32 number;

	if (entry && shca_link_is_active(source) && cause)
		entry->management.relay_errors++;
	shca_table_for_each(&source->fabric->adapters, number, adapter)
		if (shca_port_has_lid(&adapter->port, lid))
			kind = why_no_route(source, adapter, NO_ROUTE);
	shca_cause_format(cause, context, kind, "dlid %u", lid);
}

/* Ethernet has no LIDs: the QP's number finds it, and the caller checks that it has the GID. */
static struct shca_qp *find_addressee(const struct shca_context *context, u16 lid, u32 qpn,
				      struct shca_cause *cause)
{
	struct shca_adapter *source = context->adapter;
	const struct shca_adapter *adapter =
		source->port.ethernet ? source : shca_switch_reach(source, lid);
	struct shca_qp *qp = adapter ? shca_adapter_qp(adapter, qpn) : NULL;

	if (!adapter)
		lose_at_switch(context, lid, cause);
	else if (!qp)
		shca_cause_set(
			cause,
			"the peer QP does not exist: it was destroyed, its process has ended, or the number is wrong");
	return qp;
}

static enum shca_network network_of(const struct shca_port *port, const struct shca_av *av)
{
	if (!port->ethernet || !shca_gid_index_is_roce_v2(av->gid_index))
		return SHCA_NETWORK_GRH;
	return shca_gid_is_ipv4(&port->gids[av->gid_index]) && shca_gid_is_ipv4(&av->dgid) ?
		       SHCA_NETWORK_IPV4 :
		       SHCA_NETWORK_IPV6;
}

struct shca_path shca_path_from(const struct shca_qp *sender, const struct shca_av *av)
{
	const struct shca_port *port = port_of(sender);
	enum shca_network network = network_of(port, av);

	return (struct shca_path){
		.sgid = port->gids[av->global ? av->gid_index : 0],
		.slid = port->ethernet ? 0 : shca_port_source_lid(port, av->path_bits),
		.sl = port->ethernet ? network : av->sl & 0xf,
		.network = network,
	};
}

static struct shca_path path_between(const struct shca_qp *sender, const struct shca_av *av,
				     const struct shca_qp *qp)
{
	struct shca_path path = shca_path_from(sender, av);

	path.pkey_index = qp->attr.pkey_index;
	path.path_bits = shca_port_path_bits(port_of(qp), av->dlid);
	return path;
}

/* An adapter gives its own members a copy, whatever the switch does. */
static bool is_replicated(const struct shca_qp *sender, const struct shca_av *av,
			  const struct shca_qp *member, struct shca_cause *cause)
{
	return port_of(sender) == port_of(member) ||
	       shca_switch_replicates(shca_qp_context(member)->adapter, av->dlid) ||
	       shca_cause_format(cause, shca_qp_context(sender),
				 "the member's port has not joined the group at the subnet manager",
				 "LID 0x%x", av->dlid);
}

bool shca_route_to_member(const struct shca_qp *sender, const struct shca_av *av,
			  const struct shca_qp *member, struct shca_path *path,
			  struct shca_cause *cause)
{
	if (!may_talk(sender, member, cause) || !shca_qp_is_receiving(member, cause) ||
	    !can_leave(sender, av, cause) || !is_replicated(sender, av, member, cause) ||
	    !share_partition(sender, av, member, cause))
		return false;
	*path = path_between(sender, av, member);
	return true;
}

/* A number on another host says nothing of the QP that has it here. */
static bool leaves_fabric(const struct shca_qp *sender, const struct shca_av *av,
			  struct shca_cause *cause)
{
	if (shca_goes_to_remote(sender, av)) {
		can_leave(sender, av, cause);
		return true;
	}
	if (!av->global || shca_gid_index_is_roce_v2(av->gid_index) ||
	    !shca_gid_is_remote(shca_qp_context(sender)->adapter, &av->dgid))
		return false;
	shca_cause_format(cause, shca_qp_context(sender),
			  "only a RoCE v2 GID, at an odd index, reaches other hosts",
			  "sgid_index is %u", av->gid_index);
	return true;
}

struct shca_qp *shca_route(const struct shca_qp *sender, const struct shca_av *ud_av, u32 ud_qpn,
			   struct shca_path *path, struct shca_cause *cause)
{
	bool connected = sender->type != SHCA_QPT_UD;
	const struct shca_av *av = connected ? &sender->attr.av : ud_av;
	struct shca_qp *qp;

	if (leaves_fabric(sender, av, cause))
		return NULL;
	qp = find_addressee(shca_qp_context(sender), av->dlid,
			    connected ? sender->attr.dest_qpn : ud_qpn, cause);
	if (!qp || !may_talk(sender, qp, cause) || !shca_qp_is_receiving(qp, cause) ||
	    !can_leave(sender, av, cause) || !addresses(sender, av, qp, false, cause) ||
	    !share_partition(sender, av, qp, cause))
		return NULL;
	if (connected && !is_connected_to(qp, sender, cause))
		return NULL;

	*path = path_between(sender, av, qp);
	return qp;
}
