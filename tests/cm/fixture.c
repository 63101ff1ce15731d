// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tests/cm/fixture.h"

#include <netdb.h>
#include <stdio.h>
#include <unistd.h>

#define MESSAGE_SIZE 64

struct side side;

const uint8_t *const pattern =
	(const uint8_t *)"Private data is padded to a fixed size, so only its content can show "
			 "how much of it arrived. This text has no zero in it, and is longer than "
			 "the most that any message of the connection manager can carry, or that "
			 "a length of eight bits can ask for: 255 bytes.";

struct step {
	union address address;
	char host[64];
	struct options options;
};

static void run_step(struct endpoint *self, void *arg)
{
	const struct cm_test *test = arg;

	test->run(test->parameter);
}

static void do_nothing(struct endpoint *self, void *unused)
{
}

void run_in_own_process(void **state)
{
	struct endpoint process = {};

	peer_fork(&process);
	ep_call(&process, run_step, *state, sizeof(struct cm_test));
	peer_finish(&process, do_nothing);
}

struct endpoint *spawn_peer(void)
{
	struct endpoint *peer = created(calloc(1, sizeof(*peer)));

	assert_null(side.channel);
	peer_fork(peer);
	return peer;
}

static union address gid_address(uint16_t port)
{
	struct ibv_context **devices = created(rdma_get_devices(NULL));
	union address address = { .ib = { .sib_family = AF_IB,
					  .sib_pkey = 0xffff,
					  .sib_sid = htobe64(RDMA_IB_PS_IB | port),
					  .sib_sid_mask = ~0ULL } };

	assert_ok(ibv_query_gid(devices[0], PORT, 0, (union ibv_gid *)&address.ib.sib_addr));
	rdma_free_devices(devices);
	return address;
}

union address address_of(const char *host, uint16_t port)
{
	const struct addrinfo hints = { .ai_flags = AI_NUMERICHOST };
	union address address;
	struct addrinfo *found;

	if (!strcmp(host, "gid"))
		return gid_address(port);
	assert_ok(getaddrinfo(host, NULL, &hints, &found));
	memset(&address, 0, sizeof(address));
	memcpy(&address, found->ai_addr, found->ai_addrlen);
	freeaddrinfo(found);
	/* Both families keep it in the same place. */
	address.in.sin_port = htons(port);
	return address;
}

uint16_t port_of(const union address *address)
{
	if (address->any.sa_family == AF_IB)
		return (uint16_t)be64toh(address->ib.sib_sid);
	return ntohs(address->in.sin_port);
}

void assert_host(const void *address, const char *host)
{
	const union address *actual = address;
	union address expected = address_of(host, port_of(actual));

	assert_int_equal(actual->any.sa_family, expected.any.sa_family);
	if (expected.any.sa_family == AF_IB)
		assert_ok(ib_addr_cmp(&actual->ib.sib_addr, &expected.ib.sib_addr));
	else if (expected.any.sa_family == AF_INET)
		assert_memory_equal(actual, &expected, sizeof(expected.in));
	else
		assert_memory_equal(actual, &expected, sizeof(expected.in6));
}

void assert_private_data(const struct event *event, size_t length, size_t size)
{
	uint8_t expected[sizeof(event->data)] = {};

	memcpy(expected, pattern, length);
	assert_int_equal(event->conn.private_data_len, size);
	assert_memory_equal(event->data, expected, size);
}

struct rdma_event_channel *own_channel(void)
{
	if (!side.channel)
		side.channel = created(rdma_create_event_channel());
	return side.channel;
}

struct rdma_cm_id *new_id(enum rdma_port_space space)
{
	struct rdma_cm_id *id;

	assert_ok(rdma_create_id(own_channel(), &id, NULL, space ?: RDMA_PS_TCP));
	return id;
}

int try_bind(struct rdma_cm_id *id, const char *host, uint16_t port)
{
	union address address = address_of(host, port);

	return rdma_bind_addr(id, &address.any);
}

void set_flag(struct rdma_cm_id *id, int option, int value)
{
	assert_ok(rdma_set_option(id, RDMA_OPTION_ID, option, &value, sizeof(value)));
}

void resolve(union address to, enum rdma_port_space space)
{
	side.id = new_id(space);
	assert_ok(rdma_resolve_addr(side.id, NULL, &to.any, RESOLVE_MS));
	expect(HERE, RDMA_CM_EVENT_ADDR_RESOLVED);
	assert_ok(rdma_resolve_route(side.id, RESOLVE_MS));
	expect(HERE, RDMA_CM_EVENT_ROUTE_RESOLVED);
}

void create_qp(struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr init = {
		.cap = { .max_send_wr = 4, .max_recv_wr = 4, .max_send_sge = 1, .max_recv_sge = 1 },
		.qp_type = id->qp_type,
		.sq_sig_all = 1,
	};

	assert_ok(rdma_create_qp(id, NULL, &init));
	if (!side.mr)
		side.mr =
			created(ibv_reg_mr(id->pd, side.buffer, sizeof(side.buffer), FULL_ACCESS));
}

struct ibv_qp_attr query_qp(struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	assert_ok(ibv_query_qp(id->qp, &attr, IBV_QP_STATE, &init));
	return attr;
}

struct event expect_on(struct rdma_event_channel *channel, enum rdma_cm_event_type type)
{
	struct rdma_cm_event *got;
	struct event event = {};

