// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A page fault puts a signal handler between an access's look at its gate and its effect. */
#include "util/restartable.h"

#include <signal.h>
#include <sys/mman.h>

#include "tests/support/check.h"

#define SIZE 65536

enum reaction {
	LET_IN,
	CLOSE_AND_LET_IN,
	DO_NOTHING
};

static const u64 source[SIZE / sizeof(u64)] = { 1 };
static enum reaction reaction;
static u8 gate[2];
static u64 *target;

static void on_fault(int number)
{
	if (reaction == CLOSE_AND_LET_IN)
		gate[0] = 1;
	if (reaction != DO_NOTHING)
		mprotect(target, SIZE, PROT_READ | PROT_WRITE);
}

static bool store(void)
{
	return shca_store_through(gate, target, 1, sizeof(u64));
}

static bool move_word(void)
{
	return shca_move_word_through(gate, target, source, sizeof(u64));
}

static bool store_four(void)
{
	return shca_store_four_through(gate, target, (const u64[]){ 1, 2, 3, 4 });
}

static bool swap(void)
{
	return shca_swap_through(gate, target, &(u64){ 0 }, 1, sizeof(u64));
}

static bool move(void)
{
	return shca_move_through(gate, target, source, SIZE);
}

static void expect(enum reaction wanted, bool lands)
{
	static bool (*const accesses[])(void) = { store, move_word, store_four, swap, move };

	assert_true(shca_can_restart());
	sigaction(SIGSEGV, &(struct sigaction){ .sa_handler = on_fault }, NULL);
	reaction = wanted;
	for (size_t i = 0; i < ARRAY_SIZE(accesses); i++) {
		target = mmap(NULL, SIZE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		assert_ptr_not_equal(target, MAP_FAILED);
		gate[0] = gate[1] = 0;
		assert_int_equal(accesses[i](), lands);
		assert_int_equal(*target, lands);
		assert_int_equal(gate[0], !lands);
		assert_ok(munmap(target, SIZE));
	}
}

static void an_interrupted_access_starts_again(void **state)
{
	expect(LET_IN, true);
}

static void it_finds_a_gate_that_closed_meanwhile(void **state)
{
	expect(CLOSE_AND_LET_IN, false);
}

static void one_that_never_gets_through_gives_up(void **state)
{
	expect(DO_NOTHING, false);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_interrupted_access_starts_again),
		cmocka_unit_test(it_finds_a_gate_that_closed_meanwhile),
		cmocka_unit_test(one_that_never_gets_through_gives_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
