// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A region keeps its pages, whatever the program does to their addresses. */
#include <malloc.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <valgrind/valgrind.h>

#include "tests/support/harness.h"

#define PAGE ((size_t)getpagesize())
#define SIZE (8 * PAGE)
#define READ_WRITE (PROT_READ | PROT_WRITE)
#define PRIVATE (MAP_PRIVATE | MAP_ANONYMOUS)

/* glibc's largest threshold for blocks that get a mapping of their own. */
#define HUGE_BLOCK (33 * MIB)

static uint8_t *map(void *addr, size_t length, int flags)
{
	uint8_t *area = mmap(addr, length, READ_WRITE, flags, -1, 0);

	assert_ptr_not_equal(area, MAP_FAILED);
	return area;
}

static struct span bytes(const void *addr, size_t length)
{
	return (struct span){ .addr = (uintptr_t)addr, .length = length };
}

struct scene {
	struct pair pair;
	struct ibv_mr *mr;
	struct span region;
	uint32_t seed;
};

/* Valgrind runs no diverted libc, and Memcheck reports these programs instead. */
static struct pair open_pair(void)
{
	if (RUNNING_ON_VALGRIND)
		skip();
	return connected_pair(.size = SIZE);
}

/* Both ends have used the key, and so remember it. */
static struct scene enrol(struct pair p, void *addr, size_t length)
{
	struct scene scene = { .pair = p,
			       .mr = created(ibv_reg_mr(p.self->pd, addr, length, FULL_ACCESS)) };

	scene.region = mr_span(scene.mr, 0, length);
	transfer(p.self, IBV_WR_RDMA_READ, scene.region, ep_span(p.peer, 0, length));
	scene.seed = transfer(p.peer, IBV_WR_RDMA_WRITE, ep_span(p.peer, 0, length), scene.region);
	return scene;
}

static void expect_contents(const struct scene *scene, uint32_t seed)
{
	struct endpoint *peer = scene->pair.peer;
	struct span copy = ep_span(peer, 0, scene->region.length);

	fill(copy, BLANK);
	perform(peer, IBV_WR_RDMA_READ, copy, scene->region);
	expect_pattern(copy, seed);
	fill(copy, BLANK);
	perform(scene->pair.self, IBV_WR_RDMA_WRITE, scene->region, copy);
	expect_pattern(copy, seed);
}

/* Writes to the region in each way that there is. Returns the last pattern. */
static uint32_t expect_own_pages(const struct scene *scene)
{
	struct endpoint *self = scene->pair.self, *peer = scene->pair.peer;
	struct span source = ep_span(peer, 0, scene->region.length);
	uint32_t seed;

	expect_contents(scene, scene->seed);
	fill(source, seed = fresh_seed());
	perform(peer, IBV_WR_RDMA_WRITE, source, scene->region);
	expect_contents(scene, seed);
	fill(source, seed = fresh_seed());
	perform(self, IBV_WR_RDMA_READ, scene->region, source);
	expect_contents(scene, seed);
	fill(source, seed = fresh_seed());
	post_recv(self, scene->region, 0);
	perform(peer, IBV_WR_SEND, source);
	expect_success(self, 0);
	expect_contents(scene, seed);
	return seed;
}

/* "fresh" is the memory that has the region's addresses now. */
static void expect_apart(struct scene scene, struct span fresh)
{
	uint32_t own = fresh_seed();

	fill(fresh, own);
	expect_own_pages(&scene);
	assert_ok(ibv_dereg_mr(scene.mr));
	expect_pattern(fresh, own);
}

enum way {
	UNMAP,
	UNMAP_BY_SYSCALL,
	MAP_OVER,
	MOVE_OVER,
	DISCARD
};

static void replace(uint8_t *area, size_t length, enum way way)
{
	if (way == DISCARD) {
		assert_ok(madvise(area, length, MADV_DONTNEED));
	} else if (way == MOVE_OVER) {
		assert_ptr_equal(mremap(map(NULL, length, PRIVATE), length, length,
					MREMAP_MAYMOVE | MREMAP_FIXED, area),
				 area);
	} else if (way == MAP_OVER) {
		map(area, length, PRIVATE | MAP_FIXED);
	} else {
		assert_ok(way == UNMAP ? munmap(area, length) : syscall(SYS_munmap, area, length));
		map(area, length, PRIVATE | MAP_FIXED_NOREPLACE);
	}
	for (size_t i = 0; i < length; i++)
		assert_int_equal(area[i], 0);
}

