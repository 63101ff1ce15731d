/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What the device model needs from the driver around it, its backend. The model calls these only
 * from inside the backend's own calls, and none of them may call the model back or wait on a
 * process.
 */
#ifndef SHCA_COMMON_CORE_BACKEND_H
#define SHCA_COMMON_CORE_BACKEND_H

#include "util/base.h"

struct shca_atomic;
struct shca_context;
struct shca_cq;
struct shca_mr;
struct shca_log_entry;
struct shca_segment;

/* These have the values of libibverbs and of the kernel. */
enum shca_event {
	SHCA_EVENT_CQ_ERR = 0,
	SHCA_EVENT_QP_FATAL = 1,
	SHCA_EVENT_QP_REQ_ERR = 2,
	SHCA_EVENT_QP_ACCESS_ERR = 3,
	SHCA_EVENT_COMM_EST = 4,
	SHCA_EVENT_SQ_DRAINED = 5,
	SHCA_EVENT_DEVICE_FATAL = 8, /* has no object */
	SHCA_EVENT_SRQ_ERR = 14,
	SHCA_EVENT_SRQ_LIMIT_REACHED = 15,
	SHCA_EVENT_QP_LAST_WQE_REACHED = 16,
};

/* Monotonic nanoseconds. */
u64 shca_backend_now(void);

/* Sets segment->base to segment->size zeroed bytes that processes can map. */
int shca_backend_create_segment(struct shca_context *context, struct shca_segment *segment);

/* Processes may still have it mapped, and must not fault when they touch it. */
void shca_backend_destroy_segment(struct shca_context *context, struct shca_segment *segment);

/* Zeroes a range, which is a chance to free its pages. */
void shca_backend_clear_segment(struct shca_context *context, struct shca_segment *segment,
				u32 offset, u32 length);

/* Whether "reader" may map, and so corrupt, the memory of "context". They can be the same. */
bool shca_backend_may_share(struct shca_context *reader, struct shca_context *context);

/* Whether each may be told of the other's addresses and keys. It is asked at any time. */
bool shca_backend_same_user(const struct shca_context *a, const struct shca_context *b);

/*
 * For a log entry that its process has not fetched in time. Returns whether the process has it now.
 */
bool shca_backend_print_log_entry(struct shca_context *context, const struct shca_log_entry *entry);

/*
 * Access to a region, at an address in its owner that has been checked. They return 0, -EFAULT if
 * the memory is not there, or -ESRCH if its owner is not. With "last", the final byte lands last.
 */
int shca_backend_read(struct shca_mr *mr, u64 addr, void *to, u32 length);
int shca_backend_write(struct shca_mr *mr, u64 addr, const void *from, u32 length, bool last);

/* Must be atomic towards readers too if they can map the word: see shca_atomic_apply(). */
int shca_backend_atomic(struct shca_mr *mr, u64 addr, const struct shca_atomic *atomic,
			u64 *original);

/* Queues a completion event on the CQ's channel. */
void shca_backend_wake(struct shca_cq *cq);

/*
 * Queues an asynchronous event for the CQ, QP or SRQ whose backend_data is given. The context of an
 * XRC target has none.
 */
void shca_backend_event(struct shca_context *context, enum shca_event event, void *backend_data);

#endif
