/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The machines of a fabric, and their adapters.
 *
 * A node appears with its first program. It then lasts as long as the daemon, and so do its
 * adapters and their models: pointers to them stay valid, and a port keeps its state from one
 * program to the next. A node that is given fewer adapters only hides the others.
 */
#ifndef SHCA_DAEMON_NODE_H
#define SHCA_DAEMON_NODE_H

#include "drivers/hosted/daemon/counters.h"
#include "drivers/hosted/daemon/netdev.h"
#include "drivers/hosted/daemon/uplink.h"
#include "drivers/hosted/identity.h"

struct shca_directory;
struct shca_engine;

#define SHCA_MAX_NODES 1024

/* For a reason in words. */
#define SHCA_WHY_SIZE 256

/* An adapter as its node has it. It is the backend_data of its model. */
struct shca_hca {
	struct shca_node *node;
	unsigned int index;
	/* The one that the node's programs see. */
	char name[SHCA_DEVICE_NAME_SIZE];
	struct shca_adapter *adapter;
	struct shca_sysfs sysfs;
	struct shca_netdev netdev;
	struct shca_uplink uplink;
	struct shca_counter_files counter_files;
	/* Those of its MADs, and the openings of its issm in their order. */
	struct list_head agents, managers;
};

struct shca_node {
	struct shca_engine *engine;
	struct list_head in_nodes;
	char name[SHCA_NODE_NAME_SIZE];
	/* The connections of its programs. With none it is idle, and may be given another shape. */
	unsigned int members;
	struct shca_identity identity;

	/* Its first adapter's number in the model. The others follow. */
	u32 number;
	unsigned int hca_count;
	struct shca_hca hcas[SHCA_MAX_ADAPTERS];

	/* While it is idle it has neither. */
	struct shca_addresses *network;
	struct shca_address_list addresses;
	struct shca_address_watcher watcher;

	/* From its programs' first look at a counter. */
	struct event *counter_timer;

	/* Exists from its first use of rdma_cm on. */
	struct shca_cm_node *cm;
};

struct shca_nodes {
	/* In the order of their appearance. */
	struct list_head list;
	unsigned int count;
	/* struct shca_addresses, one for each network namespace that a node is in. */
	struct list_head networks;
	const struct shca_directory *directory;
};

#define shca_for_each_node(node, engine) list_for_each_entry(node, &(engine)->nodes.list, in_nodes)

#define shca_for_each_hca(hca, node) \
	for ((hca) = (node)->hcas; (hca) != (node)->hcas + (node)->hca_count; (hca)++)

static inline struct shca_hca *shca_hca_of(const struct shca_adapter *adapter)
{
	return adapter->backend_data;
}

static inline struct shca_node *shca_node_of(const struct shca_context *context)
{
	return shca_hca_of(context->adapter)->node;
}

void shca_nodes_init(struct shca_nodes *nodes, const struct shca_directory *directory);
/* All must be idle. */
void shca_nodes_uninit(struct shca_nodes *nodes);

struct shca_node *shca_node_find(struct shca_engine *engine, const char *name);

/*
 * Finds "NODE" or "NODE/ADAPTER", where ADAPTER is a device's name or its index. Gives NULL for an
 * adapter that is not named. Returns 0, or -ENOENT and a reason that names what is unknown.
 */
int shca_node_lookup(struct shca_engine *engine, const char *text, struct shca_node **node,
		     struct shca_hca **hca, char why[SHCA_WHY_SIZE]);

/*
 * Adds a member to the node that "wanted" describes. A node that is idle or new needs the parcel
 * of namespace.h, and without one the result is -ENONET. Any other failure comes with a reason,
 * and is -EMEDIUMTYPE if it lies in what is wanted.
 */
int shca_node_join(struct shca_engine *engine, const struct shca_identity *wanted, int parcel,
		   struct shca_node **node, char why[SHCA_WHY_SIZE]);
void shca_node_leave(struct shca_node *node);

/* Sends an enum ibv_event_type about the port to each context of the adapter. */
void shca_hca_post_port_event(const struct shca_hca *hca, u32 event_type);

__attribute__((format(printf, 2, 3))) void shca_give_reason(char why[SHCA_WHY_SIZE],
							    const char *format, ...);

/* Yields "err". It is a macro so that static analysis sees that. */
#define shca_refuse(why, err, ...) (shca_give_reason(why, __VA_ARGS__), (err))

#endif
