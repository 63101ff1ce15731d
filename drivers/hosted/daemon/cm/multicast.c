// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Multicast groups. A subnet administrator hears of each port's first member and of its last.
 * Without one they are kept here, as it would keep them: each has a LID while it has members.
 */
#include "drivers/hosted/daemon/cm/internal.h"

#define FIRST_MLID 0xc000
#define PERMISSIVE_LID 0xffff
#define MULTICAST_QPN 0xffffff
/* Link-local scope, with the signature of an MGID that the administrator chose. */
#define ASSIGNED_PREFIX 0xff12a01bULL

struct shca_cm_group {
	struct shca_cm *cm;
	struct list_head in_cm, members;
	u32 qkey;
	/* Has the MGID, and the MLID once that is known. */
	struct shca_cm_path path;
	/* The port that an administrator has in the group, or is being asked to, or NULL. */
	const struct shca_adapter *adapter;
	struct shca_sa_query *query;
};

/* After an administrator has gone, the groups that it made are everyone's. */
static struct shca_cm_group *find_group(const struct shca_cm_id *id, const struct shca_gid *mgid)
{
	bool is_managed = shca_sa_serves(id->adapter);
	struct shca_cm_group *group;

	if (shca_gid_is_empty(mgid))
		return NULL;
	list_for_each_entry(group, &id->session->cm->groups, in_cm)
		if (shca_gid_equal(&group->path.dgid, mgid) &&
		    (is_managed ? group->adapter == id->adapter : !group->query))
			return group;
	return NULL;
}

static void report(struct shca_cm_membership *membership, int status)
{
	const struct shca_cm_group *group = membership->group;
	struct shca_cm_event *event = shca_cm_report(
		membership->id,
		status ? SHCA_CM_EVENT_MULTICAST_ERROR : SHCA_CM_EVENT_MULTICAST_JOIN, status);
	struct shca_cm_path path;

	if (!event)
		return;
	event->membership = membership;
	event->resp.uid = membership->uid;
	event->resp.id = membership->handle;
	if (status)
		return;
	path = group->adapter ?
		       group->path :
		       shca_cm_group_path(membership->id, &group->path.dgid, group->path.dlid);
	shca_cm_path_to_ah(membership->id, &path, &event->resp.param.ud.ah_attr);
	event->resp.param.ud.qp_num = MULTICAST_QPN;
	event->resp.param.ud.qkey = group->qkey;
}

static void destroy_if_empty(struct shca_cm_group *group)
{
	if (!list_empty(&group->members))
		return;
	shca_sa_cancel(group->query);
	if (!group->adapter)
		shca_table_remove(&group->cm->group_lids, group->path.dlid);
	list_del_init(&group->in_cm);
	shca_free(group);
}

static void expel(struct shca_cm_membership *membership, int status)
{
	list_del_init(&membership->in_group);
	membership->group = NULL;
	report(membership, status);
}

static void on_response(void *owner, int status, const void *record)
{
	struct shca_cm_membership *membership, *later;
	struct shca_cm_group *group = owner;

	group->query = NULL;
	if (!status)
		group->path = shca_cm_parse_group(record);
	list_for_each_entry_safe(membership, later, &group->members, in_group) {
		if (status)
			expel(membership, status);
		else
			report(membership, 0);
	}
	destroy_if_empty(group);
}

/* An MGID of zero asks for a new group. */
static bool found_group(struct shca_cm_group *group, const struct shca_cm_id *id)
{
	struct shca_gid *mgid = &group->path.dgid;
	u32 mlid;

	if (shca_sa_serves(id->adapter)) {
		group->adapter = id->adapter;
		group->query = shca_cm_ask_to_join(id, mgid, on_response, group);
		return group->query;
	}
	if (shca_table_add(&group->cm->group_lids, FIRST_MLID, PERMISSIVE_LID, group, &mlid))
		return false;
	group->path.dlid = mlid;
	if (shca_gid_is_empty(mgid)) {
		mgid->prefix = cpu_to_be64(ASSIGNED_PREFIX << 32 | (u64)id->path.pkey << 16);
		mgid->guid = cpu_to_be64((u64)shca_cm_random() << 16 | mlid);
	}
	return true;
}

static struct shca_cm_group *create_group(struct shca_cm_id *id, const struct shca_gid *mgid)
{
	struct shca_cm_group *group = shca_zalloc(sizeof(*group));

	if (!group)
		return NULL;
	group->cm = id->session->cm;
	group->qkey = shca_cm_qkey(id);
	group->path.dgid = *mgid;
	INIT_LIST_HEAD(&group->members);
	if (!found_group(group, id)) {
		shca_free(group);
		return NULL;
	}
	list_add_tail(&group->in_cm, &group->cm->groups);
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
	group = find_group(id, &mgid) ?: create_group(id, &mgid);
	if (!group)
		return -ENOMEM;
	if (group->qkey != shca_cm_qkey(id))
		return -EINVAL;
	list_add_tail(&membership->in_group, &group->members);
	membership->group = group;
	return 0;
}

int shca_cm_join(struct shca_cm_id *id, const union shca_sockaddr *addr, u64 uid, u32 *handle)
{
	struct shca_cm_membership *membership;
	int status;

	if (!shca_cm_is_datagram(id))
		return shca_cm_fail(-EINVAL, "only an id for datagrams can join a group");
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
	membership->uid = uid;
	list_add_tail(&membership->in_id, &id->memberships);
	status = enter_group(membership, addr);
	if (status || !membership->group->query)
		report(membership, status);
	*handle = membership->handle;
	return 0;
}

static void leave_group(struct shca_cm_membership *membership)
{
	struct shca_cm_group *group = membership->group;

	list_del_init(&membership->in_group);
	if (list_empty(&group->members) && group->adapter && shca_sa_serves(group->adapter) &&
	    !shca_gid_is_empty(&group->path.dgid))
		shca_cm_ask_to_leave(group->adapter, &group->path.dgid);
	destroy_if_empty(group);
}

void shca_cm_leave(struct shca_cm_membership *membership)
{
	struct shca_cm_event *event, *later;

	list_for_each_entry_safe(event, later, &membership->id->events, in_id)
		if (event->membership == membership)
			shca_cm_event_drop(event);
	if (membership->group)
		leave_group(membership);
	shca_table_remove(&membership->id->session->memberships, membership->handle);
	list_del_init(&membership->in_id);
	shca_free(membership);
}

void shca_cm_reset_groups(struct shca_cm *cm, const struct shca_adapter *adapter)
{
	struct shca_cm_membership *membership, *next;
	struct shca_cm_group *group, *later;

	list_for_each_entry_safe(group, later, &cm->groups, in_cm) {
		list_for_each_entry_safe(membership, next, &group->members, in_group)
			if (membership->id->adapter == adapter)
				expel(membership, -ENETRESET);
		destroy_if_empty(group);
	}
}
