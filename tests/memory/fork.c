// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A child gets a private copy of memory as of the fork, and its parent's regions keep working. */
#include <pty.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>

#include <sys/syscall.h>

#include "tests/memory/fixture.h"

/* The parent and the peer write before the child looks, and the child before the parent does. */
static void expect_separate_copies(struct ibv_mr *mr, pid_t (*make_child)(void))
{
	struct span range = bytes(mr->addr, mr->length);
	uint32_t seed = exchange(mr);
	int gate[2];
	pid_t child;

	assert_ok(pipe(gate));
	child = make_child();
	if (!child) {
		close(gate[1]);
		wait_readable(gate[0]);
		expect_pattern(range, seed);
		fill(range, BLANK);
		_exit(0);
	}
	seed = exchange(mr);
	assert_int_equal(write(gate[1], "", 1), 1);
	expect_clean_exit(child);
	close(gate[0]);
	close(gate[1]);
	expect_pattern(range, seed);
}

static void expect_region_survives(void *area, size_t length, pid_t (*make_child)(void))
{
	struct ibv_mr *mr = enrol(area, length);

	expect_separate_copies(mr, make_child);
	expect_moved(area, length, moves());
	withdraw(mr, exchange(mr));
}

static void the_child_gets_a_snapshot(void)
{
	expect_region_survives(map_pages(SIZE), SIZE, fork);
}

static void the_child_gets_the_heap(void)
{
	void *block = created(malloc(SIZE));

	expect_region_survives(block, SIZE, fork);
	free(block);
}

static void a_fork_without_handlers_is_covered(void)
{
	expect_region_survives(map_pages(SIZE), SIZE, _Fork);
}

static pid_t fork_inside_libc(void)
{
	int terminal;

	return forkpty(&terminal, NULL, NULL, NULL);
}

static void a_fork_inside_libc_is_covered(void)
{
	expect_region_survives(map_pages(SIZE), SIZE, fork_inside_libc);
}

static uint8_t *handled;

static void note_prepare(void)
{
	handled[0]++;
}

static void note_child(void)
{
	handled[1]++;
}

static void fork_handlers_may_use_the_pages(void)
{
	pid_t child;

	handled = enrol(map_pages(PAGE), PAGE)->addr;
	memset(handled, 0, 2);
	assert_ok(pthread_atfork(note_prepare, NULL, note_child));
	child = fork();
	assert_int_equal(handled[0], 1);
	assert_int_equal(handled[1], !child);
	if (!child)
		_exit(0);
	expect_clean_exit(child);
	assert_int_equal(handled[1], 0);
}

static void the_child_registers_on_its_own(void)
{
	uint8_t *area = map_pages(SIZE);
	struct ibv_mr *mr = enrol(area, SIZE);
	uint32_t seed = exchange(mr);
	pid_t child = fork();

	if (!child) {
		expect_moved(area, SIZE, false);
		peer = ep_spawn(.size = SIZE);
		self = ep_open(.size = PAGE);
		ep_connect(self, peer);
		round_trip(area, SIZE, moves());
		ep_close(peer);
		_exit(0);
	}
	expect_clean_exit(child);
	expect_pattern(bytes(area, SIZE), seed);
	withdraw(mr, exchange(mr));
}

static pid_t clone_by_syscall(void)
{
	return (pid_t)syscall(SYS_clone, SIGCHLD, 0L, 0L, 0L, 0L);
}

static void a_raw_clone_is_covered(void)
{
	expect_region_survives(map_pages(SIZE), SIZE, clone_by_syscall);
}

static uint32_t cloned_seed;

static int check_and_overwrite(void *area)
{
	expect_pattern(bytes(area, SIZE), cloned_seed);
	scribble(area, SIZE);
	return 0;
}

static void so_is_libcs_even_on_a_registered_stack(void)
{
	struct ibv_mr *mr = enrol(map_pages(SIZE), SIZE);
	uint8_t *stacks[] = { map_pages(SIZE), enrol(map_pages(SIZE), SIZE)->addr };

	cloned_seed = exchange(mr);
	for (EACH(stack, stacks))
		expect_clean_exit(clone(check_and_overwrite, *stack + SIZE, SIGCHLD, mr->addr));
	withdraw(mr, cloned_seed);
}

