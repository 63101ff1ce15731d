// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* No store by another thread, or by a signal handler, is lost while pages move either way. */
#include <linux/futex.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "tests/memory/fixture.h"

#define ROUNDS 100

static void only_map_mode_moves_with_threads(void)
{
	start_idle_thread();
	round_trip(map_pages(SIZE), SIZE, moves_with_threads());
}

/* In map mode, the program vouches that it does not do this. */
static void registering_loses_no_store(void)
{
	uint8_t *area = map_pages(SIZE + ROUNDS);
	struct counter *counter = start_counter(moves_with_threads() ? map_pages(PAGE) : area);

	for (size_t round = 0; round < ROUNDS; round++)
		round_trip(area + 8, SIZE / 2 + round, moves_with_threads());
	stop_counter(counter);
}

static void deregistering_loses_no_store(void)
{
	struct ibv_mr *regions[ROUNDS];
	size_t in_use = page_file_bytes();

	for (EACH(mr, regions))
		*mr = enrol(map_pages(SIZE), SIZE);
	for (EACH(mr, regions)) {
		uint8_t *area = (*mr)->addr;
		uint32_t seed = scribble(area, SIZE - 8);
		struct counter *counter = start_counter(area + SIZE - 8);

		expect_moved(area, SIZE, moves());
		assert_ok(ibv_dereg_mr(*mr));
		stop_counter(counter);
		expect_pattern(bytes(area, SIZE - 8), seed);
		assert_ok(munmap(area, SIZE));
	}
	assert_int_equal(page_file_bytes(), in_use);
}

static void *wait_on(void *semaphore)
{
	assert_ok(sem_wait(semaphore));
	return NULL;
}

/* A futex that may be shared between processes is known by its page, and not by its address. */
static void no_wake_up_is_lost(void)
{
	uint8_t *area = map_pages(SIZE);
	struct ibv_mr *mr = enrol(area, SIZE);
	sem_t *semaphore = (sem_t *)area;
	pthread_t thread;
	pid_t child;

	assert_ok(sem_init(semaphore, 1, 0));
	assert_ok(pthread_create(&thread, NULL, wait_on, semaphore));
	/* This counts the waiters, and moves them to where they are. */
	wait_until(syscall(SYS_futex, semaphore, FUTEX_REQUEUE, 0, 1L, semaphore) == 1);
	assert_ok(ibv_dereg_mr(mr));
	child = fork();
	if (!child)
		_exit(0);
	expect_clean_exit(child);
	assert_ok(sem_post(semaphore));
	assert_ok(pthread_join(thread, NULL));
}

static _Atomic uint64_t later;

static void *count_twice(void *earlier)
{
	for (;;)
		later = ++*(_Atomic uint64_t *)earlier;
	return NULL;
}

static void a_child_has_all_memory_as_of_one_instant(void)
{
	uint8_t *area = map_pages(SIZE);
	struct ibv_mr *mr = enrol(area, SIZE);
	_Atomic uint64_t *earlier = memset(area, 0, sizeof(*earlier));
	uint32_t seed = scribble(area + PAGE, PAGE);
	size_t in_use = page_file_bytes();
	pthread_t thread;

	assert_ok(pthread_create(&thread, NULL, count_twice, (void *)earlier));
	assert_ok(ibv_dereg_mr(mr));
	for (int round = 0; round < ROUNDS / 4; round++) {
		pid_t child = fork();

		if (!child) {
			assert_in_range(*earlier - later, 0, 1);
			expect_pattern(bytes(area + PAGE, PAGE), seed);
			assert_ok(madvise(area, SIZE, MADV_DONTNEED));
			expect_zeroes(area, SIZE);
			_exit(0);
		}
		expect_clean_exit(child);
	}
	assert_int_equal(page_file_bytes(), in_use - (moves() ? SIZE : 0));
	round_trip(area + PAGE, PAGE, false);
	assert_ok(madvise(area + PAGE, PAGE, MADV_DONTNEED));
	expect_zeroes(area + PAGE, PAGE);
}

static int pause_for_ever(void *unused)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	return (int)syscall(SYS_ppoll, NULL, 0L, NULL, NULL);
}

static void a_process_that_shares_memory_counts_as_a_thread(void)
{
	pid_t child = clone(pause_for_ever, map_pages(SIZE) + SIZE, CLONE_VM | SIGCHLD, NULL);

	assert_true(child > 0);
	expect_moved(enrol(map_pages(SIZE), SIZE)->addr, SIZE, moves_with_threads());
	assert_ok(kill(child, SIGKILL));
	assert_int_equal(waitpid(child, NULL, 0), child);
}

