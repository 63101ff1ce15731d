// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Binding, and following the interfaces. This runs as root of a network namespace of its own, with
 * a pair of interfaces that lead only to each other.
 */
#include <linux/capability.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/cm/fixture.h"

#define FIRST "192.0.2.1"
#define SECOND "192.0.2.2"
#define NEIGHBOUR "192.0.2.77"
#define DISTANT "203.0.113.1"
#define FIRST6 "2001:db8::1"
#define LINK_LOCAL "fe80::1%near"

#define ip(arguments) assert_ok(system("ip " arguments))

static void write_setting(const char *path, const char *value)
{
	FILE *file = created(fopen(path, "w"));

	fputs(value, file);
	assert_ok(fclose(file));
}

/* Gives the port that was chosen. */
static uint16_t bind_any_port(struct rdma_cm_id *id, const char *host)
{
	assert_ok(try_bind(id, host, 0));
	return ntohs(rdma_get_src_port(id));
}

static struct rdma_cm_id *id_with(int option, int value)
{
	struct rdma_cm_id *id = new_id(RDMA_PS_TCP);

	set_flag(id, option, value);
	return id;
}

static void start_resolving(const char *host, int timeout_ms)
{
	union address to = address_of(host, 7471);

	side.id = new_id(RDMA_PS_TCP);
	assert_ok(rdma_resolve_addr(side.id, NULL, &to.any, timeout_ms));
}

static void local_address_carries_data(uintptr_t parameter)
{
	const char *host = (const char *)parameter;
	struct endpoint *client = spawn_peer();
	struct event request = establish(client, HERE, listen_on(HERE, host, OPTIONS()), OPTIONS());

	assert_non_null(side.listener->verbs);
	assert_host(&request.local, host);
	assert_host(&request.remote, host);
	check_transfer(client, HERE);
}

static void wildcard_takes_every_local_address(uintptr_t unused)
{
	static const char *const hosts[] = {
		"127.0.0.9", FIRST, SECOND, "::1", FIRST6, LINK_LOCAL
	};
	struct endpoint *client = spawn_peer();
	union address any = listen_on(HERE, "::", OPTIONS());

	assert_null(side.listener->verbs);
	for (EACH(host, hosts)) {
		struct event request =
			establish(client, HERE, address_of(*host, port_of(&any)), OPTIONS());

		assert_host(&request.local, *host);
	}
}

static void chosen_source_reaches_the_peer(uintptr_t unused)
{
	union address from = address_of(SECOND, 4321);
	struct endpoint *server = spawn_peer();
	union address to = listen_on(server, FIRST, OPTIONS());
	struct event request;

	side.id = new_id(RDMA_PS_TCP);
	assert_ok(rdma_resolve_addr(side.id, &from.any, &to.any, RESOLVE_MS));
	expect(HERE, RDMA_CM_EVENT_ADDR_RESOLVED);
	assert_ok(rdma_resolve_route(side.id, RESOLVE_MS));
	expect(HERE, RDMA_CM_EVENT_ROUTE_RESOLVED);
	assert_ok(rdma_connect(side.id, &(struct rdma_conn_param){ .qp_num = 1 }));
	request = expect(server, RDMA_CM_EVENT_CONNECT_REQUEST);
	assert_memory_equal(&request.remote, &from, sizeof(from.in));
}

static void listeners_share_a_port_by_address(uintptr_t unused)
{
	struct endpoint *client = spawn_peer();
	union address first = listen_on(HERE, FIRST, OPTIONS());
	union address second = address_of(SECOND, port_of(&first));
	struct rdma_cm_id *listener = new_id(RDMA_PS_TCP);

	connect_to(client, second, OPTIONS());
	assert_int_equal(expect(client, RDMA_CM_EVENT_REJECTED).status, REJECT_CONSUMER);
	listener->context = &second;
	assert_ok(rdma_bind_addr(listener, &second.any));
	assert_ok(rdma_listen(listener, 1));
	assert_ptr_equal(establish(client, HERE, second, OPTIONS()).id->context, &second);
	assert_null(establish(client, HERE, first, OPTIONS()).id->context);
}

static void ports_conflict_as_in_linux(uintptr_t unused)
{
	uint16_t port = bind_any_port(new_id(RDMA_PS_TCP), FIRST);
	struct rdma_cm_id *id = new_id(RDMA_PS_TCP);

	assert_fails(try_bind(id, FIRST, port), EADDRINUSE);
	assert_fails(try_bind(id, "0.0.0.0", port), EADDRNOTAVAIL);
	assert_fails(try_bind(id, "127.0.0.1", port), EADDRNOTAVAIL);
	assert_fails(try_bind(id, "::", port), EADDRNOTAVAIL);
	assert_ok(try_bind(id, SECOND, port));
	assert_ok(try_bind(new_id(RDMA_PS_TCP), FIRST6, port));
	assert_ok(try_bind(new_id(RDMA_PS_UDP), FIRST, port));
	assert_ok(try_bind(new_id(RDMA_PS_IB), "gid", port));
	assert_fails(try_bind(new_id(RDMA_PS_IB), "gid", port), EADDRINUSE);
	assert_fails(try_bind(new_id(RDMA_PS_TCP), "gid", port), EPROTONOSUPPORT);
}

