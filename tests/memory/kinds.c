// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Any memory can be registered, and it stays the kind of memory that it was. */
#include <sys/shm.h>

#include "tests/memory/fixture.h"

static void anonymous_memory_moves(void)
{
	round_trip(map_pages(SIZE), SIZE, moves());
}

static void neighbours_on_the_page_survive(void)
{
	uint8_t *block = created(malloc(300));
	uint32_t before = scribble(block, 100), after = scribble(block + 200, 100);

	round_trip(block + 100, 100, false);
	expect_pattern(bytes(block, 100), before);
	expect_pattern(bytes(block + 200, 100), after);
	free(block);
}

static void only_whole_pages_move(void)
{
	uint8_t *area = map_pages(SIZE);
	struct ibv_mr *mr = enrol(area + 1, SIZE - 2);

	expect_moved(mr->addr, mr->length, moves());
	expect_moved(area, PAGE, false);
	expect_moved(area + SIZE - PAGE, PAGE, false);
	withdraw(mr, exchange(mr));
}

static void bss_moves(void)
{
	static uint8_t zeroed[MIB];

	/* The start of .bss shares a page with .data, which is a file mapping. */
	round_trip(zeroed + sizeof(zeroed) / 2 + 1, 3 * PAGE, moves());
}

static void initialised_data_is_copied(void)
{
	static uint8_t initialised[5000] = { 1 };

	round_trip(initialised, sizeof(initialised), false);
}

static void the_stack_is_copied(void)
{
	uint8_t local[100 * KIB];

	round_trip(local, sizeof(local), false);
}

static void the_thread_control_block_stays(void)
{
	static __thread uint8_t local[64];
	struct ibv_mr *mr = enrol(local, sizeof(local));

	expect_moved((void *)pthread_self(), 1, false);
	withdraw(mr, exchange(mr));
}

static void read_only_memory_is_copied(void)
{
	uint8_t *area = map_pages(SIZE);
	uint32_t seed = scribble(area, SIZE);
	struct ibv_mr *mr;

	assert_ok(mprotect(area, SIZE, PROT_READ));
	assert_refused(ibv_reg_mr(self->pd, area, SIZE, FULL_ACCESS), EFAULT);
	mr = created(ibv_reg_mr(self->pd, area, SIZE, IBV_ACCESS_REMOTE_READ));
	expect_moved(area, SIZE, false);
	perform(peer, IBV_WR_RDMA_READ, .local = ep_span(peer, 0, SIZE),
		.remote = mr_span(mr, 0, SIZE));
	expect_pattern(ep_span(peer, 0, SIZE), seed);
	withdraw(mr, seed);
	assert_false(has_vm_flag(area, "wr"));
}

static void expect_still_shared(uint8_t *area, const uint8_t *other_view)
{
	round_trip(area, SIZE, false);
	assert_memory_equal(area, other_view, SIZE);
	expect_pattern(bytes(other_view, SIZE), scribble(area, SIZE));
}

static void a_shared_file_gets_the_writes(void)
{
	int fd = memfd_create("shared", 0);

	assert_ok(ftruncate(fd, SIZE));
	expect_still_shared(map_file(fd, SIZE, MAP_SHARED), map_file(fd, SIZE, MAP_SHARED));
}

static void sysv_memory_stays_shared(void)
{
	int id = shmget(IPC_PRIVATE, SIZE, 0600);
	uint8_t *first = shmat(id, NULL, 0), *second = shmat(id, NULL, 0);

	assert_ok(shmctl(id, IPC_RMID, NULL));
	expect_still_shared(first, second);
}

static void a_private_file_mapping_keeps_its_file(void)
{
	uint32_t seed = fresh_seed();
	uint8_t *area = map_file(pattern_file(SIZE, seed, 0), SIZE, MAP_PRIVATE);

	round_trip(area, SIZE, false);
	assert_ok(madvise(area, SIZE, MADV_DONTNEED));
	expect_pattern(bytes(area, SIZE), seed);
}

static void locked_memory_stays_locked(void)
{
	uint8_t *area = map_pages(PAGE);

	assert_ok(lock_pages(area, PAGE));
	round_trip(area, PAGE, false);
	assert_true(has_vm_flag(area, "lo"));
}

static void wipe_on_fork_is_kept(void)
{
	uint8_t *area = map_pages(SIZE);

	assert_ok(madvise(area, SIZE, MADV_WIPEONFORK));
	round_trip(area, SIZE, moves());
	assert_true(has_vm_flag(area, "wf"));
}

static void advice_is_kept(void)
{
	uint8_t *area = map_pages(SIZE);

	assert_ok(madvise(area, SIZE, MADV_HUGEPAGE));
	assert_ok(madvise(area, SIZE, MADV_DONTDUMP));
	round_trip(area, SIZE, moves());
	assert_true(has_vm_flag(area, "hg"));
	assert_true(has_vm_flag(area, "dd"));
	assert_false(has_vm_flag(area, "dc"));
	assert_false(has_vm_flag(area, "nr"));
}

