// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* An id that there was no memory to remember gets no DEVICE_REMOVAL, and can still be destroyed. */
#include "drivers/hosted/preload/files/cm_ids.h"

#include "drivers/hosted/ipc/protocol.h"

struct id {
	u64 uid;
	u32 events_read;
};

/* The handle of each multicast membership's id. A join overwrites what an earlier one left. */
static struct shca_table members;

static void remember(struct shca_cm_ids *ids, u32 handle, u64 uid)
{
	struct id *id = shca_table_find(&ids->by_handle, handle);

	if (!id) {
		id = shca_zalloc(sizeof(*id));
		if (!id || shca_table_insert(&ids->by_handle, handle, id)) {
			shca_free(id);
			return;
		}
	}
	id->uid = uid;
}

/* Returns how many of its events were read. */
static u32 forget(struct shca_cm_ids *ids, u32 handle)
{
	struct id *id = shca_table_find(&ids->by_handle, handle);
	u32 events_read = id ? id->events_read : 0;

	shca_table_remove(&ids->by_handle, handle);
	shca_free(id);
	return events_read;
}

static void note_join(u32 membership, u32 handle)
{
	shca_table_remove(&members, membership);
	shca_table_insert(&members, membership, (void *)(uintptr_t)handle);
}

static void count_event(struct shca_cm_ids *ids, const struct rdma_ucm_event_resp *event)
{
	bool of_member = event->event == SHCA_CM_EVENT_MULTICAST_JOIN ||
			 event->event == SHCA_CM_EVENT_MULTICAST_ERROR;
	u32 handle = of_member ? (uintptr_t)shca_table_find(&members, event->id) : event->id;
	struct id *id;

	/* A request names the new id, and counts on its listener. */
	id = shca_table_find(&ids->by_handle, handle);
	if (!id)
		shca_table_for_each(&ids->by_handle, handle, id)
			if (id->uid == event->uid)
				break;
	if (id)
		id->events_read++;
}

void shca_cm_ids_note(struct shca_cm_ids *ids, const struct shca_cm_command *command,
		      const union shca_cm_response *response)
{
	switch (command->header.cmd) {
	case RDMA_USER_CM_CMD_CREATE_ID:
		remember(ids, response->created.id, command->create_id.uid);
		break;
	case RDMA_USER_CM_CMD_ACCEPT:
		if (command->accept.conn_param.valid)
			remember(ids, command->accept.id, command->accept.uid);
		break;
	case RDMA_USER_CM_CMD_DESTROY_ID:
		forget(ids, command->destroy_id.id);
		break;
	case RDMA_USER_CM_CMD_JOIN_IP_MCAST:
		note_join(response->created.id, command->join_ip_mcast.id);
		break;
	case RDMA_USER_CM_CMD_JOIN_MCAST:
		note_join(response->created.id, command->join_mcast.id);
		break;
	case RDMA_USER_CM_CMD_GET_EVENT:
		count_event(ids, &response->event);
		break;
	default:
		break;
	}
}

void shca_cm_ids_move(struct shca_cm_ids *from, struct shca_cm_ids *to, u32 handle)
{
	struct id *id = shca_table_find(&from->by_handle, handle);

	shca_table_remove(&from->by_handle, handle);
	if (id && shca_table_insert(&to->by_handle, handle, id))
		shca_free(id);
}

/* Linux gives no status, so that librdmacm's synchronous calls take the event for success. */
static ssize_t remove_next(struct shca_cm_ids *ids, struct rdma_ucm_event_resp *event)
{
	struct id *id = shca_table_next(&ids->by_handle, &ids->next_to_remove);

	if (!id)
		return -EIO;
	id->events_read++;
	*event = (struct rdma_ucm_event_resp){
		.uid = id->uid,
		.id = ids->next_to_remove++,
		.event = SHCA_CM_EVENT_DEVICE_REMOVAL,
		.status = -ENODEV,
	};
	return sizeof(*event);
}

ssize_t shca_cm_ids_stand_in(struct shca_cm_ids *ids, const struct shca_cm_command *command,
			     union shca_cm_response *response)
{
	switch (command->header.cmd) {
	case RDMA_USER_CM_CMD_GET_EVENT:
		return remove_next(ids, &response->event);
	case RDMA_USER_CM_CMD_DESTROY_ID:
		response->destroyed.events_reported = forget(ids, command->destroy_id.id);
		return sizeof(response->destroyed);
	case RDMA_USER_CM_CMD_LEAVE_MCAST:
		response->destroyed.events_reported = 0;
		return sizeof(response->destroyed);
	default:
		return -EIO;
	}
}

void shca_cm_ids_uninit(struct shca_cm_ids *ids)
{
	struct id *id;
	u32 handle;

	shca_table_for_each(&ids->by_handle, handle, id)
		forget(ids, handle);
}
