// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The commands that librdmacm writes. It uses those with "ip" in their names only on a kernel
 * without AF_IB, but programs that speak the ABI themselves may use either kind.
 */
#include <infiniband/verbs.h>

#include "drivers/hosted/daemon/cm/internal.h"

/* A command whose lengths have been checked, and whose id has been found. */
struct ucm_command {
	struct shca_call *call;
	struct shca_cm_channel *channel;
	struct shca_cm_id *id;
	size_t room;
	/* What an older library leaves out at the end is zero. */
	union {
		struct rdma_ucm_create_id create_id;
		struct rdma_ucm_destroy_id destroy_id;
		struct rdma_ucm_bind_ip bind_ip;
		struct rdma_ucm_bind bind;
		struct rdma_ucm_resolve_ip resolve_ip;
		struct rdma_ucm_resolve_addr resolve_addr;
		struct rdma_ucm_resolve_route resolve_route;
		struct rdma_ucm_query query;
		struct rdma_ucm_connect connect;
		struct rdma_ucm_listen listen;
		struct rdma_ucm_accept accept;
		struct rdma_ucm_reject reject;
		struct rdma_ucm_init_qp_attr init_qp_attr;
		struct rdma_ucm_notify notify;
		struct rdma_ucm_join_ip_mcast join_ip_mcast;
		struct rdma_ucm_join_mcast join_mcast;
		struct rdma_ucm_set_option set_option;
		struct rdma_ucm_migrate_id migrate_id;
	};
};

/* It is cut to the caller's room afterwards. */
#define RESPONSE(command, type) ((type *)shca_call_append((command)->call, sizeof(type)))

/* Copies an address out of a field. Returns its size, or 0 if the field cannot hold its family. */
static size_t take_address(union shca_sockaddr *addr, const void *field, size_t field_size)
{
	size_t size;

	memset(addr, 0, sizeof(*addr));
	memcpy(&addr->family, field, sizeof(addr->family));
	size = shca_sockaddr_size(addr);
	if (!size || size > field_size)
		return shca_cm_fail(0, "the call cannot take an address of family %u",
				    addr->family);
	memcpy(addr, field, size);
	return size;
}

#define TAKE_ADDRESS(addr, field) take_address(addr, &(field), sizeof(field))

static bool is_flooded(const struct ucm_command *command)
{
	return command->channel->session->unread_events >= SHCA_CM_MAX_EVENTS;
}

static int create_id(struct ucm_command *command)
{
	const struct rdma_ucm_create_id *req = &command->create_id;
	struct shca_cm_id *id;
	u8 qp_type;

	if (req->ps == RDMA_PS_TCP)
		qp_type = IBV_QPT_RC;
	else if (req->ps == RDMA_PS_UDP || req->ps == RDMA_PS_IPOIB)
		qp_type = IBV_QPT_UD;
	else if (req->ps == RDMA_PS_IB)
		qp_type = req->qp_type;
	else
		return shca_cm_fail(-EINVAL, "0x%x is no port space", req->ps);

	id = shca_cm_id_create(command->channel->session, req->ps, qp_type);
	if (!id)
		return -ENOMEM;
	id->uid = req->uid;
	shca_cm_channel_adopt(command->channel, id);
	RESPONSE(command, struct rdma_ucm_create_id_resp)->id = id->handle;
	return 0;
}

static int destroy_id(struct ucm_command *command)
{
	RESPONSE(command, struct rdma_ucm_destroy_id_resp)->events_reported =
		command->id->events_read;
	shca_cm_id_destroy(command->id);
	return 0;
}

static int bind_ip(struct ucm_command *command)
{
	union shca_sockaddr addr;

	if (!TAKE_ADDRESS(&addr, command->bind_ip.addr))
		return -EINVAL;
	return shca_cm_bind(command->id, &addr);
}

static int bind_addr(struct ucm_command *command)
{
	const struct rdma_ucm_bind *req = &command->bind;
	union shca_sockaddr addr;

	if (req->reserved || !req->addr_size || req->addr_size != TAKE_ADDRESS(&addr, req->addr))
		return -EINVAL;
	return shca_cm_bind(command->id, &addr);
}

