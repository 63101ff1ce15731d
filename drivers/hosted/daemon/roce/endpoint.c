// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/daemon/roce/internal.h"

#include <netinet/udp.h>

#include "drivers/hosted/daemon/core/daemon.h"
#include "drivers/hosted/ipc/sys.h"

/* The kernel gives an ordinary user no more than net.core.rmem_max and wmem_max. */
#define BUFFER_SIZE (4 << 20)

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

struct shca_roce_net *shca_roce_port_of(const struct shca_hca *hca)
{
	struct shca_carrier *carrier = hca->adapter->gateway.carrier;

	return carrier ? container_of(carrier, struct shca_roce_net, carrier) : NULL;
}

struct shca_roce_endpoint *shca_roce_find(struct shca_roce_net *port, const struct shca_gid *gid)
{
	struct shca_roce_endpoint *endpoint;

	list_for_each_entry(endpoint, &port->endpoints, in_port)
		if (shca_gid_equal(&endpoint->gid, gid))
			return endpoint;
	return NULL;
}

socklen_t shca_roce_socket_address(const struct shca_roce_endpoint *endpoint,
				   const struct shca_gid *gid, union shca_sockaddr *address)
{
	*address = (union shca_sockaddr){ .ib.sib_family =
						  shca_gid_is_ipv4(gid) ? AF_INET : AF_INET6 };
	shca_sockaddr_set_host(address, gid);
	shca_sockaddr_set_port(address, SHCA_ROCE_UDP_PORT);
	if (address->family == AF_INET6)
		address->in6.sin6_scope_id = endpoint->interface_index;
	return shca_sockaddr_size(address);
}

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
	if (getsockopt(endpoint->socket, address.family == AF_INET ? SOL_IP : SOL_IPV6,
		       address.family == AF_INET ? IP_TTL : IPV6_UNICAST_HOPS,
		       &endpoint->default_hop_limit, &(socklen_t){ sizeof(int) }))
		return -errno;
	return bind(endpoint->socket, (void *)&address, size) ? -errno : 0;
}

static struct shca_roce_net *open_port(struct shca_hca *hca, int socket)
{
	struct shca_roce_net *port = shca_zalloc(sizeof(*port));
	struct shca_roce_batch *batch = shca_roce_batch_create();
	int buffer_size;

	if (!port || !batch ||
	    getsockopt(socket, SOL_SOCKET, SO_RCVBUF, &buffer_size,
		       &(socklen_t){ sizeof(buffer_size) })) {
		shca_free(batch);
		shca_free(port);
		return NULL;
	}
	*port = (struct shca_roce_net){ .carrier = { shca_roce_load, shca_roce_flush },
					.hca = hca,
					.batch = batch };
	INIT_LIST_HEAD(&port->endpoints);
	shca_daemon_expect_bursts();
	shca_gateway_open(hca->adapter, &port->carrier, buffer_size);
	return port;
}

static void close_port(struct shca_roce_net *port)
{
	shca_gateway_close(port->hca->adapter);
	shca_free(port->batch);
	shca_free(port);
}

static void on_ready(evutil_socket_t fd, short what, void *argument)
{
	struct shca_roce_endpoint *endpoint = argument;
	struct shca_hca *hca = endpoint->port->hca;

	if (what & EV_READ)
		shca_roce_receive(endpoint);
	else
		shca_gateway_drain(hca->adapter);
	shca_daemon_run(hca->node->daemon);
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

static int start(struct shca_roce_endpoint *endpoint, struct shca_hca *hca)
{
	struct event_base *base = hca->node->daemon->base;
	int socket = endpoint->socket;

	endpoint->readable = event_new(base, socket, EV_READ | EV_PERSIST, on_ready, endpoint);
	endpoint->writable = event_new(base, socket, EV_WRITE, on_ready, endpoint);
	if (!endpoint->readable || !endpoint->writable || event_add(endpoint->readable, NULL))
		return -ENOMEM;
	endpoint->port = shca_roce_port_of(hca) ?: open_port(hca, socket);
	if (!endpoint->port)
		return -ENOMEM;
	list_add_tail(&endpoint->in_port, &endpoint->port->endpoints);
	return 0;
}

int shca_roce_open(struct shca_hca *hca, const struct shca_address *address, int socket,
		   shca_roce_listener *listener, struct shca_roce_endpoint **opened)
{
	struct shca_roce_endpoint *endpoint = shca_zalloc(sizeof(*endpoint));
	int err;

	if (!endpoint) {
		shca_sys_close(socket);
		return -ENOMEM;
	}
	memcpy(&endpoint->gid, &address->ip, sizeof(endpoint->gid));
	endpoint->interface_index = address->interface_index;
	endpoint->socket = socket;
	endpoint->listener = listener;
	err = bind_socket(endpoint) ?: start(endpoint, hca);
	if (err)
		destroy(endpoint);
	else
		*opened = endpoint;
	return err;
}

/* A peer may still be waiting for the last acknowledgement. */
void shca_roce_close(struct shca_roce_endpoint *endpoint)
{
	struct shca_roce_net *port = endpoint->port;

	shca_gateway_drain(port->hca->adapter);
	shca_roce_batch_clear(port->batch);
	list_del_init(&endpoint->in_port);
	destroy(endpoint);
	if (list_empty(&port->endpoints))
		close_port(port);
	else
		shca_gateway_drain(port->hca->adapter);
}
