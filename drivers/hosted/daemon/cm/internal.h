/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The parts of the connection manager.
 *
 *	commands.c, query.c	the ABI of <rdma/rdma_user_cm.h>
 *	event.c, id.c		a session's objects
 *	ports.c			binding and listening
 *	resolve.c		address and route resolution
 *	locate.c		which node and adapter has an address
 *	route.c			the GIDs of addresses, and the paths between them
 *	post.c			sends and receives messages
 *	remote.c		peers on other hosts
 *	mad.c			messages as MADs
 *	connection.c		the protocol, for the messages of message.h
 *	request.c		the arrival of a request at a listener
 *	qp_attr.c		the QP attributes that follow from a connection
 *	inject.c		the failures that "softhca fault" asks for
 *	multicast.c		groups and their members
 *	sa.c			paths and groups, while a subnet manager runs
 *	explain.c		the lines for refusals and error events
 *	status.c		the ids, for "softhca status"
 *
 * Functions return 0 or the negative errno that Linux gives.
 */
#ifndef SHCA_CM_INTERNAL_H
#define SHCA_CM_INTERNAL_H

#include "drivers/hosted/daemon/cm/cm.h"
#include "drivers/hosted/daemon/cm/message.h"
#include "drivers/hosted/daemon/core/event_fd.h"
#include "drivers/hosted/daemon/mad/sa.h"

/* After <netinet/in.h>, whose types it would otherwise define again. */
#include <rdma/rdma_user_cm.h>

/* For each session. librdmacm indexes ids with 16 bits. */
#define SHCA_CM_MAX_IDS 65535
#define SHCA_CM_MAX_CHANNELS 8192
#define SHCA_CM_MAX_MEMBERSHIPS 4096
/* Unread events beyond which the commands that can be repeated for more of them fail. */
#define SHCA_CM_MAX_EVENTS 65536

/* Connections that other hosts have asked for, and that are not established yet. */
#define SHCA_CM_MAX_HALF_OPEN 2048
#define SHCA_CM_MAX_HALF_OPEN_BY_SOURCE 512

#define SHCA_CM_PORT 1
#define SHCA_CM_ROCE_HOP_LIMIT 64

enum shca_cm_state {
	SHCA_CM_IDLE,
	SHCA_CM_BOUND,
	SHCA_CM_LISTENING,
	SHCA_CM_ADDR_QUERY,
	SHCA_CM_ADDR_RESOLVED,
	SHCA_CM_ROUTE_RESOLVED,
	/* From here on, the id has a communication ID. */
	SHCA_CM_REQ_SENT,
	SHCA_CM_REQ_RECEIVED,
	SHCA_CM_REP_SENT,
	SHCA_CM_REP_RECEIVED,
	SHCA_CM_ESTABLISHED,
	SHCA_CM_DREQ_SENT,
	SHCA_CM_DREQ_RECEIVED,
	SHCA_CM_TIMEWAIT,
	SHCA_CM_FINISHED,
};

/* A node's port spaces. */
struct shca_cm_node {
	/* Lists of the ids that are bound, by service ID. */
	struct shca_table ports;
	u16 last_ephemeral_port;
};

struct shca_cm {
	struct event_base *base;
	struct shca_daemon *daemon;
	struct list_head sessions;
	/* Ids by communication ID, and a tsearch() tree of the passive ones by their requester. */
	struct shca_table connections;
	void *requesters;
	/* Turns a number in the table into an ID, so that no peer meets an earlier daemon's. */
	u32 id_mask;
	/* Of the ids with a remote peer: a list of the half-open, and a tree by the peer's QP. */
	struct list_head half_open;
	void *peer_qps;
	/* Messages that wait for shca_cm_deliver(). */
	struct list_head received;
	struct event *on_received;
	/* Ids that wait for an address to appear. */
	struct list_head resolving;
	/* Multicast groups, and by LID those that no subnet administrator made. */
	struct list_head groups;
	struct shca_table group_lids;
};

struct shca_cm_session {
	struct shca_cm *cm;
	struct list_head in_cm;
	struct shca_node *node;
	/* By handle. */
	struct shca_table channels, ids, memberships;
	u32 unread_events;
	u32 response_timeout_ms;
	bool may_bind_low_ports;
	const struct shca_caller *caller;
};

struct shca_cm_channel {
	struct shca_cm_session *session;
	u32 handle;
	struct shca_event_fd events;
	struct list_head ids;
};

