// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* util/table.c against a plain array. */
#include "util/table.h"
#include "tests/support/check.h"
#include "tests/unit/random.h"

/* The numbers in use take these slots at each level, so they sit at the edges of nodes. */
static const u32 edges[] = { 0, 1, SHCA_TABLE_FANOUT - 2, SHCA_TABLE_FANOUT - 1 };
#define EDGES ARRAY_SIZE(edges)
#define NUMBERS (EDGES * EDGES * EDGES)

static char items[NUMBERS];
static int allocations_before_failure = -1;

/* The linker sends the table's calls of calloc() here. */
void *real_calloc(size_t count, size_t size) __asm__("__real_calloc");
void *failing_calloc(size_t count, size_t size) __asm__("__wrap_calloc");

void *failing_calloc(size_t count, size_t size)
{
	if (allocations_before_failure >= 0 && !allocations_before_failure--)
		return NULL;
	return real_calloc(count, size);
}

static u32 number_at(u32 index)
{
	return edges[index / EDGES / EDGES] << 2 * SHCA_TABLE_BITS |
	       edges[index / EDGES % EDGES] << SHCA_TABLE_BITS | edges[index % EDGES];
}

static void assert_no_nodes(const struct shca_table *table)
{
	static const struct shca_table_node empty;

	assert_int_equal(table->count, 0);
	assert_int_equal(table->root.used, 0);
	assert_memory_equal(table->root.slots, empty.slots, sizeof(empty.slots));
}

static void assert_matches(const struct shca_table *table, const bool *present)
{
	u32 number = 0, count = 0;

	for (u32 i = 0; i < NUMBERS; i++) {
		assert_ptr_equal(shca_table_find(table, number_at(i)),
				 present[i] ? &items[i] : NULL);
		if (!present[i])
			continue;
		assert_ptr_equal(shca_table_next(table, &number), &items[i]);
		assert_int_equal(number, number_at(i));
		number++;
		count++;
	}
	assert_null(shca_table_next(table, &number));
	assert_int_equal(table->count, count);
}

static void remove_all(struct shca_table *table)
{
	u32 number;
	void *item;

	shca_table_for_each(table, number, item)
		shca_table_remove(table, number);
	assert_no_nodes(table);
}

static void random_changes_match_an_array(void **state)
{
	struct shca_table table = {};
	bool present[NUMBERS] = {};

	for (u32 step = 0; step < 2000; step++) {
		u32 i = random_below(NUMBERS);
		bool filling = step / 250 % 2;

		if (filling == !random_below(16)) {
			shca_table_remove(&table, number_at(i));
			present[i] = false;
		} else if (!present[i]) {
			assert_ok(shca_table_insert(&table, number_at(i), &items[i]));
			present[i] = true;
		}
		assert_matches(&table, present);
	}
	remove_all(&table);
}

static void numbers_are_given_out_in_turn(void **state)
{
	const u32 first = SHCA_TABLE_FANOUT - 5, count = 10;
	struct shca_table table = {};
	u32 used = 0, next = 0, number;

	for (u32 step = 0; step < 2000; step++) {
		u32 victim = random_below(3 * count);
		int err;

		if (victim < count) {
			shca_table_remove(&table, first + victim);
			used &= ~(1U << victim);
			continue;
		}
		err = shca_table_add(&table, first, first + count, items, &number);
		assert_int_equal(err, used == (1U << count) - 1 ? -ENOMEM : 0);
		if (err)
			continue;
		while (used & 1U << next)
			next = (next + 1) % count;
		assert_int_equal(number, first + next);
		used |= 1U << next;
		next = (next + 1) % count;
	}
	remove_all(&table);
}

static void numbers_beyond_the_end_are_absent(void **state)
{
	struct shca_table table = {};
	u32 number = SHCA_TABLE_END;

	assert_ok(shca_table_insert(&table, 0, items));
	assert_null(shca_table_find(&table, number));
	assert_null(shca_table_next(&table, &number));
	remove_all(&table);
}

static void a_failed_allocation_changes_nothing(void **state)
{
	struct shca_table table = {};

	for (int successes = 0; successes < SHCA_TABLE_LEVELS - 1; successes++) {
		allocations_before_failure = successes;
		assert_int_equal(shca_table_insert(&table, 7, items), -ENOMEM);
		assert_no_nodes(&table);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_changes_match_an_array),
		cmocka_unit_test(numbers_are_given_out_in_turn),
		cmocka_unit_test(numbers_beyond_the_end_are_absent),
		cmocka_unit_test(a_failed_allocation_changes_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
