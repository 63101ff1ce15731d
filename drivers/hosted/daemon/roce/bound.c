// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* An endpoint that only holds its port. */
#include <unistd.h>

#include "drivers/hosted/daemon/cm/sockaddr.h"
#include "drivers/hosted/daemon/roce/endpoint.h"

struct shca_roce_endpoint {
	int socket;
};

int shca_roce_open(struct shca_hca *hca, const struct shca_address *address, int socket,
		   shca_roce_listener *listener, struct shca_roce_endpoint **endpoint)
{
	union shca_sockaddr name = { .ib.sib_family = address->family };
	int err;

	shca_sockaddr_set_host(&name, &address->ip);
	shca_sockaddr_set_port(&name, SHCA_ROCE_UDP_PORT);
	if (address->family == AF_INET6)
		name.in6.sin6_scope_id = address->interface_index;
	err = bind(socket, (void *)&name, shca_sockaddr_size(&name)) ? -errno : 0;
	*endpoint = err ? NULL : shca_zalloc(sizeof(**endpoint));
	if (!*endpoint) {
		close(socket);
		return err ? err : -ENOMEM;
	}
	(*endpoint)->socket = socket;
	return 0;
}

void shca_roce_close(struct shca_roce_endpoint *endpoint)
{
	close(endpoint->socket);
	shca_free(endpoint);
}

int shca_roce_send(struct shca_hca *hca, const struct shca_roce_datagram *datagram)
{
	return -EADDRNOTAVAIL;
}
