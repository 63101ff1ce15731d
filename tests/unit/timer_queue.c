// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* util/timer_queue.c against a search through all tasks. */
#include "util/timer_queue.h"
#include "tests/support/check.h"
#include "tests/unit/random.h"

#define TASKS 64
#define UNSCHEDULED U64_MAX

struct trial {
	struct shca_timer_queue timer_queue;
	struct shca_task tasks[TASKS];
	u64 due[TASKS];
};

static void assert_matches(const struct trial *trial)
{
	const struct shca_task *first = trial->timer_queue.first;
	u64 earliest = UNSCHEDULED;

	for (u32 i = 0; i < TASKS; i++) {
		assert_int_equal(shca_task_is_scheduled(&trial->tasks[i]),
				 trial->due[i] != UNSCHEDULED);
		earliest = min_t(u64, earliest, trial->due[i]);
	}
	if (earliest == UNSCHEDULED) {
		assert_null(first);
		return;
	}
	require(first, "the timer queue is empty");
	assert_int_equal(first->due, earliest);
	assert_int_equal(trial->due[first - trial->tasks], earliest);
}

static void cancel(struct trial *trial, struct shca_task *task)
{
	shca_timer_queue_cancel(&trial->timer_queue, task);
	trial->due[task - trial->tasks] = UNSCHEDULED;
	assert_matches(trial);
}

static void run_trial(u32 distinct_times)
{
	struct trial trial = {};

	for (u32 i = 0; i < TASKS; i++)
		trial.due[i] = UNSCHEDULED;

	for (u32 step = 0; step < 20000; step++) {
		u32 i = random_below(TASKS), action = random_below(5);

		if (action == 0) {
			cancel(&trial, &trial.tasks[i]);
		} else if (action == 1 && trial.timer_queue.first) {
			cancel(&trial, trial.timer_queue.first);
		} else {
			trial.due[i] = (u64)random_below(distinct_times) << 30;
			shca_timer_queue_add(&trial.timer_queue, &trial.tasks[i], trial.due[i]);
			assert_matches(&trial);
		}
	}
	while (trial.timer_queue.first)
		cancel(&trial, trial.timer_queue.first);
}

static void the_earliest_task_is_first(void **state)
{
	run_trial(1000000);
}

static void tasks_may_share_a_due_time(void **state)
{
	run_trial(3);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_earliest_task_is_first),
		cmocka_unit_test(tasks_may_share_a_due_time),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
