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

/* What the layers above the fabric do for it. */
struct shca_fabric_ops {
	void (*init_qp)(struct shca_qp *qp);
	/* Sends a copy to each member, if the burst is for a multicast group. */
	void (*replicate)(const struct shca_qp *sender, const struct shca_burst *burst,
			  struct shca_cause *cause);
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
	bool reader_vectors; /* the backend may set it: see struct shca_reader_vector */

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

#endif