	wait_readable(channel->fd);
	assert_ok(rdma_get_cm_event(channel, &got));
	require(got->event == type, "expected %s, got %s with status %d", rdma_event_str(type),
		rdma_event_str(got->event), got->status);
	event.type = type;
	event.status = got->status;
	event.id = got->id;
	memcpy(&event.ud, &got->param, sizeof(got->param));
	if (event.conn.private_data_len)
		memcpy(event.data, event.conn.private_data, event.conn.private_data_len);
	memcpy(&event.local, rdma_get_local_addr(got->id), sizeof(event.local));
	memcpy(&event.remote, rdma_get_peer_addr(got->id), sizeof(event.remote));
	if (type == RDMA_CM_EVENT_CONNECT_REQUEST)
		side.id = got->id;
	assert_ok(rdma_ack_cm_event(got));
	return event;
}

void expect_silence(void)
{
	assert_false(is_readable(own_channel()->fd, 0));
}

static void expect_step(struct endpoint *self, void *arg)
{
	struct event *event = arg;

	*event = expect_on(own_channel(), event->type);
}

struct event expect(struct endpoint *where, enum rdma_cm_event_type type)
{
	struct event event = { .type = type };

	ep_call(where, expect_step, &event, sizeof(event));
	return event;
}

static void listen_step(struct endpoint *self, void *arg)
{
	struct step *step = arg;

	side.listener = new_id(step->options.space);
	assert_ok(try_bind(side.listener, step->host, 0));
	assert_ok(rdma_listen(side.listener, step->options.backlog));
	memcpy(&step->address, rdma_get_local_addr(side.listener), sizeof(step->address));
}

union address listen_on(struct endpoint *where, const char *host, struct options options)
{
	struct step step = { .options = options };

	snprintf(step.host, sizeof(step.host), "%s", host);
	ep_call(where, listen_step, &step, sizeof(step));
	return step.address;
}

static struct rdma_conn_param *prepare(struct options *options)
{
	if (!options->without_qp)
		create_qp(side.id);
	options->param.private_data = pattern;
	return &options->param;
}

static void connect_step(struct endpoint *self, void *arg)
{
	struct step *step = arg;

	resolve(step->address, step->options.space);
	assert_ok(rdma_connect(side.id, prepare(&step->options)));
}

void connect_to(struct endpoint *where, union address to, struct options options)
{
	struct step step = { .address = to, .options = options };

	ep_call(where, connect_step, &step, sizeof(step));
}

static void accept_step(struct endpoint *self, void *options)
{
	assert_ok(rdma_accept(side.id, prepare(options)));
}

void accept_request(struct endpoint *where, struct options options)
{
	ep_call(where, accept_step, &options, sizeof(options));
}

static void disconnect_step(struct endpoint *self, void *unused)
{
	assert_ok(rdma_disconnect(side.id));
}

void disconnect(struct endpoint *where)
{
	ep_call(where, disconnect_step, NULL, 0);
}

static void destroy_step(struct endpoint *self, void *unused)
{
	if (side.id->qp)
		rdma_destroy_qp(side.id);
	if (side.mr)
		assert_ok(ibv_dereg_mr(side.mr));
	assert_ok(rdma_destroy_id(side.id));
	side.mr = NULL;
	side.id = NULL;
}

void destroy_id(struct endpoint *where)
{
	ep_call(where, destroy_step, NULL, 0);
}

struct event establish(struct endpoint *client, struct endpoint *server, union address to,
		       struct options options)
{
	struct event request;

	connect_to(client, to, options);
	request = expect(server, RDMA_CM_EVENT_CONNECT_REQUEST);
	accept_request(server, options);
	assert_ok(expect(client, RDMA_CM_EVENT_ESTABLISHED).status);
	assert_ok(expect(server, RDMA_CM_EVENT_ESTABLISHED).status);
	return request;
}

static void post_receive_step(struct endpoint *self, void *unused)
{
	memset(side.buffer, 0, sizeof(side.buffer));
	assert_ok(rdma_post_recv(side.id, NULL, side.buffer, sizeof(side.buffer), side.mr));
}

static void send_step(struct endpoint *self, void *unused)
{
	struct ibv_wc wc;

	memcpy(side.buffer, pattern, MESSAGE_SIZE);
	assert_ok(rdma_post_send(side.id, NULL, side.buffer, MESSAGE_SIZE, side.mr, 0));
	assert_int_equal(rdma_get_send_comp(side.id, &wc), 1);
	assert_int_equal(wc.status, IBV_WC_SUCCESS);
}

static void receive_step(struct endpoint *self, void *unused)
{
	struct ibv_wc wc;

	assert_int_equal(rdma_get_recv_comp(side.id, &wc), 1);
	assert_int_equal(wc.status, IBV_WC_SUCCESS);
	assert_int_equal(wc.byte_len, MESSAGE_SIZE);
	assert_memory_equal(side.buffer, pattern, MESSAGE_SIZE);
}

void check_transfer(struct endpoint *from, struct endpoint *to)
{
	ep_call(to, post_receive_step, NULL, 0);
	ep_call(from, send_step, NULL, 0);
	ep_call(to, receive_step, NULL, 0);
}

pid_t daemon_pid(void)
{
	return serving_process(own_channel()->fd);
}