static int resolve_ip(struct ucm_command *command)
{
	const struct rdma_ucm_resolve_ip *req = &command->resolve_ip;
	union shca_sockaddr source, destination;

	if ((!TAKE_ADDRESS(&source, req->src_addr) && source.family) ||
	    !TAKE_ADDRESS(&destination, req->dst_addr))
		return -EINVAL;
	if (is_flooded(command))
		return -ENOMEM;
	return shca_cm_resolve_addr(command->id, &source, &destination, req->timeout_ms);
}

static int resolve_addr(struct ucm_command *command)
{
	const struct rdma_ucm_resolve_addr *req = &command->resolve_addr;
	union shca_sockaddr source = {}, destination;

	if (req->reserved ||
	    (req->src_size && req->src_size != TAKE_ADDRESS(&source, req->src_addr)) ||
	    !req->dst_size || req->dst_size != TAKE_ADDRESS(&destination, req->dst_addr))
		return -EINVAL;
	if (is_flooded(command))
		return -ENOMEM;
	return shca_cm_resolve_addr(command->id, &source, &destination, req->timeout_ms);
}

static int resolve_route(struct ucm_command *command)
{
	const struct rdma_ucm_resolve_route *req = &command->resolve_route;

	return is_flooded(command) ? -ENOMEM : shca_cm_resolve_route(command->id, req->timeout_ms);
}

static int query_route(struct ucm_command *command)
{
	shca_cm_query_route(command->id, RESPONSE(command, struct rdma_ucm_query_route_resp));
	return 0;
}

static int query_path(struct ucm_command *command)
{
	const struct shca_cm_id *id = command->id;

	RESPONSE(command, struct rdma_ucm_query_path_resp)->num_paths = id->has_route;
	if (id->has_route &&
	    command->room >= command->call->reply_size + sizeof(struct ib_path_rec_data))
		shca_cm_query_path(id, RESPONSE(command, struct ib_path_rec_data));
	return 0;
}

static int query(struct ucm_command *command)
{
	u32 option = command->query.option;

	if (option == RDMA_USER_CM_QUERY_PATH)
		return query_path(command);
	if (option != RDMA_USER_CM_QUERY_ADDR && option != RDMA_USER_CM_QUERY_GID)
		return -ENOSYS;
	if (command->room < offsetof(struct rdma_ucm_query_addr_resp, ibdev_index))
		return -ENOSPC;
	if (option == RDMA_USER_CM_QUERY_ADDR)
		shca_cm_query_addr(command->id, RESPONSE(command, struct rdma_ucm_query_addr_resp));
	else
		shca_cm_query_gid(command->id, RESPONSE(command, struct rdma_ucm_query_addr_resp));
	return 0;
}

static int connect_id(struct ucm_command *command)
{
	return shca_cm_connect(command->id, &command->connect.conn_param, &command->connect.ece);
}

static int listen_id(struct ucm_command *command)
{
	return shca_cm_listen(command->id, command->listen.backlog);
}

static int accept_id(struct ucm_command *command)
{
	const struct rdma_ucm_accept *req = &command->accept;
	int err = shca_cm_accept(command->id, &req->conn_param, &req->ece);

	if (!err && req->conn_param.valid)
		command->id->uid = req->uid;
	return err;
}

static int reject(struct ucm_command *command)
{
	const struct rdma_ucm_reject *req = &command->reject;
	u32 reason = req->reason ? req->reason : SHCA_CM_REJ_CONSUMER;

	if (reason != SHCA_CM_REJ_CONSUMER && reason != SHCA_CM_REJ_VENDOR_OPTION)
		return shca_cm_fail(-EINVAL, "a program cannot give reason %u", reason);
	return shca_cm_reject(command->id, reason, req->private_data, req->private_data_len);
}

static int disconnect(struct ucm_command *command)
{
	return shca_cm_disconnect(command->id);
}

static int init_qp_attr(struct ucm_command *command)
{
	return shca_cm_qp_attr(command->id, command->init_qp_attr.qp_state,
			       RESPONSE(command, struct ib_uverbs_qp_attr));
}

static int get_event(struct ucm_command *command)
{
	return shca_cm_event_read(command->channel, RESPONSE(command, struct rdma_ucm_event_resp));
}