struct shca_cm_event {
	struct list_head in_channel, in_id;
	struct shca_cm_id *id;
	/* The new id of a connection request, or the subject of a multicast event. */
	struct shca_cm_id *request;
	struct shca_cm_membership *membership;
	struct rdma_ucm_event_resp resp;
};

struct shca_cm_id {
	struct shca_cm_session *session;
	u32 handle;
	/*
	 * A passive id has no channel until its request is read, and no uid until it is accepted.
	 */
	struct shca_cm_channel *channel;
	u64 uid;
	struct list_head in_channel, events, memberships;
	u32 events_read;

	enum shca_cm_state state;
	u16 port_space;
	u8 qp_type;
	struct event *timer;

	bool reuse_address, af_only, has_af_only, has_ack_timeout;
	u8 tos, ack_timeout;

	union shca_sockaddr source, destination;
	/* Is NULL while the source is a wildcard. */
	struct shca_adapter *adapter;
	/* The service that it is bound to, or 0. */
	u32 service;
	struct list_head in_port, in_resolving;
	/* How many more requests may wait to be read. */
	u32 backlog;

	/* Its GIDs and P_Key come with the addresses; the rest is there once "has_route" is set. */
	struct shca_cm_path path;
	bool has_route;
	struct shca_sa_query *path_query;

	u32 local_id, remote_id;
	u64 transaction;
	bool passive;
	struct list_head in_half_open;
	bool in_peer_qps;
	struct shca_cm_offer local, remote;
	/* The last message that it sent, which it may have to repeat. */
	struct shca_cm_message sent;
	const char *why_dropped; /* its last repetition, or NULL */
	u8 retries_left;
	bool peer_is_slow;

	/* The error event with which its latest step is to end, or 0. */
	u8 injected;
};

struct shca_cm_membership {
	struct shca_cm_id *id;
	struct list_head in_id, in_group;
	u64 uid;
	u32 handle;
	u32 events_read;
	/* Is NULL if the join failed, or the port has lost the group. */
	struct shca_cm_group *group;
};

static inline bool shca_cm_is_datagram(const struct shca_cm_id *id)
{
	return id->qp_type == SHCA_QPT_UD;
}

static inline size_t shca_cm_header_size(const struct shca_cm_id *id)
{
	return id->source.family == AF_IB ? 0 : SHCA_CM_IP_HEADER_SIZE;
}

static inline struct shca_adapter *shca_cm_adapter(const struct shca_cm *cm, u32 number)
{
	return shca_table_find(&cm->daemon->fabric->adapters, number);
}

static inline void shca_cm_id_set_timer(struct shca_cm_id *id, u64 ms)
{
	shca_event_add_at(id->timer, shca_clock_ns() + ms * SHCA_MILLISECOND);
}

static inline u32 shca_cm_random(void)
{
	u32 number;

	evutil_secure_rng_get_bytes(&number, sizeof(number));
	return number;
}

/* ---- commands.c, query.c ---- */

int shca_cm_command(struct shca_cm_channel *channel, struct shca_call *call);

void shca_cm_query_route(const struct shca_cm_id *id, struct rdma_ucm_query_route_resp *resp);
void shca_cm_query_addr(const struct shca_cm_id *id, struct rdma_ucm_query_addr_resp *resp);
void shca_cm_query_gid(const struct shca_cm_id *id, struct rdma_ucm_query_addr_resp *resp);
void shca_cm_query_path(const struct shca_cm_id *id, struct ib_path_rec_data *data);
struct shca_cm_path shca_cm_parse_path_record(const void *bytes);
/* Takes the first record of an option's value that serves in both directions. */
int shca_cm_parse_path(const void *records, size_t size, struct shca_cm_path *path);

/* ---- event.c ---- */

struct shca_cm_channel *shca_cm_channel_find(struct shca_cm_session *session, u32 handle);

/* Queues an event for the caller to complete. Gives NULL if nobody is to hear of it. */
struct shca_cm_event *shca_cm_report(struct shca_cm_id *id, enum shca_cm_event_type type,
				     int status);
int shca_cm_event_read(struct shca_cm_channel *channel, struct rdma_ucm_event_resp *resp);
void shca_cm_event_drop(struct shca_cm_event *event);
/* Its unread events go with it. */
void shca_cm_channel_adopt(struct shca_cm_channel *channel, struct shca_cm_id *id);

/* ---- id.c ---- */

struct shca_cm_id *shca_cm_id_create(struct shca_cm_session *session, u16 port_space, u8 qp_type);
void shca_cm_id_destroy(struct shca_cm_id *id);
int shca_cm_id_set_option(struct shca_cm_id *id, u32 name, const void *value, size_t size);