static void the_child_can_grow_a_mapping(void)
{
	uint8_t *area = map_pages(3 * SIZE);
	uint32_t around = scribble(area, 3 * SIZE);
	struct ibv_mr *mr = created(ibv_reg_mr(self->pd, area + SIZE, SIZE, FULL_ACCESS));
	pid_t child = fork();

	if (!child) {
		for (size_t length = 3 * SIZE; length < 24 * SIZE; length *= 2) {
			area = mremap(area, length, 2 * length, MREMAP_MAYMOVE);
			assert_ptr_not_equal(area, MAP_FAILED);
			expect_pattern(bytes(area, 3 * SIZE), around);
			expect_zeroes(area + length, length);
		}
		_exit(0);
	}
	expect_clean_exit(child);
	assert_ok(ibv_dereg_mr(mr));
}

static void *fork_and_wait(void *unused)
{
	pid_t child = fork();

	if (!child)
		_exit(0);
	expect_clean_exit(child);
	return NULL;
}

static void a_thread_may_fork_on_a_stack_that_had_moved(void)
{
	const size_t length = 64 * SIZE, sizes[] = { length, length - PAGE / 2 };
	struct ibv_mr *mrs[] = { enrol(map_pages(length), length),
				 enrol(map_pages(length), length) };

	start_idle_thread();
	for (size_t i = 0; i < 2; i++) {
		void *stack = mrs[i]->addr;
		pthread_attr_t attr;
		pthread_t thread;

		assert_ok(ibv_dereg_mr(mrs[i]));
		assert_ok(pthread_attr_init(&attr));
		assert_ok(pthread_attr_setstack(&attr, stack, sizes[i]));
		assert_ok(pthread_create(&thread, &attr, fork_and_wait, NULL));
		assert_ok(pthread_join(thread, NULL));
		assert_ok(pthread_attr_destroy(&attr));
	}
}

static void spawning_changes_nothing(void)
{
	void *block = created(malloc(SIZE));
	struct ibv_mr *mr = enrol(block, SIZE);
	pid_t child;

	start_idle_thread();
	assert_ok(posix_spawnp(&child, "true", NULL, NULL, (char *[]){ "true", NULL }, environ));
	expect_clean_exit(child);
	expect_moved(block, SIZE, moves());
	withdraw(mr, exchange(mr));
	free(block);
}

static void whole_pages_stay_mapped_with_threads(void)
{
	struct ibv_mr *mr = enrol(map_pages(SIZE), SIZE);

	start_idle_thread();
	expect_separate_copies(mr, fork);
	expect_moved(mr->addr, SIZE, moves());
	withdraw(mr, exchange(mr));
}

/* glibc resets the stream's lock in the child, before any fork handler runs. */
static void pages_may_hold_what_libc_needs(void)
{
	FILE *stream = created(fopen("/dev/null", "w"));
	uint8_t *page = (uint8_t *)((uintptr_t)stream / PAGE * PAGE);
	struct ibv_mr *cached = created(ibv_reg_mr(self->pd, page, PAGE, 0));
	struct ibv_mr *mr = enrol(map_pages(SIZE), SIZE);

	start_idle_thread();
	flockfile(stream);
	expect_separate_copies(mr, fork);
	funlockfile(stream);
	expect_moved(page, PAGE, moves());
	withdraw(mr, exchange(mr));
	assert_ok(ibv_dereg_mr(cached));
	assert_ok(fclose(stream));
}

static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool forking;

static void lock_cache(void)
{
	forking = true;
	pthread_mutex_lock(&cache_lock);
}

static void unlock_cache(void)
{
	pthread_mutex_unlock(&cache_lock);
}

/* As a registration cache does, which holds its lock across both. */
static void a_fork_handler_may_wait_for_a_registration(void)
{
	pthread_t thread;

	assert_ok(pthread_atfork(lock_cache, unlock_cache, unlock_cache));
	pthread_mutex_lock(&cache_lock);
	assert_ok(pthread_create(&thread, NULL, fork_and_wait, NULL));
	wait_until(forking);
	round_trip(map_pages(SIZE), SIZE, moves_with_threads());
	unlock_cache();
	assert_ok(pthread_join(thread, NULL));
}

