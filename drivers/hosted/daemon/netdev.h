/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Publishes an adapter, and keeps it in step with its node's interfaces and their addresses. */
#ifndef SHCA_DAEMON_NETDEV_H
#define SHCA_DAEMON_NETDEV_H

#include "drivers/hosted/daemon/addresses.h"
#include "drivers/hosted/daemon/sysfs.h"

struct shca_hca;

#define SHCA_GID_PAIRS (SHCA_ROCE_GID_TABLE_LENGTH / 2)

struct shca_netdev {
	/* On Ethernet, the interface of each pair of GIDs. */
	char interfaces[SHCA_GID_PAIRS][IF_NAMESIZE];
};

/* Starts its GID table afresh. The addresses come with the next update. */
int shca_netdev_publish(struct shca_hca *hca);
void shca_netdev_update(struct shca_hca *hca);

#endif
