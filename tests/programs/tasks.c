// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tests/programs/tasks.h"

#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#include "tests/programs/reference.h"
#include "tests/support/process.h"
#include "tests/support/wait.h"

#define PACE_US 300
#define BURST 2000

struct task {
	enum task_kind kind;
	volatile uint32_t *word;
	struct ibv_pd *pd;
	pthread_t thread;
	_Atomic pid_t id;
	atomic_bool should_end;
	atomic_uint count;
};

static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static struct task *_Atomic ticker;

static bool is_waiter(const struct task *task)
{
	return task->kind == PRIVATE_WAITER || task->kind == SHARED_WAITER;
}

static void futex(const struct task *task, int operation, uint32_t value)
{
	const int flags = task->kind == PRIVATE_WAITER ? FUTEX_PRIVATE_FLAG : 0;

	if (syscall(SYS_futex, task->word, operation | flags, value, NULL) < 0)
		require(errno == EAGAIN || errno == EINTR, "futex: %s", strerror(errno));
}

static void wait_for_word(struct task *task)
{
	const uint32_t value = __atomic_load_n(task->word, __ATOMIC_SEQ_CST);

	if (!task->should_end)
		futex(task, FUTEX_WAIT, value);
}

static void count_and_allocate(struct task *task)
{
	const size_t size = 1 + task->count / BURST * 997 % (4 * PAGE);
	volatile uint8_t *bytes = created(malloc(size));

	bytes[0] = bytes[size - 1] = size;
	for (int i = 0; i < BURST; i++)
		++*task->word;
	task->count += BURST;
	assert_true(bytes[0] == (uint8_t)size && bytes[size - 1] == (uint8_t)size);
	free((void *)bytes);
}

static void lock_cache(void)
{
	assert_ok(pthread_mutex_lock(&cache_lock));
}

static void unlock_cache(void)
{
	assert_ok(pthread_mutex_unlock(&cache_lock));
}

static void guard_cache_from_forks(void)
{
	assert_ok(pthread_atfork(lock_cache, unlock_cache, unlock_cache));
}

static void register_page(struct task *task)
{
	void *page = (void *)((uintptr_t)task->word / PAGE * PAGE);

	lock_cache();
	assert_ok(ibv_dereg_mr(created(ibv_reg_mr(task->pd, page, PAGE, FULL_ACCESS))));
	unlock_cache();
}

static void *run_thread(void *arg)
{
	struct task *task = arg;

	task->id = gettid();
	while (!task->should_end) {
		if (is_waiter(task)) {
			wait_for_word(task);
			continue;
		}
		(task->kind == CACHE ? register_page : count_and_allocate)(task);
		/* Many programs share few processors. */
		usleep(PACE_US);
	}
	return NULL;
}

/* A signal would wake a waiter whose wake-up has been lost. */
static void start_thread(struct task *task)
{
	sigset_t timer, old;

	sigemptyset(&timer);
	sigaddset(&timer, SIGALRM);
	assert_ok(pthread_sigmask(SIG_BLOCK, &timer, &old));
	assert_ok(pthread_create(&task->thread, NULL, run_thread, task));
	assert_ok(pthread_sigmask(SIG_SETMASK, &old, NULL));
	wait_until(task->id && (!is_waiter(task) || is_blocked_in(task->id, SYS_futex)));
}

static void tick(int number)
{
	++*ticker->word;
	ticker->count++;
}

static void set_timer(suseconds_t period_us)
{
	const struct timeval period = { .tv_usec = period_us };

	assert_ok(setitimer(ITIMER_REAL, &(struct itimerval){ period, period }, NULL));
}

struct task *start_task(struct ibv_pd *pd, enum task_kind kind, uint32_t *word)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct task *task = created(malloc(sizeof(*task)));

	*task = (struct task){ .kind = kind, .word = word, .pd = pd };
	if (kind == CACHE)
		assert_ok(pthread_once(&once, guard_cache_from_forks));
	if (kind != HANDLER) {
		start_thread(task);
		return task;
	}
	ticker = task;
	assert_ok(sigaction(SIGALRM, &(struct sigaction){ .sa_handler = tick }, NULL));
	set_timer(3 * PACE_US);
	return task;
}

uint32_t end_task(struct task *task)
{
	uint32_t count;

	task->should_end = true;
	if (is_waiter(task)) {
		task->count++;
		__atomic_fetch_add(task->word, 1, __ATOMIC_SEQ_CST);
		futex(task, FUTEX_WAKE, 1);
	}
	if (task->kind == HANDLER)
		set_timer(0);
	else
		assert_ok(pthread_join(task->thread, NULL));
	count = task->count;
	free(task);
	return count;
}
