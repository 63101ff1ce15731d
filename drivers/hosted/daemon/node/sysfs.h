/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SHCA_DAEMON_NODE_SYSFS_H
#define SHCA_DAEMON_NODE_SYSFS_H

#include <net/if.h>

#include "drivers/common/fabric/adapter.h"

/* What Linux would show of an adapter, as "sys" and "dev" in its node's directory. */
struct shca_sysfs {
	/* SHCA_STATE_DIR, which has the nodes' directories. */
	int root;
	const char *node;
	/* The N of its uverbsN, and its PCI bus. */
	unsigned int index;
	unsigned int umad_index;
	const char *name;
	/* The one in device/net. */
	char interface[IF_NAMESIZE];
	/* As its files have it. */
	struct shca_port port;
};

/* Comes before a node's adapters are published, and gives the "index" of each, in their order. */
int shca_sysfs_allot(int root, const char *node, unsigned int count, unsigned int *indexes);

int shca_sysfs_publish(struct shca_sysfs *sysfs, const struct shca_adapter *adapter,
		       const char *interface);
void shca_sysfs_set_interface(struct shca_sysfs *sysfs, const char *interface);

/* Replaces the files that are out of date, but for the GIDs of an Ethernet port. */
int shca_sysfs_update_port(struct shca_sysfs *sysfs, const struct shca_port *port);

/* For an Ethernet port. The interface of an empty entry is "". */
int shca_sysfs_set_gid(const struct shca_sysfs *sysfs, unsigned int index,
		       const struct shca_gid *gid, const char *interface);

/* "table" is a directory of the port's. */
int shca_sysfs_set_counter(const struct shca_sysfs *sysfs, const char *table, const char *name,
			   u64 value);

#endif
