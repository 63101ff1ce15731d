// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* An id's life, its timer and its options. */
#include "drivers/hosted/daemon/cm/internal.h"

#include <infiniband/verbs.h>

static void on_timer(evutil_socket_t fd, short what, void *arg)
{
	struct shca_cm_id *id = arg;

	if (id->state == SHCA_CM_ADDR_QUERY)
		shca_cm_resolve_expired(id);
	else
		shca_cm_connection_expired(id);
	shca_cm_deliver(id->session->cm);
}

struct shca_cm_id *shca_cm_id_create(struct shca_cm_session *session, u16 port_space, u8 qp_type)
{
	struct shca_cm_id *id = shca_zalloc(sizeof(*id));

	if (!id)
		return NULL;
	id->session = session;
	id->port_space = port_space;
	id->qp_type = qp_type;
	id->local.psn = shca_cm_random() & SHCA_PSN_MASK;
	INIT_LIST_HEAD(&id->in_channel);
	INIT_LIST_HEAD(&id->events);
	INIT_LIST_HEAD(&id->memberships);
	INIT_LIST_HEAD(&id->in_port);
	INIT_LIST_HEAD(&id->in_resolving);
	INIT_LIST_HEAD(&id->in_half_open);
	id->timer = evtimer_new(session->cm->base, on_timer, id);
	if (!id->timer)
		goto free_id;
	if (!shca_table_add(&session->ids, 1, SHCA_CM_MAX_IDS + 1, id, &id->handle))
		return id;

	event_free(id->timer);
free_id:
	shca_free(id);
	return NULL;
}

static void release(struct shca_cm_id *id)
{
	struct shca_table *ids = &id->session->ids;

	shca_cm_connection_end(id);
	shca_cm_unbind(id);
	shca_sa_cancel(id->path_query);
	list_del_init(&id->in_resolving);
	list_del_init(&id->in_channel);
	event_free(id->timer);
	shca_table_remove(ids, id->handle);
	/* Handles stay low, as Linux's do: librdmacm's index grows with the highest it has seen. */
	ids->last_added = min_t(u32, ids->last_added, id->handle - 1);
	shca_free(id);
}

void shca_cm_id_destroy(struct shca_cm_id *id)
{
	struct shca_cm_membership *membership, *next;
	struct shca_cm_event *event, *later;

	list_for_each_entry_safe(event, later, &id->events, in_id) {
		if (event->request)
			release(event->request);
		shca_cm_event_drop(event);
	}
	list_for_each_entry_safe(membership, next, &id->memberships, in_id)
		shca_cm_leave(membership);
	release(id);
}

int shca_cm_id_set_option(struct shca_cm_id *id, u32 name, const void *value, size_t size)
{
	bool is_byte = name == RDMA_OPTION_ID_TOS || name == RDMA_OPTION_ID_ACK_TIMEOUT;
	int flag = 0;

	if (name > RDMA_OPTION_ID_ACK_TIMEOUT)
		return -ENOSYS;
	if (size != (is_byte ? sizeof(u8) : sizeof(flag)))
		return shca_cm_fail(-EINVAL, "optlen is %zu, and the option is %s", size,
				    is_byte ? "one byte" : "an int");
	if (!is_byte)
		memcpy(&flag, value, sizeof(flag));

	switch (name) {
	case RDMA_OPTION_ID_TOS:
		id->tos = *(const u8 *)value;
		return 0;
	case RDMA_OPTION_ID_REUSEADDR:
		if (id->state != SHCA_CM_IDLE && (!flag || id->state == SHCA_CM_LISTENING))
			return shca_cm_out_of_turn(
				id, "be new for this change of RDMA_OPTION_ID_REUSEADDR");
		id->reuse_address = flag;
		return 0;
	case RDMA_OPTION_ID_AFONLY:
		if (id->state != SHCA_CM_IDLE && id->state != SHCA_CM_BOUND)
			return shca_cm_out_of_turn(id, "be new or bound for RDMA_OPTION_ID_AFONLY");
		id->af_only = flag;
		id->has_af_only = true;
		return 0;
	default:
		if (id->qp_type != IBV_QPT_RC && id->qp_type != IBV_QPT_XRC_SEND)
			return shca_cm_fail(-EINVAL, "only an id for RC or XRC has an ACK timeout");
		id->ack_timeout = *(const u8 *)value;
		id->has_ack_timeout = true;
		return 0;
	}
}
