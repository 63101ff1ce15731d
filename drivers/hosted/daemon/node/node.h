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

#include <event2/event.h>
#include <jansson.h>

#include "drivers/common/verbs/qp.h"
#include "drivers/hosted/daemon/core/daemon.h"
#include "drivers/hosted/daemon/node/addresses.h"
#include "drivers/hosted/daemon/node/sysfs.h"
#include "drivers/hosted/daemon/roce/endpoint.h"

#define SHCA_MAX_NODES 1024
#define SHCA_COUNTERS 39
#define SHCA_GID_PAIRS (SHCA_ROCE_GID_TABLE_LENGTH / 2)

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

struct shca_roce_if_socket {
	struct shca_address address;
	/* Is NULL if the pair has no address, or "error" says why it could not be opened. */
	struct shca_roce_endpoint *endpoint;
	int error;
};

struct shca_roce_if {
	/* The port is down because the interface is. */
	bool is_down;
	/* For each pair of GIDs. */
	struct shca_roce_if_socket sockets[SHCA_GID_PAIRS];
	u64 cm_counters[SHCA_CM_COUNTERS];
};

/* An adapter as its node has it. It is the backend_data of its model. */
struct shca_hca {
	struct shca_node *node;
	unsigned int index;
	/* The one that the node's programs see. */
	char name[SHCA_DEVICE_NAME_SIZE];
	struct shca_adapter *adapter;
	struct shca_sysfs sysfs;
	/* On Ethernet, the interface of each pair of GIDs. */
	char gid_interfaces[SHCA_GID_PAIRS][IF_NAMESIZE];
	struct shca_roce_if roce_if;
	/* What its files in sysfs say. */
	u64 shown_counters[SHCA_COUNTERS];
	/* Those of its MADs, and the openings of its issm in their order. */
	struct list_head agents, managers;
};

/* How nodes tell the parts above them of events. */
struct shca_node_ops {
	/* An enum ibv_event_type about the adapter's port. */
	void (*port_event)(const struct shca_hca *hca, u32 event_type);
	/* An address may have appeared, or become reachable. */
	void (*addresses_changed)(struct shca_daemon *daemon);
};

struct shca_node {
	struct shca_daemon *daemon;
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

#define shca_for_each_node(node, daemon) list_for_each_entry(node, &(daemon)->nodes, in_nodes)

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

/* All must be idle. */
void shca_nodes_destroy(struct shca_daemon *daemon);

struct shca_node *shca_node_find(struct shca_daemon *daemon, const char *name);

/*
 * Finds "NODE" or "NODE/ADAPTER", where ADAPTER is a device's name or its index. Gives NULL for an
 * adapter that is not named. Returns 0, or -ENOENT and a reason that names what is unknown.
 */
int shca_node_lookup(struct shca_daemon *daemon, const char *text, struct shca_node **node,
		     struct shca_hca **hca, char why[SHCA_WHY_SIZE]);

/*
 * Adds a member to the node that "wanted" describes. A node that is idle or new needs the namespace
 * fd, and without one the result is -ENONET. Any other failure comes with a reason,
 * and is -EMEDIUMTYPE if it lies in what is wanted.
 */
int shca_node_join(struct shca_daemon *daemon, const struct shca_identity *wanted, int namespace_fd,
		   struct shca_node **node, char why[SHCA_WHY_SIZE]);
void shca_node_leave(struct shca_node *node);

/* ---- counters.c ---- */

int shca_counters_publish(struct shca_hca *hca);

/* Brings the node's files up to date: now and, for readers that we cannot see, each second. */
int shca_counters_refresh(struct shca_node *node);
void shca_counters_stop(struct shca_node *node);

/* Those that count errors, as an object. */
json_t *shca_counters_describe_errors(struct shca_adapter *adapter);

/* ---- netdev.c ---- */

/* Starts its GID table afresh. The addresses come with the next update. */
int shca_netdev_publish(struct shca_hca *hca);
void shca_netdev_update(struct shca_hca *hca);

/* ---- roce_if.c ---- */

/*
 * With --roce, a node's first adapter is on a real interface. Its port has that interface's state
 * and MTU, and each of its addresses has an endpoint for as long as the node is in use.
 */

/* The name of the adapter's interface, or NULL if it is only on the fabric. */
const char *shca_roce_if_name(const struct shca_hca *hca);
/* Is NULL, too, while no interface has that name. */
const struct shca_interface *shca_roce_if_find(const struct shca_hca *hca);

/* Each returns 0, or -EMEDIUMTYPE and a reason that fits in SHCA_WHY_SIZE. */
int shca_roce_if_check(struct shca_daemon *daemon, const struct shca_identity *wanted, char *why);
int shca_roce_if_check_present(const struct shca_hca *hca, char *why);
int shca_roce_if_check_sockets(const struct shca_hca *hca, char *why);

/* "addresses" has that of each pair of GIDs, or NULL. */
void shca_roce_if_follow(struct shca_hca *hca, const struct shca_address *const *addresses);

/* For "softhca status". Is NULL for an adapter that is only on the fabric. */
json_t *shca_roce_if_describe(const struct shca_hca *hca);

/* ---- network.c ---- */

/*
 * A node's IP addresses: those given to its adapters, and then those of its network namespace,
 * which belong to its first adapter.
 */

/* Refuses an address that another node in use has been given. */
int shca_network_check_addresses(struct shca_daemon *daemon, const struct shca_identity *wanted,
				 char why[SHCA_WHY_SIZE]);

/* Puts the node in the namespace that the namespace fd carries. */
int shca_network_enter(struct shca_node *node, int namespace_fd);
/* Lets go of the namespace, whose interfaces would otherwise outlive their container. */
void shca_network_leave(struct shca_node *node);

/* Brings the node's adapters, and whoever waits for an address, up to date. */
void shca_network_announce(struct shca_node *node);

/* Takes in the changes of every namespace that the event loop has not come to yet. */
void shca_networks_refresh(struct shca_daemon *daemon);

/* ---- numbering.c ---- */

__be64 shca_guid_for(const char *node, unsigned int adapter);

/* Returns the first of a new node's SHCA_MAX_ADAPTERS LIDs, or a negative errno and the reason. */
int shca_number_node(struct shca_daemon *daemon, const char *name, char why[SHCA_WHY_SIZE]);

#endif
