// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Connections that work, from the request to the end of the time-wait. */
#include "tests/cm/fixture.h"

static void carries_data(uintptr_t parameter)
{
	const char *host = (const char *)parameter;
	struct options options = { .space = strcmp(host, "gid") ? RDMA_PS_TCP : RDMA_PS_IB };
	struct endpoint *server = spawn_peer();
	union address to = listen_on(server, host, options);
	struct event request = establish(HERE, server, to, options);

	assert_host(rdma_get_local_addr(side.id), host);
	assert_host(&request.local, host);
	assert_host(&request.remote, host);
	assert_int_equal(port_of(&request.local), port_of(&to));
	if (to.any.sa_family != AF_IB)
		assert_int_equal(port_of(&request.remote), ntohs(rdma_get_src_port(side.id)));
	check_transfer(HERE, server);
	check_transfer(server, HERE);
}

static void wildcard_destination_is_loopback(uintptr_t unused)
{
	struct endpoint *server = spawn_peer();

	establish(HERE, server, listen_on(server, "0.0.0.0", OPTIONS()), OPTIONS());
	assert_host(rdma_get_local_addr(side.id), "127.0.0.1");
	check_transfer(HERE, server);
}

static void route_describes_the_port(uintptr_t unused)
{
	const struct ibv_sa_path_rec *path;
	struct ibv_port_attr port;
	union ibv_gid gid;

	resolve(address_of("127.0.0.1", 7471), RDMA_PS_TCP);
	assert_ok(ibv_query_port(side.id->verbs, side.id->port_num, &port));
	assert_ok(ibv_query_gid(side.id->verbs, side.id->port_num, 0, &gid));
	assert_int_equal(side.id->route.num_paths, 1);
	path = side.id->route.path_rec;
	assert_int_equal(be16toh(path->slid), port.lid);
	assert_int_equal(be16toh(path->dlid), port.lid);
	assert_int_equal(path->mtu, port.active_mtu);
	assert_int_equal(path->pkey, 0xffff);
	assert_memory_equal(&path->dgid, &gid, sizeof(gid));
	assert_memory_equal(&side.id->route.addr.addr.ibaddr.sgid, &gid, sizeof(gid));
	assert_memory_equal(&side.id->route.addr.addr.ibaddr.dgid, &gid, sizeof(gid));
}

static void program_supplies_the_path(uintptr_t unused)
{
	struct endpoint *server = spawn_peer();
	union address to = listen_on(server, "127.0.0.1", OPTIONS());
	struct ibv_path_data data = {
		.flags = IBV_PATH_FLAG_GMP | IBV_PATH_FLAG_PRIMARY | IBV_PATH_FLAG_BIDIRECTIONAL,
		.path = { .pkey = 0xffff, .mtu = IBV_MTU_1024, .packetlifetime = 12 },
	};

	resolve(to, RDMA_PS_TCP);
	data.path.slid = data.path.dlid = side.id->route.path_rec->dlid;
	data.path.sgid = data.path.dgid = side.id->route.path_rec->dgid;
	side.id = new_id(RDMA_PS_TCP);
	assert_ok(rdma_resolve_addr(side.id, NULL, &to.any, RESOLVE_MS));
	expect(HERE, RDMA_CM_EVENT_ADDR_RESOLVED);
	assert_fails(rdma_set_option(side.id, RDMA_OPTION_IB, RDMA_OPTION_IB_PATH, &data, 8),
		     EINVAL);
	assert_ok(
		rdma_set_option(side.id, RDMA_OPTION_IB, RDMA_OPTION_IB_PATH, &data, sizeof(data)));
	expect(HERE, RDMA_CM_EVENT_ROUTE_RESOLVED);

	create_qp(side.id);
	assert_ok(rdma_connect(side.id, NULL));
	expect(server, RDMA_CM_EVENT_CONNECT_REQUEST);
	accept_request(server, OPTIONS());
	expect(HERE, RDMA_CM_EVENT_ESTABLISHED);
	assert_int_equal(query_qp(side.id).path_mtu, IBV_MTU_1024);
	assert_int_equal(query_qp(side.id).timeout, 13);
	check_transfer(HERE, server);
}