static void after_all_is_replaced(void **state)
{
	struct pair p = open_pair();
	uint8_t *area = map(NULL, SIZE, PRIVATE);
	struct scene scene = enrol(p, area + 5, SIZE - 9);

	replace(area, SIZE, TEST_PARAMETER(state));
	expect_apart(scene, bytes(area, SIZE));
}

static void the_rest_is_still_the_programs(void **state)
{
	struct pair p = open_pair();
	uint8_t *area = map(NULL, SIZE, PRIVATE), *expected = map(NULL, SIZE, PRIVATE);
	struct scene scene = enrol(p, area, SIZE);

	/* The second time, the region has nothing to do with that page. */
	replace(area + 2 * PAGE, PAGE, TEST_PARAMETER(state));
	replace(area + 2 * PAGE, 2 * PAGE, TEST_PARAMETER(state));
	fill(bytes(expected, SIZE), expect_own_pages(&scene));
	memset(expected + 2 * PAGE, 0, 2 * PAGE);
	assert_memory_equal(area, expected, SIZE);
	assert_ok(ibv_dereg_mr(scene.mr));
	assert_memory_equal(area, expected, SIZE);
}

static void regions_that_overlap_keep_the_same_pages(void **state)
{
	struct pair p = open_pair();
	uint8_t *area = map(NULL, SIZE, PRIVATE);
	struct scene first = enrol(p, area, SIZE), second = enrol(p, area, SIZE);

	replace(area, SIZE, UNMAP);
	first.seed = expect_own_pages(&second);
	assert_ok(ibv_dereg_mr(second.mr));
	expect_apart(first, bytes(area, SIZE));
}

static void after_free(void **state)
{
	struct pair p = open_pair();
	uint8_t *block = created(malloc(HUGE_BLOCK));
	struct scene scene = enrol(p, block, SIZE);

	free(block);
	expect_own_pages(&scene);
	assert_ok(ibv_dereg_mr(scene.mr));
}

static void after_the_heap_has_shrunk(void **state)
{
	struct pair p = open_pair();
	uint8_t *start = sbrk((intptr_t)(SIZE + PAGE)), *area = start + -(uintptr_t)start % PAGE;
	struct scene scene = enrol(p, area, SIZE);

	assert_ok(brk(start));
	assert_ok(brk(start + SIZE + PAGE));
	expect_apart(scene, bytes(area, SIZE));
}

static void a_segment_stays_shared(void **state)
{
	struct pair p = open_pair();
	int id = shmget(IPC_PRIVATE, SIZE, 0600);
	uint8_t *area = shmat(id, NULL, 0), *view = shmat(id, NULL, 0);
	struct scene scene;

	assert_ok(shmctl(id, IPC_RMID, NULL));
	scene = enrol(p, area, SIZE);
	assert_ok(shmdt(area));
	map(area, SIZE, PRIVATE | MAP_FIXED_NOREPLACE);
	scene.seed = expect_own_pages(&scene);
	expect_pattern(bytes(view, SIZE), scene.seed);
	expect_apart(scene, bytes(area, SIZE));
}

static void the_region_follows_pages_that_move(void **state)
{
	struct pair p = open_pair();
	uint8_t *area = map(NULL, SIZE, PRIVATE), *target = map(NULL, 2 * SIZE, PRIVATE);
	struct scene scene = enrol(p, area + 5, SIZE - 9);

	assert_ptr_equal(mremap(area, SIZE, 2 * SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, target),
			 target);
	map(area, SIZE, PRIVATE | MAP_FIXED_NOREPLACE);
	scene.seed = expect_own_pages(&scene);
	expect_pattern(bytes(target + 5, SIZE - 9), scene.seed);
	replace(target, 2 * SIZE, UNMAP);
	expect_apart(scene, bytes(area, SIZE));
}

static void a_call_that_fails_changes_nothing(void **state)
{
	struct pair p = open_pair();
	uint8_t *area = map(NULL, SIZE, PRIVATE);
	struct scene scene = enrol(p, area + 5, SIZE - 9);

	assert_ptr_equal(mmap(area, SIZE, READ_WRITE, MAP_PRIVATE | MAP_FIXED, -1, 0), MAP_FAILED);
	expect_pattern(scene.region, scene.seed);
	expect_pattern(scene.region, expect_own_pages(&scene));
	assert_ok(ibv_dereg_mr(scene.mr));
}

