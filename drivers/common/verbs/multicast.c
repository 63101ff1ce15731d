// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Multicast groups. The switch sends a group's datagrams to every port that has a member. */
#include "drivers/common/verbs/multicast.h"
#include "drivers/common/engine/receiver.h"
#include "drivers/common/engine/report.h"
#include "drivers/common/fabric/route.h"
#include "drivers/common/fabric/transit.h"
#include "drivers/common/verbs/log.h"
#include "transport/explain/checks.h"
#include "util/random.h"

struct group {
	struct list_head in_fabric;
	struct list_head members; /* in the order of their serial numbers */
	u32 count;
	struct shca_gid mgid;
	u16 mlid;
};

struct member {
	struct list_head in_group;
	struct shca_range in_qp;
	struct group *group;
	struct shca_qp *qp;
	u64 serial;
};

static struct shca_fabric *fabric_of(const struct shca_qp *qp)
{
	return shca_fabric_of(shca_qp_context(qp));
}

static bool is_on_ethernet(const struct shca_qp *qp)
{
	return shca_qp_context(qp)->adapter->port.ethernet;
}

/*
 * On Ethernet a LID means nothing, and some programs keep a UDP port in its place. QP 0 has the
 * highest LID for directed routes.
 */
bool shca_is_multicast(const struct shca_qp *sender, const struct shca_av *av)
{
	if (sender->type != SHCA_QPT_UD || sender->qpn == SHCA_QPT_SMI)
		return false;
	return is_on_ethernet(sender) ? shca_gid_is_multicast(&av->dgid, true) :
					av->dlid >= SHCA_FIRST_MULTICAST_LID;
}

static struct list_head *bucket_of(struct shca_fabric *fabric, const struct shca_gid *mgid)
{
	u64 halves[2];

	memcpy(halves, mgid, sizeof(halves));
	return &fabric->groups[shca_random_at(halves[0], halves[1]) % SHCA_GROUP_BUCKETS];
}

static struct group *find_group(const struct shca_qp *qp, const struct shca_gid *mgid, u16 mlid)
{
	struct group *group;

	list_for_each_entry(group, bucket_of(fabric_of(qp), mgid), in_fabric)
		if ((group->mlid == mlid || is_on_ethernet(qp)) &&
		    shca_gid_equal(&group->mgid, mgid))
			return group;
	return NULL;
}

static struct member *find_member(struct group *group, const struct shca_qp *qp)
{
	struct shca_range *found =
		shca_ranges_find(&qp->memberships, (uintptr_t)group, (uintptr_t)group);

	return found ? container_of(found, struct member, in_qp) : NULL;
}

static struct group *add_group(struct shca_fabric *fabric, const struct shca_gid *mgid, u16 mlid)
{
	struct group *group = shca_zalloc(sizeof(*group));

	if (!group)
		return NULL;
	group->mgid = *mgid;
	group->mlid = mlid;
	INIT_LIST_HEAD(&group->members);
	list_add_tail(&group->in_fabric, bucket_of(fabric, mgid));
	fabric->group_count++;
	return group;
}

static bool is_full(struct shca_context *context, u32 count, u32 limit)
{
	return count == limit && shca_no_room(context, "ibv_attach_mcast", count, limit);
}

int shca_qp_attach(struct shca_qp *qp, const struct shca_gid *mgid, u16 mlid)
{
	struct shca_context *context = shca_qp_context(qp);
	struct shca_fabric *fabric = shca_fabric_of(context);
	struct group *group = find_group(qp, mgid, mlid);
	char why[SHCA_REASON_SIZE];
	struct shca_text text = SHCA_TEXT(why);
	struct member *member;

	if (shca_check_group(shca_qp_full_type(qp), mgid, mlid, is_on_ethernet(qp), &text))
		return shca_qp_refusal(context, qp->qpn, "ibv_attach_mcast", -EINVAL, "%s", why);
	if (group && find_member(group, qp))
		return 0;
	if (is_full(context, fabric->member_count, SHCA_MAX_MCAST_ATTACHMENTS) ||
	    (group && is_full(context, group->count, SHCA_MAX_MCAST_MEMBERS)) ||
	    (!group && is_full(context, fabric->group_count, SHCA_MAX_MCAST_GROUPS)))
		return -ENOMEM;

	member = shca_zalloc(sizeof(*member));
	if (member && !group)
		group = add_group(fabric, mgid, mlid);
	if (!member || !group) {
		shca_free(member);
		return -ENOMEM;
	}
	member->qp = qp;
	member->group = group;
	shca_ranges_add(&qp->memberships, &member->in_qp, (uintptr_t)group, (uintptr_t)group);
	member->serial = ++fabric->member_serial;
	list_add_tail(&member->in_group, &group->members);
	group->count++;
	qp->groups++;
	fabric->member_count++;
	return 0;
}

