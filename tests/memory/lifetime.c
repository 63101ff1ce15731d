// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A program may unmap, move, protect or discard memory before and after it deregisters it. */

#include <malloc.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include "tests/memory/fixture.h"

static void memory_is_anonymous_again(void)
{
	uint8_t *area = map_pages(3 * SIZE), *grown;
	size_t in_use = page_file_bytes();

	round_trip(area + SIZE, SIZE, moves());
	assert_int_equal(page_file_bytes(), in_use);
	/* Only a single mapping can grow. */
	grown = mremap(area, 3 * SIZE, 6 * SIZE, MREMAP_MAYMOVE);
	assert_ptr_not_equal(grown, MAP_FAILED);
	assert_ok(syscall(SYS_madvise, grown, 6 * SIZE, MADV_DONTNEED));
	expect_zeroes(grown, 6 * SIZE);
}

static void a_large_region_moves_in_steps(void)
{
	const size_t length = 20 * MIB + 123;
	uint8_t *area = map_pages(length);
	uint32_t seed = scribble(area, length);
	struct ibv_mr *mr = created(ibv_reg_mr(self->pd, area, length, FULL_ACCESS));
	struct span tail = ep_span(peer, 0, SIZE);

	expect_moved(area, length, moves());
	perform(peer, IBV_WR_RDMA_READ, .local = tail, .remote = mr_span(mr, length - SIZE, SIZE));
	memset(area + length - SIZE, 0, SIZE);
	perform(peer, IBV_WR_RDMA_WRITE, .local = tail, .remote = mr_span(mr, length - SIZE, SIZE));
	withdraw(mr, seed);
	expect_moved(area, length, false);
}

static void map_afresh(uint8_t *area)
{
	assert_ok(munmap(area, SIZE));
	assert_ptr_equal(mmap(area, SIZE, READ_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0),
			 area);
}

static void a_reused_address_is_left_alone(void)
{
	uint8_t *area = map_pages(SIZE);
	size_t in_use = page_file_bytes();
	struct ibv_mr *stale = enrol(area, SIZE);

	map_afresh(area);
	withdraw(stale, scribble(area, SIZE));
	assert_int_equal(page_file_bytes(), in_use);
}

static void a_reused_address_registers_anew(void)
{
	uint8_t *area = map_pages(SIZE);
	struct ibv_mr *stale = enrol(area, SIZE), *fresh;

	exchange(stale);
	map_afresh(area);
	fresh = enrol(area, SIZE);
	withdraw(stale, exchange(fresh));
	expect_moved(area, SIZE, moves());
	withdraw(fresh, exchange(fresh));
}

static void a_hole_stays_a_hole(void)
{
	uint8_t *area = map_pages(3 * PAGE);
	struct ibv_mr *mr = enrol(area, 3 * PAGE);
	uint32_t head = scribble(area, PAGE), tail = scribble(area + 2 * PAGE, PAGE);

	assert_ok(munmap(area + PAGE, PAGE));
	assert_ok(ibv_dereg_mr(mr));
	assert_int_equal(msync(area + PAGE, PAGE, MS_ASYNC), -1);
	expect_pattern(bytes(area, PAGE), head);
	expect_pattern(bytes(area + 2 * PAGE, PAGE), tail);
}

static void growth_finds_zeroes(void)
{
	uint8_t *area = map_pages(SIZE), *grown;
	struct ibv_mr *mr = enrol(area, SIZE), *next = enrol(map_pages(SIZE), SIZE);
	uint32_t head = exchange(mr), other = exchange(next), tail;

	grown = mremap(area, SIZE, 4 * SIZE, MREMAP_MAYMOVE);
	assert_ptr_not_equal(grown, MAP_FAILED);
	expect_zeroes(grown + SIZE, 3 * SIZE);
	tail = scribble(grown + SIZE, 3 * SIZE);
	assert_ok(ibv_dereg_mr(mr));
	expect_moved(grown, 4 * SIZE, false);
	expect_pattern(bytes(grown, SIZE), head);
	expect_pattern(bytes(grown + SIZE, 3 * SIZE), tail);
	withdraw(next, other);
}

