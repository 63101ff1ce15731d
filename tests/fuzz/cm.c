// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Fuzzes every rdma_cm command, between a server on one node and a client on another. */
#include "tests/fuzz/cm_calls.h"

#define REJECTED 8
#define NOBODYS_ADDRESS 0xc0000209
#define GROUP_ADDRESS 0xe0000102

/* Returns the server's id for the request. */
static u32 request(u32 id)
{
	COMMAND(CLIENT, CONNECT, connect, .id = id,
		.conn_param = { .qp_num = 2, .private_data_len = 8, .valid = 1 });
	return take_event(SERVER);
}

static u32 resolve(u16 space)
{
	const u32 id = resolve_address(space, address_of(SERVER_ADDRESS, PORT));

	COMMAND(CLIENT, RESOLVE_ROUTE, resolve_route, id, TIMEOUT_MS);
	take_event(CLIENT);
	return id;
}

static void accept_request(u32 id)
{
	COMMAND(SERVER, ACCEPT, accept, .uid = 2, .id = id,
		.conn_param = { .qp_num = 3, .private_data_len = 8, .valid = 1 });
	take_event(CLIENT);
}

static void connect_and_disconnect(void)
{
	const u32 id = resolve(RDMA_PS_TCP);
	u32 served;

	set_option(CLIENT, id, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, PART((u8){ 14 }));
	COMMAND(CLIENT, QUERY_ROUTE, query, .id = id);
	served = request(id);
	for (u32 option = RDMA_USER_CM_QUERY_ADDR; option <= RDMA_USER_CM_QUERY_GID; option++)
		COMMAND(SERVER, QUERY, query, 0, served, option);
	COMMAND(SERVER, INIT_QP_ATTR, init_qp_attr, 0, served, IBV_QPS_RTR);
	accept_request(served);
	COMMAND(CLIENT, INIT_QP_ATTR, init_qp_attr, 0, id, IBV_QPS_RTS);
	COMMAND(SERVER, NOTIFY, notify, served, IBV_EVENT_COMM_EST);
	COMMAND(CLIENT, ACCEPT, accept, .id = id);
	take_event(SERVER);
	COMMAND(CLIENT, DISCONNECT, disconnect, id);
	take_event(SERVER);
	COMMAND(SERVER, DISCONNECT, disconnect, served);
	take_event(CLIENT);
	COMMAND(SERVER, DESTROY_ID, destroy_id, .id = served);
	COMMAND(CLIENT, DESTROY_ID, destroy_id, .id = id);
}

/* Over a path that the client gives, as one that asked a subnet manager would. */
static void be_rejected(void)
{
	const struct rdma_ucm_query_path_resp *paths =
		COMMAND(CLIENT, QUERY, query, 0, resolve(RDMA_PS_TCP), RDMA_USER_CM_QUERY_PATH);
	const struct ib_path_rec_data path = paths->path_data[0];
	const u32 id = resolve_address(RDMA_PS_TCP, address_of(SERVER_ADDRESS, PORT));

	set_option(CLIENT, id, RDMA_OPTION_IB, RDMA_OPTION_IB_PATH, PART(path));
	take_event(CLIENT);
	COMMAND(SERVER, REJECT, reject, .id = request(id), .private_data_len = 8);
	take_event(CLIENT);
}

static void use_datagrams(void)
{
	const union address group = address_of(GROUP_ADDRESS, 0);
	const u32 listener = create_id(SERVER, RDMA_PS_UDP);
	u32 id, membership;

	COMMAND(SERVER, BIND_IP, bind_ip, .addr = address_of(SERVER_ADDRESS, PORT).in6,
		.id = listener);
	COMMAND(SERVER, LISTEN, listen, listener, 1);
	id = resolve(RDMA_PS_UDP);
	COMMAND(CLIENT, INIT_QP_ATTR, init_qp_attr, 0, id, IBV_QPS_INIT);
	accept_request(request(id));

	id = resolve_address(RDMA_PS_UDP, address_of(SERVER_ADDRESS, 0));
	membership = ID_FROM(COMMAND(CLIENT, JOIN_MCAST, join_mcast, .uid = 3, .id = id,
				     .addr_size = sizeof(group.in), .addr = group.storage));
	take_event(CLIENT);
	COMMAND(CLIENT, JOIN_IP_MCAST, join_ip_mcast, .uid = 4, .addr = group.in6, .id = id);
	COMMAND(CLIENT, LEAVE_MCAST, destroy_id, .id = membership);
}

/* The address of a GID, from an id that has found it by IP. */
static void use_gids(void)
{
	const struct rdma_ucm_query_addr_resp found =
		*(const struct rdma_ucm_query_addr_resp *)COMMAND(
			CLIENT, QUERY, query, 0, resolve(RDMA_PS_TCP), RDMA_USER_CM_QUERY_GID);
	const u32 id = create_id(CLIENT, RDMA_PS_TCP);

	COMMAND(CLIENT, RESOLVE_ADDR, resolve_addr, id, TIMEOUT_MS, found.src_size, found.dst_size,
		.src_addr = found.src_addr, .dst_addr = found.dst_addr);
}

static void wait_and_migrate(void)
{
	const u32 id = create_id(CLIENT, RDMA_PS_TCP), first = callers[CLIENT].channel;

	COMMAND(CLIENT, RESOLVE_IP, resolve_ip, .dst_addr = address_of(NOBODYS_ADDRESS, PORT).in6,
		.id = id, .timeout_ms = TIMEOUT_MS);
	open_channel(CLIENT);
	COMMAND(CLIENT, MIGRATE_ID, migrate_id, 0, id, first);
	ASK(CLIENT, SHCA_REQ_CM_CLOSE, NO_FILE, PART(callers[CLIENT]));
}

void run_script(bool ethernet)
{
	const union address any = { .in6 = { AF_INET6, .sin6_port = htons(PORT) } };
	u32 listener;

	for (unsigned int side = SERVER; side <= CLIENT; side++)
		join_node(side, side + 1);
	allow_edits();
	/* Only an edit brings it within reach. */
	add_fault(SHCA_SITE_CM, SHCA_EFFECT_CM_EVENT, REJECTED, ",'nth':1000");
	for (unsigned int side = SERVER; side <= CLIENT; side++)
		open_channel(side);

	listener = create_id(SERVER, RDMA_PS_TCP);
	set_option(SERVER, listener, RDMA_OPTION_ID, RDMA_OPTION_ID_AFONLY, PART((int){ 0 }));
	COMMAND(SERVER, BIND, bind, listener, sizeof(any.in6), .addr = any.storage);
	COMMAND(SERVER, LISTEN, listen, listener, 4);
	connect_and_disconnect();
	be_rejected();
	use_datagrams();
	if (!ethernet)
		use_gids();
	wait_and_migrate();
}
