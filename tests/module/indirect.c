// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* With direct=N, not even equals map each other. */
#include "tests/module/apart.h"

static void equals_talk_without_mapping(void **state)
{
	struct endpoint *a = ep_spawn(.type = TEST_PARAMETER(state));
	struct endpoint *b = ep_spawn(.type = TEST_PARAMETER(state));
	const struct mappings own = device_mappings(a), others = device_mappings(b);
	struct mapping window;

	assert_int_equal(mappings_gained_by_talking(a, b), 0);
	expect_only_own_offsets(a, &own, &others);
	assert_int_not_equal(try_ask_mapping(a, ep_span(b, 0, PAGE), &window), 0);
}

int main(void)
{
	struct CMUnitTest tests[] = {
		TEST_WITH(equals_talk_without_mapping, IBV_QPT_RC),
		TEST_WITH(equals_talk_without_mapping, IBV_QPT_UD),
	};

	return RUN_MODULE_TESTS(tests);
}
