// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Finding a UD service, and multicast groups. */
#include <arpa/inet.h>

#include "tests/cm/fixture.h"

#define SIDR_UNSUPPORTED 1
#define SIDR_REJECT 2
#define FIRST_MLID 0xc000
#define SIZE 32

#define UDP OPTIONS(.space = RDMA_PS_UDP)

struct join {
	union address group;
	uint32_t flags;
	struct event event;
};

static void post_receive(struct endpoint *self, void *unused)
{
	assert_ok(rdma_post_recv(side.id, NULL, side.buffer, GRH_SIZE + SIZE, side.mr));
}

/* Sends from the end of the buffer, which a receive does not reach. */
static void send_datagram(struct rdma_ud_param *to, const uint8_t *data)
{
	char *source = memcpy(side.buffer + sizeof(side.buffer) - SIZE, data, SIZE);
	struct ibv_ah *ah = created(ibv_create_ah(side.id->pd, &to->ah_attr));
	struct ibv_wc wc;

	assert_int_equal(to->qkey, RDMA_UDP_QKEY);
	assert_ok(rdma_post_ud_send(side.id, NULL, source, SIZE, side.mr, 0, ah, to->qp_num));
	assert_int_equal(rdma_get_send_comp(side.id, &wc), 1);
	assert_int_equal(wc.status, IBV_WC_SUCCESS);
}

static void receive_pattern(struct endpoint *self, void *unused)
{
	struct ibv_wc wc;

	assert_int_equal(rdma_get_recv_comp(side.id, &wc), 1);
	assert_int_equal(wc.status, IBV_WC_SUCCESS);
	assert_memory_equal(side.buffer + GRH_SIZE, pattern, SIZE);
}

static void service_is_resolved(uintptr_t host)
{
	struct endpoint *server = spawn_peer();
	struct event event;

	connect_to(HERE, listen_on(server, (const char *)host, UDP),
		   OPTIONS(.space = RDMA_PS_UDP, .param.private_data_len = 180));
	event = expect(server, RDMA_CM_EVENT_CONNECT_REQUEST);
	assert_private_data(&event, 180, 180);
	assert_int_equal(port_of(&event.remote), ntohs(rdma_get_src_port(side.id)));
	accept_request(server, OPTIONS(.param.private_data_len = 100));
	event = expect(HERE, RDMA_CM_EVENT_ESTABLISHED);
	assert_private_data(&event, 100, 136);

	ep_call(server, post_receive, NULL, 0);
	send_datagram(&event.ud, pattern);
	ep_call(server, receive_pattern, NULL, 0);
}

static void missing_service_is_unreachable(uintptr_t unused)
{
	connect_to(HERE, address_of("127.0.0.1", 7471), UDP);
	assert_int_equal(expect(HERE, RDMA_CM_EVENT_UNREACHABLE).status, SIDR_UNSUPPORTED);
}

static void service_rejects(uintptr_t unused)
{
	struct endpoint *client = spawn_peer();
	struct event event;

	connect_to(client, listen_on(HERE, "127.0.0.1", UDP), UDP);
	expect(HERE, RDMA_CM_EVENT_CONNECT_REQUEST);
	assert_fails(rdma_reject(side.id, pattern, 137), EINVAL);
	assert_ok(rdma_reject(side.id, pattern, 20));
	event = expect(client, RDMA_CM_EVENT_UNREACHABLE);
	assert_int_equal(event.status, SIDR_REJECT);
	assert_private_data(&event, 20, 136);
}

static void service_dies(uintptr_t unused)
{
	struct endpoint *server = spawn_peer();

	connect_to(HERE, listen_on(server, "127.0.0.1", UDP), UDP);
	peer_kill(server);
	assert_int_equal(expect(HERE, RDMA_CM_EVENT_UNREACHABLE).status, SIDR_REJECT);
}

static void make_member(enum rdma_port_space space, const char *towards)
{
	union address to = address_of(towards, 0);

	side.id = new_id(space);
	assert_ok(rdma_resolve_addr(side.id, NULL, &to.any, RESOLVE_MS));
	expect(HERE, RDMA_CM_EVENT_ADDR_RESOLVED);
}

static void join_step(struct endpoint *self, void *arg)
{
	struct join *join = arg;
	struct rdma_cm_join_mc_attr_ex attr = {
		.comp_mask = RDMA_CM_JOIN_MC_ATTR_ADDRESS | RDMA_CM_JOIN_MC_ATTR_JOIN_FLAGS,
		.join_flags = join->flags,
		.addr = &join->group.any,
	};

	assert_ok(rdma_join_multicast_ex(side.id, &attr, join));
	join->event = expect(HERE, RDMA_CM_EVENT_MULTICAST_JOIN);
	assert_ptr_equal(join->event.ud.private_data, join);
}

static struct rdma_ud_param join(struct endpoint *where, union address group, uint32_t flags)
{
	struct join step = { .group = group, .flags = flags };

	ep_call(where, join_step, &step, sizeof(step));
	return step.event.ud;
}

static struct rdma_ud_param join_host(const char *group)
{
	return join(HERE, address_of(group, 0), RDMA_MC_JOIN_FLAG_FULLMEMBER);
}

static void assert_mgid(struct rdma_ud_param group, const char *expected)
{
	char text[INET6_ADDRSTRLEN];

	assert_string_equal(inet_ntop(AF_INET6, &group.ah_attr.grh.dgid, text, sizeof(text)),
			    expected);
	assert_true(group.ah_attr.is_global);
	assert_in_range(group.ah_attr.dlid, FIRST_MLID, 0xfffe);
	assert_int_equal(group.qp_num, 0xffffff);
}

