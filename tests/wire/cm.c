// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What rdma_cm makes of a link that is down, slow or lossy. */
#include "tests/cm/fixture.h"
#include "tests/wire/command.h"

#define HOST "127.0.0.1"

/* With its 15 retries, a message is then given up after 16 times this. */
static void set_response_timeout(const char *ms)
{
	assert_ok(setenv("SOFTHCA_CM_TIMEOUT_MS", ms, true));
}

static void start_connecting(void)
{
	create_qp(side.id);
	assert_ok(rdma_connect(side.id, &(struct rdma_conn_param){}));
}

static void a_request_times_out(uintptr_t unused)
{
	struct endpoint *server = spawn_peer();
	union address address = listen_on(server, HOST, OPTIONS());

	set_response_timeout("5");
	resolve(address, RDMA_PS_TCP);
	change_link("down");
	start_connecting();
	assert_int_equal(expect(HERE, RDMA_CM_EVENT_UNREACHABLE).status, -ETIMEDOUT);
	change_link("up");
}

static void a_request_rides_out_a_short_outage(uintptr_t unused)
{
	struct endpoint *server = spawn_peer();
	union address address = listen_on(server, HOST, OPTIONS());

	set_response_timeout("500");
	resolve(address, RDMA_PS_TCP);
	change_link("down");
	start_connecting();
	change_link("up");
	expect(server, RDMA_CM_EVENT_CONNECT_REQUEST);
	accept_request(server, OPTIONS());
	expect(HERE, RDMA_CM_EVENT_ESTABLISHED);
	expect(server, RDMA_CM_EVENT_ESTABLISHED);
}

static void a_disconnection_times_out(uintptr_t unused)
{
	struct endpoint *server = spawn_peer();

	set_response_timeout("50");
	establish(HERE, server, listen_on(server, HOST, OPTIONS()), OPTIONS());
	change_link("down");
	disconnect(HERE);
	assert_int_equal(expect(HERE, RDMA_CM_EVENT_DISCONNECTED).status, -ETIMEDOUT);
	change_link("up");
}

static void a_port_that_is_down_resolves_no_route(uintptr_t unused)
{
	struct rdma_cm_id *id = new_id(RDMA_PS_TCP);
	union address address = address_of(HOST, 1);

	assert_ok(rdma_resolve_addr(id, NULL, &address.any, RESOLVE_MS));
	expect(HERE, RDMA_CM_EVENT_ADDR_RESOLVED);
	change_link("down");
	assert_int_equal(rdma_resolve_route(id, RESOLVE_MS), -1);
	assert_int_equal(errno, EAGAIN);
	change_link("up");
	assert_ok(rdma_resolve_route(id, RESOLVE_MS));
	expect(HERE, RDMA_CM_EVENT_ROUTE_RESOLVED);
}

/* A request, its reply and the reply's confirmation cross the link one after the other. */
static void messages_are_delayed(uintptr_t unused)
{
	struct endpoint *server = spawn_peer();
	union address address = listen_on(server, HOST, OPTIONS());
	uint64_t start;

	change_link("--delay=30ms");
	start = now_ns();
	establish(HERE, server, address, OPTIONS());
	assert_true(now_ns() - start >= 90 * NS_PER_MS);
	change_link("clear");
	check_transfer(HERE, server);
}

static void messages_are_lost(uintptr_t unused)
{
	struct endpoint *server = spawn_peer();
	union address address = listen_on(server, HOST, OPTIONS());

	set_response_timeout("5");
	change_link("--loss=100%");
	connect_to(HERE, address, OPTIONS());
	expect(HERE, RDMA_CM_EVENT_UNREACHABLE);
	change_link("clear");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		CM_TEST(a_request_times_out),	    CM_TEST(a_request_rides_out_a_short_outage),
		CM_TEST(a_disconnection_times_out), CM_TEST(a_port_that_is_down_resolves_no_route),
		CM_TEST(messages_are_delayed),	    CM_TEST(messages_are_lost),
	};

	return RUN_TESTS(tests);
}
