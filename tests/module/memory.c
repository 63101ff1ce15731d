// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Every kind of memory takes the direct path, in processes with threads, and stays what it is. */
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

#include "tests/module/region.h"
#include "tests/verbs/tracer.h"

#define SIZE (4 * PAGE)
#define HUGE_PAGE (2 * MIB)
#define STEPS 500

enum kind {
	HEAP,
	TRANSPARENT_HUGE,
	SHARED_ANONYMOUS,
	SYSTEM_V,
	SHARED_FILE,
	PRIVATE_FILE,
};

static void *idle(void *unused)
{
	for (;;)
		pause();
	return NULL;
}

static void start_thread(struct endpoint *ep, void *unused)
{
	pthread_t thread;

	assert_ok(pthread_create(&thread, NULL, idle, NULL));
}

static struct span span_of(struct endpoint *self, const void *memory, uint32_t length)
{
	return (struct span){ .owner = self, .addr = (uintptr_t)memory, .length = length };
}

static void expect_no_calls(struct endpoint *peer, enum ibv_wr_opcode opcode, struct span target)
{
	struct workload workload = {
		.step = perform_step,
		.request = { opcode, ep_span(peer, 0, target.length), target, .compare_add = 1 },
		.count = STEPS,
	};

	if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
		store_word(target, 0);
	else
		transfer(peer, opcode, workload.request.local, target);
	assert_int_equal(count_calls(peer, workload), 0);
}

static void expect_send_without_calls(struct endpoint *peer, struct span room)
{
	const struct workload send = { perform_step,
				       { IBV_WR_SEND, .local = ep_span(peer, 0, room.length) },
				       .count = 1 };
	const uint32_t seed = fresh_seed();

	fill(send.request.local, seed);
	post_recv(room.owner, room, 1);
	assert_int_equal(count_calls(peer, send), 0);
	expect_success(room.owner, 1);
	expect_pattern(room, seed);
}

/* The region starts and ends in the middle of a page, and those two pages are copied. */
static void expect_direct_path(struct pair p, uint8_t *memory)
{
	const struct span region = span_of(p.self, memory + 104, SIZE - 204);
	pthread_t thread;
	struct span target, inner;

	ep_call(p.peer, start_thread, NULL, 0);
	assert_ok(pthread_create(&thread, NULL, idle, NULL));
	memset(memory, BLANK_BYTE, SIZE);
	target = register_instead(region, FULL_ACCESS);
	inner = subspan(target, PAGE - 104, SIZE - 2 * PAGE);

	expect_no_calls(p.peer, IBV_WR_RDMA_WRITE, inner);
	expect_no_calls(p.peer, IBV_WR_RDMA_READ, inner);
	expect_no_calls(p.peer, IBV_WR_ATOMIC_FETCH_AND_ADD, subspan(inner, 0, 8));
	assert_int_equal(load_word(inner), STEPS);
	expect_send_without_calls(p.peer, inner);
	transfer(p.peer, IBV_WR_RDMA_READ, ep_span(p.peer, 0, target.length), target);
	expect_guarded(target, transfer(p.peer, IBV_WR_RDMA_WRITE,
					ep_span(p.peer, 0, target.length), target));

	ep_dereg_buffer(p.self);
	assert_ok(pthread_cancel(thread));
	assert_ok(pthread_join(thread, NULL));
}

static void stack_makes_no_calls(void **state)
{
	_Alignas(PAGE) uint8_t memory[SIZE];

	expect_direct_path(connected_pair(), memory);
}

static void static_data_makes_no_calls(void **state)
{
	static _Alignas(PAGE) uint8_t memory[SIZE];

	expect_direct_path(connected_pair(), memory);
}

static uint8_t *map_memory(size_t size, int flags, int fd)
{
	uint8_t *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, fd, 0);

	assert_ptr_not_equal(memory, MAP_FAILED);
	return memory;
}

/* The file starts as zeroes. It stays open, and like all of this memory is freed at exit. */
static uint8_t *map_file(int flags, int *fd)
{
	*fd = fileno(created(tmpfile()));
	assert_ok(ftruncate(*fd, SIZE));
	return map_memory(SIZE, flags, *fd);
}

