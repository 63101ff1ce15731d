// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* After ibv_fork_init(), libibverbs keeps registered pages from children, and later lets them go.
 */
#include "tests/memory/fixture.h"

static void expect_in_child(const uint8_t *area, bool present, uint32_t seed)
{
	pid_t child = fork();

	if (!child) {
		assert_int_equal(!msync((void *)area, PAGE, MS_ASYNC), present);
		if (present)
			expect_pattern(bytes(area, PAGE), seed);
		_exit(0);
	}
	expect_clean_exit(child);
}

static void children_inherit_what_is_not_registered(void)
{
	uint8_t *area = map_pages(2 * PAGE);
	struct ibv_mr *both = enrol(area, 2 * PAGE), *second = enrol(area + PAGE, PAGE);
	uint32_t seed;

	expect_moved(area, 2 * PAGE, moves());
	expect_in_child(area, false, BLANK);
	seed = exchange(both);
	withdraw(both, seed);
	expect_in_child(area, true, seed);
	seed = exchange(second);
	withdraw(second, seed);
	expect_moved(area, 2 * PAGE, false);
	expect_in_child(area + PAGE, true, seed);
}

int main(void)
{
	const struct CMUnitTest tests[] = { SCENARIO(children_inherit_what_is_not_registered) };

	return ibv_fork_init() || RUN_TESTS(tests);
}
