// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Nobody there, nobody answering, and peers that die. */
#include <signal.h>
#include <unistd.h>

#include "tests/cm/fixture.h"

#define TRIES 16
/* A peer that has the request asks for this many times longer at the first repeat. */
#define TRIES_WITH_SLOW_PEER (1 + 15 * 16)

/* Takes effect for the channels that this process opens next. */
static void set_timeout_ms(const char *ms)
{
	assert_ok(setenv("SOFTHCA_CM_TIMEOUT_MS", ms, 1));
}

static void expect_timeout(enum rdma_cm_event_type type, uint64_t start, uint64_t least_ms)
{
	assert_int_equal(expect(HERE, type).status, -ETIMEDOUT);
	assert_true(now_ns() - start >= least_ms * NS_PER_MS);
}

static void no_listener(uintptr_t is_bound)
{
	if (is_bound)
		assert_ok(try_bind(new_id(RDMA_PS_TCP), "127.0.0.1", 7471));
	connect_to(HERE, address_of("127.0.0.1", 7471), OPTIONS());
	assert_int_equal(expect(HERE, RDMA_CM_EVENT_REJECTED).status, REJECT_NO_SERVICE);
	assert_int_equal(query_qp(side.id).qp_state, IBV_QPS_ERR);
}

static void listener_in_another_port_space(uintptr_t unused)
{
	connect_to(HERE, listen_on(HERE, "127.0.0.1", OPTIONS(.space = RDMA_PS_UDP)), OPTIONS());
	assert_int_equal(expect(HERE, RDMA_CM_EVENT_REJECTED).status, REJECT_NO_SERVICE);
}

static void unknown_gid(uintptr_t unused)
{
	union address to = address_of("gid", 7471);

	to.ib.sib_addr.sib_raw[9] ^= 1;
	assert_fails(rdma_bind_addr(new_id(RDMA_PS_IB), &to.any), ENODEV);
	side.id = new_id(RDMA_PS_IB);
	assert_ok(rdma_resolve_addr(side.id, NULL, &to.any, RESOLVE_MS));
	expect(HERE, RDMA_CM_EVENT_ADDR_RESOLVED);
	assert_ok(rdma_resolve_route(side.id, RESOLVE_MS));
	assert_int_equal(expect(HERE, RDMA_CM_EVENT_ROUTE_ERROR).status, -EINVAL);

	to.ib.sib_addr.sib_raw[7] ^= 1;
	assert_fails(rdma_resolve_addr(new_id(RDMA_PS_IB), NULL, &to.any, RESOLVE_MS), ENODEV);
}

static void steps_out_of_order(uintptr_t unused)
{
	union address to = address_of("127.0.0.1", 7471);
	struct rdma_conn_param param = { .qp_num = 1 };

	side.id = new_id(RDMA_PS_TCP);
	assert_ok(rdma_resolve_addr(side.id, NULL, &to.any, RESOLVE_MS));
	expect(HERE, RDMA_CM_EVENT_ADDR_RESOLVED);
	assert_fails(rdma_connect(side.id, &param), EINVAL);
	assert_fails(rdma_accept(side.id, &param), EINVAL);
	assert_fails(rdma_disconnect(side.id), EINVAL);
	assert_fails(rdma_listen(side.id, 1), EINVAL);
	assert_fails(rdma_bind_addr(side.id, &to.any), EINVAL);
	assert_fails(rdma_resolve_addr(side.id, NULL, &to.any, RESOLVE_MS), EINVAL);
	expect_silence();
}

static void server_dies_before_accepting(uintptr_t has_read_request)
{
	struct endpoint *server = spawn_peer();

	connect_to(HERE, listen_on(server, "127.0.0.1", OPTIONS()), OPTIONS());
	if (has_read_request)
		expect(server, RDMA_CM_EVENT_CONNECT_REQUEST);
	peer_kill(server);
	assert_int_equal(expect(HERE, RDMA_CM_EVENT_REJECTED).status, REJECT_CONSUMER);
}

static void server_dies_after_accepting(uintptr_t unused)
{
	struct endpoint *server = spawn_peer();

	connect_to(HERE, listen_on(server, "127.0.0.1", OPTIONS()), OPTIONS(.without_qp = true));
	expect(server, RDMA_CM_EVENT_CONNECT_REQUEST);
	accept_request(server, OPTIONS());
	expect(HERE, RDMA_CM_EVENT_CONNECT_RESPONSE);
	peer_kill(server);
	assert_int_equal(expect(HERE, RDMA_CM_EVENT_REJECTED).status, REJECT_CONSUMER);
	assert_fails(rdma_establish(side.id), EINVAL);
}

/* Until an id is accepted it gets no events, so the accept is what fails. */
static void client_dies_before_the_accept(uintptr_t unused)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_RTR };
	struct endpoint *client = spawn_peer();
	int mask;

	connect_to(client, listen_on(HERE, "127.0.0.1", OPTIONS()), OPTIONS());
	expect(HERE, RDMA_CM_EVENT_CONNECT_REQUEST);
	create_qp(side.id);
	peer_kill(client);
	wait_until(rdma_init_qp_attr(side.id, &attr, &mask));
	assert_fails(rdma_accept(side.id, NULL), EINVAL);
	expect_silence();
}

