/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * With --roce, a node's first adapter is on a real interface. Its port has that interface's state
 * and MTU, and each of its addresses has an endpoint for as long as the node is in use.
 */
#ifndef SHCA_DAEMON_UPLINK_H
#define SHCA_DAEMON_UPLINK_H

#include <jansson.h>

#include "drivers/hosted/daemon/netdev.h"
#include "drivers/hosted/identity.h"

struct shca_engine;
struct shca_node;

struct shca_uplink_socket {
	struct shca_address address;
	/* Is NULL if the pair has no address, or "error" says why it could not be opened. */
	struct shca_roce_endpoint *endpoint;
	int error;
};

/* Of the connection manager's messages to and from other hosts. */
enum shca_cm_counter {
	SHCA_CM_SENT,
	SHCA_CM_REPEATED,
	SHCA_CM_RECEIVED,
	SHCA_CM_MALFORMED,
	SHCA_CM_UNEXPECTED,
	SHCA_CM_TURNED_AWAY,
	SHCA_CM_STALE,
	SHCA_CM_COUNTERS
};

struct shca_uplink {
	/* The port is down because the interface is. */
	bool is_down;
	/* For each pair of GIDs. */
	struct shca_uplink_socket sockets[SHCA_GID_PAIRS];
	u64 cm_counters[SHCA_CM_COUNTERS];
};

/* The name of the adapter's interface, or NULL if it is only on the fabric. */
const char *shca_uplink_name(const struct shca_hca *hca);
/* Is NULL, too, while no interface has that name. */
const struct shca_interface *shca_uplink_interface(const struct shca_hca *hca);

/* Each returns 0, or -EMEDIUMTYPE and a reason that fits in SHCA_WHY_SIZE. */
int shca_uplink_check(struct shca_engine *engine, const struct shca_identity *wanted, char *why);
int shca_uplink_start(struct shca_node *node, char *why);

/* "addresses" has that of each pair of GIDs, or NULL. */
void shca_uplink_follow(struct shca_hca *hca, const struct shca_address *const *addresses);

/* For "softhca status". Is NULL for an adapter that is only on the fabric. */
json_t *shca_uplink_describe(const struct shca_hca *hca);

#endif
