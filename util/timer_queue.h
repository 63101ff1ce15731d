/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Tasks in the order of their due times. It never allocates, so scheduling cannot fail. */
#ifndef SHCA_UTIL_TIMER_QUEUE_H
#define SHCA_UTIL_TIMER_QUEUE_H

#include "util/base.h"

#define SHCA_NEVER U64_MAX

/* A node of a pairing heap. */
struct shca_task {
	void (*run)(struct shca_task *task);
	u64 due;
	u32 key; /* for the timer queue's owner to sort tasks by */
	struct shca_task *child, *sibling;
	struct shca_task **link; /* what points at it, while it is scheduled */
};

struct shca_timer_queue {
	struct shca_task *first;
};

/* Each takes the task off whichever timer queue it is on. */
void shca_timer_queue_add(struct shca_timer_queue *queue, struct shca_task *task, u64 due);
void shca_timer_queue_cancel(struct shca_timer_queue *queue, struct shca_task *task);

static inline bool shca_task_is_scheduled(const struct shca_task *task)
{
	return task->link;
}

#endif