static void so_is_advice_that_comes_later(void)
{
	uint8_t *area = map_pages(SIZE);
	struct ibv_mr *mr = enrol(area, SIZE);

	assert_ok(madvise(area, PAGE, MADV_WIPEONFORK));
	assert_ok(madvise(area + PAGE, PAGE, MADV_DONTFORK));
	assert_int_equal(madvise(area, SIZE, MADV_REMOVE), -1);
	assert_int_equal(errno, EINVAL);
	withdraw(mr, exchange(mr));
	expect_moved(area, SIZE, false);
	assert_true(has_vm_flag(area, "wf"));
	assert_true(has_vm_flag(area + PAGE, "dc"));
	assert_false(has_vm_flag(area + 2 * PAGE, "dc"));
}

static void a_region_may_mix_kinds(void)
{
	uint8_t *area = map_pages(SIZE), *middle = area + 4 * PAGE;
	struct ibv_mr *mr;

	assert_ptr_equal(
		mmap(middle, PAGE, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1, 0),
		middle);
	mr = enrol(area, SIZE);
	assert_int_equal(moved_pages(area, SIZE), moves() ? SIZE / PAGE - 1 : 0);
	withdraw(mr, exchange(mr));
	assert_true(has_vm_flag(middle, "sh"));
}

static void bad_ranges_are_refused(void)
{
	uint8_t *area = map_pages(SIZE);
	uint32_t seed = scribble(area, PAGE);

	assert_refused(ibv_reg_mr(self->pd, area, SIZE + 1, FULL_ACCESS), EFAULT);
	assert_refused(ibv_reg_mr(self->pd, area - 1, SIZE, 0), EFAULT);
	assert_ok(munmap(area + PAGE, PAGE));
	assert_refused(ibv_reg_mr(self->pd, area, SIZE, FULL_ACCESS), EFAULT);
	assert_refused(ibv_reg_mr(self->pd, (void *)-PAGE, SIZE, FULL_ACCESS), EINVAL);
	expect_moved(area, PAGE, false);
	expect_pattern(bytes(area, PAGE), seed);
}

static void overlapping_regions_share_their_pages(void)
{
	uint8_t *area = map_pages(2 * SIZE);
	struct ibv_mr *first = enrol(area, SIZE), *second = enrol(area + SIZE / 2, SIZE);

	exchange(first);
	exchange(second);
	assert_ok(ibv_dereg_mr(first));
	expect_moved(second->addr, SIZE, moves());
	withdraw(second, exchange(second));
	expect_moved(area, 2 * SIZE, false);
}

static void a_copied_page_does_not_move(void)
{
	uint8_t *area = map_pages(SIZE);
	struct ibv_mr *inner, *outer;

	assert_ok(lock_pages(area + PAGE, PAGE));
	inner = enrol(area + PAGE, PAGE);
	assert_ok(unlock_pages(area + PAGE, PAGE));
	outer = enrol(area, SIZE);
	expect_moved(area + PAGE, PAGE, false);
	assert_int_equal(moved_pages(area, SIZE), moves() ? SIZE / PAGE - 1 : 0);
	withdraw(inner, exchange(inner));
	withdraw(outer, exchange(outer));
	round_trip(area + PAGE, PAGE, moves());
}

/* The daemon maps the 2 MiB that it keeps copying in. These steps straddle the ends of those. */
static void the_driver_copies_all_through_a_large_region(void)
{
	const uint32_t size = 5 << 20, step = 3001;
	struct endpoint *far = ep_spawn(.size = size), *near = ep_open(.size = size);
	struct ibv_qp_attr slow_link = link_attr(near, far);

	slow_link.ah_attr.static_rate = IBV_RATE_10_GBPS;
	ep_bring_up(near, slow_link, IBV_QPS_RTS);
	ep_bring_up(far, link_attr(far, near), IBV_QPS_RTS);
	for (uint32_t at = 0; at + step <= size; at += step)
		transfer(near, at % 2 ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE,
			 ep_span(near, at, step), ep_span(far, at, step));
	ep_close(far);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENARIO(anonymous_memory_moves),
		SCENARIO(neighbours_on_the_page_survive),
		SCENARIO(only_whole_pages_move),
		SCENARIO(bss_moves),
		SCENARIO(initialised_data_is_copied),
		SCENARIO(the_stack_is_copied),
		SCENARIO(the_thread_control_block_stays),
		SCENARIO(read_only_memory_is_copied),
		SCENARIO(a_shared_file_gets_the_writes),
		SCENARIO(sysv_memory_stays_shared),
		SCENARIO(a_private_file_mapping_keeps_its_file),
		SCENARIO(locked_memory_stays_locked),
		SCENARIO(wipe_on_fork_is_kept),
		SCENARIO(advice_is_kept),
		SCENARIO(so_is_advice_that_comes_later),
		SCENARIO(a_region_may_mix_kinds),
		SCENARIO(bad_ranges_are_refused),
		SCENARIO(overlapping_regions_share_their_pages),
		SCENARIO(a_copied_page_does_not_move),
		SCENARIO(the_driver_copies_all_through_a_large_region),
	};

	return RUN_TESTS(tests);
}
