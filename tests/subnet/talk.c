// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Sends real traffic between the adapters of its node, which have the addresses 10.0.0.1, 10.0.0.2
 * and so on. Each line of input has a command and numbers, and gets a line of output. The numbers
 * start with adapters' indexes.
 */
#include <arpa/inet.h>
#include <rdma/rdma_cma.h>
#include <stdio.h>

#include "tests/support/harness.h"

#define ADAPTERS 3
#define FIRST_ADDRESS 0x0a000001
#define GROUP_ADDRESS 0xef010203
#define SIZE 100
#define RESOLVE_MS 30000
/* 8 microseconds. */
#define ACK_TIMEOUT 1

static struct endpoint *sender, *receiver;
static struct rdma_event_channel *channel;
static struct rdma_ud_param group;
static struct {
	struct ibv_context *watched;
	struct rdma_cm_id *id;
	struct endpoint *listener;
} adapters[ADAPTERS];

/* FROM TO FROM'S-P_KEY-INDEX TO'S-P_KEY-INDEX PATH-BITS */
static void pair_up(enum ibv_qp_type type, const int *numbers)
{
	struct ibv_qp_attr attr;

	sender = ep_open(.type = type, .adapter = numbers[0]);
	receiver = ep_open(.type = type, .adapter = numbers[1]);
	attr = link_attr(sender, receiver);
	attr.pkey_index = numbers[2];
	attr.ah_attr.dlid += numbers[4];
	attr.timeout = ACK_TIMEOUT;
	ep_bring_up(sender, attr, IBV_QPS_RTS);
	attr = link_attr(receiver, sender);
	attr.pkey_index = numbers[3];
	attr.ah_attr.src_path_bits = numbers[4];
	ep_bring_up(receiver, attr, IBV_QPS_RTS);
	printf("ready");
}

static void pair_rc(const int *numbers)
{
	pair_up(IBV_QPT_RC, numbers);
}

static void pair_ud(const int *numbers)
{
	pair_up(IBV_QPT_UD, numbers);
}

static void post_room(struct endpoint *ep)
{
	post_recv(ep, ep_span(ep, 0, GRH_SIZE + SIZE), 0);
}

/* The last pair's receiver says whence a message came, and to which of its LIDs. */
static void send_one(const int *numbers)
{
	struct ibv_wc wc;

	post_room(receiver);
	post(sender, IBV_WR_SEND, ep_span(sender, 0, SIZE));
	wait_completion(sender);
	if (poll_once(receiver, &wc) && wc.status == IBV_WC_SUCCESS)
		printf("from %u to +%u", wc.slid, wc.dlid_path_bits);
	else
		printf("lost");
}

static void watch(const int *numbers)
{
	adapters[numbers[0]].watched = ep_open(.adapter = numbers[0])->context;
	printf("ready");
}

/* Names the events that have come to a watched adapter. */
static void list_events(const int *numbers)
{
	struct ibv_context *context = adapters[numbers[0]].watched;
	struct ibv_async_event event;

	while (is_readable(context->async_fd, 0)) {
		assert_ok(ibv_get_async_event(context, &event));
		assert_int_equal(event.element.port_num, PORT);
		printf("%s,", ibv_event_type_str(event.event_type));
		ibv_ack_async_event(&event);
	}
}

static struct sockaddr_in address_of(uint32_t ip)
{
	return (struct sockaddr_in){ AF_INET, .sin_addr = { htonl(ip) } };
}

static struct rdma_cm_event take_cm_event(void)
{
	struct rdma_cm_event *event, copy;

	assert_ok(rdma_get_cm_event(channel, &event));
	copy = *event;
	assert_ok(rdma_ack_cm_event(event));
	return copy;
}

static void print_cm_event(const int *numbers)
{
	struct rdma_cm_event event = take_cm_event();

	printf("%s %d", rdma_event_str(event.event), event.status);
}

static struct rdma_cm_id *bound_id(int adapter, enum rdma_port_space space)
{
	struct sockaddr_in source = address_of(FIRST_ADDRESS + adapter);
	struct rdma_cm_id *id;

	channel = channel ?: created(rdma_create_event_channel());
	assert_ok(rdma_create_id(channel, &id, NULL, space));
	assert_ok(rdma_bind_addr(id, (struct sockaddr *)&source));
	return id;
}