static void a_mapping_grows_in_place(void)
{
	uint8_t *area = map_pages(2 * SIZE);
	struct ibv_mr *mr = enrol(area, SIZE);

	start_idle_thread();
	assert_ok(munmap(area + SIZE, SIZE));
	assert_ptr_equal(mremap(area, SIZE, 2 * SIZE, 0), area);
	expect_zeroes(area + SIZE, SIZE);
	withdraw(mr, exchange(mr));
	assert_ptr_not_equal(mremap(area, 2 * SIZE, 4 * SIZE, MREMAP_MAYMOVE), MAP_FAILED);
}

static void deregistered_pages_can_be_discarded(void)
{
	uint8_t *area = map_pages(SIZE);
	struct ibv_mr *mr = enrol(area, SIZE);

	start_idle_thread();
	withdraw(mr, exchange(mr));
	assert_ok(syscall(SYS_madvise, area, SIZE, MADV_DONTNEED));
	expect_zeroes(area, SIZE);
	round_trip(area, SIZE, moves_with_threads());
	assert_ok(madvise(area, SIZE, MADV_FREE));
}

static void add_many(struct endpoint *ep, void *target)
{
	for (int i = 0; i < 100 * ROUNDS; i++)
		perform(ep, IBV_WR_ATOMIC_FETCH_AND_ADD, .local = ep_span(ep, 0, 8),
			.remote = *(struct span *)target, .compare_add = 1);
}

/* A region registered after threads start must reach a moved page as the earlier one does. */
static void atomics_agree_between_regions(void)
{
	struct endpoint *loop = ep_sibling(self);
	uint8_t *area = map_pages(2 * PAGE);
	struct ibv_mr *early = enrol(area, PAGE), *late;
	struct span target = mr_span(early, 0, 8);

	start_idle_thread();
	late = enrol(area, 2 * PAGE);
	expect_moved(area + PAGE, PAGE, moves_with_threads());
	ep_connect(loop, loop);
	store_word(target, 0);
	peer_start(peer, add_many, &target, sizeof(target));
	target = mr_span(late, 0, 8);
	add_many(loop, &target);
	peer_join(peer, NULL, 0);
	assert_int_equal(load_word(target), 2 * 100 * ROUNDS);
	assert_ok(ibv_dereg_mr(early));
	expect_moved(area, PAGE, moves());
	withdraw(late, exchange(late));
}

struct lender {
	pthread_barrier_t barrier;
	uint8_t *alternate_stack;
	uint8_t *local;
};

static void *lend_stacks(void *arg)
{
	struct lender *lender = arg;
	uint8_t local[64 * KIB];

	assert_ok(
		sigaltstack(&(stack_t){ .ss_sp = lender->alternate_stack, .ss_size = SIZE }, NULL));
	round_trip(local, sizeof(local), false);
	lender->local = local;
	pthread_barrier_wait(&lender->barrier);
	pthread_barrier_wait(&lender->barrier);
	lender->local = NULL;
	return NULL;
}

static void no_thread_has_its_stack_moved(void)
{
	struct lender lender = { .alternate_stack = map_pages(SIZE) };
	pthread_t thread;

	assert_ok(pthread_barrier_init(&lender.barrier, NULL, 2));
	assert_ok(pthread_create(&thread, NULL, lend_stacks, &lender));
	pthread_barrier_wait(&lender.barrier);
	round_trip(lender.local, 32 * KIB, false);
	round_trip(lender.alternate_stack, SIZE, false);
	pthread_barrier_wait(&lender.barrier);
	assert_ok(pthread_join(thread, NULL));
}

static volatile uint64_t *ticked_word;
static volatile sig_atomic_t ticks;

static void tick(int number)
{
	++*ticked_word;
	ticks++;
}

static void a_signal_handler_loses_no_store(void)
{
	const struct itimerval often = { .it_interval.tv_usec = 200, .it_value.tv_usec = 200 };
	uint8_t *area = map_pages(MIB);

	ticked_word = (uint64_t *)area;
	signal(SIGALRM, tick);
	assert_ok(setitimer(ITIMER_REAL, &often, NULL));
	/* A new length each time, or auto mode would stop moving. */
	for (size_t round = 0; round < ROUNDS || ticks < ROUNDS; round++)
		assert_ok(ibv_dereg_mr(
			created(ibv_reg_mr(self->pd, area, MIB - round, FULL_ACCESS))));
	signal(SIGALRM, SIG_IGN);
	assert_int_equal(*ticked_word, ticks);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENARIO(only_map_mode_moves_with_threads),
		SCENARIO(registering_loses_no_store),
		SCENARIO(deregistering_loses_no_store),
		SCENARIO(deregistered_pages_can_be_discarded),
		SCENARIO(atomics_agree_between_regions),
		SCENARIO(no_thread_has_its_stack_moved),
		SCENARIO(a_signal_handler_loses_no_store),
		SCENARIO(no_wake_up_is_lost),
		SCENARIO(a_child_has_all_memory_as_of_one_instant),
		SCENARIO(a_process_that_shares_memory_counts_as_a_thread),
		SCENARIO(a_mapping_grows_in_place),
	};

	return RUN_TESTS(tests);
}