static void addresses_map_to_mgids(uintptr_t unused)
{
	make_member(RDMA_PS_UDP, "239.1.2.3");
	assert_mgid(join_host("239.1.2.3"), "ff12:4001:ffff::f01:203");
	assert_mgid(join_host("ff05::1:3"), "ff12:6001:ffff::1:3");
	make_member(RDMA_PS_IPOIB, "ff05::1:3");
	assert_mgid(join_host("239.1.2.3"), "ff12:401b:ffff::f01:203");
	assert_mgid(join_host("ff05::1:3"), "ff12:601b:ffff::1:3");
}

static void zero_address_makes_a_new_group(uintptr_t unused)
{
	union address assigned = address_of("::", 0);
	struct rdma_ud_param first;

	make_member(RDMA_PS_UDP, "127.0.0.1");
	first = join_host("::");
	assert_int_not_equal(join_host("::").ah_attr.dlid, first.ah_attr.dlid);
	memcpy(&assigned.in6.sin6_addr, &first.ah_attr.grh.dgid, sizeof(union ibv_gid));
	assert_int_equal(join(HERE, assigned, 0).ah_attr.dlid, first.ah_attr.dlid);
}

static void group_lasts_as_long_as_its_members(uintptr_t unused)
{
	union address group = address_of("239.9.9.9", 0);
	uint16_t mlid;

	make_member(RDMA_PS_UDP, "127.0.0.1");
	mlid = join(HERE, group, 0).ah_attr.dlid;
	side.listener = side.id;
	make_member(RDMA_PS_UDP, "127.0.0.1");
	assert_int_equal(join(HERE, group, 0).ah_attr.dlid, mlid);
	assert_ok(rdma_destroy_id(side.listener));
	assert_int_equal(join(HERE, group, 0).ah_attr.dlid, mlid);
	assert_ok(rdma_leave_multicast(side.id, &group.any));
	assert_ok(rdma_leave_multicast(side.id, &group.any));
	assert_int_not_equal(join(HERE, group, 0).ah_attr.dlid, mlid);
}

static void leaving_drops_the_unread_event(uintptr_t unused)
{
	union address group = address_of("239.1.2.3", 0);

	make_member(RDMA_PS_UDP, "127.0.0.1");
	assert_ok(rdma_join_multicast(side.id, &group.any, NULL));
	assert_ok(rdma_leave_multicast(side.id, &group.any));
	expect_silence();
	assert_ok(rdma_destroy_id(side.id));
}

static void wrong_joins_fail(uintptr_t unused)
{
	union address group = address_of("239.1.2.3", 0), unicast = address_of("gid", 0);

	assert_fails(rdma_join_multicast(new_id(RDMA_PS_UDP), &group.any, NULL), EINVAL);
	make_member(RDMA_PS_TCP, "127.0.0.1");
	assert_fails(rdma_join_multicast(side.id, &group.any, NULL), EINVAL);
	make_member(RDMA_PS_UDP, "127.0.0.1");
	assert_ok(rdma_join_multicast(side.id, &unicast.any, NULL));
	assert_int_equal(expect(HERE, RDMA_CM_EVENT_MULTICAST_ERROR).status, -EINVAL);
}

static void prepare_member(struct endpoint *self, void *unused)
{
	make_member(RDMA_PS_UDP, "127.0.0.1");
	create_qp(side.id);
	post_receive(self, NULL);
}

static void leave_step(struct endpoint *self, void *group)
{
	assert_ok(rdma_leave_multicast(side.id, group));
}

static void only_full_members_receive(uintptr_t unused)
{
	union address group = address_of("239.1.2.3", 0), other = address_of("239.1.2.4", 0);
	struct endpoint *members[] = { spawn_peer(), spawn_peer() };
	struct endpoint *leaver = spawn_peer();
	struct rdma_ud_param to, to_other;
	struct ibv_wc wc;

	for (int i = 0; i < 2; i++) {
		ep_call(members[i], prepare_member, NULL, 0);
		join(members[i], group, RDMA_MC_JOIN_FLAG_FULLMEMBER);
	}
	ep_call(leaver, prepare_member, NULL, 0);
	join(leaver, other, RDMA_MC_JOIN_FLAG_FULLMEMBER);
	prepare_member(HERE, NULL);
	to_other = join(HERE, other, RDMA_MC_JOIN_FLAG_SENDONLY_FULLMEMBER);
	to = join(HERE, group, RDMA_MC_JOIN_FLAG_SENDONLY_FULLMEMBER);
	ep_call(leaver, leave_step, &other, sizeof(other));
	join(leaver, group, RDMA_MC_JOIN_FLAG_FULLMEMBER);

	/* Each has one receive, which the first datagram would spoil. */
	send_datagram(&to_other, pattern + 1);
	send_datagram(&to, pattern);
	for (int i = 0; i < 2; i++)
		ep_call(members[i], receive_pattern, NULL, 0);
	ep_call(leaver, receive_pattern, NULL, 0);
	assert_int_equal(ibv_poll_cq(side.id->recv_cq, 1, &wc), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		CM_TEST_WITH(service_is_resolved, "127.0.0.1"),
		CM_TEST_WITH(service_is_resolved, "::1"),
		CM_TEST(missing_service_is_unreachable),
		CM_TEST(service_rejects),
		CM_TEST(service_dies),
		CM_TEST(addresses_map_to_mgids),
		CM_TEST(zero_address_makes_a_new_group),
		CM_TEST(group_lasts_as_long_as_its_members),
		CM_TEST(leaving_drops_the_unread_event),
		CM_TEST(wrong_joins_fail),
		CM_TEST(only_full_members_receive),
	};

	return RUN_TESTS(tests);
}
