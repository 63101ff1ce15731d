// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Even on copied memory, small SENDs make no system call while the receiver keeps up. */
#include "tests/verbs/tracer.h"

#define UNPOLLED 32

static void small_sends_make_no_calls(void **state)
{
	static const uint32_t lengths[] = { 8, 100, 1000, 4 * KIB };
	struct endpoint *sender = ep_spawn(.type = TEST_PARAMETER(state));
	struct endpoint *receiver = ep_spawn(.type = TEST_PARAMETER(state));

	ep_connect(sender, receiver);
	for (EACH(length, lengths)) {
		count_send_calls(sender, receiver, *length, UNPOLLED, UNPOLLED);
		assert_int_equal(
			count_send_calls(sender, receiver, *length, scaled(2000), UNPOLLED), 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { TEST_EACH_TYPE(small_sends_make_no_calls) };

	return RUN_TESTS(tests);
}
