// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Gives a datagram to each member of its group. */
#include "drivers/common/engine/internal.h"

static struct shca_mcast_group *find_group(const struct shca_qp *sender, const struct shca_av *av,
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

/* One member's loss is that member's to hear of, and not the sender's. */
static bool reaches(const struct shca_qp *sender, const struct shca_chunk *chunk,
		    struct shca_qp *member, struct shca_path *path)
{
	struct shca_cause cause = {};

	if (shca_route_to_member(sender, chunk->av, member, path, &cause) &&
	    shca_route_passes(sender->endpoint.adapter, &member->endpoint, 1, &cause))
		return true;
	shca_explain_arrival(member, sender, chunk, NULL, &cause);
	return false;
}

void shca_multicast_burst(struct shca_endpoint *from, const struct shca_burst *burst,
			  struct shca_cause *cause)
{
	const struct shca_qp *sender = shca_endpoint_qp(from);
	struct shca_mcast_group *group;
	struct shca_mcast_member *member;
	struct shca_path path;

	if (!shca_is_multicast(sender, &burst->av))
		return;
	group = find_group(sender, &burst->av, burst->dest_qpn, cause);
	if (!group)
		return;
	list_for_each_entry(member, &group->members, in_group)
		if (reaches(sender, &burst->chunk, member->qp, &path))
			shca_transit_copy_to(burst, from, &member->qp->endpoint);
}

enum shca_verdict shca_multicast(struct shca_qp *sender, const struct shca_send_wqe *wqe,
				 const struct shca_chunk *chunk, struct shca_cause *cause)
{
	const struct shca_origin origin = { .sender = sender,
					    .blocked_since = sender->sq.blocked_since };
	struct shca_mcast_group *group = find_group(sender, chunk->av, wqe->dest_qpn, cause);
	u64 deadline = shca_backend_now() + SHCA_TIME_SLICE;
	struct shca_chunk copy = *chunk, answer;
	struct shca_mcast_member *member;
	struct shca_path path;

	if (!group || !shca_route_passes(sender->endpoint.adapter, &sender->endpoint, 1, cause))
		return SHCA_DROPPED;

	copy.path = &path;
	list_for_each_entry(member, &group->members, in_group) {
		enum shca_verdict verdict;

		if (member->serial <= sender->sq.last_member ||
		    !reaches(sender, chunk, member->qp, &path))
			continue;
		verdict = shca_qp_deliver(member->qp, &origin, &copy, &answer, cause);
		if (verdict == SHCA_BLOCKED || verdict == SHCA_REQUESTER_COPY_ERROR)
			return verdict;
		sender->sq.last_member = member->serial;
		if (shca_backend_now() > deadline)
			return SHCA_BLOCKED;
	}
	return SHCA_ACK;
}
