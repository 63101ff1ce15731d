// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Times the life of an rdma_cm connection on the loopback address, in nanoseconds: from resolving
 * the address to destroying both QPs and ids. One thread plays both ends.
 */
#include <arpa/inet.h>
#include <err.h>
#include <rdma/rdma_cma.h>
#include <stdio.h>

#include "bench/pair.h"
#include "util/base.h"

#define WARM_UP_ROUNDS 10
#define ROUNDS 100
#define TIME_LIMIT_MS 10000

static struct rdma_event_channel *clients, *servers;
static struct ibv_cq *cq;

static void must(int result, const char *action)
{
	if (result)
		err(1, "cannot %s", action);
}

static struct rdma_cm_id *await_event(struct rdma_event_channel *channel,
				      enum rdma_cm_event_type type)
{
	struct rdma_cm_event *event;
	struct rdma_cm_id *id;

	must(rdma_get_cm_event(channel, &event), "get an event");
	if (event->event != type)
		errx(1, "%s came, not %s", rdma_event_str(event->event), rdma_event_str(type));
	id = event->id;
	rdma_ack_cm_event(event);
	return id;
}

static void create_qp(struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr init = { .cap = { DEPTH, DEPTH, 1, 1, 0 }, .qp_type = IBV_QPT_RC };

	cq = cq ?: need(ibv_create_cq(id->verbs, DEPTH, NULL, NULL, 0), "a CQ");
	init.send_cq = init.recv_cq = cq;
	must(rdma_create_qp(id, NULL, &init), "create a QP");
}

static void end(struct rdma_cm_id *id)
{
	rdma_destroy_qp(id);
	must(rdma_destroy_id(id), "destroy an id");
}

static void connect_once(struct sockaddr *address)
{
	struct rdma_cm_id *client, *server;

	must(rdma_create_id(clients, &client, NULL, RDMA_PS_TCP), "create an id");
	must(rdma_resolve_addr(client, NULL, address, TIME_LIMIT_MS), "resolve the address");
	await_event(clients, RDMA_CM_EVENT_ADDR_RESOLVED);
	must(rdma_resolve_route(client, TIME_LIMIT_MS), "resolve the route");
	await_event(clients, RDMA_CM_EVENT_ROUTE_RESOLVED);
	create_qp(client);
	must(rdma_connect(client, NULL), "connect");
	server = await_event(servers, RDMA_CM_EVENT_CONNECT_REQUEST);
	create_qp(server);
	must(rdma_accept(server, NULL), "accept");
	await_event(clients, RDMA_CM_EVENT_ESTABLISHED);
	await_event(servers, RDMA_CM_EVENT_ESTABLISHED);

	must(rdma_disconnect(client), "disconnect");
	await_event(servers, RDMA_CM_EVENT_DISCONNECTED);
	must(rdma_disconnect(server), "disconnect");
	await_event(clients, RDMA_CM_EVENT_DISCONNECTED);
	end(server);
	end(client);
}

int main(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	struct rdma_cm_id *listener;
	u64 start;

	clients = need(rdma_create_event_channel(), "a channel");
	servers = need(rdma_create_event_channel(), "a channel");
	must(rdma_create_id(servers, &listener, NULL, RDMA_PS_TCP), "create an id");
	must(rdma_bind_addr(listener, (struct sockaddr *)&address), "bind");
	must(rdma_listen(listener, 1), "listen");
	address = listener->route.addr.src_sin;

	for (int i = 0; i < WARM_UP_ROUNDS; i++)
		connect_once((struct sockaddr *)&address);
	start = shca_clock_ns();
	for (int i = 0; i < ROUNDS; i++)
		connect_once((struct sockaddr *)&address);
	printf("%.0f\n", (double)(shca_clock_ns() - start) / ROUNDS);
	return 0;
}