static int set_option(struct ucm_command *command)
{
	const struct rdma_ucm_set_option *req = &command->set_option;
	const void *value = shca_call_take(command->call, req->optlen);
	struct shca_cm_path path;
	int err;

	if (!value)
		return -EINVAL;
	if (req->level == RDMA_OPTION_ID)
		return shca_cm_id_set_option(command->id, req->optname, value, req->optlen);
	if (req->level != RDMA_OPTION_IB || req->optname != RDMA_OPTION_IB_PATH)
		return -ENOSYS;
	err = shca_cm_parse_path(value, req->optlen, &path);
	return err ? err : shca_cm_set_route(command->id, &path);
}

static int notify(struct ucm_command *command)
{
	if (command->notify.event != IBV_EVENT_COMM_EST)
		return shca_cm_fail(-EINVAL, "event %u is not IBV_EVENT_COMM_EST",
				    command->notify.event);
	return shca_cm_establish(command->id);
}

static int join_ip_mcast(struct ucm_command *command)
{
	union shca_sockaddr addr;

	if (!TAKE_ADDRESS(&addr, command->join_ip_mcast.addr))
		return -EINVAL;
	return shca_cm_join(command->id, &addr, command->join_ip_mcast.uid,
			    &RESPONSE(command, struct rdma_ucm_create_id_resp)->id);
}

/* Members that only send differ in that librdmacm does not attach their QPs. */
static int join_mcast(struct ucm_command *command)
{
	const struct rdma_ucm_join_mcast *req = &command->join_mcast;
	union shca_sockaddr addr;

	if (req->join_flags >= RDMA_MC_JOIN_FLAG_RESERVED || !req->addr_size ||
	    req->addr_size != TAKE_ADDRESS(&addr, req->addr))
		return -EINVAL;
	return shca_cm_join(command->id, &addr, req->uid,
			    &RESPONSE(command, struct rdma_ucm_create_id_resp)->id);
}

static int leave_mcast(struct ucm_command *command)
{
	struct shca_cm_membership *membership =
		shca_table_find(&command->channel->session->memberships, command->destroy_id.id);

	if (!membership)
		return -ENOENT;
	if (membership->id->channel != command->channel)
		return -EINVAL;
	RESPONSE(command, struct rdma_ucm_destroy_id_resp)->events_reported =
		membership->events_read;
	shca_cm_leave(membership);
	return 0;
}

static int find_id(struct shca_cm_channel *channel, u32 handle, struct shca_cm_id **id)
{
	*id = shca_table_find(&channel->session->ids, handle);
	if (!*id || !(*id)->channel)
		return -ENOENT;
	return (*id)->channel == channel ? 0 : -EINVAL;
}

static int migrate_id(struct ucm_command *command)
{
	const struct rdma_ucm_migrate_id *req = &command->migrate_id;
	struct shca_cm_channel *from = shca_cm_channel_find(command->channel->session, req->fd);
	struct shca_cm_id *id;
	int err = from ? find_id(from, req->id, &id) : -EINVAL;

	if (err)
		return err;
	shca_cm_channel_adopt(command->channel, id);
	RESPONSE(command, struct rdma_ucm_migrate_resp)->events_reported = id->events_read;
	return 0;
}

struct ucm_handler {
	int (*run)(struct ucm_command *command);
	/* The least that the request and the response may be. */
	size_t request_size, response_size;
	/* Where the request names an id of the channel, or -1. */
	int id_offset;
};

#define SIZE(name) sizeof(struct rdma_ucm_##name)
#define UP_TO(name, member) offsetof(struct rdma_ucm_##name, member)
#define ON_ID(run, name, response_size)                         \
	{                                                       \
		run, SIZE(name), response_size, UP_TO(name, id) \
	}
#define ON_CHANNEL(run, name, response_size)       \
	{                                          \
		run, SIZE(name), response_size, -1 \
	}