/* ---- ports.c ---- */

int shca_cm_bind(struct shca_cm_id *id, const union shca_sockaddr *addr);
void shca_cm_unbind(struct shca_cm_id *id);
int shca_cm_listen(struct shca_cm_id *id, u32 backlog);

/* ---- resolve.c ---- */

int shca_cm_resolve_addr(struct shca_cm_id *id, const union shca_sockaddr *source,
			 const union shca_sockaddr *destination, u32 timeout_ms);
void shca_cm_resolve_expired(struct shca_cm_id *id);
int shca_cm_resolve_route(struct shca_cm_id *id, u32 timeout_ms);
int shca_cm_set_route(struct shca_cm_id *id, const struct shca_cm_path *path);

/* ---- locate.c ---- */

/* An address on the fabric. "ip" is NULL for a loopback address, which every node has. */
struct shca_cm_place {
	struct shca_hca *hca;
	const struct shca_address *ip;
};

/* The node's own entry for an IP address, or NULL. A scope of 0 stands for any interface. */
const struct shca_address *shca_cm_local_address(const struct shca_node *node,
						 const union shca_sockaddr *addr);
/* The node's address from which it would reach "addr", or NULL if it has none on that link. */
const struct shca_address *shca_cm_address_towards(const struct shca_node *node,
						   const union shca_sockaddr *addr);
/* The node's first address of a family that others can use, or NULL. */
const struct shca_address *shca_cm_public_address(const struct shca_node *node, int family);
/* Where the id's destination, an IP address, is. Has no adapter if it is nowhere. */
struct shca_cm_place shca_cm_find_destination(const struct shca_cm_id *id);
/* The adapter of "node" that has a GID, or NULL. */
struct shca_hca *shca_cm_local_gid(struct shca_node *node, const struct shca_gid *gid);
/* The same in the whole fabric, where "own" comes first. */
struct shca_hca *shca_cm_find_gid(struct shca_node *own, const struct shca_gid *gid);

/*
 * The address from which the kernel's routes lead to the id's destination, if that is the RoCE
 * interface's.
 */
const struct shca_address *shca_cm_route_out(const struct shca_cm_id *id);
/* False if a link is down or cut on the way to the adapter that the id has found. */
bool shca_cm_is_linked(const struct shca_cm_id *id);

/* The ids that are bound to a service, linked by "in_port", or NULL. */
struct list_head *shca_cm_port_owners(const struct shca_node *node, u64 service);
bool shca_cm_listens_on(const struct shca_cm_id *listener, const union shca_sockaddr *local);
/* Whether the node listens on the port and the address of the id's destination. */
bool shca_cm_is_awaited(const struct shca_cm_id *id, const struct shca_node *node);

/* ---- route.c ---- */

/* Gives the id the adapter and the GID of its source address, if that names an adapter. */
int shca_cm_attach(struct shca_cm_id *id);
/*
 * Finds the destination's GID, and a source if the id has none. Fails with -EHOSTDOWN if the
 * destination could be a neighbour but nobody has it.
 */
int shca_cm_locate(struct shca_cm_id *id);
/* Completes a path between two GIDs, as a subnet administrator would. */
int shca_cm_find_path(struct shca_cm_id *id);
/* Takes a path that the program made, and finds the adapter at its end. */
void shca_cm_use_path(struct shca_cm_id *id, const struct shca_cm_path *path);
/* Turns the path to the node that listens by now, if several have the destination's address. */
void shca_cm_aim(struct shca_cm_id *id);
struct shca_gid shca_cm_group_gid(const struct shca_cm_id *id, const union shca_sockaddr *addr);
struct shca_cm_path shca_cm_group_path(const struct shca_cm_id *id, const struct shca_gid *mgid,
				       u16 mlid);
/* It has no port, static rate or hop limit. */
struct shca_av shca_cm_path_to_av(const struct shca_port *port, const struct shca_cm_path *path);
void shca_cm_path_to_ah(const struct shca_cm_id *id, const struct shca_cm_path *path,
			struct ib_uverbs_ah_attr *ah);
/* Returns the index of the id's P_Key on its port. */
int shca_cm_pkey_index(const struct shca_cm_id *id);

/* ---- post.c ---- */

int shca_cm_post_init(struct shca_cm *cm);
void shca_cm_post_uninit(struct shca_cm *cm);

/*
 * The receiver sees a message in shca_cm_deliver(), so never in the middle of the sender's step.
 * Returns why the fabric has dropped it, or NULL.
 */