static void add_until_halted(struct endpoint *ep, void *arg)
{
	struct span target = *(struct span *)arg;
	uint64_t added = 0;

	for (; !peer_should_halt(ep); added++)
		perform(ep, IBV_WR_ATOMIC_FETCH_AND_ADD, .local = ep_span(ep, 0, 8),
			.remote = target, .compare_add = 1);
	memcpy(arg, &added, sizeof(added));
}

static void forking_loses_no_store(void)
{
	uint8_t *area = map_pages(PAGE);
	struct span target = mr_span(enrol(area, PAGE), 0, 8);
	struct counter *counter = start_counter(area + 64);
	uint64_t added;
	pid_t child;

	store_word(target, 0);
	peer_start(peer, add_until_halted, &target, sizeof(target));
	wait_until(load_word(target) > 100);
	child = fork();
	if (!child)
		_exit(0);
	expect_clean_exit(child);
	expect_moved(area, PAGE, moves());
	added = load_word(target);
	wait_until(load_word(target) > added + 100);
	peer_halt(peer, &added, sizeof(added));
	assert_int_equal(load_word(target), added);
	stop_counter(counter);
}

/* What libibverbs does around a registration after ibv_fork_init(). */
static void dontfork_is_honoured(void)
{
	uint8_t *area = map_pages(SIZE);
	struct ibv_mr *mr;
	pid_t child;

	assert_ok(madvise(area, SIZE, MADV_DONTFORK));
	mr = enrol(area, SIZE);
	expect_moved(area, SIZE, moves());
	child = fork();
	if (!child)
		_exit(!msync(area, SIZE, MS_ASYNC));
	expect_clean_exit(child);
	withdraw(mr, exchange(mr));
	assert_true(has_vm_flag(area, "dc"));
}

static void dofork_is_honoured(void)
{
	uint8_t *area = map_pages(SIZE);
	struct ibv_mr *mr;

	assert_ok(madvise(area, SIZE, MADV_DONTFORK));
	mr = enrol(area, SIZE);
	assert_ok(madvise(area, SIZE, MADV_DOFORK));
	expect_separate_copies(mr, fork);
	withdraw(mr, exchange(mr));
	assert_false(has_vm_flag(area, "dc"));
}

static void wipe_on_fork_is_honoured(void)
{
	uint8_t *area = map_pages(SIZE);
	struct ibv_mr *mr = enrol(area, SIZE);
	uint32_t seed = exchange(mr);
	pid_t child;

	assert_ok(madvise(area + PAGE, PAGE, MADV_WIPEONFORK));
	assert_ok(mprotect(area, PAGE, PROT_NONE));
	child = fork();
	assert_false(has_vm_flag(area, "rd"));
	assert_ok(mprotect(area, PAGE, PROT_READ));
	if (!child) {
		expect_pattern(bytes(area, PAGE), seed);
		expect_zeroes(area + PAGE, PAGE);
		_exit(0);
	}
	expect_clean_exit(child);
	withdraw(mr, seed);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENARIO(the_child_gets_a_snapshot),
		SCENARIO(the_child_gets_the_heap),
		SCENARIO(a_fork_without_handlers_is_covered),
		SCENARIO(a_fork_inside_libc_is_covered),
		SCENARIO(fork_handlers_may_use_the_pages),
		SCENARIO(the_child_registers_on_its_own),
		SCENARIO(a_raw_clone_is_covered),
		SCENARIO(so_is_libcs_even_on_a_registered_stack),
		SCENARIO(the_child_can_grow_a_mapping),
		SCENARIO(a_thread_may_fork_on_a_stack_that_had_moved),
		SCENARIO(spawning_changes_nothing),
		SCENARIO(whole_pages_stay_mapped_with_threads),
		SCENARIO(pages_may_hold_what_libc_needs),
		SCENARIO(a_fork_handler_may_wait_for_a_registration),
		SCENARIO(forking_loses_no_store),
		SCENARIO(dontfork_is_honoured),
		SCENARIO(dofork_is_honoured),
		SCENARIO(wipe_on_fork_is_honoured),
	};

	return RUN_TESTS(tests);
}