static void address_is_reused_until_someone_listens(uintptr_t unused)
{
	struct rdma_cm_id *first = id_with(RDMA_OPTION_ID_REUSEADDR, 1);
	struct rdma_cm_id *second = id_with(RDMA_OPTION_ID_REUSEADDR, 1);
	uint16_t port = bind_any_port(first, FIRST);
	int off = 0;

	assert_fails(try_bind(new_id(RDMA_PS_TCP), FIRST, port), EADDRINUSE);
	assert_ok(try_bind(second, FIRST, port));
	assert_fails(rdma_set_option(second, RDMA_OPTION_ID, RDMA_OPTION_ID_REUSEADDR, &off,
				     sizeof(off)),
		     EINVAL);
	assert_fails(rdma_listen(first, 1), EADDRINUSE);
	assert_ok(rdma_destroy_id(second));
	assert_ok(rdma_listen(first, 1));
	assert_fails(try_bind(id_with(RDMA_OPTION_ID_REUSEADDR, 1), FIRST, port), EADDRINUSE);
}

static void af_only_keeps_families_apart(uintptr_t by_system_setting)
{
	struct rdma_cm_id *id =
		by_system_setting ? new_id(RDMA_PS_TCP) : id_with(RDMA_OPTION_ID_AFONLY, 1);
	uint16_t port;

	write_setting("/proc/sys/net/ipv6/bindv6only", by_system_setting ? "1" : "0");
	port = bind_any_port(id, "::");
	write_setting("/proc/sys/net/ipv6/bindv6only", "0");
	assert_ok(rdma_listen(id, 1));
	connect_to(HERE, address_of(FIRST, port), OPTIONS());
	assert_int_equal(expect(HERE, RDMA_CM_EVENT_REJECTED).status, REJECT_CONSUMER);
	assert_fails(try_bind(id_with(RDMA_OPTION_ID_AFONLY, 0), "0.0.0.0", port), EADDRNOTAVAIL);
	assert_ok(try_bind(new_id(RDMA_PS_TCP), "0.0.0.0", port));
}

static void ephemeral_ports_come_from_the_range(uintptr_t unused)
{
	own_channel();
	write_setting("/proc/sys/net/ipv4/ip_local_port_range", "5000 5001");
	assert_int_equal(bind_any_port(new_id(RDMA_PS_TCP), FIRST) +
				 bind_any_port(new_id(RDMA_PS_TCP), FIRST),
			 5000 + 5001);
	assert_fails(try_bind(new_id(RDMA_PS_TCP), FIRST, 0), EADDRNOTAVAIL);
	write_setting("/proc/sys/net/ipv4/ip_local_port_range", "32768 60999");
}

static void low_ports_need_the_capability(uintptr_t unused)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {};

	assert_ok(try_bind(new_id(RDMA_PS_TCP), FIRST, 1022));
	assert_ok(syscall(SYS_capset, &header, none));
	assert_fails(try_bind(new_id(RDMA_PS_TCP), FIRST, 1023), EACCES);
	assert_ok(try_bind(new_id(RDMA_PS_TCP), FIRST, 1024));
}

static void only_own_addresses_can_be_bound(uintptr_t unused)
{
	struct rdma_cm_id *id = new_id(RDMA_PS_TCP);

	assert_fails(try_bind(id, NEIGHBOUR, 0), EADDRNOTAVAIL);
	assert_fails(try_bind(id, "2001:db8::77", 0), EADDRNOTAVAIL);
	assert_fails(try_bind(id, "fe80::1", 0), EINVAL);
	assert_fails(try_bind(id, "fe80::1%far", 0), EADDRNOTAVAIL);
	assert_ok(try_bind(id, LINK_LOCAL, 0));
}

static void other_addresses_are_unreachable(uintptr_t unused)
{
	union address local = address_of(FIRST, 7471);
	uint64_t start;

	start_resolving(DISTANT, RESOLVE_MS);
	assert_int_equal(expect(HERE, RDMA_CM_EVENT_ADDR_ERROR).status, -ENETUNREACH);
	start = now_ns();
	start_resolving(NEIGHBOUR, 50);
	assert_int_equal(expect(HERE, RDMA_CM_EVENT_ADDR_ERROR).status, -ETIMEDOUT);
	assert_true(now_ns() - start >= 50 * NS_PER_MS);
	/* Any packet for it would have made the kernel look for the neighbour. */
	assert_int_not_equal(system("ip neighbour show nud all | grep -qF " NEIGHBOUR), 0);

	assert_ok(rdma_resolve_addr(side.id, NULL, &local.any, RESOLVE_MS));
	expect(HERE, RDMA_CM_EVENT_ADDR_RESOLVED);
}