static void leave(struct member *member)
{
	struct group *group = member->group;
	struct shca_qp *qp = member->qp;

	shca_ranges_remove(&qp->memberships, &member->in_qp);
	list_del_init(&member->in_group);
	shca_free(member);
	qp->groups--;
	fabric_of(qp)->member_count--;
	if (!--group->count) {
		list_del_init(&group->in_fabric);
		fabric_of(qp)->group_count--;
		shca_free(group);
	}
}

int shca_qp_detach(struct shca_qp *qp, const struct shca_gid *mgid, u16 mlid)
{
	struct group *group = find_group(qp, mgid, mlid);
	struct member *member = group ? find_member(group, qp) : NULL;

	if (!member)
		return shca_qp_refusal(shca_qp_context(qp), qp->qpn, "ibv_detach_mcast", -EINVAL,
				       SHCA_NOT_ATTACHED, SHCA_GID_ARGS(mgid), mlid);
	leave(member);
	return 0;
}

void shca_multicast_forget(struct shca_qp *qp)
{
	struct shca_range *any;

	while ((any = shca_ranges_find(&qp->memberships, 0, U64_MAX)))
		leave(container_of(any, struct member, in_qp));
}

static struct group *find_addressees(const struct shca_qp *sender, const struct shca_send_wqe *wqe)
{
	const struct shca_context *context = shca_qp_context(sender);
	struct group *group = find_group(sender, &wqe->av.dgid, wqe->av.dlid);

	if (!wqe->av.global)
		shca_blame(context, "its address handle has no GRH");
	else if (wqe->dest_qpn != SHCA_MULTICAST_QPN)
		shca_blame_with(context, "its remote_qpn is not 0xffffff", "it is 0x%x",
				wqe->dest_qpn);
	else if (!group)
		shca_blame_with(context, "no QP is attached to the group",
				SHCA_GID_FORMAT " with LID 0x%x", SHCA_GID_ARGS(&wqe->av.dgid),
				wqe->av.dlid);
	else
		return group;
	return NULL;
}

static bool reaches(const struct shca_qp *sender, const struct shca_chunk *chunk,
		    struct shca_qp *member, struct shca_path *path)
{
	if (shca_route_to_member(sender, &chunk->wqe->av, member, path) &&
	    shca_transit_passes(sender, member, 1))
		return true;
	shca_report_arrival(member, sender, chunk, NULL);
	return false;
}

void shca_multicast_burst(const struct shca_qp *sender, const struct shca_burst *burst)
{
	struct group *group = find_addressees(sender, &burst->wqe);
	struct member *member;
	struct shca_path path;

	if (!group)
		return;
	list_for_each_entry(member, &group->members, in_group)
		if (reaches(sender, &burst->chunk, member->qp, &path))
			shca_transit_copy_to(burst, sender, member->qp);
	shca_blame(shca_qp_context(sender), NULL);
}

enum shca_verdict shca_multicast(struct shca_qp *sender, const struct shca_chunk *chunk)
{
	const struct shca_origin origin = shca_origin_of(sender);
	struct group *group = find_addressees(sender, chunk->wqe);
	u64 deadline = shca_backend_now() + SHCA_TIME_SLICE;
	struct shca_chunk copy = *chunk;
	struct member *member;
	struct shca_path path;

	if (!group || !shca_transit_passes(sender, sender, 1))
		return SHCA_DROPPED;

	copy.path = &path;
	list_for_each_entry(member, &group->members, in_group) {
		enum shca_verdict verdict;

		if (member->serial <= sender->sender.last_member ||
		    !reaches(sender, chunk, member->qp, &path))
			continue;
		verdict = shca_receive_chunk(member->qp, &origin, &copy);
		if (verdict == SHCA_BLOCKED || verdict == SHCA_REQUESTER_COPY_ERROR)
			return verdict;
		sender->sender.last_member = member->serial;
		if (shca_backend_now() > deadline)
			return SHCA_BLOCKED;
	}
	return SHCA_ACK;
}
