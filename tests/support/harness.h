/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * All that a test needs. The harness uses only the public verbs API, so it runs on any driver.
 *
 *	static void write_arrives(void **state)
 *	{
 *		struct endpoint *peer = ep_spawn(.type = IBV_QPT_RC);
 *		struct endpoint *self = ep_open(.type = IBV_QPT_RC);
 *
 *		ep_connect(self, peer);
 *		transfer(self, IBV_WR_RDMA_WRITE, ep_span(self, 0, 64), ep_span(peer, 0, 64));
 *	}
 *
 *	int main(void)
 *	{
 *		const struct CMUnitTest tests[] = { TEST(write_arrives) };
 *
 *		return RUN_TESTS(tests);
 *	}
 */
#ifndef TESTS_SUPPORT_HARNESS_H
#define TESTS_SUPPORT_HARNESS_H

#include "tests/support/check.h"
#include "tests/support/endpoint.h"
#include "tests/support/peer.h"
#include "tests/support/span.h"
#include "tests/support/traffic.h"
#include "tests/support/wait.h"
#include "tests/support/window.h"

/* A test whose endpoints are closed, and whose peers are ended, when it finishes. */
#define TEST(function) cmocka_unit_test_teardown(function, close_endpoints)

/* The same with a parameter, which the test reads as TEST_PARAMETER(state). */
#define TEST_WITH(function, parameter)                                                             \
	{                                                                                          \
		.name = #function "(" #parameter ")", .test_func = (function),                     \
		.teardown_func = close_endpoints, .initial_state = (void *)(uintptr_t)(parameter), \
	}
#define TEST_PARAMETER(state) ((uintptr_t)(*(state)))
#define TEST_CONNECTED_TYPES(function) \
	TEST_WITH(function, IBV_QPT_RC), TEST_WITH(function, IBV_QPT_UC)
#define TEST_EACH_TYPE(function) TEST_CONNECTED_TYPES(function), TEST_WITH(function, IBV_QPT_UD)

/* The parameter is a value for srq_depth. */
enum {
	NO_SRQ = 0,
	WITH_SRQ = 256
};
#define TEST_WITH_AND_WITHOUT_SRQ(function) \
	TEST_WITH(function, NO_SRQ), TEST_WITH(function, WITH_SRQ)

/*
 * Runs the tests; if TEST_FILTER is set, only those whose names match that wildcard pattern. Those
 * that match the extended pattern TEST_SKIP, such as "@(a|b*)", are reported as skipped.
 */
#define RUN_TESTS(tests) run_chosen_tests(tests, COUNT_OF(tests))

/* The value of an environment variable, if that is set. */
uint32_t number_from(const char *variable, uint32_t otherwise);

/*
 * A number of rounds that only gives a race or a leak more chances. TEST_DIVISOR divides it, down
 * to 2, for runs under a slow checker.
 */
int scaled(int rounds);

/* Before RUN_TESTS(), in a program that closes contexts without destroying their objects. */
void forgo_leak_check(void);

void prepare_tests(void);
int run_chosen_tests(const struct CMUnitTest *tests, size_t count);
int close_endpoints(void **state);

#endif
