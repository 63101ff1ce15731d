/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Runs "softhca fault" on the test's own fabric, as a user would. */
#ifndef TESTS_FAULTS_FIXTURE_H
#define TESTS_FAULTS_FIXTURE_H

#include <stdio.h>
#include <sys/types.h>

#include "tests/support/harness.h"

#define FAULT_TEST(function) cmocka_unit_test_teardown(function, end_fault_test)
#define FAULT_TEST_WITH(function, parameter)                                                      \
	{                                                                                         \
		.name = #function "(" #parameter ")", .test_func = (function),                    \
		.teardown_func = end_fault_test, .initial_state = (void *)(uintptr_t)(parameter), \
	}

struct command {
	pid_t pid;
	/* Both of its streams. */
	FILE *output;
};

/* Starts "softhca NAME --json" with up to two more arguments. */
struct command start_softhca(const char *name, const char *first, const char *second);

/* The command must succeed. Gives the rest of what it printed, in a new string. */
char *finish_softhca(struct command command);

/* The same for "softhca fault" and the words. */
__attribute__((format(printf, 1, 2))) void fault(const char *format, ...);

/* There must be one fault, with these counts. */
void expect_counts(unsigned int hits, unsigned int matches);

/* How many messages this process's contexts have sent on the direct path. */
uint64_t sent_directly(void);

/* Connects the two anew, with retries that run out in some 30 ms. */
void connect_impatiently(struct endpoint *a, struct endpoint *b);

int end_fault_test(void **state);

#endif