const char *shca_cm_send(struct shca_cm *cm, const struct shca_cm_message *message);
void shca_cm_deliver(struct shca_cm *cm);

/* ---- remote.c ---- */

/* Counts only if the path is remote. */
void shca_cm_count(struct shca_cm *cm, const struct shca_cm_path *path,
		   enum shca_cm_counter counter);
bool shca_cm_has_room_for(struct shca_cm *cm, const struct shca_cm_message *request);
/* If a new REQ or REP names a QP that is in a connection, refuses the one and ends the other. */
bool shca_cm_end_stale(struct shca_cm *cm, const struct shca_cm_message *message);
/* After each change of its state. */
void shca_cm_track(struct shca_cm_id *id);

/* ---- connection.c, request.c, qp_attr.c ---- */

int shca_cm_connect(struct shca_cm_id *id, const struct rdma_ucm_conn_param *param,
		    const struct rdma_ucm_ece *ece);
int shca_cm_accept(struct shca_cm_id *id, const struct rdma_ucm_conn_param *param,
		   const struct rdma_ucm_ece *ece);
int shca_cm_reject(struct shca_cm_id *id, u32 reason, const void *data, size_t size);
int shca_cm_establish(struct shca_cm_id *id);
int shca_cm_disconnect(struct shca_cm_id *id);

void shca_cm_enter(struct shca_cm_id *id, enum shca_cm_state state);
/* Gives the id its communication ID. */
int shca_cm_connection_begin(struct shca_cm_id *id);
/* Takes leave of the peer, for an id that is being destroyed. */
void shca_cm_connection_end(struct shca_cm_id *id);
void shca_cm_connection_expired(struct shca_cm_id *id);
void shca_cm_receive(struct shca_cm *cm, struct shca_node *node,
		     const struct shca_cm_message *message);
/* Answers a message that no id takes. */
void shca_cm_answer(struct shca_cm *cm, const struct shca_cm_message *message,
		    enum shca_cm_message_kind kind, u32 status);
/* Reports an event with what the message says. */
struct shca_cm_event *shca_cm_report_message(struct shca_cm_id *id, enum shca_cm_event_type type,
					     const struct shca_cm_message *message);

void shca_cm_receive_request(struct shca_cm *cm, struct shca_node *node,
			     const struct shca_cm_message *request);

u32 shca_cm_qkey(const struct shca_cm_id *id);
int shca_cm_qp_attr(const struct shca_cm_id *id, u32 state, struct ib_uverbs_qp_attr *attr);

/* ---- explain.c ---- */

struct shca_cm_name {
	char text[INET6_ADDRSTRLEN + sizeof("[]:65535")];
};

/* Without the port, and with it. */
struct shca_cm_name shca_cm_host_name(const union shca_sockaddr *addr);
struct shca_cm_name shca_cm_name(const union shca_sockaddr *addr);

/* Says why the running command fails, and returns "err". */
shca_formats(2) int shca_cm_fail(int err, const char *format, ...);
/* The same for -EINVAL, with what the id "must" be or have done. */
int shca_cm_out_of_turn(const struct shca_cm_id *id, const char *need);

void shca_cm_explain_begin(void);
void shca_cm_explain_refusal(const struct shca_cm_session *session, u32 command, int err);
void shca_cm_explain_event(const struct shca_cm_id *id, enum shca_cm_event_type type, int status);

/* ---- inject.c ---- */

/* Counts a command, whose id may be NULL. Returns the errno with which it fails, or 0. */
int shca_cm_inject(struct shca_cm_session *session, struct shca_cm_id *id, u32 command);

/* ---- sa.c. The queries give NULL if they cannot be asked. ---- */

/* For the path that shca_cm_find_path() has found. The id owns the answer. */
struct shca_sa_query *shca_cm_ask_path(struct shca_cm_id *id, u32 timeout_ms,
				       shca_sa_response_fn *on_response);
struct shca_sa_query *shca_cm_ask_to_join(const struct shca_cm_id *id, const struct shca_gid *mgid,
					  shca_sa_response_fn *on_response, void *owner);
void shca_cm_ask_to_leave(const struct shca_adapter *adapter, const struct shca_gid *mgid);
/* As much of the path to a group as an address vector needs. */
struct shca_cm_path shca_cm_parse_group(const void *answer);

/* ---- multicast.c ---- */

int shca_cm_join(struct shca_cm_id *id, const union shca_sockaddr *addr, u64 uid, u32 *handle);
void shca_cm_leave(struct shca_cm_membership *membership);

#endif
