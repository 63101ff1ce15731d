/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The device model: adapters on one switch, and the objects of their users.
 *
 * It has no lock and no thread. Its backend makes one call at a time, and calls
 * shca_scheduler_run() after each other call and whenever the time that it returned has come.
 * Functions return 0 or a negative errno, and check every argument except that objects belong to
 * the same context. A backend may read the objects, and owns their backend_data.
 *
 * Calls that end access to memory return -EAGAIN while a reader may still be using it, and are then
 * to be repeated. After shca_context_abandon() they never do.
 *
 * This folder has the fabric itself. It sees a QP only as a struct shca_endpoint.
 *
 *	fabric.c	makes the fabric and its adapters
 *	switch.c	the switch's ports and forwarding tables
 *	link.c		the states of a link's two ends
 *	trap.c		the notices that wait for the subnet manager
 *	route.c		whether a packet gets from one endpoint to another, and if not, why
 *	lanes.c		which VL it takes
 *
 * What has to take time, get lost or be captured travels in bursts:
 *
 *	burst.c		makes them
 *	transit.c	their way from the sender to the switch
 *	cable.c		each port's cable: its cuts, rate, delay and loss
 *	pipe.c		one direction of a cable, and whose turn it is there
 *	arbiter.c	which VL gets a pipe
 *	crossbar.c	the switch's buffers
 *	congestion.c	marks, and the delays that they lead to
 *	inbox.c		the bursts on their way to an endpoint
 *	gateway.c	those that leave for other hosts
 */
#ifndef SHCA_COMMON_FABRIC_FABRIC_H
#define SHCA_COMMON_FABRIC_FABRIC_H

#include "drivers/common/core/backend.h"
#include "drivers/common/core/scheduler.h"
#include "drivers/common/fabric/adapter.h"
#include "kernel-abi/commands.h"

#define SHCA_FREED_QPNS 64

/* The latest that contexts in chaos have given up. */
struct shca_freed_qpns {
	u32 numbers[SHCA_FREED_QPNS];
	u32 next, count;
};

#define SHCA_GROUP_BUCKETS 1024

struct shca_cause;
struct shca_log_entry;
struct shca_qp;

/* What the layers above do for the fabric and for management, which know no QP. */
struct shca_fabric_ops {
	void (*init_qp)(struct shca_qp *qp);
	/* The endpoint of the QP with that number, on any adapter, or NULL. */
	struct shca_endpoint *(*find_endpoint)(const struct shca_fabric *fabric, u32 qpn);
	/* Something on the way between ports has changed, so every grant must be made again. */
	void (*routes_changed)(struct shca_fabric *fabric);
	struct shca_port_traffic (*port_traffic)(const struct shca_adapter *adapter);

	/* Sends a copy to each member, if the burst is for a multicast group. */
	void (*replicate)(struct shca_endpoint *sender, const struct shca_burst *burst,
			  struct shca_cause *cause);
	/* Tells a QP why its packet to another host could not be sent. */
	void (*report_unsent)(struct shca_endpoint *sender, const char *cause);

	/* The task of the requests that reach a port's QP 0 or QP 1. */
	void (*receive_mad)(struct shca_task *task);
	/* Gives a MAD to the QP that it is for. Returns whether that took it. */
	bool (*deliver_mad)(struct shca_adapter *adapter, const struct shca_burst *burst);
	void (*send_trap)(struct shca_port *port, enum shca_trap kind);
};

struct shca_fabric {
	const struct shca_fabric_ops *ops;
	struct shca_switch *sw;
	struct shca_table adapters; /* by number */
	struct shca_table contexts; /* by number */
	struct shca_table qps; /* by QP number, except for management QPs */
	struct shca_table cqs, srqs, pds; /* by id */
	struct shca_table mappables; /* by mmap offset */
	struct list_head groups[SHCA_GROUP_BUCKETS]; /* multicast, by a hash of the MGID */
	struct list_head overrides;
	struct shca_injector *injector; /* the backend may set one */
	struct shca_freed_qpns freed_qpns;
	struct shca_wire wire;
	u32 group_count, member_count, xrcd_count;
	u64 member_serial;
	struct shca_scheduler scheduler; /* the backend may set its contexts */
	u32 context_serial;
	u32 segment_growth_limit; /* the backend may lower it */
	bool confines_readers; /* to the regions whose keys they show; the backend may set it */
	u16 stage_buffers;
	/* The backend may set it. Each context then has reader vectors and a mailbox. */
	bool copies_by_address;
	/* It may also set this, which turns a note's address into a SHCA_NOTE_ value. */
	u64 (*locate_owner)(const struct shca_context *context, u64 address);

	u32 log_count;
	/*
	 * The backend's to set, if it wants a log entry of every error. It must not call the model.
	 */
	void (*on_log_entry)(struct shca_context *context, const struct shca_log_entry *entry);

	/* For a copy between two regions of which the backend maps neither. */
	u8 bounce[SHCA_DRIVER_CHUNK];
};

struct shca_fabric *shca_fabric_create(const struct shca_fabric_ops *ops, u16 stage_buffers);
void shca_fabric_destroy(struct shca_fabric *fabric);

static inline void shca_routes_changed(struct shca_fabric *fabric)
{
	fabric->ops->routes_changed(fabric);
}

/* The adapter's endpoint with that number, or NULL. */
static inline struct shca_endpoint *shca_endpoint_find(struct shca_adapter *adapter, u32 qpn)
{
	struct shca_endpoint *endpoint =
		shca_qpn_is_management(qpn) ?
			&adapter->endpoints[qpn] :
			adapter->fabric->ops->find_endpoint(adapter->fabric, qpn);

	return endpoint && endpoint->adapter == adapter ? endpoint : NULL;
}

#endif
