/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What a side's other threads and its signal handler do, each with one word of memory. */
#ifndef TESTS_PROGRAMS_TASKS_H
#define TESTS_PROGRAMS_TASKS_H

#include "tests/support/endpoint.h"

enum task_kind {
	PRIVATE_WAITER, /* sleeps on the word, as a futex */
	SHARED_WAITER, /* the same without FUTEX_PRIVATE_FLAG, as std::future does */
	COUNTER, /* counts in the word, and allocates */
	CACHE, /* registers the word's page under a lock that fork() takes too */
	HANDLER, /* counts a timer's signals in the word. There is at most one. */
};

struct task *start_task(struct ibv_pd *pd, enum task_kind kind, uint32_t *word);

/* Returns how much has been added to the word since the start. */
uint32_t end_task(struct task *task);

#endif
