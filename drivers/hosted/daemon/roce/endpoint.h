/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * An endpoint is UDP port 4791 at one address of an Ethernet adapter. Through it, the RoCE v2 GID
 * with that address reaches the peers that are not on the fabric, and they reach it.
 */
#ifndef SHCA_DAEMON_ROCE_ENDPOINT_H
#define SHCA_DAEMON_ROCE_ENDPOINT_H

#include "drivers/hosted/daemon/packet/packet.h"

/* What a packet with a full payload has beside that, from an IPv6 header to the ICRC. */
#define SHCA_ROCE_OVERHEAD 88

struct shca_roce_endpoint;

/*
 * Takes over "socket", even if it fails. That is a new UDP socket of the address's family, made in
 * the address's network namespace. Returns 0 or a negative errno, such as -EADDRINUSE.
 */
int shca_roce_open(struct shca_daemon *daemon, struct shca_adapter *adapter,
		   const struct in6_addr *ip, unsigned int interface_index, int socket,
		   struct shca_roce_endpoint **endpoint);
void shca_roce_close(struct shca_roce_endpoint *endpoint);

#endif
