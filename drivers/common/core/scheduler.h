/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A task that has come due goes to a receive context, and the contexts that have work run one task
 * each, in turn. So however much waits in one of them, the others wait for one task of it.
 */
#ifndef SHCA_COMMON_CORE_SCHEDULER_H
#define SHCA_COMMON_CORE_SCHEDULER_H

#include "drivers/common/core/receive_map.h"
#include "util/list.h"
#include "util/timer_queue.h"

#define SHCA_NEVER U64_MAX

/* Garbage can make each search of a queue cover all of it, so long loops watch the clock too. */
#define SHCA_TIME_SLICE (100 * SHCA_MILLISECOND)

/* What a task's key can be, beside shca_scheduler_key(). The links take a turn like a context. */
enum {
	SHCA_KEY_CONTROL,
	SHCA_KEY_LINKS,
	SHCA_KEY_QP
};

struct shca_receive_context {
	struct shca_timer_queue due;
	struct list_head in_busy;
};

struct shca_scheduler {
	struct shca_receive_map map;
	struct list_head busy;
	struct shca_receive_context links;
	struct shca_receive_context contexts[1 + SHCA_DATA_LANES * SHCA_MAX_LANE_CONTEXTS];
};

static inline u32 shca_scheduler_key(u8 lane, u32 qpn)
{
	return qpn << 8 | lane << 4 | SHCA_KEY_QP;
}

void shca_scheduler_init(struct shca_scheduler *scheduler);

/* Gives each lane its number of contexts. The last of the "count" holds for the other lanes too. */
int shca_scheduler_set_contexts(struct shca_scheduler *scheduler, const u32 *contexts, u32 count);
void shca_scheduler_set_lanes(struct shca_scheduler *scheduler, u32 lanes);

/* Deals out what is due on the timer queue, and takes the task whose turn it is, or NULL. */
struct shca_task *shca_scheduler_take(struct shca_scheduler *scheduler,
				      struct shca_timer_queue *timer_queue, u64 now);

/* One of the tasks that have been dealt out, or NULL. */
const struct shca_task *shca_scheduler_peek(const struct shca_scheduler *scheduler);

#endif