/* FROM TO */
static void print_route(const int *numbers)
{
	struct sockaddr_in to = address_of(FIRST_ADDRESS + numbers[1]);
	struct rdma_cm_id *id = bound_id(numbers[0], RDMA_PS_TCP);
	const struct ibv_sa_path_rec *path;

	assert_ok(rdma_resolve_addr(id, NULL, (struct sockaddr *)&to, RESOLVE_MS));
	assert_int_equal(take_cm_event().event, RDMA_CM_EVENT_ADDR_RESOLVED);
	assert_ok(rdma_resolve_route(id, RESOLVE_MS));
	print_cm_event(NULL);
	path = id->route.path_rec;
	if (path)
		printf(" dlid %u sl %u mtu %u rate %u prefix %llx", ntohs(path->dlid), path->sl,
		       path->mtu, path->rate,
		       (unsigned long long)be64toh(path->dgid.global.subnet_prefix));
	assert_ok(rdma_destroy_id(id));
}

static void join(const int *numbers)
{
	struct sockaddr_in address = address_of(GROUP_ADDRESS);
	struct rdma_cm_id *id = bound_id(numbers[0], RDMA_PS_UDP);
	struct rdma_cm_event event;

	adapters[numbers[0]].id = id;
	assert_ok(rdma_join_multicast(id, (struct sockaddr *)&address, NULL));
	event = take_cm_event();
	assert_int_equal(event.event, RDMA_CM_EVENT_MULTICAST_JOIN);
	group = event.param.ud;
	printf("%#x", group.ah_attr.dlid);
}

static void leave(const int *numbers)
{
	struct sockaddr_in address = address_of(GROUP_ADDRESS);

	assert_ok(rdma_leave_multicast(adapters[numbers[0]].id, (struct sockaddr *)&address));
	printf("ready");
}

static struct endpoint *open_for_group(int adapter)
{
	struct endpoint *ep = ep_open(.type = IBV_QPT_UD, .adapter = adapter);
	struct ibv_qp_attr attr = link_attr(ep, ep);

	attr.ah_attr = group.ah_attr;
	attr.dest_qp_num = group.qp_num;
	ep_bring_up(ep, attr, IBV_QPS_RTS);
	return ep;
}

/* Sends to the group, and lists who heard it. Every adapter has a QP attached, member or not. */
static void shout(const int *numbers)
{
	struct endpoint *ep = open_for_group(numbers[0]);
	struct ibv_wc wc;

	for (EACH(adapter, adapters)) {
		adapter->listener = open_for_group((int)(adapter - adapters));
		post_room(adapter->listener);
		assert_ok(ibv_attach_mcast(adapter->listener->qp, &group.ah_attr.grh.dgid,
					   group.ah_attr.dlid));
	}
	perform(ep, IBV_WR_SEND, ep_span(ep, 0, SIZE));
	for (EACH(adapter, adapters)) {
		if (adapter != &adapters[numbers[0]] && poll_once(adapter->listener, &wc))
			printf("%td,", adapter - adapters);
		assert_ok(ibv_detach_mcast(adapter->listener->qp, &group.ah_attr.grh.dgid,
					   group.ah_attr.dlid));
		ep_close(adapter->listener);
	}
	ep_close(ep);
}

static void obey(char *line)
{
	static const struct {
		const char *name;
		void (*run)(const int *numbers);
	} commands[] = {
		{ "rc", pair_rc },	   { "ud", pair_ud },
		{ "send", send_one },	   { "watch", watch },
		{ "events", list_events }, { "route", print_route },
		{ "join", join },	   { "leave", leave },
		{ "shout", shout },	   { "cm-event", print_cm_event },
	};
	const char *name = strsep(&line, " \n");
	int numbers[5];

	for (EACH(number, numbers))
		*number = line ? (int)strtol(line, &line, 0) : 0;
	for (EACH(command, commands))
		if (!strcmp(name, command->name))
			command->run(numbers);
}

int main(void)
{
	char line[128];

	forgo_leak_check();
	while (fgets(line, sizeof(line), stdin)) {
		obey(line);
		putchar('\n');
		fflush(stdout);
	}
	return 0;
}
