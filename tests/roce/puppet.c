// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Prints each event of rdma_cm and of the device on a line, and does what lines of input say:
 *
 *	listen tcp|udp ADDRESS PORT	call tcp|udp ADDRESS PORT
 *	accept	reject	establish	disconnect	destroy	attributes
 *
 * The second row acts on the id of the latest event. It has no QPs, and only says that it has.
 */
#include <err.h>
#include <netdb.h>
#include <poll.h>
#include <rdma/rdma_cma.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define RESOLVE_MS 100

static struct rdma_conn_param offer = {
	.private_data = "puppet",
	.private_data_len = sizeof("puppet"),
	.responder_resources = 3,
	.initiator_depth = 2,
	.retry_count = 6,
	.rnr_retry_count = 5,
	.qp_num = 0x123456,
};
static struct rdma_event_channel *channel;
static struct rdma_cm_id *latest;

static void check(int result, const char *what)
{
	if (result)
		err(EXIT_FAILURE, "%s", what);
}

static void begin(const char *verb, const char *space, const char *host, const char *port)
{
	const struct addrinfo hints = { .ai_flags = AI_NUMERICHOST };
	struct addrinfo *info;
	struct rdma_cm_id *id;

	check(getaddrinfo(host, port, &hints, &info), host);
	check(rdma_create_id(channel, &id, NULL, strcmp(space, "udp") ? RDMA_PS_TCP : RDMA_PS_UDP),
	      verb);
	if (!strcmp(verb, "call")) {
		check(rdma_resolve_addr(id, NULL, info->ai_addr, RESOLVE_MS), verb);
	} else {
		check(rdma_bind_addr(id, info->ai_addr) || rdma_listen(id, 0), verb);
		puts("listening");
	}
	freeaddrinfo(info);
}

static void print_attributes(void)
{
	struct ibv_qp_attr rtr = { .qp_state = IBV_QPS_RTR }, rts = { .qp_state = IBV_QPS_RTS };
	int mask;

	check(rdma_init_qp_attr(latest, &rtr, &mask) || rdma_init_qp_attr(latest, &rts, &mask),
	      "attributes");
	printf("qpn %u mtu %u rq_psn %u sq_psn %u timeout %u retry %u rnr %u reads %u\n",
	       rtr.dest_qp_num, 128 << rtr.path_mtu, rtr.rq_psn, rts.sq_psn, rts.timeout,
	       rts.retry_cnt, rts.rnr_retry, rts.max_rd_atomic);
}

static void obey(void)
{
	char line[256], verb[16] = "", space[4], host[64], port[6];

	if (!fgets(line, sizeof(line), stdin))
		exit(EXIT_SUCCESS);
	if (sscanf(line, "%15s %3s %63s %5s", verb, space, host, port) == 4)
		begin(verb, space, host, port);
	else if (!strcmp(verb, "accept"))
		check(rdma_accept(latest, &offer), verb);
	else if (!strcmp(verb, "reject"))
		check(rdma_reject(latest, offer.private_data, offer.private_data_len), verb);
	else if (!strcmp(verb, "establish"))
		check(rdma_establish(latest), verb);
	else if (!strcmp(verb, "disconnect"))
		check(rdma_disconnect(latest), verb);
	else if (!strcmp(verb, "destroy"))
		check(rdma_destroy_id(latest), verb);
	else if (!strcmp(verb, "attributes"))
		print_attributes();
	else
		errx(EXIT_FAILURE, "cannot %s", verb);
}

/* As "NAME STATUS", and any private data as text. */
static void take_cm_event(void)
{
	const struct rdma_conn_param *param;
	struct rdma_cm_event *event;

	check(rdma_get_cm_event(channel, &event), "rdma_get_cm_event");
	latest = event->id;
	param = &event->param.conn;
	if (event->event == RDMA_CM_EVENT_ADDR_RESOLVED)
		check(rdma_resolve_route(latest, RESOLVE_MS), "rdma_resolve_route");
	else if (event->event == RDMA_CM_EVENT_ROUTE_RESOLVED)
		check(rdma_connect(latest, &offer), "rdma_connect");
	else
		printf("%s %d %.*s\n", rdma_event_str(event->event) + strlen("RDMA_CM_EVENT_"),
		       event->status, param->private_data_len,
		       param->private_data ? (const char *)param->private_data : "");
	rdma_ack_cm_event(event);
}

static void take_device_event(struct ibv_context *context)
{
	struct ibv_async_event event;

	check(ibv_get_async_event(context, &event), "ibv_get_async_event");
	puts(ibv_event_type_str(event.event_type));
	ibv_ack_async_event(&event);
}

/* With an argument, it also prints the device's events. */
int main(int argc, char **argv)
{
	struct ibv_context **devices = rdma_get_devices(NULL);
	struct pollfd inputs[] = { { .events = POLLIN },
				   { .events = POLLIN },
				   { .fd = -1, .events = POLLIN } };

	setlinebuf(stdout);
	setbuf(stdin, NULL);
	channel = rdma_create_event_channel();
	check(!devices || !channel, "rdma_cm");
	inputs[1].fd = channel->fd;
	if (argc > 1)
		inputs[2].fd = devices[0]->async_fd;
	puts("ready");
	while (poll(inputs, 3, -1) > 0) {
		if (inputs[2].revents)
			take_device_event(devices[0]);
		else if (inputs[1].revents)
			take_cm_event();
		else
			obey();
	}
	return EXIT_FAILURE;
}