static void realloc_keeps_the_contents(void)
{
	const size_t length = 60 * PAGE;
	uint8_t *block = created(malloc(length));
	struct ibv_mr *stale = enrol(block, length), *fresh;
	uint32_t seed = exchange(stale);

	block = created(realloc(block, 50 * length));
	expect_pattern(bytes(block, length), seed);
	fresh = enrol(block, length);
	seed = exchange(fresh);
	assert_ok(ibv_dereg_mr(stale));
	expect_pattern(bytes(block, length), seed);
	withdraw(fresh, exchange(fresh));
	expect_moved(block, 50 * length, false);
	free(block);
}

static void the_heap_may_shrink_and_grow_again(void)
{
	const size_t length = 100 * KIB;
	uint8_t *block = created(malloc(length));
	struct ibv_mr *stale = enrol(block, length);
	uint32_t seed;

	free(block);
	malloc_trim(0);
	block = created(calloc(1, length));
	expect_zeroes(block, length);
	seed = scribble(block, length);
	assert_ok(ibv_dereg_mr(stale));
	expect_pattern(bytes(block, length), seed);
	expect_moved(block, length, false);
	free(block);
}

static void protections_are_kept(void)
{
	uint8_t *area = map_pages(SIZE);
	struct ibv_mr *mr = enrol(area, SIZE);
	uint32_t seed = exchange(mr);

	assert_ok(mprotect(area, PAGE, PROT_NONE));
	assert_ok(mprotect(area + PAGE, PAGE, PROT_READ));
	assert_ok(lock_pages(area + 2 * PAGE, PAGE));
	assert_ok(ibv_dereg_mr(mr));
	expect_moved(area, SIZE, false);
	assert_false(has_vm_flag(area, "rd"));
	assert_false(has_vm_flag(area + PAGE, "wr"));
	assert_true(has_vm_flag(area + 2 * PAGE, "lo"));
	assert_ok(mprotect(area, PAGE, PROT_READ));
	expect_pattern(bytes(area, SIZE), seed);
}

static void with_threads_pages_wait_until_they_are_given_up(void)
{
	uint8_t *area = map_pages(SIZE), *grown;
	size_t in_use = page_file_bytes();
	struct ibv_mr *mr = enrol(area, SIZE);
	uint32_t seed;

	start_idle_thread();
	withdraw(mr, exchange(mr));
	expect_moved(area, SIZE, moves());

	seed = scribble(area, SIZE / 2);
	assert_ok(munmap(area + SIZE - PAGE, PAGE));
	assert_ok(madvise(area + SIZE / 2, PAGE, MADV_DONTNEED));
	expect_zeroes(area + SIZE / 2, PAGE);
	grown = mremap(area, SIZE - PAGE, 4 * SIZE, MREMAP_MAYMOVE);
	assert_ptr_not_equal(grown, MAP_FAILED);
	expect_moved(grown, 4 * SIZE, false);
	expect_pattern(bytes(grown, SIZE / 2), seed);
	expect_zeroes(grown + SIZE - PAGE, 3 * SIZE);
	assert_int_equal(page_file_bytes(), in_use);
}

static size_t address_space(void)
{
	FILE *file = created(fopen("/proc/self/statm", "r"));
	char line[128];

	created(fgets(line, sizeof(line), file));
	fclose(file);
	return strtoul(line, NULL, 10);
}

static void nothing_is_kept_beyond_the_region(void)
{
	size_t in_use = page_file_bytes(), size = 0;

	for (int round = 0; round < 3; round++) {
		uint8_t *area = map_pages(SIZE);
		struct ibv_mr *mr = enrol(area + 1, SIZE - 2);

		assert_ok(munmap(area - PAGE, SIZE + 2 * PAGE));
		assert_ok(ibv_dereg_mr(mr));
		if (round)
			assert_int_equal(address_space(), size);
		size = address_space();
	}
	assert_int_equal(page_file_bytes(), in_use);
}

static void a_small_region_keeps_only_its_own_pages(void)
{
	size_t in_use = page_file_bytes();
	uint8_t *area = map_pages(SIZE);
	struct ibv_mr *large = enrol(area, SIZE), *small = enrol(area + PAGE, PAGE);

	assert_ok(munmap(area, SIZE));
	assert_ok(ibv_dereg_mr(large));
	assert_int_equal(page_file_bytes(), in_use + (moves() ? PAGE : 0));
	assert_ok(ibv_dereg_mr(small));
	assert_int_equal(page_file_bytes(), in_use);
}

