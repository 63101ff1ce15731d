// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Which QP takes a packet: the fabric finds the way, and the QP's type and state do the rest. */
#include "drivers/common/engine/internal.h"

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

/* Ethernet has no LIDs: the QP's number finds it, and the caller checks that it has the GID. */
static struct shca_qp *find_addressee(const struct shca_endpoint *sender, u16 lid, u32 qpn,
				      struct shca_cause *cause)
{
	const struct shca_adapter *adapter =
		sender->port->ethernet ? sender->adapter : shca_route_by_lid(sender, lid, cause);
	struct shca_qp *qp = adapter ? shca_adapter_qp(adapter, qpn) : NULL;

	if (adapter && !qp)
		shca_cause_set(
			cause,
			"the peer QP does not exist: it was destroyed, its process has ended, or the number is wrong");
	return qp;
}

static struct shca_path path_between(const struct shca_qp *sender, const struct shca_av *av,
				     const struct shca_qp *qp)
{
	struct shca_path path = shca_path_from(&sender->endpoint, av);

	shca_path_arrive(&path, &qp->endpoint, av->dlid, shca_pkey_from(&sender->endpoint, av));
	return path;
}

bool shca_route_to_member(const struct shca_qp *sender, const struct shca_av *av,
			  const struct shca_qp *member, struct shca_path *path,
			  struct shca_cause *cause)
{
	if (!may_talk(sender, member, cause) || !shca_qp_is_receiving(member, cause) ||
	    !shca_route_check_member(&sender->endpoint, av, &member->endpoint, cause))
		return false;
	*path = path_between(sender, av, member);
	return true;
}

struct shca_mcast_group *shca_route_to_group(const struct shca_qp *sender, const struct shca_av *av,
					     u32 dest_qpn, struct shca_cause *cause)
{
	struct shca_mcast_group *group = shca_mcast_find(sender, &av->dgid, av->dlid);

	if (!av->global)
		shca_cause_set(cause, "its address handle has no GRH");
	else if (dest_qpn != SHCA_MULTICAST_QPN)
		shca_cause_format(cause, shca_qp_context(sender), "its remote_qpn is not 0xffffff",
				  "it is 0x%x", dest_qpn);
	else if (!group)
		shca_cause_format(cause, shca_qp_context(sender), "no QP is attached to the group",
				  SHCA_GID_FORMAT " with LID 0x%x", SHCA_GID_ARGS(&av->dgid),
				  av->dlid);
	else
		return group;
	return NULL;
}

struct shca_qp *shca_route_to_next_member(const struct shca_qp *sender,
					  const struct shca_grant_req *req, struct shca_path *path,
					  u64 *serial)
{
	struct shca_mcast_group *group = shca_route_to_group(sender, &req->av, req->dest_qpn, NULL);
	struct shca_mcast_member *member;

	if (!group)
		return NULL;
	list_for_each_entry(member, &group->members, in_group) {
		if (member->serial <= req->last_member)
			continue;
		*serial = member->in_group.next == &group->members ? 0 : member->serial;
		return shca_route_to_member(sender, &req->av, member->qp, path, NULL) ? member->qp :
											NULL;
	}
	return NULL;
}

/* A number on another host says nothing of the QP that has it here. */
static bool leaves_fabric(const struct shca_qp *sender, const struct shca_av *av,
			  struct shca_cause *cause)
{
	if (shca_goes_to_remote(&sender->endpoint, av)) {
		shca_route_can_leave(&sender->endpoint, av, cause);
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

static bool is_connected_to(const struct shca_qp *qp, const struct shca_qp *sender,
			    struct shca_cause *cause)
{
	if (qp->attr.dest_qpn != sender->qpn)
		return shca_cause_format(cause, shca_qp_context(qp),
					 "the peer QP is connected to another QP",
					 "its dest_qp_num is %u", qp->attr.dest_qpn);
	return shca_route_check_return(&sender->endpoint, &qp->endpoint, cause);
}

struct shca_qp *shca_route(const struct shca_qp *sender, const struct shca_av *ud_av, u32 ud_qpn,
			   struct shca_path *path, struct shca_cause *cause)
{
	bool connected = sender->type != SHCA_QPT_UD;
	const struct shca_av *av = connected ? &sender->attr.av : ud_av;
	struct shca_qp *qp;

	if (leaves_fabric(sender, av, cause))
		return NULL;
	qp = find_addressee(&sender->endpoint, av->dlid, connected ? sender->attr.dest_qpn : ud_qpn,
			    cause);
	if (!qp || !may_talk(sender, qp, cause) || !shca_qp_is_receiving(qp, cause) ||
	    !shca_route_check(&sender->endpoint, av, &qp->endpoint, cause) ||
	    (connected && !is_connected_to(qp, sender, cause)))
		return NULL;
	*path = path_between(sender, av, qp);
	return qp;
}
