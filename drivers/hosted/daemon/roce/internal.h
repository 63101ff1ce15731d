/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What the parts of the RoCE v2 wire ask of each other.
 *
 *	endpoint.c	the sockets, and the gateway that they serve together
 *	transmit.c	bursts into batches of datagrams
 *	receive.c	batches of datagrams into checked packets
 */
#ifndef SHCA_DAEMON_ROCE_INTERNAL_H
#define SHCA_DAEMON_ROCE_INTERNAL_H

#include "drivers/common/fabric/gateway.h"
#include "drivers/common/management/mad.h"
#include "drivers/hosted/daemon/core/sockaddr.h"
#include "drivers/hosted/daemon/packet/packet.h"
#include "drivers/hosted/daemon/roce/endpoint.h"

/* glibc lacks it, and some releases of <linux/in6.h> hide it from those who use glibc's. */
#define IPV6_FLOWINFO 11

struct shca_roce_batch;

/* The carrier of an adapter that has endpoints. */
struct shca_roce_net {
	struct shca_carrier carrier;
	struct shca_daemon *daemon;
	struct shca_adapter *adapter;
	struct list_head endpoints;
	struct shca_roce_batch *batch;
	u32 packets; /* sent and received */
};

struct shca_roce_endpoint {
	struct shca_roce_net *net;
	struct list_head in_net;
	struct shca_gid gid;
	unsigned int interface_index;
	int socket;
	struct event *readable, *writable;
	bool cannot_segment; /* on its interface, as the kernel has said */
	int default_hop_limit; /* that of a route which sets none */
	u32 kernel_drops;
};

static inline enum shca_network shca_roce_network(const struct shca_roce_endpoint *endpoint)
{
	return shca_gid_is_ipv4(&endpoint->gid) ? SHCA_NETWORK_IPV4 : SHCA_NETWORK_IPV6;
}

/* ---- transmit.c ---- */

/* The adapter's, or NULL. */
struct shca_roce_net *shca_roce_net_of(const struct shca_adapter *adapter);
struct shca_roce_endpoint *shca_roce_find(struct shca_roce_net *net, const struct shca_gid *gid);

/* Port 4791 at a GID of the endpoint's family. Returns its size. */
socklen_t shca_roce_socket_address(const struct shca_roce_endpoint *endpoint,
				   const struct shca_gid *gid, union shca_sockaddr *address);

/* To be freed with shca_free(). */
struct shca_roce_batch *shca_roce_batch_create(void);
/* Gives up the packets that wait for room in a socket. */
void shca_roce_batch_clear(struct shca_roce_batch *batch);

bool shca_roce_load(struct shca_carrier *carrier, const struct shca_burst *burst);
void shca_roce_flush(struct shca_carrier *carrier);

/* ---- receive.c ---- */

/* Takes one batch from the socket. */
void shca_roce_receive(struct shca_roce_endpoint *endpoint);

#endif
