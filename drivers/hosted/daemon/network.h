/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A node's IP addresses: those given to its adapters, and then those of its network namespace,
 * which belong to its first adapter.
 */
#ifndef SHCA_DAEMON_NETWORK_H
#define SHCA_DAEMON_NETWORK_H

#include "drivers/hosted/daemon/node.h"

/* Refuses an address that another node in use has been given. */
int shca_network_check_addresses(struct shca_engine *engine, const struct shca_identity *wanted,
				 char why[SHCA_WHY_SIZE]);

/* Puts the node in the namespace that the parcel carries. */
int shca_network_enter(struct shca_node *node, int parcel);
/* Lets go of the namespace, whose interfaces would otherwise outlive their container. */
void shca_network_leave(struct shca_node *node);

/* Brings the node's adapters, and whoever waits for an address, up to date. */
void shca_network_announce(struct shca_node *node);

/* Takes in the changes of every namespace that the event loop has not come to yet. */
void shca_networks_refresh(struct shca_engine *engine);

#endif
