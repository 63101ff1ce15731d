// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/daemon/roce/internal.h"

#include <netinet/udp.h>

#include "drivers/hosted/daemon/core/daemon.h"
#include "drivers/hosted/ipc/sys.h"

/* The kernel gives an ordinary user no more than net.core.rmem_max and wmem_max. */
#define BUFFER_SIZE (16 << 20)

/* More at once are a stream, which needs the core more than it needs a quick answer. */
#define FEW_PACKETS 4

static const struct socket_option {
	int family, level, name, value;
} socket_options[] = {
	{ AF_UNSPEC, SOL_SOCKET, SO_RCVBUF, BUFFER_SIZE },
	{ AF_UNSPEC, SOL_SOCKET, SO_SNDBUF, BUFFER_SIZE },
	{ AF_UNSPEC, SOL_SOCKET, SO_RXQ_OVFL, true },
	{ AF_UNSPEC, SOL_UDP, UDP_GRO, true },
	/* On a socket that is not connected, this also makes the identification predictable. */
	{ AF_INET, SOL_IP, IP_MTU_DISCOVER, IP_PMTUDISC_DO },
	{ AF_INET, SOL_IP, IP_RECVTOS, true },
	{ AF_INET, SOL_IP, IP_RECVTTL, true },
	{ AF_INET6, SOL_IPV6, IPV6_V6ONLY, true },
	{ AF_INET6, SOL_IPV6, IPV6_MTU_DISCOVER, IPV6_PMTUDISC_DO },
	{ AF_INET6, SOL_IPV6, IPV6_AUTOFLOWLABEL, false },
	{ AF_INET6, SOL_IPV6, IPV6_FLOWINFO, true },
	{ AF_INET6, SOL_IPV6, IPV6_RECVHOPLIMIT, true },
	/* Adapters leave the checksum at zero. */
	{ AF_INET6, SOL_UDP, UDP_NO_CHECK6_RX, true },
};

static int bind_socket(struct shca_roce_endpoint *endpoint)
{
	union shca_sockaddr address;
	socklen_t size = shca_roce_socket_address(endpoint, &endpoint->gid, &address);

	for (size_t i = 0; i < ARRAY_SIZE(socket_options); i++) {
		const struct socket_option *option = &socket_options[i];

		if ((option->family == AF_UNSPEC || option->family == address.family) &&
		    setsockopt(endpoint->socket, option->level, option->name, &option->value,
			       sizeof(option->value)))
			return -errno;
	}
	/* The congestion window follows this size. Only CAP_NET_ADMIN may pass the limit. */
	setsockopt(endpoint->socket, SOL_SOCKET, SO_RCVBUFFORCE, &(int){ BUFFER_SIZE },
		   sizeof(int));
	if (getsockopt(endpoint->socket, address.family == AF_INET ? SOL_IP : SOL_IPV6,
		       address.family == AF_INET ? IP_TTL : IPV6_UNICAST_HOPS,
		       &endpoint->default_hop_limit, &(socklen_t){ sizeof(int) }))
		return -errno;
	return bind(endpoint->socket, (void *)&address, size) ? -errno : 0;
}

static struct shca_roce_net *open_net(struct shca_daemon *daemon, struct shca_adapter *adapter,
				      int socket)
{
	struct shca_roce_net *net = shca_zalloc(sizeof(*net));
	struct shca_roce_batch *batch = shca_roce_batch_create();
	int buffer_size;

	if (!net || !batch ||
	    getsockopt(socket, SOL_SOCKET, SO_RCVBUF, &buffer_size,
		       &(socklen_t){ sizeof(buffer_size) })) {
		shca_free(batch);
		shca_free(net);
		return NULL;
	}
	*net = (struct shca_roce_net){ .carrier = { shca_roce_load, shca_roce_flush },
				       .daemon = daemon,
				       .adapter = adapter,
				       .batch = batch };
	INIT_LIST_HEAD(&net->endpoints);
	shca_daemon_expect_bursts();
	shca_gateway_open(adapter, &net->carrier, buffer_size);
	return net;
}

static void close_net(struct shca_roce_net *net)
{
	shca_gateway_close(net->adapter);
	shca_free(net->batch);
	shca_free(net);
}

static void on_ready(evutil_socket_t fd, short what, void *argument)
{
	struct shca_roce_endpoint *endpoint = argument;
	struct shca_roce_net *net = endpoint->net;
	u32 before = net->packets;

	if (what & EV_READ)
		shca_roce_receive(endpoint);
	else
		shca_gateway_drain(net->adapter);
	shca_daemon_run(net->daemon);
	if (net->packets - before <= FEW_PACKETS)
		shca_daemon_expect_packet(net->daemon);
}

static void destroy(struct shca_roce_endpoint *endpoint)
{
	if (endpoint->readable)
		event_free(endpoint->readable);
	if (endpoint->writable)
		event_free(endpoint->writable);
	shca_sys_close(endpoint->socket);
	shca_free(endpoint);
}

static int start(struct shca_roce_endpoint *endpoint, struct shca_daemon *daemon,
		 struct shca_adapter *adapter)
{
	struct event_base *base = daemon->base;
	int socket = endpoint->socket;

	endpoint->readable = event_new(base, socket, EV_READ | EV_PERSIST, on_ready, endpoint);
	endpoint->writable = event_new(base, socket, EV_WRITE, on_ready, endpoint);
	if (!endpoint->readable || !endpoint->writable || event_add(endpoint->readable, NULL))
		return -ENOMEM;
	endpoint->net = shca_roce_net_of(adapter) ?: open_net(daemon, adapter, socket);
	if (!endpoint->net)
		return -ENOMEM;
	list_add_tail(&endpoint->in_net, &endpoint->net->endpoints);
	return 0;
}

int shca_roce_open(struct shca_daemon *daemon, struct shca_adapter *adapter,
		   const struct in6_addr *ip, unsigned int interface_index, int socket,
		   struct shca_roce_endpoint **opened)
{
	struct shca_roce_endpoint *endpoint = shca_zalloc(sizeof(*endpoint));
	int err;

	if (!endpoint) {
		shca_sys_close(socket);
		return -ENOMEM;
	}
	memcpy(&endpoint->gid, ip, sizeof(endpoint->gid));
	endpoint->interface_index = interface_index;
	endpoint->socket = socket;
	err = bind_socket(endpoint) ?: start(endpoint, daemon, adapter);
	if (err)
		destroy(endpoint);
	else
		*opened = endpoint;
	return err;
}

/* A peer may still be waiting for the last acknowledgement, or for a DREQ or a REJ. */
void shca_roce_close(struct shca_roce_endpoint *endpoint)
{
	struct shca_roce_net *net = endpoint->net;

	shca_gateway_drain_early(net->adapter);
	shca_roce_batch_clear(net->batch);
	list_del_init(&endpoint->in_net);
	destroy(endpoint);
	if (list_empty(&net->endpoints))
		close_net(net);
	else
		shca_gateway_drain(net->adapter);
}
