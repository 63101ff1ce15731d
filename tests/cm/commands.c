// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The device's own ABI: the commands that librdmacm leaves out, wrong ones, and too many. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <rdma/rdma_user_cm.h>

#include "tests/support/harness.h"

#define EVENT_ADDR_RESOLVED 0
#define EVENT_ROUTE_RESOLVED 2
#define EVENT_MULTICAST_JOIN 12
#define COMMANDS (RDMA_USER_CM_CMD_JOIN_MCAST + 1)

static int channel;
static union {
	struct rdma_ucm_create_id_resp created;
	struct rdma_ucm_event_resp event;
	struct rdma_ucm_query_route_resp route;
	uint8_t bytes[1024];
} response;

#define RESPONSE ((uintptr_t)&response)

/* Returns 0 or an errno. */
static int send_command(uint32_t number, const void *body, uint16_t in, uint16_t out)
{
	struct {
		struct rdma_ucm_cmd_hdr header;
		char body[1024];
	} command = { .header = { number, in, out } };
	ssize_t size = sizeof(command.header) + in, written;

	memcpy(command.body, body, in);
	written = write(channel, &command, size);
	assert_true(written == size || written == -1);
	return written < 0 ? errno : 0;
}

#define COMMAND(name, type, ...)                                                        \
	send_command(RDMA_USER_CM_CMD_##name, &(struct rdma_ucm_##type){ __VA_ARGS__ }, \
		     sizeof(struct rdma_ucm_##type), sizeof(response))

static int open_channel(void)
{
	return open("/dev/infiniband/rdma_cm", O_RDWR | O_NONBLOCK | O_CLOEXEC);
}

static int set_up(void **state)
{
	channel = open_channel();
	return channel < 0;
}

static int tear_down(void **state)
{
	return close(channel);
}

static int try_create(uint16_t space)
{
	return COMMAND(CREATE_ID, create_id, .uid = 1, .response = RESPONSE, .ps = space);
}

static uint32_t create(uint16_t space)
{
	assert_ok(try_create(space));
	return response.created.id;
}

static struct sockaddr_in6 ipv6(const char *host)
{
	struct sockaddr_in6 address = { .sin6_family = AF_INET6, .sin6_port = htons(7471) };

	assert_int_equal(inet_pton(AF_INET6, host, &address.sin6_addr), 1);
	return address;
}

static void read_event(uint32_t type)
{
	assert_ok(COMMAND(GET_EVENT, get_event, RESPONSE));
	assert_int_equal(response.event.event, type);
}

static uint32_t resolved_id(const char *host)
{
	uint32_t id = create(RDMA_PS_UDP);

	assert_ok(COMMAND(RESOLVE_IP, resolve_ip, .id = id, .dst_addr = ipv6(host)));
	read_event(EVENT_ADDR_RESOLVED);
	return id;
}

static int try_join(uint32_t id)
{
	return COMMAND(JOIN_IP_MCAST, join_ip_mcast, RESPONSE, 77, ipv6("ff05::3"), id);
}

static void ip_dialect_works(void **state)
{
	struct sockaddr_in6 loopback = ipv6("::1");
	uint32_t id = resolved_id("::1");

	assert_ok(try_join(id));
	read_event(EVENT_MULTICAST_JOIN);
	assert_int_equal(response.event.uid, 77);
	assert_ok(COMMAND(RESOLVE_ROUTE, resolve_route, .id = id));
	read_event(EVENT_ROUTE_RESOLVED);
	assert_ok(COMMAND(QUERY_ROUTE, query, .response = RESPONSE, .id = id));
	assert_int_not_equal(response.route.node_guid, 0);
	assert_int_equal(response.route.num_paths, 1);
	assert_int_equal(response.route.ib_route[0].mtu, IBV_MTU_4096);
	assert_memory_equal(&response.route.dst_addr, &loopback, sizeof(loopback));

	assert_ok(COMMAND(BIND_IP, bind_ip, .addr = loopback, .id = create(RDMA_PS_TCP)));
	assert_int_equal(COMMAND(BIND_IP, bind_ip, .addr = loopback, .id = create(RDMA_PS_TCP)),
			 EADDRNOTAVAIL);
}

static void lengths_are_checked(void **state)
{
	struct rdma_ucm_cmd_hdr header = { RDMA_USER_CM_CMD_LISTEN, .in = 8 };
	uint64_t body[64] = { RESPONSE, RESPONSE };

	assert_int_equal(write(channel, &header, sizeof(header) - 1), -1);
	assert_int_equal(errno, EINVAL);
	assert_int_equal(write(channel, &header, sizeof(header)), -1);
	assert_int_equal(errno, EINVAL);
	for (uint32_t number = 0; number <= COMMANDS; number++)
		assert_int_equal(send_command(number, body, 3, sizeof(response)),
				 number == RDMA_USER_CM_CMD_GET_OPTION ? ENOSYS : EINVAL);
	assert_int_equal(send_command(RDMA_USER_CM_CMD_CREATE_ID, body, 24, 3), ENOSPC);
	assert_int_equal(send_command(RDMA_USER_CM_CMD_GET_EVENT, body, 8, 100), ENOSPC);
}

static void response_stays_within_its_room(void **state)
{
	const size_t room = offsetof(struct rdma_ucm_event_resp, reserved);
	uint32_t id = resolved_id("::1");

	assert_ok(COMMAND(RESOLVE_ROUTE, resolve_route, .id = id));
	memset(&response, 0xee, sizeof(response));
	assert_ok(send_command(RDMA_USER_CM_CMD_GET_EVENT, &(uint64_t){ RESPONSE }, 8, room));
	assert_int_equal(response.event.event, EVENT_ROUTE_RESOLVED);
	assert_int_equal(response.bytes[room], 0xee);
}

static void arguments_are_checked(void **state)
{
	uint32_t id = create(RDMA_PS_TCP);
	int first = channel;

	assert_int_equal(try_create(0x1234), EINVAL);
	assert_int_equal(COMMAND(LISTEN, listen, .id = id + 1), ENOENT);
	assert_int_equal(COMMAND(LEAVE_MCAST, destroy_id, .response = RESPONSE, .id = 9), ENOENT);
	assert_int_equal(COMMAND(BIND_IP, bind_ip, .addr.sin6_family = AF_IB, .id = id), EINVAL);
	assert_int_equal(COMMAND(BIND, bind, .id = id, .addr_size = 128, .addr.ss_family = AF_INET),
			 EINVAL);
	assert_int_equal(COMMAND(QUERY, query, .response = RESPONSE, .id = id, .option = 99),
			 ENOSYS);
	assert_int_equal(COMMAND(QUERY, query, .response = 0, .id = id), EFAULT);
	assert_int_equal(COMMAND(SET_OPTION, set_option, RESPONSE, id, 0, 0, 4), EINVAL);
	assert_int_equal(COMMAND(SET_OPTION, set_option, RESPONSE, id, 0, 0, ~0U), EINVAL);
	assert_int_equal(COMMAND(SET_OPTION, set_option, 0, id, 0, 0, 1), EFAULT);
	assert_int_equal(COMMAND(SET_OPTION, set_option, RESPONSE, id, 0, 99, 1), ENOSYS);
	assert_int_equal(COMMAND(MIGRATE_ID, migrate_id, RESPONSE, id, STDERR_FILENO), EINVAL);
	channel = open_channel();
	assert_int_equal(COMMAND(LISTEN, listen, .id = id), EINVAL);
	close(first);
}

static void ids_are_bounded(void **state)
{
	unsigned int count = 0;

	while (!try_create(RDMA_PS_TCP))
		assert_int_equal(response.created.id, ++count);
	assert_int_equal(errno, ENOMEM);
	assert_int_equal(count, 65535);
	assert_ok(COMMAND(DESTROY_ID, destroy_id, .response = RESPONSE, .id = 100));
	assert_int_equal(create(RDMA_PS_TCP), 100);
}

static void unread_events_are_bounded(void **state)
{
	/* There is no route to a group, and each attempt says so. */
	uint32_t id = resolved_id("ff05::3");
	unsigned int count = 0;

	while (!COMMAND(RESOLVE_ROUTE, resolve_route, .id = id))
		assert_in_range(++count, 1, 65536);
	assert_int_equal(errno, ENOMEM);
	assert_ok(COMMAND(GET_EVENT, get_event, RESPONSE));
	assert_ok(COMMAND(RESOLVE_ROUTE, resolve_route, .id = id));
}

static void memberships_are_bounded(void **state)
{
	uint32_t id = resolved_id("::1");
	unsigned int count = 0;

	while (!try_join(id))
		assert_in_range(++count, 1, 4096);
	assert_int_equal(errno, ENOMEM);
}

static void channels_are_bounded(void **state)
{
	static int others[8192];
	struct rlimit limit;
	size_t count = 0;

	assert_ok(getrlimit(RLIMIT_NOFILE, &limit));
	limit.rlim_cur = limit.rlim_max;
	assert_ok(setrlimit(RLIMIT_NOFILE, &limit));
	while ((others[count] = open_channel()) >= 0)
		assert_in_range(++count, 1, COUNT_OF(others) - 1);
	/* Under a low limit on descriptors, the daemon runs out first. */
	assert_true(errno == EMFILE || errno == ENFILE);
	create(RDMA_PS_TCP);
	while (count)
		assert_ok(close(others[--count]));
	assert_return_code(open_channel(), errno);
}

static uint32_t pick(uint32_t below)
{
	return (uint32_t)random() % below;
}

/* Well-formed commands in any order, on a few ids that keep meeting at one port. */
static int send_random_command(void)
{
	static const uint16_t spaces[] = { RDMA_PS_TCP, RDMA_PS_TCP, RDMA_PS_UDP };
	struct rdma_ucm_conn_param param = { .valid = !!pick(3), .private_data_len = pick(64) };
	uint32_t id = 1 + pick(6);

	switch (pick(16)) {
	case 0:
		return pick(3) ? 0 : try_create(spaces[pick(COUNT_OF(spaces))]);
	case 1:
		return pick(2) ? 0 :
				 COMMAND(DESTROY_ID, destroy_id, .response = RESPONSE, .id = id);
	case 2:
		return COMMAND(BIND_IP, bind_ip, .addr = ipv6("::"), .id = id) ?:
			       COMMAND(LISTEN, listen, .id = id, .backlog = pick(3));
	case 3:
	case 4:
		COMMAND(RESOLVE_IP, resolve_ip, .id = id, .dst_addr = ipv6("::1"));
		pick(4) ? COMMAND(RESOLVE_ROUTE, resolve_route, .id = id) : try_join(id);
		return COMMAND(CONNECT, connect, .conn_param = param, .id = id);
	case 5:
	case 6:
	case 7:
		return COMMAND(ACCEPT, accept, .uid = 1, .conn_param = param, .id = id);
	case 8:
		return pick(4) ? 0 :
				 COMMAND(REJECT, reject, .id = id, .private_data_len = pick(256));
	case 9:
		return COMMAND(DISCONNECT, disconnect, id);
	case 10:
		return COMMAND(INIT_QP_ATTR, init_qp_attr, RESPONSE, id, pick(8));
	case 11:
		return COMMAND(NOTIFY, notify, id, IBV_EVENT_COMM_EST);
	case 12:
		return COMMAND(MIGRATE_ID, migrate_id, RESPONSE, id, channel);
	case 13:
		return COMMAND(QUERY, query, .response = RESPONSE, .id = id, .option = pick(3));
	default:
		return COMMAND(GET_EVENT, get_event, RESPONSE);
	}
}

static void daemon_survives_any_order(void **state)
{
	srandom(1);
	for (int round = 0; round < 100; round++) {
		for (int i = 0; i < 5; i++)
			create(RDMA_PS_TCP);
		for (int i = 0; i < 200; i++)
			assert_int_not_equal(send_random_command(), EIO);
		assert_ok(tear_down(state));
		assert_ok(set_up(state));
	}
	assert_int_equal(create(RDMA_PS_TCP), 1);
}

#define CHANNEL_TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CHANNEL_TEST(ip_dialect_works),
		CHANNEL_TEST(lengths_are_checked),
		CHANNEL_TEST(response_stays_within_its_room),
		CHANNEL_TEST(arguments_are_checked),
		CHANNEL_TEST(ids_are_bounded),
		CHANNEL_TEST(unread_events_are_bounded),
		CHANNEL_TEST(memberships_are_bounded),
		CHANNEL_TEST(channels_are_bounded),
		CHANNEL_TEST(daemon_survives_any_order),
	};

	return RUN_TESTS(tests);
}
