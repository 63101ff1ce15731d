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

#define SHCA_MANAGEMENT_DATAGRAM_SIZE 256

struct shca_roce_endpoint;

/* From QP 1 to QP 1, with the Q_Key and the P_Key that those have by default. */
struct shca_roce_datagram {
	struct shca_gid local, remote;
	u8 traffic_class;
	u32 flow_label;
	/* SHCA_MANAGEMENT_DATAGRAM_SIZE bytes. */
	const void *data;
};

/*
 * For a datagram that has passed the transport's checks. Returns false if it makes no sense, and is
 * to be counted as malformed. It may call the model and send, but not close an endpoint.
 */
typedef bool shca_roce_listener(struct shca_adapter *adapter,
				const struct shca_roce_datagram *datagram);

/*
 * Takes over "socket", even if it fails. That is a new UDP socket of the address's family, made in
 * the address's network namespace. Returns 0 or a negative errno, such as -EADDRINUSE.
 */
int shca_roce_open(struct shca_daemon *daemon, struct shca_adapter *adapter,
		   const struct in6_addr *ip, unsigned int interface_index, int socket,
		   shca_roce_listener *listener, struct shca_roce_endpoint **endpoint);
void shca_roce_close(struct shca_roce_endpoint *endpoint);

/*
 * Returns 0, even if the datagram is lost, or -EADDRNOTAVAIL if the adapter has no endpoint at
 * "local". To be followed by shca_daemon_run().
 */
int shca_roce_send(struct shca_adapter *adapter, const struct shca_roce_datagram *datagram);

#endif