static const struct ucm_handler handlers[] = {
	[RDMA_USER_CM_CMD_CREATE_ID] = ON_CHANNEL(create_id, create_id, SIZE(create_id_resp)),
	[RDMA_USER_CM_CMD_DESTROY_ID] = ON_ID(destroy_id, destroy_id, SIZE(destroy_id_resp)),
	[RDMA_USER_CM_CMD_BIND_IP] = ON_ID(bind_ip, bind_ip, 0),
	[RDMA_USER_CM_CMD_RESOLVE_IP] = ON_ID(resolve_ip, resolve_ip, 0),
	[RDMA_USER_CM_CMD_RESOLVE_ROUTE] = ON_ID(resolve_route, resolve_route, 0),
	[RDMA_USER_CM_CMD_QUERY_ROUTE] =
		ON_ID(query_route, query, UP_TO(query_route_resp, ibdev_index)),
	[RDMA_USER_CM_CMD_CONNECT] = { connect_id, UP_TO(connect, ece), 0, UP_TO(connect, id) },
	[RDMA_USER_CM_CMD_LISTEN] = ON_ID(listen_id, listen, 0),
	[RDMA_USER_CM_CMD_ACCEPT] = { accept_id, UP_TO(accept, ece), 0, UP_TO(accept, id) },
	[RDMA_USER_CM_CMD_REJECT] = ON_ID(reject, reject, 0),
	[RDMA_USER_CM_CMD_DISCONNECT] = ON_ID(disconnect, disconnect, 0),
	[RDMA_USER_CM_CMD_INIT_QP_ATTR] =
		ON_ID(init_qp_attr, init_qp_attr, sizeof(struct ib_uverbs_qp_attr)),
	[RDMA_USER_CM_CMD_GET_EVENT] =
		ON_CHANNEL(get_event, get_event, UP_TO(event_resp, reserved)),
	[RDMA_USER_CM_CMD_SET_OPTION] = ON_ID(set_option, set_option, 0),
	[RDMA_USER_CM_CMD_NOTIFY] = ON_ID(notify, notify, 0),
	[RDMA_USER_CM_CMD_JOIN_IP_MCAST] =
		ON_ID(join_ip_mcast, join_ip_mcast, SIZE(create_id_resp)),
	[RDMA_USER_CM_CMD_LEAVE_MCAST] = ON_CHANNEL(leave_mcast, destroy_id, SIZE(destroy_id_resp)),
	[RDMA_USER_CM_CMD_MIGRATE_ID] = ON_CHANNEL(migrate_id, migrate_id, SIZE(migrate_resp)),
	[RDMA_USER_CM_CMD_QUERY] = ON_ID(query, query, SIZE(query_path_resp)),
	[RDMA_USER_CM_CMD_BIND] = ON_ID(bind_addr, bind, 0),
	[RDMA_USER_CM_CMD_RESOLVE_ADDR] = ON_ID(resolve_addr, resolve_addr, 0),
	[RDMA_USER_CM_CMD_JOIN_MCAST] = ON_ID(join_mcast, join_mcast, SIZE(create_id_resp)),
};

static int run(const struct ucm_handler *handler, struct ucm_command *command, const char *body)
{
	u32 handle;
	int err;

	if (handler->id_offset >= 0) {
		memcpy(&handle, body + handler->id_offset, sizeof(handle));
		err = find_id(command->channel, handle, &command->id);
		if (err)
			return err;
	}
	/* A program that has just added an address must find it. */
	shca_addresses_refresh(command->channel->session->node->network);
	err = shca_cm_inject(command->channel->session, command->id, handler - handlers);
	if (!err)
		err = handler->run(command);
	command->call->reply_size = min_t(size_t, command->call->reply_size, command->room);
	return err;
}

static int check_and_run(struct shca_cm_channel *channel, const struct rdma_ucm_cmd_hdr *header,
			 struct shca_call *call)
{
	const char *body = shca_call_take(call, header->in);
	const size_t start = offsetof(struct ucm_command, create_id);
	const struct ucm_handler *handler;
	struct ucm_command command;

	if (!body || header->cmd >= ARRAY_SIZE(handlers))
		return -EINVAL;
	handler = &handlers[header->cmd];
	if (!handler->run)
		return -ENOSYS;
	if (header->in < handler->request_size)
		return -EINVAL;
	if (header->out < handler->response_size)
		return -ENOSPC;

	memset(&command, 0, sizeof(command));
	command.call = call;
	command.channel = channel;
	command.room = header->out;
	memcpy((char *)&command + start, body, min_t(size_t, header->in, sizeof(command) - start));
	return run(handler, &command, body);
}

int shca_cm_command(struct shca_cm_channel *channel, struct shca_call *call)
{
	const struct rdma_ucm_cmd_hdr *header = shca_call_take(call, sizeof(*header));
	int err;

	if (!header)
		return -EINVAL;
	shca_cm_explain_begin();
	err = check_and_run(channel, header, call);
	if (err && (err != -EAGAIN || header->cmd != RDMA_USER_CM_CMD_GET_EVENT))
		shca_cm_explain_refusal(channel->session, header->cmd, err);
	return err;
}
