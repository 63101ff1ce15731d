// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Multicast groups, kept as a subnet administrator would: each has a LID while it has members. */
#include "drivers/hosted/daemon/cm/internal.h"

#define FIRST_MLID 0xc000
#define PERMISSIVE_LID 0xffff
#define MULTICAST_QPN 0xffffff
/* Link-local scope, with the signature of an MGID that the administrator chose. */
#define ASSIGNED_PREFIX 0xff12a01bULL

struct shca_cm_group {
	struct shca_gid mgid;
	u32 mlid, qkey;
	u32 members;
};

static struct shca_cm_group *find_group(struct shca_cm *cm, const struct shca_gid *mgid)
{
	struct shca_cm_group *group;
	u32 mlid;

	shca_table_for_each(&cm->groups, mlid, group)
		if (!memcmp(&group->mgid, mgid, sizeof(*mgid)))
			return group;
	return NULL;
}

/* An MGID of zero asks for a new group. */
static struct shca_cm_group *create_group(struct shca_cm_id *id, struct shca_gid mgid)
{
	struct shca_cm_group *group = shca_zalloc(sizeof(*group));
	struct shca_cm *cm = id->session->cm;

	if (!group ||
	    shca_table_add(&cm->groups, FIRST_MLID, PERMISSIVE_LID, group, &group->mlid)) {
		shca_free(group);
		return NULL;
	}
	if (shca_gid_is_empty(&mgid)) {
		mgid.prefix = cpu_to_be64(ASSIGNED_PREFIX << 32 | (u64)id->path.pkey << 16);
		mgid.guid = cpu_to_be64((u64)shca_cm_random() << 16 | group->mlid);
	}
	group->mgid = mgid;
	group->qkey = shca_cm_qkey(id);
	return group;
}

static int enter_group(struct shca_cm_membership *membership, const union shca_sockaddr *addr)
{
	struct shca_cm_id *id = membership->id;
	struct shca_gid mgid = shca_cm_group_gid(id, addr);
	struct shca_cm_group *group;

	if (addr->family == AF_IB && !shca_sockaddr_is_any(addr) &&
	    !shca_sockaddr_is_multicast(addr))
		return -EINVAL;
	group = find_group(id->session->cm, &mgid);
	if (!group)
		group = create_group(id, mgid);
	if (!group)
		return -ENOMEM;
	if (group->qkey != shca_cm_qkey(id))
		return -EINVAL;
	group->members++;
	membership->group = group;
	return 0;
}

static void report(struct shca_cm_membership *membership, u64 uid, int status)
{
	const struct shca_cm_group *group = membership->group;
	struct shca_cm_event *event = shca_cm_report(
		membership->id,
		group ? SHCA_CM_EVENT_MULTICAST_JOIN : SHCA_CM_EVENT_MULTICAST_ERROR, status);
	struct shca_cm_path path;

	if (!event)
		return;
	event->membership = membership;
	event->resp.uid = uid;
	event->resp.id = membership->handle;
	if (!group)
		return;
	path = shca_cm_group_path(membership->id, &group->mgid, group->mlid);
	shca_cm_path_to_ah(membership->id, &path, &event->resp.param.ud.ah_attr);
	event->resp.param.ud.qp_num = MULTICAST_QPN;
	event->resp.param.ud.qkey = group->qkey;
}

int shca_cm_join(struct shca_cm_id *id, const union shca_sockaddr *addr, u64 uid, u32 *handle)
{
	struct shca_cm_membership *membership;

	if (!shca_cm_is_datagram(id))
		return shca_cm_because(-EINVAL, "only an id for datagrams can join a group");
	if (!id->adapter || (id->state != SHCA_CM_BOUND && id->state != SHCA_CM_ADDR_RESOLVED))
		return shca_cm_out_of_turn(id,
					   "be bound to an adapter's address or have resolved one");
	membership = shca_zalloc(sizeof(*membership));
	if (!membership || shca_table_add(&id->session->memberships, 0, SHCA_CM_MAX_MEMBERSHIPS,
					  membership, &membership->handle)) {
		shca_free(membership);
		return -ENOMEM;
	}
	membership->id = id;
	list_add_tail(&membership->in_id, &id->memberships);
	report(membership, uid, enter_group(membership, addr));
	*handle = membership->handle;
	return 0;
}

void shca_cm_leave(struct shca_cm_membership *membership)
{
	struct shca_cm_session *session = membership->id->session;
	struct shca_cm_group *group = membership->group;
	struct shca_cm_event *event, *later;

	list_for_each_entry_safe(event, later, &membership->id->events, in_id)
		if (event->membership == membership)
			shca_cm_event_drop(event);
	if (group && !--group->members) {
		shca_table_remove(&session->cm->groups, group->mlid);
		shca_free(group);
	}
	shca_table_remove(&session->memberships, membership->handle);
	list_del_init(&membership->in_id);
	shca_free(membership);
}