static void parameters_reach_the_peer_and_the_qp(uintptr_t unused)
{
	struct endpoint *client = spawn_peer();
	uint8_t ack_timeout = 9;
	struct ibv_qp_attr attr;
	struct event event;

	connect_to(client, listen_on(HERE, "127.0.0.1", OPTIONS()),
		   OPTIONS(.param = { .responder_resources = 2,
				      .initiator_depth = 5,
				      .retry_count = 15,
				      .rnr_retry_count = 3 }));
	event = expect(HERE, RDMA_CM_EVENT_CONNECT_REQUEST);
	assert_int_equal(event.conn.responder_resources, 5);
	assert_int_equal(event.conn.initiator_depth, 2);
	assert_int_equal(event.conn.retry_count, 7);
	assert_int_equal(event.conn.rnr_retry_count, 3);

	assert_ok(rdma_set_option(side.id, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &ack_timeout,
				  sizeof(ack_timeout)));
	accept_request(HERE, OPTIONS(.param = { .responder_resources = 4,
						.initiator_depth = 1,
						.rnr_retry_count = 6 }));
	attr = query_qp(side.id);
	assert_int_equal(attr.qp_state, IBV_QPS_RTS);
	assert_int_equal(attr.dest_qp_num, event.conn.qp_num);
	assert_int_equal(attr.max_dest_rd_atomic, 4);
	assert_int_equal(attr.max_rd_atomic, 1);
	assert_int_equal(attr.retry_cnt, 7);
	assert_int_equal(attr.rnr_retry, 3);
	assert_int_equal(attr.timeout, ack_timeout);
	assert_int_equal(attr.qp_access_flags, REMOTE_ACCESS);

	event = expect(client, RDMA_CM_EVENT_ESTABLISHED);
	assert_int_equal(event.conn.qp_num, side.id->qp->qp_num);
	assert_int_equal(event.conn.responder_resources, 1);
	assert_int_equal(event.conn.initiator_depth, 4);
	assert_int_equal(event.conn.rnr_retry_count, 6);
}

static void reads_need_responder_resources(uintptr_t unused)
{
	struct endpoint *server = spawn_peer();

	establish(HERE, server, listen_on(server, "127.0.0.1", OPTIONS()), OPTIONS());
	assert_int_equal(query_qp(side.id).qp_access_flags, IBV_ACCESS_REMOTE_WRITE);
}

static void private_data_is_limited_and_padded(uintptr_t is_native)
{
	struct options options = { .space = is_native ? RDMA_PS_IB : RDMA_PS_TCP };
	struct endpoint *server = spawn_peer();
	union address to = listen_on(server, is_native ? "gid" : "::1", options);
	size_t room = is_native ? 92 : 56;
	struct rdma_conn_param param = { .private_data = pattern, .private_data_len = room + 1 };
	struct event event;

	resolve(to, options.space);
	create_qp(side.id);
	assert_fails(rdma_connect(side.id, &param), EINVAL);
	param.private_data_len = room;
	assert_ok(rdma_connect(side.id, &param));
	event = expect(server, RDMA_CM_EVENT_CONNECT_REQUEST);
	assert_private_data(&event, room, room);
	accept_request(server, OPTIONS(.param.private_data_len = 10));
	event = expect(HERE, RDMA_CM_EVENT_ESTABLISHED);
	assert_private_data(&event, 10, 196);
}

static void oversized_reply_rejects(uintptr_t unused)
{
	struct rdma_conn_param param = { .private_data = pattern, .private_data_len = 197 };
	struct endpoint *client = spawn_peer();

	connect_to(client, listen_on(HERE, "127.0.0.1", OPTIONS()), OPTIONS());
	expect(HERE, RDMA_CM_EVENT_CONNECT_REQUEST);
	create_qp(side.id);
	assert_fails(rdma_accept(side.id, &param), EINVAL);
	assert_int_equal(expect(client, RDMA_CM_EVENT_REJECTED).status, REJECT_CONSUMER);
}

