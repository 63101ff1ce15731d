/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Runs the model's tasks. One that has come due is dispatched to a receive context, and the busy
 * contexts run one task each, round-robin. So however much waits in one of them, the others wait
 * for one task of it.
 */
#ifndef SHCA_COMMON_CORE_SCHEDULER_H
#define SHCA_COMMON_CORE_SCHEDULER_H

#include "drivers/common/core/backend.h"
#include "drivers/common/core/receive_map.h"
#include "util/list.h"
#include "util/timer_queue.h"

/* Garbage can make each search of a queue cover all of it, so long loops watch the clock too. */
#define SHCA_TIME_SLICE (100 * SHCA_MILLISECOND)

/* What a task's key can be, beside shca_scheduler_key(). The links count as one context. */
enum {
	SHCA_TASK_CONTROL,
	SHCA_TASK_LINKS,
	SHCA_TASK_QP
};

struct shca_receive_context {
	struct shca_timer_queue due;
	struct list_head in_busy;
};

struct shca_scheduler {
	struct shca_timer_queue timers; /* tasks that have not been dispatched */
	struct shca_receive_map map;
	struct list_head busy;
	struct shca_receive_context links;
	struct shca_receive_context contexts[1 + SHCA_DATA_LANES * SHCA_MAX_LANE_CONTEXTS];
};

static inline u32 shca_scheduler_key(u8 lane, u32 qpn)
{
	return qpn << 8 | lane << 4 | SHCA_TASK_QP;
}

void shca_scheduler_init(struct shca_scheduler *scheduler);

/* Gives each lane its number of contexts. The last of the "count" holds for the other lanes too. */
int shca_scheduler_set_contexts(struct shca_scheduler *scheduler, const u32 *contexts, u32 count);
void shca_scheduler_set_lanes(struct shca_scheduler *scheduler, u32 lanes);

/* Each replaces any time that the task had. */
void shca_schedule(struct shca_scheduler *scheduler, struct shca_task *task, u64 delay);

static inline void shca_schedule_at(struct shca_scheduler *scheduler, struct shca_task *task,
				    u64 due)
{
	shca_timer_queue_add(&scheduler->timers, task, due);
}

static inline void shca_cancel(struct shca_scheduler *scheduler, struct shca_task *task)
{
	shca_timer_queue_cancel(&scheduler->timers, task);
}

#define SHCA_MIN_BACK_OFF (10 * SHCA_MICROSECOND)
#define SHCA_MAX_BACK_OFF (10 * SHCA_MILLISECOND)

/* "since" is 0 for what is not blocked. */
static inline u64 shca_time_blocked(u64 since)
{
	return since ? shca_backend_now() - since : 0;
}

/* How long to wait for what another process blocks: the longer, the longer that has lasted. */
static inline u64 shca_back_off(u64 *since)
{
	u64 delay = SHCA_MIN_BACK_OFF + shca_time_blocked(*since) / 2;

	*since = *since ?: shca_backend_now();
	return min_t(u64, delay, SHCA_MAX_BACK_OFF);
}

/* Takes the next task to run, or NULL if none is due. */
struct shca_task *shca_scheduler_take(struct shca_scheduler *scheduler, u64 now);

/* Does a bounded amount of work, and returns when there will be more, or SHCA_NEVER. */
u64 shca_scheduler_run(struct shca_scheduler *scheduler);

/* The same answer, without the work. */
u64 shca_scheduler_due(const struct shca_scheduler *scheduler);

#endif
