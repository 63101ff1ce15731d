// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* util/ranges.c against a search through all ranges. */
#include "util/ranges.h"
#include "tests/support/check.h"
#include "tests/unit/random.h"

#define COUNT 512
#define STEPS 50000
#define MANY 100000

static struct shca_range ranges[MANY];
static bool present[COUNT];

static bool overlaps(const struct shca_range *range, u64 first, u64 last)
{
	return range->first <= last && first <= range->last;
}

static void expect_right_answer(const struct shca_ranges *set, u64 first, u64 last)
{
	const struct shca_range *found = shca_ranges_find(set, first, last);

	if (found)
		assert_true(present[found - ranges] && overlaps(found, first, last));
	for (int i = 0; i < COUNT && !found; i++)
		assert_false(present[i] && overlaps(&ranges[i], first, last));
}

/* The space is crowded or sparse, and ends at the highest number. */
static void finds_what_a_search_finds(void **state)
{
	for (u32 space = 64; space <= 1 << 18; space *= 64) {
		struct shca_ranges set = {};

		memset(present, 0, sizeof(present));
		for (int step = 0; step < STEPS; step++) {
			u32 i = random_below(COUNT), length = random_below(1 << random_below(10));
			u64 last = U64_MAX - random_below(space);

			expect_right_answer(&set, last - length, last);
			if (present[i])
				shca_ranges_remove(&set, &ranges[i]);
			else
				shca_ranges_add(&set, &ranges[i], last - length, last);
			present[i] = !present[i];
		}
	}
}

static int true_height(const struct shca_range *node)
{
	int left, right;

	if (!node)
		return 0;
	left = true_height(node->children[0]);
	right = true_height(node->children[1]);
	assert_in_range(abs(left - right), 0, 1);
	return 1 + (left > right ? left : right);
}

static void stays_balanced(void **state)
{
	struct shca_ranges set = {};

	for (u32 i = 0; i < MANY; i++) {
		u64 first = i < MANY / 2 ? i : random_below(MANY);

		shca_ranges_add(&set, &ranges[i], first, first);
	}
	assert_in_range(true_height(set.root), 17, 24);
	for (u32 i = 0; i < MANY; i++) {
		shca_ranges_remove(&set, &ranges[i]);
		if (!(i % 1000))
			true_height(set.root);
	}
	assert_null(set.root);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(finds_what_a_search_finds),
		cmocka_unit_test(stays_balanced),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
