// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Gives a datagram to each member of its group. */
#include "drivers/common/engine/internal.h"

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
	group = shca_route_to_group(sender, &burst->av, burst->dest_qpn, cause);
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
	struct shca_mcast_group *group =
		shca_route_to_group(sender, chunk->av, wqe->dest_qpn, cause);
	u64 deadline = shca_backend_now() + SHCA_TIME_SLICE;
	struct shca_chunk copy = *chunk, answer;
	struct shca_mcast_member *member;
	struct shca_path path;

	if (!group || !shca_route_passes(sender->endpoint.adapter, &sender->endpoint, 1, cause))
		return SHCA_DROPPED;

	copy.path = &path;
	list_for_each_entry(member, &group->members, in_group) {
		enum shca_verdict verdict;

		if (member->serial <= sender->requester.last_member ||
		    !reaches(sender, chunk, member->qp, &path))
			continue;
		verdict = shca_qp_deliver(member->qp, &origin, &copy, &answer, cause);
		if (verdict == SHCA_BLOCKED || verdict == SHCA_REQUESTER_COPY_ERROR)
			return verdict;
		sender->requester.last_member = member->serial;
		if (shca_backend_now() > deadline)
			return SHCA_BLOCKED;
	}
	return SHCA_ACK;
}