static void reject_carries_private_data(uintptr_t unused)
{
	struct endpoint *client = spawn_peer();
	struct event event;

	connect_to(client, listen_on(HERE, "127.0.0.1", OPTIONS()), OPTIONS());
	expect(HERE, RDMA_CM_EVENT_CONNECT_REQUEST);
	assert_fails(rdma_reject(side.id, pattern, 149), EINVAL);
	assert_ok(rdma_reject(side.id, pattern, 148));
	event = expect(client, RDMA_CM_EVENT_REJECTED);
	assert_int_equal(event.status, REJECT_CONSUMER);
	assert_private_data(&event, 148, 148);
	assert_fails(rdma_reject(side.id, NULL, 0), EINVAL);
}

/* UCX does this: it names a QP that is not the id's, and takes the steps itself. */
static void id_without_qp_establishes_by_hand(uintptr_t unused)
{
	struct options options = { .without_qp = true, .param.qp_num = 0x1234 };
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_RTR };
	struct endpoint *server = spawn_peer();
	int mask;

	connect_to(HERE, listen_on(server, "127.0.0.1", OPTIONS()), options);
	assert_fails(rdma_init_qp_attr(side.id, &attr, &mask), EINVAL);
	assert_int_equal(expect(server, RDMA_CM_EVENT_CONNECT_REQUEST).conn.qp_num, 0x1234);
	options.param.qp_num = 0x5678;
	accept_request(server, options);
	expect(HERE, RDMA_CM_EVENT_CONNECT_RESPONSE);
	assert_ok(rdma_init_qp_attr(side.id, &attr, &mask));
	assert_int_equal(mask, required_mask(IBV_QPT_RC, IBV_QPS_RTR));
	assert_int_equal(attr.dest_qp_num, 0x5678);
	assert_ok(rdma_establish(side.id));
	expect(server, RDMA_CM_EVENT_ESTABLISHED);
}

static void notify_establishes_the_passive_side(uintptr_t unused)
{
	struct endpoint *client = spawn_peer();

	connect_to(client, listen_on(HERE, "127.0.0.1", OPTIONS()), OPTIONS());
	expect(HERE, RDMA_CM_EVENT_CONNECT_REQUEST);
	assert_fails(rdma_notify(side.id, IBV_EVENT_COMM_EST), EINVAL);
	accept_request(HERE, OPTIONS());
	expect_silence();
	assert_ok(rdma_notify(side.id, IBV_EVENT_COMM_EST));
	expect(HERE, RDMA_CM_EVENT_ESTABLISHED);
	assert_fails(rdma_notify(side.id, IBV_EVENT_COMM_EST), EISCONN);
	expect(client, RDMA_CM_EVENT_ESTABLISHED);
	expect_silence();
}

static void disconnect_flushes_and_waits_for_the_peer(uintptr_t unused)
{
	struct endpoint *server = spawn_peer();
	struct ibv_wc wc;

	establish(HERE, server, listen_on(server, "127.0.0.1", OPTIONS()), OPTIONS());
	for (int i = 0; i < 3; i++)
		assert_ok(rdma_post_recv(side.id, NULL, side.buffer, 1, side.mr));
	disconnect(HERE);
	assert_int_equal(query_qp(side.id).qp_state, IBV_QPS_ERR);
	for (int i = 0; i < 3; i++) {
		assert_int_equal(rdma_get_recv_comp(side.id, &wc), 1);
		assert_int_equal(wc.status, IBV_WC_WR_FLUSH_ERR);
	}
	expect(server, RDMA_CM_EVENT_DISCONNECTED);
	expect_silence();
	destroy_id(server);
	assert_ok(expect(HERE, RDMA_CM_EVENT_DISCONNECTED).status);
}

static void both_disconnect_and_hear_of_it_once(uintptr_t unused)
{
	struct endpoint *server = spawn_peer();
	struct endpoint *sides[] = { HERE, server };

	establish(HERE, server, listen_on(server, "127.0.0.1", OPTIONS()), OPTIONS());
	for (int repeat = 0; repeat < 2; repeat++)
		for (int i = 0; i < 2; i++)
			disconnect(sides[i]);
	for (int i = 0; i < 2; i++) {
		assert_ok(expect(sides[i], RDMA_CM_EVENT_DISCONNECTED).status);
		expect(sides[i], RDMA_CM_EVENT_TIMEWAIT_EXIT);
	}
	expect_silence();
}