/* The kernel does not reclaim pinned pages. */
static void freeing_lazily_leaves_a_region_its_pages(void)
{
	uint8_t *area = map_pages(3 * SIZE);
	struct ibv_mr *mr = enrol(area + SIZE, SIZE);
	uint32_t seed = exchange(mr);

	assert_ok(madvise(area, 3 * SIZE, MADV_FREE));
	assert_ok(madvise(area, 3 * SIZE, MADV_PAGEOUT));
	expect_pattern(bytes(area + SIZE, SIZE), seed);
	withdraw(mr, exchange(mr));
}

static void discarding_registered_pages_gives_zeroes(void)
{
	uint8_t *area = map_pages(3 * PAGE);
	struct ibv_mr *mr = enrol(area, 3 * PAGE);
	uint32_t head = scribble(area, PAGE), middle;

	assert_ok(madvise(area + PAGE, PAGE, MADV_DONTNEED));
	expect_zeroes(area + PAGE, PAGE);
	assert_ok(madvise(area + 2 * PAGE, PAGE, MADV_FREE));
	middle = scribble(area + PAGE, PAGE);
	assert_ok(ibv_dereg_mr(mr));
	expect_pattern(bytes(area, PAGE), head);
	expect_pattern(bytes(area + PAGE, PAGE), middle);
}

static void discarding_works_after_mremap(void)
{
	uint8_t *area = map_pages(SIZE), *target = map_pages(SIZE);
	struct ibv_mr *mr = enrol(area, SIZE);

	assert_ptr_equal(mremap(area, SIZE, SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, target), target);
	assert_ok(madvise(target, SIZE, MADV_DONTNEED));
	expect_zeroes(target, SIZE);
	assert_ok(ibv_dereg_mr(mr));
	expect_zeroes(target, SIZE);
}

/* The provider then has a mapping of its own of the same file pages. */
static void a_process_may_write_to_itself(void)
{
	struct endpoint *loop = ep_sibling(self);
	uint8_t *area = map_pages(SIZE);
	struct ibv_mr *mr = enrol(area, SIZE);
	size_t in_use = page_file_bytes();

	ep_connect(loop, loop);
	withdraw(mr,
		 transfer(loop, IBV_WR_RDMA_WRITE, ep_span(loop, 0, SIZE), mr_span(mr, 0, SIZE)));
	expect_moved(area, SIZE, false);
	assert_int_equal(page_file_bytes(), moves() ? in_use - SIZE : 0);
}

static struct ibv_mr *coroutine_region;

static void deregister_own_stack(void)
{
	uint8_t local[1000];
	uint32_t seed = scribble(local, sizeof(local));

	pid_t child = fork();

	expect_pattern(bytes(local, sizeof(local)), seed);
	if (!child)
		_exit(0);
	expect_clean_exit(child);
	assert_ok(ibv_dereg_mr(coroutine_region));
	expect_pattern(bytes(local, sizeof(local)), seed);
}

static void a_coroutine_may_run_on_a_region(void)
{
	const size_t length = 256 * KIB;
	ucontext_t caller, coroutine;

	coroutine_region = enrol(map_pages(length), length);
	assert_ok(getcontext(&coroutine));
	coroutine.uc_stack = (stack_t){ .ss_sp = coroutine_region->addr, .ss_size = length };
	coroutine.uc_link = &caller;
	makecontext(&coroutine, deregister_own_stack, 0);
	assert_ok(swapcontext(&caller, &coroutine));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENARIO(memory_is_anonymous_again),
		SCENARIO(a_large_region_moves_in_steps),
		SCENARIO(a_reused_address_is_left_alone),
		SCENARIO(a_reused_address_registers_anew),
		SCENARIO(a_hole_stays_a_hole),
		SCENARIO(growth_finds_zeroes),
		SCENARIO(realloc_keeps_the_contents),
		SCENARIO(the_heap_may_shrink_and_grow_again),
		SCENARIO(protections_are_kept),
		SCENARIO(with_threads_pages_wait_until_they_are_given_up),
		SCENARIO(nothing_is_kept_beyond_the_region),
		SCENARIO(a_small_region_keeps_only_its_own_pages),
		SCENARIO(freeing_lazily_leaves_a_region_its_pages),
		SCENARIO(discarding_registered_pages_gives_zeroes),
		SCENARIO(discarding_works_after_mremap),
		SCENARIO(a_process_may_write_to_itself),
		SCENARIO(a_coroutine_may_run_on_a_region),
	};

	return RUN_TESTS(tests);
}
