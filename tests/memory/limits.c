// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* When moving is impossible or not worth it, registration still works. */
#include <dlfcn.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "tests/memory/fixture.h"

static const uint8_t *watched;
static unsigned int hook_calls;

/* These stand in for the hooks with which UCX and libfabric keep their registration caches. */
__attribute__((visibility("default"))) void *mmap(void *addr, size_t len, int prot, int flags,
						  int fd, off_t offset)
{
	static void *(*next)(void *, size_t, int, int, int, off_t);

	hook_calls += addr && addr == watched;
	if (!next)
		next = dlsym(RTLD_NEXT, "mmap");
	return next(addr, len, prot, flags, fd, offset);
}

__attribute__((visibility("default"))) int munmap(void *addr, size_t len)
{
	static int (*next)(void *, size_t);

	hook_calls += addr == watched;
	if (!next)
		next = dlsym(RTLD_NEXT, "munmap");
	return next(addr, len);
}

static void memory_hooks_see_no_move(void)
{
	uint8_t *area = map_pages(SIZE);

	watched = area;
	round_trip(area, SIZE, moves());
	assert_int_equal(hook_calls, 0);
	assert_ok(munmap(area, SIZE));
	assert_int_equal(hook_calls, 1);
}

static void beyond_the_budget_regions_are_copied(void)
{
	static struct ibv_mr *regions[1000];
	uint8_t *area = map_pages(COUNT_OF(regions) * PAGE);

	for (size_t i = 0; i < COUNT_OF(regions); i++)
		regions[i] = enrol(area + i * PAGE, PAGE);
	expect_moved(area, PAGE, moves());
	expect_moved(regions[COUNT_OF(regions) - 1]->addr, PAGE, false);
	for (EACH(mr, regions))
		withdraw(*mr, exchange(*mr));
	round_trip(area, SIZE, moves());
}

static bool registration_moves(uint8_t *area, uint64_t life_ms)
{
	struct ibv_mr *mr = created(ibv_reg_mr(self->pd, area, SIZE, FULL_ACCESS));
	uint64_t end = now_ns() + life_ms * NS_PER_MS;
	bool moved = moved_pages(area, SIZE);

	wait_until(now_ns() >= end);
	assert_ok(ibv_dereg_mr(mr));
	return moved;
}

static void short_lived_regions_stop_moving(void)
{
	uint8_t *area = map_pages(SIZE);

	if (moves_with_threads())
		for (int round = 0; round < 20; round++)
			assert_true(registration_moves(area, 0));
	else
		wait_until(!registration_moves(area, 0));
	round_trip(area, PAGE, moves());
	registration_moves(area, 20);
	round_trip(area, SIZE, moves());
}

static void a_file_size_limit_is_respected(void)
{
	struct ibv_mr *mr = enrol(map_pages(SIZE), SIZE);

	assert_ok(setrlimit(RLIMIT_FSIZE, &(struct rlimit){ MIB, MIB }));
	round_trip(map_pages(SIZE), SIZE, false);
	withdraw(mr, exchange(mr));
}

static void the_program_may_reuse_our_descriptor(void)
{
	uint8_t *area = map_pages(SIZE);
	struct ibv_mr *mr = enrol(area, SIZE);
	uint32_t seed = exchange(mr), file_seed = fresh_seed();
	int file = pattern_file(SIZE, file_seed, 0), ours = page_file();
	struct stat status;
	pid_t child;

	if (moves())
		assert_int_equal(dup2(file, ours), ours);
	child = fork();
	if (!child) {
		expect_pattern(bytes(area, SIZE), seed);
		_exit(moves() && fstat(ours, &status));
	}
	expect_clean_exit(child);
	withdraw(mr, seed);
	round_trip(area, SIZE, false);
	assert_ok(fstat(file, &status));
	assert_int_equal(status.st_size, SIZE);
	expect_pattern(bytes(map_file(file, SIZE, MAP_SHARED), SIZE), file_seed);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENARIO(memory_hooks_see_no_move),
		SCENARIO(beyond_the_budget_regions_are_copied),

		SCENARIO(short_lived_regions_stop_moving),
		SCENARIO(a_file_size_limit_is_respected),
		SCENARIO(the_program_may_reuse_our_descriptor),
	};

	return RUN_TESTS(tests);
}
