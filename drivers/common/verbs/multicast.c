// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Multicast groups. The switch sends a group's datagrams to every port that has a member. */
#include "drivers/common/verbs/multicast.h"

#include "drivers/common/verbs/log.h"
#include "transport/explain/checks.h"
#include "util/random.h"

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

struct shca_mcast_group *shca_mcast_find(const struct shca_qp *qp, const struct shca_gid *mgid,
					 u16 mlid)
{
	struct shca_mcast_group *group;

	list_for_each_entry(group, bucket_of(fabric_of(qp), mgid), in_fabric)
		if ((group->mlid == mlid || is_on_ethernet(qp)) &&
		    shca_gid_equal(&group->mgid, mgid))
			return group;
	return NULL;
}

static struct shca_mcast_member *find_member(struct shca_mcast_group *group,
					     const struct shca_qp *qp)
{
	struct shca_range *found =
		shca_ranges_find(&qp->memberships, (uintptr_t)group, (uintptr_t)group);

	return found ? container_of(found, struct shca_mcast_member, in_qp) : NULL;
}

static struct shca_mcast_group *add_group(struct shca_fabric *fabric, const struct shca_gid *mgid,
					  u16 mlid)
{
	struct shca_mcast_group *group = shca_zalloc(sizeof(*group));

	if (!group)
		return NULL;
	group->mgid = *mgid;
	group->mlid = mlid;
	INIT_LIST_HEAD(&group->members);
	list_add_tail(&group->in_fabric, bucket_of(fabric, mgid));
	fabric->group_count++;
	return group;
}

/* A grant to a member says whether it is the last. */
static void end_grants_to_last(struct shca_mcast_group *group)
{
	if (!list_empty(&group->members))
		shca_qp_changed(
			container_of(group->members.prev, struct shca_mcast_member, in_group)->qp);
}

static bool is_full(struct shca_context *context, u32 count, u32 limit)
{
	return count == limit && shca_no_room(context, "ibv_attach_mcast", count, limit);
}

int shca_qp_attach(struct shca_qp *qp, const struct shca_gid *mgid, u16 mlid)
{
	struct shca_context *context = shca_qp_context(qp);
	struct shca_fabric *fabric = shca_fabric_of(context);
	struct shca_mcast_group *group = shca_mcast_find(qp, mgid, mlid);
	char why[SHCA_REASON_SIZE];
	struct shca_text text = SHCA_TEXT(why);
	struct shca_mcast_member *member;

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
	end_grants_to_last(group);
	list_add_tail(&member->in_group, &group->members);
	group->count++;
	qp->groups++;
	fabric->member_count++;
	return 0;
}

static void leave(struct shca_mcast_member *member)
{
	struct shca_mcast_group *group = member->group;
	struct shca_qp *qp = member->qp;

	shca_ranges_remove(&qp->memberships, &member->in_qp);
	list_del_init(&member->in_group);
	shca_free(member);
	shca_qp_changed(qp);
	end_grants_to_last(group);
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
	struct shca_mcast_group *group = shca_mcast_find(qp, mgid, mlid);
	struct shca_mcast_member *member = group ? find_member(group, qp) : NULL;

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
		leave(container_of(any, struct shca_mcast_member, in_qp));
}
