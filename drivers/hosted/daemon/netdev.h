/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Publishes the adapter, and keeps it in step with the network interfaces and their addresses. */
#ifndef SHCA_DAEMON_NETDEV_H
#define SHCA_DAEMON_NETDEV_H

#include "drivers/hosted/daemon/engine.h"
#include "drivers/hosted/daemon/sysfs.h"

struct shca_netdev {
	struct shca_engine *engine;
	struct shca_address_watcher watcher;
	struct shca_sysfs sysfs;
	/* On Ethernet, the interface of each pair of GIDs. */
	char interfaces[SHCA_ROCE_GID_TABLE_LENGTH / 2][IF_NAMESIZE];
};

/* The trees "sys" and "dev" go into the directory "root". */
int shca_netdev_init(struct shca_netdev *netdev, struct shca_engine *engine, int root);
void shca_netdev_uninit(struct shca_netdev *netdev);

#endif