static void changes_take_effect_at_once(uintptr_t unused)
{
	own_channel();
	ip("address add " DISTANT "/24 dev far");
	assert_ok(try_bind(new_id(RDMA_PS_TCP), DISTANT, 0));
	ip("link set far down");
	assert_fails(try_bind(new_id(RDMA_PS_TCP), DISTANT, 0), EADDRNOTAVAIL);
	ip("link set far up");
	assert_ok(try_bind(new_id(RDMA_PS_TCP), DISTANT, 0));
	ip("address del " DISTANT "/24 dev far");
	assert_fails(try_bind(new_id(RDMA_PS_TCP), DISTANT, 0), EADDRNOTAVAIL);
}

static void resolution_finds_an_address_that_appears(uintptr_t unused)
{
	start_resolving(NEIGHBOUR, 2 * WAIT_LIMIT_MS);
	assert_ok(rdma_destroy_id(side.id));
	start_resolving(NEIGHBOUR, 2 * WAIT_LIMIT_MS);
	expect_silence();
	ip("address add " NEIGHBOUR "/24 dev far");
	expect(HERE, RDMA_CM_EVENT_ADDR_RESOLVED);
	ip("address del " NEIGHBOUR "/24 dev far");
}

static void connection_outlives_its_address(uintptr_t unused)
{
	struct endpoint *server = spawn_peer();

	ip("address add " DISTANT "/24 dev far");
	establish(HERE, server, listen_on(server, DISTANT, OPTIONS()), OPTIONS());
	ip("address del " DISTANT "/24 dev far");
	check_transfer(HERE, server);
}

static void flood_of_changes_loses_none(uintptr_t unused)
{
	FILE *batch;

	assert_ok(kill(daemon_pid(), SIGSTOP));
	batch = created(popen("ip -batch -", "w"));
	for (int i = 0; i < 1000; i++)
		fprintf(batch, "address add 198.18.%d.%d/32 dev far\n", i / 100, i % 100);
	assert_ok(pclose(batch));
	assert_ok(kill(daemon_pid(), SIGCONT));
	assert_ok(try_bind(new_id(RDMA_PS_TCP), "198.18.9.99", 0));
	ip("address flush dev far");
}

static unsigned long wakeups(pid_t pid)
{
	return status_field(pid, "voluntary_ctxt_switches:") +
	       status_field(pid, "nonvoluntary_ctxt_switches:");
}

static bool sleeps_for_a_while(pid_t pid)
{
	unsigned long before = wakeups(pid);

	assert_false(is_readable(side.channel->fd, 300));
	return wakeups(pid) == before;
}

static void idle_daemon_sleeps(uintptr_t unused)
{
	struct endpoint *server = spawn_peer();

	establish(HERE, server, listen_on(server, FIRST, OPTIONS()), OPTIONS());
	for (int tries = 0; !sleeps_for_a_while(daemon_pid()); tries++)
		assert_in_range(tries, 0, 20);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		CM_TEST(other_addresses_are_unreachable),
		CM_TEST_WITH(local_address_carries_data, FIRST),
		CM_TEST_WITH(local_address_carries_data, FIRST6),
		CM_TEST_WITH(local_address_carries_data, LINK_LOCAL),
		CM_TEST(wildcard_takes_every_local_address),
		CM_TEST(chosen_source_reaches_the_peer),
		CM_TEST(listeners_share_a_port_by_address),
		CM_TEST(ports_conflict_as_in_linux),
		CM_TEST(address_is_reused_until_someone_listens),
		CM_TEST_WITH(af_only_keeps_families_apart, false),
		CM_TEST_WITH(af_only_keeps_families_apart, true),
		CM_TEST(ephemeral_ports_come_from_the_range),
		CM_TEST(low_ports_need_the_capability),
		CM_TEST(only_own_addresses_can_be_bound),
		CM_TEST(changes_take_effect_at_once),
		CM_TEST(resolution_finds_an_address_that_appears),
		CM_TEST(connection_outlives_its_address),
		CM_TEST(flood_of_changes_loses_none),
		CM_TEST(idle_daemon_sleeps),
	};

	/* Only a new namespace has nothing but a loopback interface that is down. */
	assert_int_not_equal(system("ip -brief link | grep -qv '^lo  *DOWN'"), 0);
	ip("link add near type veth peer name far");
	ip("address add " FIRST "/24 dev near");
	ip("address add " SECOND "/24 dev near");
	ip("link set near up");
	ip("link set far up");
	ip("address add " FIRST6 "/64 dev near nodad");
	ip("address add fe80::1/64 dev near nodad");
	return RUN_TESTS(tests);
}