static uint8_t *allocate(enum kind kind)
{
	uint8_t *memory;
	int id;

	switch (kind) {
	case HEAP:
		return created(aligned_alloc(PAGE, SIZE));
	case TRANSPARENT_HUGE:
		memory = created(aligned_alloc(HUGE_PAGE, HUGE_PAGE));
		assert_ok(madvise(memory, HUGE_PAGE, MADV_HUGEPAGE));
		return memory + SIZE;
	case SHARED_ANONYMOUS:
		return map_memory(SIZE, MAP_SHARED | MAP_ANONYMOUS, -1);
	case SYSTEM_V:
		id = shmget(IPC_PRIVATE, SIZE, 0600);
		memory = shmat(id, NULL, 0);
		assert_ptr_not_equal(memory, MAP_FAILED);
		assert_ok(shmctl(id, IPC_RMID, NULL));
		return memory;
	default:
		return map_file(kind == SHARED_FILE ? MAP_SHARED : MAP_PRIVATE, &id);
	}
}

static void memory_makes_no_calls(void **state)
{
	struct pair p = connected_pair();

	expect_direct_path(p, allocate(TEST_PARAMETER(state)));
}

static void write_reaches_a_file_only_if_shared(void **state)
{
	static const uint8_t zeroes[SIZE];
	struct pair p = connected_pair();
	uint8_t contents[SIZE], *memory;
	int fd;

	memory = map_file(TEST_PARAMETER(state), &fd);
	transfer(p.peer, IBV_WR_RDMA_WRITE, ep_span(p.peer, 0, SIZE),
		 register_instead(span_of(p.self, memory, SIZE), FULL_ACCESS));
	assert_int_equal(pread(fd, contents, SIZE, 0), SIZE);
	assert_memory_equal(contents, TEST_PARAMETER(state) == MAP_SHARED ? memory : zeroes, SIZE);
}

static void region_outlives_the_truncation_of_its_file(void **state)
{
	struct pair p = connected_pair();
	const struct span out = ep_span(p.peer, 0, SIZE), back = ep_span(p.peer, SIZE, SIZE);
	struct span region;
	int fd;

	region = register_instead(span_of(p.self, map_file(MAP_SHARED, &fd), SIZE), FULL_ACCESS);
	transfer(p.peer, IBV_WR_RDMA_WRITE, out, region);
	assert_ok(ftruncate(fd, 0));
	fill(out, 1);
	perform(p.peer, IBV_WR_RDMA_WRITE, out, region);
	perform(p.peer, IBV_WR_RDMA_READ, back, region);
	expect_pattern(back, 1);
}

static void region_stays_with_the_parent_after_a_fork(void **state)
{
	struct pair p = connected_pair();
	const struct span local = ep_span(p.peer, 0, SIZE), region = ep_span(p.self, 0, SIZE);
	const uint32_t before = transfer(p.peer, IBV_WR_RDMA_WRITE, local, region);
	struct span childs = region;

	childs.owner = ep_spawn();
	fill(region, BLANK);
	transfer(p.peer, IBV_WR_RDMA_WRITE, local, region);
	expect_pattern(childs, before);
}

int main(void)
{
	struct CMUnitTest tests[] = {
		TEST(stack_makes_no_calls),
		TEST(static_data_makes_no_calls),
		TEST_WITH(memory_makes_no_calls, HEAP),
		TEST_WITH(memory_makes_no_calls, TRANSPARENT_HUGE),
		TEST_WITH(memory_makes_no_calls, SHARED_ANONYMOUS),
		TEST_WITH(memory_makes_no_calls, SYSTEM_V),
		TEST_WITH(memory_makes_no_calls, SHARED_FILE),
		TEST_WITH(memory_makes_no_calls, PRIVATE_FILE),
		TEST_WITH(write_reaches_a_file_only_if_shared, MAP_SHARED),
		TEST_WITH(write_reaches_a_file_only_if_shared, MAP_PRIVATE),
		TEST(region_outlives_the_truncation_of_its_file),
		TEST(region_stays_with_the_parent_after_a_fork),
	};

	return RUN_MODULE_TESTS(tests);
}