static void client_dies_after_the_accept(uintptr_t unused)
{
	struct endpoint *client = spawn_peer();

	connect_to(client, listen_on(HERE, "127.0.0.1", OPTIONS()), OPTIONS());
	expect(HERE, RDMA_CM_EVENT_CONNECT_REQUEST);
	accept_request(HERE, OPTIONS());
	peer_kill(client);
	assert_int_equal(expect(HERE, RDMA_CM_EVENT_REJECTED).status, REJECT_CONSUMER);
}

static void peer_dies_while_connected(uintptr_t is_server)
{
	struct endpoint *peer = spawn_peer();
	struct endpoint *server = is_server ? peer : HERE;

	establish(is_server ? HERE : peer, server, listen_on(server, "::1", OPTIONS()), OPTIONS());
	peer_kill(peer);
	assert_ok(expect(HERE, RDMA_CM_EVENT_DISCONNECTED).status);
	assert_int_equal(query_qp(side.id).qp_state, IBV_QPS_RTS);
	disconnect(HERE);
	expect(HERE, RDMA_CM_EVENT_TIMEWAIT_EXIT);
}

static void peer_dies_while_disconnecting(uintptr_t unused)
{
	struct endpoint *server = spawn_peer();

	establish(HERE, server, listen_on(server, "127.0.0.1", OPTIONS()), OPTIONS());
	disconnect(HERE);
	peer_kill(server);
	assert_ok(expect(HERE, RDMA_CM_EVENT_DISCONNECTED).status);
}

static void fork_a_sleeper(struct endpoint *self, void *arg)
{
	pid_t *child = arg;

	*child = fork();
	assert_return_code(*child, errno);
	if (*child)
		return;
	alarm(WAIT_LIMIT_MS / 1000 * 2);
	pause();
	_exit(0);
}

static void child_does_not_hide_its_parents_death(uintptr_t unused)
{
	struct endpoint *server = spawn_peer();
	pid_t child;

	establish(HERE, server, listen_on(server, "127.0.0.1", OPTIONS()), OPTIONS());
	ep_call(server, fork_a_sleeper, &child, sizeof(child));
	peer_kill(server);
	expect(HERE, RDMA_CM_EVENT_DISCONNECTED);
	assert_ok(kill(child, SIGKILL));
}

static void full_backlog_delays_a_request(uintptr_t unused)
{
	struct endpoint *client;
	union address to;

	set_timeout_ms("500");
	client = spawn_peer();
	to = listen_on(HERE, "127.0.0.1", OPTIONS(.backlog = 1));
	connect_to(client, to, OPTIONS(.param.private_data_len = 1));
	connect_to(client, to, OPTIONS(.param.private_data_len = 2));
	assert_int_equal(expect(HERE, RDMA_CM_EVENT_CONNECT_REQUEST).data[1], 0);
	assert_int_equal(expect(HERE, RDMA_CM_EVENT_CONNECT_REQUEST).data[1], pattern[1]);
	accept_request(HERE, OPTIONS());
	expect(client, RDMA_CM_EVENT_ESTABLISHED);
	check_transfer(client, HERE);
}

static void full_backlog_times_out(uintptr_t space)
{
	struct options options = { .space = space, .backlog = 2 };
	struct endpoint *first = spawn_peer(), *server = spawn_peer();
	union address to = listen_on(server, "127.0.0.1", options);
	uint64_t start = now_ns();

	connect_to(first, to, options);
	connect_to(first, to, options);
	set_timeout_ms("5");
	connect_to(HERE, to, options);
	expect_timeout(RDMA_CM_EVENT_UNREACHABLE, start, TRIES * 5);

	/* The listener never had the third request: the one after these two is a new one. */
	expect(server, RDMA_CM_EVENT_CONNECT_REQUEST);
	expect(server, RDMA_CM_EVENT_CONNECT_REQUEST);
	options.param.private_data_len = 1;
	connect_to(first, to, options);
	assert_int_equal(expect(server, RDMA_CM_EVENT_CONNECT_REQUEST).data[0], pattern[0]);
}

static void stopped_server_times_out(uintptr_t unused)
{
	struct endpoint *server = spawn_peer();
	union address to = listen_on(server, "127.0.0.1", OPTIONS());
	uint64_t start = now_ns();

	peer_stop(server);
	set_timeout_ms("1");
	connect_to(HERE, to, OPTIONS());
	expect_timeout(RDMA_CM_EVENT_UNREACHABLE, start, TRIES_WITH_SLOW_PEER);
}

