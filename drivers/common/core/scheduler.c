// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/common/core/scheduler.h"

#include "drivers/common/core/backend.h"

#define TASKS_PER_RUN 16

void shca_scheduler_init(struct shca_scheduler *scheduler)
{
	INIT_LIST_HEAD(&scheduler->busy);
	INIT_LIST_HEAD(&scheduler->links.in_busy);
	for (u32 i = 0; i < ARRAY_SIZE(scheduler->contexts); i++)
		INIT_LIST_HEAD(&scheduler->contexts[i].in_busy);
	memset(scheduler->map.lane_contexts, SHCA_DEFAULT_LANE_CONTEXTS, SHCA_DATA_LANES);
	shca_scheduler_set_lanes(scheduler, SHCA_DATA_LANES);
}

int shca_scheduler_set_contexts(struct shca_scheduler *scheduler, const u32 *contexts, u32 count)
{
	if (!count || count > SHCA_DATA_LANES)
		return -EINVAL;
	for (u32 i = 0; i < count; i++)
		if (!contexts[i] || contexts[i] > SHCA_MAX_LANE_CONTEXTS)
			return -ERANGE;
	for (u32 lane = 0; lane < SHCA_DATA_LANES; lane++)
		scheduler->map.lane_contexts[lane] = contexts[min_t(u32, lane, count - 1)];
	shca_receive_map_fill(&scheduler->map);
	return 0;
}

/* Tasks that were dispatched by the old table stay where they are. */
void shca_scheduler_set_lanes(struct shca_scheduler *scheduler, u32 lanes)
{
	scheduler->map.lanes = lanes;
	shca_receive_map_fill(&scheduler->map);
}

static struct shca_receive_context *context_of(struct shca_scheduler *scheduler, u32 key)
{
	if (key == SHCA_TASK_LINKS)
		return &scheduler->links;
	if (key == SHCA_TASK_CONTROL)
		return &scheduler->contexts[SHCA_CONTROL_CONTEXT];
	return &scheduler->contexts[shca_receive_map_find(&scheduler->map, key >> 4 & 0xf,
							  key >> 8)];
}

static void dispatch(struct shca_scheduler *scheduler, u64 now)
{
	struct shca_task *task;

	while ((task = scheduler->timers.first) && task->due <= now) {
		struct shca_receive_context *context = context_of(scheduler, task->key);

		shca_timer_queue_add(&context->due, task, task->due);
		if (list_empty(&context->in_busy))
			list_add_tail(&context->in_busy, &scheduler->busy);
	}
}

struct shca_task *shca_scheduler_take(struct shca_scheduler *scheduler, u64 now)
{
	dispatch(scheduler, now);
	while (!list_empty(&scheduler->busy)) {
		struct shca_receive_context *context =
			list_first_entry(&scheduler->busy, struct shca_receive_context, in_busy);
		struct shca_task *task = context->due.first;

		list_del_init(&context->in_busy);
		/* All that it had may have been cancelled. */
		if (!task)
			continue;
		shca_timer_queue_cancel(&context->due, task);
		if (context->due.first)
			list_add_tail(&context->in_busy, &scheduler->busy);
		return task;
	}
	return NULL;
}

void shca_schedule(struct shca_scheduler *scheduler, struct shca_task *task, u64 delay)
{
	shca_schedule_at(scheduler, task, shca_backend_now() + delay);
}

u64 shca_scheduler_due(const struct shca_scheduler *scheduler)
{
	const struct shca_receive_context *context;

	list_for_each_entry(context, &scheduler->busy, in_busy)
		if (context->due.first)
			return context->due.first->due;
	return scheduler->timers.first ? scheduler->timers.first->due : SHCA_NEVER;
}

u64 shca_scheduler_run(struct shca_scheduler *scheduler)
{
	u64 start = shca_backend_now(), now = start;

	for (int i = 0; i < TASKS_PER_RUN && now - start <= SHCA_TIME_SLICE; i++) {
		struct shca_task *task = shca_scheduler_take(scheduler, now);

		if (!task)
			break;
		task->run(task);
		now = shca_backend_now();
	}
	return shca_scheduler_due(scheduler);
}