static void connection_outlives_its_listener(uintptr_t unused)
{
	struct endpoint *client = spawn_peer();
	union address to = listen_on(HERE, "127.0.0.1", OPTIONS());

	establish(client, HERE, to, OPTIONS());
	assert_ok(rdma_destroy_id(side.listener));
	assert_ok(rdma_bind_addr(new_id(RDMA_PS_TCP), &to.any));
	check_transfer(client, HERE);
}

static struct rdma_cm_id *synchronous_endpoint(union address address, int flags, int qp_type)
{
	struct rdma_addrinfo info = { .ai_flags = flags,
				      .ai_qp_type = qp_type,
				      .ai_port_space = RDMA_PS_IB };
	struct rdma_cm_id *id;

	*(flags & RAI_PASSIVE ? &info.ai_src_addr : &info.ai_dst_addr) = &address.any;
	*(flags & RAI_PASSIVE ? &info.ai_src_len : &info.ai_dst_len) = sizeof(address.in);
	assert_ok(rdma_create_ep(&id, &info, NULL, NULL));
	return id;
}

struct call_to {
	union address address;
	int qp_type;
};

static void connect_synchronously(struct endpoint *self, void *arg)
{
	const struct call_to *to = arg;

	side.id = synchronous_endpoint(to->address, 0, to->qp_type);
	create_qp(side.id);
	assert_ok(rdma_connect(side.id, NULL));
}

static void synchronous_ids_connect(uintptr_t qp_type)
{
	struct endpoint *client = spawn_peer();
	struct call_to to = { address_of("127.0.0.1", 0), qp_type };

	side.listener = synchronous_endpoint(to.address, RAI_PASSIVE, qp_type);
	assert_ok(rdma_listen(side.listener, 1));
	to.address.in.sin_port = rdma_get_src_port(side.listener);
	peer_start(client, connect_synchronously, &to, sizeof(to));
	assert_ok(rdma_get_request(side.listener, &side.id));
	assert_int_not_equal(side.id->channel->fd, side.listener->channel->fd);
	create_qp(side.id);
	assert_ok(rdma_accept(side.id, NULL));
	peer_join(client, NULL, 0);
	assert_int_equal(side.id->qp->qp_type, qp_type);
	check_transfer(client, HERE);
}

static void synchronous_connect_is_refused(uintptr_t unused)
{
	side.id = synchronous_endpoint(address_of("127.0.0.1", 7471), 0, IBV_QPT_RC);
	create_qp(side.id);
	assert_fails(rdma_connect(side.id, NULL), ECONNREFUSED);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		CM_TEST_WITH(carries_data, "127.0.0.1"),
		CM_TEST_WITH(carries_data, "::1"),
		CM_TEST_WITH(carries_data, "gid"),
		CM_TEST(wildcard_destination_is_loopback),
		CM_TEST(route_describes_the_port),
		CM_TEST(program_supplies_the_path),
		CM_TEST(parameters_reach_the_peer_and_the_qp),
		CM_TEST(reads_need_responder_resources),
		CM_TEST_WITH(private_data_is_limited_and_padded, false),
		CM_TEST_WITH(private_data_is_limited_and_padded, true),
		CM_TEST(oversized_reply_rejects),
		CM_TEST(reject_carries_private_data),
		CM_TEST(id_without_qp_establishes_by_hand),
		CM_TEST(notify_establishes_the_passive_side),
		CM_TEST(disconnect_flushes_and_waits_for_the_peer),
		CM_TEST(both_disconnect_and_hear_of_it_once),
		CM_TEST(connection_outlives_its_listener),
		CM_TEST_WITH(synchronous_ids_connect, IBV_QPT_RC),
		CM_TEST_WITH(synchronous_ids_connect, IBV_QPT_UC),
		CM_TEST(synchronous_connect_is_refused),
	};

	return RUN_TESTS(tests);
}
