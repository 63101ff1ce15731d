// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Calls and steps of rdma_cm that are made to fail. */
#include <unistd.h>

#include "tests/cm/fixture.h"
#include "tests/faults/fixture.h"

#define HOST "127.0.0.1"

static void resolution_fails_and_can_be_repeated(uintptr_t unused)
{
	struct endpoint *server = spawn_peer();
	union address to = listen_on(server, HOST, OPTIONS());
	struct rdma_cm_id *id = new_id(RDMA_PS_TCP);

	fault("address --nth 1");
	fault("route --nth 1");
	assert_ok(rdma_resolve_addr(id, NULL, &to.any, RESOLVE_MS));
	assert_int_equal(expect(HERE, RDMA_CM_EVENT_ADDR_ERROR).status, -ETIMEDOUT);
	assert_null(id->verbs);
	assert_ok(rdma_resolve_addr(id, NULL, &to.any, RESOLVE_MS));
	expect(HERE, RDMA_CM_EVENT_ADDR_RESOLVED);
	assert_ok(rdma_resolve_route(id, RESOLVE_MS));
	assert_int_equal(expect(HERE, RDMA_CM_EVENT_ROUTE_ERROR).status, -ETIMEDOUT);
	assert_ok(rdma_resolve_route(id, RESOLVE_MS));
	expect(HERE, RDMA_CM_EVENT_ROUTE_RESOLVED);
}

static void expect_silence_there(struct endpoint *self, void *unused)
{
	expect_silence();
}

static void a_request_never_arrives(uintptr_t event)
{
	struct endpoint *server = spawn_peer();
	union address to = listen_on(server, HOST, OPTIONS());

	fault("connect %s --nth 1 --pid %d", rdma_event_str(event), getpid());
	connect_to(HERE, to, OPTIONS());
	assert_int_equal(expect(HERE, event).status,
			 event == RDMA_CM_EVENT_REJECTED ? REJECT_NO_SERVICE : -ETIMEDOUT);
	ep_call(server, expect_silence_there, NULL, 0);
	destroy_id(HERE);
	establish(HERE, server, to, OPTIONS());
	check_transfer(HERE, server);
}

static void a_reply_cannot_be_used(uintptr_t unused)
{
	struct endpoint *server = spawn_peer();
	union address to = listen_on(server, HOST, OPTIONS());

	fault("connect connect_error --nth 1");
	connect_to(HERE, to, OPTIONS());
	expect(server, RDMA_CM_EVENT_CONNECT_REQUEST);
	accept_request(server, OPTIONS());
	assert_int_equal(expect(HERE, RDMA_CM_EVENT_CONNECT_ERROR).status, -EINVAL);
	assert_int_equal(expect(server, RDMA_CM_EVENT_REJECTED).status, REJECT_CONSUMER);
}

static void a_datagram_service_is_only_ever_unreachable(uintptr_t unused)
{
	struct endpoint *server = spawn_peer();
	union address to = listen_on(server, HOST, OPTIONS(.space = RDMA_PS_UDP));

	fault("connect rejected --pid %d", getpid());
	fault("connect --nth 1");
	connect_to(HERE, to, OPTIONS(.space = RDMA_PS_UDP));
	assert_int_equal(expect(HERE, RDMA_CM_EVENT_UNREACHABLE).status, -ETIMEDOUT);
	fault("clear");
}

#define check_call(error, call, ...)                    \
	do {                                            \
		fault(#call " " #error " --nth 1");     \
		assert_fails(call(__VA_ARGS__), error); \
		assert_ok(call(__VA_ARGS__));           \
	} while (0)

static void calls_fail_with_an_errno(uintptr_t unused)
{
	struct rdma_event_channel *channel = own_channel();
	union address any = address_of(HOST, 0), group = address_of("239.1.2.3", 0);
	struct rdma_cm_id *id;

	check_call(ENOMEM, rdma_create_id, channel, &id, NULL, RDMA_PS_TCP);
	check_call(EADDRINUSE, rdma_bind_addr, id, &any.any);
	check_call(EAGAIN, rdma_listen, id, 1);

	id = new_id(RDMA_PS_UDP);
	check_call(ENODEV, rdma_resolve_addr, id, NULL, &group.any, RESOLVE_MS);
	expect(HERE, RDMA_CM_EVENT_ADDR_RESOLVED);
	check_call(EPIPE, rdma_join_multicast, id, &group.any, NULL);
}

static void a_failed_accept_rejects(uintptr_t unused)
{
	struct endpoint *client = spawn_peer();
	union address to = listen_on(HERE, HOST, OPTIONS());

	connect_to(client, to, OPTIONS());
	expect(HERE, RDMA_CM_EVENT_CONNECT_REQUEST);
	create_qp(side.id);
	fault("accept ENOMEM --nth 1");
	assert_fails(rdma_accept(side.id, NULL), ENOMEM);
	assert_int_equal(expect(client, RDMA_CM_EVENT_REJECTED).status, REJECT_CONSUMER);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		CM_TEST(resolution_fails_and_can_be_repeated),
		CM_TEST_WITH(a_request_never_arrives, RDMA_CM_EVENT_UNREACHABLE),
		CM_TEST_WITH(a_request_never_arrives, RDMA_CM_EVENT_REJECTED),
		CM_TEST(a_reply_cannot_be_used),
		CM_TEST(a_datagram_service_is_only_ever_unreachable),
		CM_TEST(calls_fail_with_an_errno),
		CM_TEST(a_failed_accept_rejects),
	};

	return RUN_TESTS(tests);
}
