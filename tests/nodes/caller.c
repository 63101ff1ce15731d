// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Shows where a connection request goes. A listener rejects each with a description of its end.
 *
 *	test-node-caller listen ADDRESS PORT
 *	test-node-caller call ADDRESS PORT [SOURCE]
 *	test-node-caller wait ADDRESS PORT	waits for an address that nobody has yet
 *	test-node-caller pause ADDRESS PORT	reads a line between the route and the request
 */
#include <err.h>
#include <netdb.h>
#include <rdma/rdma_cma.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define HASTY_MS 20
#define PATIENT_MS 100000
#define REJECT_DATA 148

static void check(int result, const char *what)
{
	if (result)
		err(EXIT_FAILURE, "%s", what);
}

static struct sockaddr *parse(const char *host, const char *port)
{
	const struct addrinfo hints = { .ai_flags = AI_NUMERICHOST };
	struct addrinfo *info;

	if (getaddrinfo(host, port, &hints, &info))
		errx(EXIT_FAILURE, "%s is no address", host);
	return info->ai_addr;
}

/* As "NODE DEVICE ADDRESS". */
static void describe(struct rdma_cm_id *id, char text[REJECT_DATA])
{
	char host[INET6_ADDRSTRLEN], node[64], *path;
	FILE *file;

	check(asprintf(&path, "%s/node_desc", id->verbs->device->ibdev_path) < 0, "asprintf");
	file = fopen(path, "re");
	check(!file || !fgets(node, sizeof(node), file), path);
	fclose(file);
	free(path);
	check(getnameinfo(rdma_get_local_addr(id), sizeof(struct sockaddr_in6), host, sizeof(host),
			  NULL, 0, NI_NUMERICHOST),
	      "getnameinfo");
	snprintf(text, REJECT_DATA, "%.*s %s", (int)strcspn(node, "\n"), node, host);
}

/* Prints any other event, and exits. */
static struct rdma_cm_event *expect(struct rdma_cm_id *id, enum rdma_cm_event_type type)
{
	struct rdma_cm_event *event;

	check(rdma_get_cm_event(id->channel, &event), "rdma_get_cm_event");
	if (event->event == type)
		return event;
	printf("%s: %s\n", rdma_event_str(event->event), strerror(abs(event->status)));
	exit(EXIT_SUCCESS);
}

static void serve(struct rdma_cm_id *id, struct sockaddr *address)
{
	check(rdma_bind_addr(id, address), "rdma_bind_addr");
	check(rdma_listen(id, 0), "rdma_listen");
	puts("listening");
	for (;;) {
		struct rdma_cm_event *event = expect(id, RDMA_CM_EVENT_CONNECT_REQUEST);
		char text[REJECT_DATA] = "";

		describe(event->id, text);
		check(rdma_reject(event->id, text, sizeof(text)), "rdma_reject");
		rdma_ack_cm_event(event);
	}
}

static void call(struct rdma_cm_id *id, const char *mode, struct sockaddr *from,
		 struct sockaddr *to)
{
	bool waits = !strcmp(mode, "wait");
	struct rdma_conn_param param = { .qp_num = 2 };
	const struct rdma_cm_event *event;
	char own[REJECT_DATA];
	const char *other;

	check(rdma_resolve_addr(id, from, to, waits ? PATIENT_MS : HASTY_MS), "rdma_resolve_addr");
	if (waits)
		puts("resolving");
	rdma_ack_cm_event(expect(id, RDMA_CM_EVENT_ADDR_RESOLVED));
	check(rdma_resolve_route(id, PATIENT_MS), "rdma_resolve_route");
	rdma_ack_cm_event(expect(id, RDMA_CM_EVENT_ROUTE_RESOLVED));
	if (!strcmp(mode, "pause")) {
		puts("resolved");
		getchar();
	}
	check(rdma_connect(id, &param), "rdma_connect");
	event = expect(id, RDMA_CM_EVENT_REJECTED);
	other = event->param.conn.private_data;
	describe(id, own);
	printf("%s -> %s\n", own, other && *other ? other : "nobody");
}

int main(int argc, char **argv)
{
	struct rdma_event_channel *channel = rdma_create_event_channel();
	struct rdma_cm_id *id;

	if (argc < 4)
		errx(EXIT_FAILURE, "too few arguments");
	setlinebuf(stdout);
	check(!channel, "rdma_create_event_channel");
	check(rdma_create_id(channel, &id, NULL, RDMA_PS_TCP), "rdma_create_id");
	if (!strcmp(argv[1], "listen"))
		serve(id, parse(argv[2], argv[3]));
	call(id, argv[1], argc > 4 ? parse(argv[4], "0") : NULL, parse(argv[2], argv[3]));
	return EXIT_SUCCESS;
}