static void protected_memory_stays_open(void **state)
{
	struct pair p = open_pair();
	uint8_t *area = map(NULL, SIZE, (int)TEST_PARAMETER(state) | MAP_ANONYMOUS);
	struct scene scene = enrol(p, area, SIZE);
	uint32_t seed;

	assert_ok(mprotect(area, SIZE / 2, PROT_NONE));
	assert_ok(mprotect(area + SIZE / 2, SIZE / 2, PROT_READ));
	seed = expect_own_pages(&scene);
	assert_ok(mprotect(area, SIZE, READ_WRITE));
	expect_pattern(scene.region, seed);
	assert_ok(ibv_dereg_mr(scene.mr));
}

static void an_unpolled_message_goes_to_the_old_pages(void **state)
{
	struct pair p = open_pair();
	uint8_t *area = map(NULL, SIZE, PRIVATE);
	struct ibv_mr *mr = created(ibv_reg_mr(p.self->pd, area, SIZE, FULL_ACCESS));
	struct scene scene = { p, mr, mr_span(mr, 0, 8), fresh_seed() };

	fill(ep_span(p.peer, 0, 8), scene.seed);
	post_recv(p.self, scene.region, 0);
	perform(p.peer, IBV_WR_SEND, ep_span(p.peer, 0, 8));
	replace(area, SIZE, UNMAP);
	expect_success(p.self, 0);
	assert_int_equal(load_word(scene.region), 0);
	expect_apart(scene, bytes(area, SIZE));
}

static void but_to_the_programs_if_it_has_kept_them(void **state)
{
	const bool deregisters = TEST_PARAMETER(state);

	struct pair p = open_pair();
	uint8_t *area = map(NULL, SIZE, PRIVATE);
	struct ibv_mr *mr = created(ibv_reg_mr(p.self->pd, area, SIZE, IBV_ACCESS_LOCAL_WRITE));
	const struct span targets[] = { mr_span(mr, 0, 8), mr_span(mr, SIZE / 2, 8) };
	uint32_t seed = fresh_seed(), own = fresh_seed();

	fill(ep_span(p.peer, 0, 8), seed);
	for (EACH(target, targets)) {
		if (deregisters)
			fill(*target, BLANK);
		post_recv(p.self, *target, 0);
		perform(p.peer, IBV_WR_SEND, ep_span(p.peer, 0, 8));
	}
	replace(area + SIZE / 2, SIZE / 2, MAP_OVER);
	fill(targets[1], own);
	if (deregisters)
		assert_ok(ibv_dereg_mr(mr));
	else
		ep_set_state(p.self, IBV_QPS_ERR);
	expect_success(p.self, 0);
	expect_success(p.self, 0);
	expect_pattern(targets[0], seed);
	expect_pattern(targets[1], own);
	if (!deregisters)
		assert_ok(ibv_dereg_mr(mr));
}

#define TEST_EACH_WAY(function)                                                \
	TEST_WITH(function, UNMAP), TEST_WITH(function, UNMAP_BY_SYSCALL),     \
		TEST_WITH(function, MAP_OVER), TEST_WITH(function, MOVE_OVER), \
		TEST_WITH(function, DISCARD)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST_EACH_WAY(after_all_is_replaced),
		TEST_EACH_WAY(the_rest_is_still_the_programs),
		TEST(regions_that_overlap_keep_the_same_pages),
		TEST(after_free),
		TEST(after_the_heap_has_shrunk),
		TEST(a_segment_stays_shared),
		TEST(the_region_follows_pages_that_move),
		TEST(a_call_that_fails_changes_nothing),
		TEST_WITH(protected_memory_stays_open, MAP_PRIVATE),
		TEST_WITH(protected_memory_stays_open, MAP_SHARED),
		TEST(an_unpolled_message_goes_to_the_old_pages),
		TEST_WITH(but_to_the_programs_if_it_has_kept_them, true),
		TEST_WITH(but_to_the_programs_if_it_has_kept_them, false),
	};

	return RUN_TESTS(tests);
}