static void silent_client_times_out(uintptr_t unused)
{
	struct endpoint *client = spawn_peer();
	uint64_t start = now_ns();

	set_timeout_ms("1");
	connect_to(client, listen_on(HERE, "127.0.0.1", OPTIONS()), OPTIONS());
	expect(HERE, RDMA_CM_EVENT_CONNECT_REQUEST);
	accept_request(HERE, OPTIONS());
	expect_timeout(RDMA_CM_EVENT_UNREACHABLE, start, TRIES_WITH_SLOW_PEER);
}

static void unanswered_disconnect_times_out(uintptr_t unused)
{
	struct endpoint *server = spawn_peer();
	uint64_t start;

	set_timeout_ms("50");
	establish(HERE, server, listen_on(server, "127.0.0.1", OPTIONS()), OPTIONS());
	start = now_ns();
	disconnect(HERE);
	expect_timeout(RDMA_CM_EVENT_DISCONNECTED, start, TRIES * 50);
	expect(HERE, RDMA_CM_EVENT_TIMEWAIT_EXIT);
}

static void wrong_timeout_setting_is_refused(uintptr_t unused)
{
	static const char *const settings[] = { "0", "-5", "5s", "3600001" };

	for (EACH(setting, settings)) {
		set_timeout_ms(*setting);
		assert_refused(rdma_create_event_channel(), EINVAL);
	}
}

static void daemon_dies(uintptr_t unused)
{
	struct rdma_event_channel *old = own_channel();
	struct rdma_cm_id *id = new_id(RDMA_PS_TCP);
	pid_t daemon = daemon_pid();
	struct rdma_cm_event *event;

	assert_ok(kill(daemon, SIGKILL));
	assert_ptr_equal(expect_on(old, RDMA_CM_EVENT_DEVICE_REMOVAL).id, id);
	assert_fails(rdma_get_cm_event(old, &event), EIO);
	/* Its other sockets may still be closing. */
	wait_until((side.channel = rdma_create_event_channel()));
	assert_int_not_equal(daemon_pid(), daemon);
	listen_on(HERE, "127.0.0.1", OPTIONS());
	assert_fails(rdma_listen(id, 1), EIO);
	assert_ok(rdma_destroy_id(id));
}

static void daemon_dies_under_a_connection(uintptr_t unused)
{
	struct endpoint *client = spawn_peer();
	struct rdma_event_channel *second;
	struct rdma_cm_event *event;

	establish(client, HERE, listen_on(HERE, "127.0.0.1", OPTIONS()), OPTIONS());
	check_transfer(client, HERE);
	second = created(rdma_create_event_channel());
	assert_ok(rdma_migrate_id(side.listener, second));
	assert_ok(kill(daemon_pid(), SIGKILL));

	assert_ptr_equal(expect(HERE, RDMA_CM_EVENT_DEVICE_REMOVAL).id, side.id);
	assert_fails(rdma_get_cm_event(side.channel, &event), EIO);
	assert_ptr_equal(expect_on(second, RDMA_CM_EVENT_DEVICE_REMOVAL).id, side.listener);
	expect(client, RDMA_CM_EVENT_DEVICE_REMOVAL);
	destroy_id(client);
	destroy_id(HERE);
	assert_ok(rdma_destroy_id(side.listener));
}

static void daemon_dies_during_a_synchronous_call(uintptr_t unused)
{
	struct rdma_cm_id *listener, *id;

	assert_ok(rdma_create_id(NULL, &listener, NULL, RDMA_PS_TCP));
	assert_ok(try_bind(listener, "127.0.0.1", 0));
	assert_ok(rdma_listen(listener, 1));
	assert_ok(kill(daemon_pid(), SIGKILL));
	assert_fails(rdma_get_request(listener, &id), ENODEV);
	assert_ok(rdma_destroy_id(listener));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		CM_TEST_WITH(no_listener, false),
		CM_TEST_WITH(no_listener, true),
		CM_TEST(listener_in_another_port_space),
		CM_TEST(unknown_gid),
		CM_TEST(steps_out_of_order),
		CM_TEST_WITH(server_dies_before_accepting, false),
		CM_TEST_WITH(server_dies_before_accepting, true),
		CM_TEST(server_dies_after_accepting),
		CM_TEST(client_dies_before_the_accept),
		CM_TEST(client_dies_after_the_accept),
		CM_TEST_WITH(peer_dies_while_connected, false),
		CM_TEST_WITH(peer_dies_while_connected, true),
		CM_TEST(peer_dies_while_disconnecting),
		CM_TEST(child_does_not_hide_its_parents_death),
		CM_TEST(full_backlog_delays_a_request),
		CM_TEST_WITH(full_backlog_times_out, RDMA_PS_TCP),
		CM_TEST_WITH(full_backlog_times_out, RDMA_PS_UDP),
		CM_TEST(stopped_server_times_out),
		CM_TEST(silent_client_times_out),
		CM_TEST(unanswered_disconnect_times_out),
		CM_TEST(wrong_timeout_setting_is_refused),
		CM_TEST(daemon_dies),
		CM_TEST(daemon_dies_under_a_connection),
		CM_TEST(daemon_dies_during_a_synchronous_call),
	};

	return RUN_TESTS(tests);
}
