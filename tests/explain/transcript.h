/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Reads the lines that a test and its peers write to their log. It works on either driver. */
#ifndef TESTS_EXPLAIN_TRANSCRIPT_H
#define TESTS_EXPLAIN_TRANSCRIPT_H

#include "tests/support/harness.h"

/* Runs the program again with a log of its own, unless this is that run. */
void start_transcript(char **argv);

/* The next line of the endpoint's process, or of this one for NULL. It lasts until the next call.
 */
const char *next_line(struct endpoint *ep);

/* That line must match a wildcard pattern, made from the format. */
__attribute__((format(printf, 2, 3))) void expect_line(struct endpoint *ep, const char *format,
						       ...);

/* For a call of this process that returns an errno, or NULL: it must fail with this line. */
#define expect_refusal(call, ...)               \
	({                                      \
		assert_int_not_equal(call, 0);  \
		expect_line(NULL, __VA_ARGS__); \
	})
#define expect_none(call, ...)                  \
	({                                      \
		assert_null(call);              \
		expect_line(NULL, __VA_ARGS__); \
	})

/* Closes the endpoints, and fails if this process has a line that the test did not read. */
int close_transcript(void **state);

#define LINE_TEST(function) cmocka_unit_test_teardown(function, close_transcript)

/* In refusals.c and failures.c. They return whether a test failed. */
int run_refusal_tests(void);
int run_failure_tests(void);

#endif
