// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "util/timer_queue.h"

static void attach(struct shca_task **link, struct shca_task *task)
{
	*link = task;
	if (task)
		task->link = link;
}

/* Joins two heaps. The result's own sibling and link are left for the caller to set. */
static struct shca_task *meld(struct shca_task *a, struct shca_task *b)
{
	struct shca_task *early, *late;

	if (!a || !b)
		return a ? a : b;
	early = b->due < a->due ? b : a;
	late = early == a ? b : a;
	attach(&late->sibling, early->child);
	attach(&early->child, late);
	return early;
}

/* Two passes, first in pairs, keep the cost logarithmic over time. */
static struct shca_task *meld_siblings(struct shca_task *task)
{
	struct shca_task *pairs = NULL, *all = NULL;

	while (task) {
		struct shca_task *rest = task->sibling ? task->sibling->sibling : NULL;
		struct shca_task *pair = meld(task, task->sibling);

		pair->sibling = pairs;
		pairs = pair;
		task = rest;
	}
	while (pairs) {
		task = pairs;
		pairs = task->sibling;
		all = meld(all, task);
	}
	return all;
}

static void add_heap(struct shca_timer_queue *queue, struct shca_task *heap)
{
	attach(&queue->first, meld(queue->first, heap));
	if (queue->first)
		queue->first->sibling = NULL;
}

/* Its children take its place, since none is due before its parent. */
void shca_timer_queue_cancel(struct shca_timer_queue *queue, struct shca_task *task)
{
	struct shca_task *heir;

	if (!shca_task_is_scheduled(task))
		return;
	heir = meld_siblings(task->child);
	if (heir)
		attach(&heir->sibling, task->sibling);
	attach(task->link, heir ?: task->sibling);
	task->child = task->sibling = NULL;
	task->link = NULL;
}

void shca_timer_queue_add(struct shca_timer_queue *queue, struct shca_task *task, u64 due)
{
	shca_timer_queue_cancel(queue, task);
	task->due = due;
	add_heap(queue, task);
}
