// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A child inherits the parked mappings, and not the moved pages. So the parent fills those
 * just before the fork, and the child brings them home before it touches anything. In fork() that
 * is inside libc's own locks and the program's, and before libc resets its streams and arenas.
 */
#include "drivers/hosted/preload/memory/divert.h"

#include <linux/sched.h>
#include <pthread.h>
#include <sched.h>
#include <stdarg.h>
#include <ucontext.h>

#include "drivers/hosted/preload/core/interpose.h"
#include "drivers/hosted/preload/memory/base.h"
#include "drivers/hosted/preload/memory/change.h"
#include "drivers/hosted/preload/memory/migrate.h"
#include "drivers/hosted/preload/memory/piece.h"
#include "drivers/hosted/preload/memory/sys.h"
#include "drivers/hosted/preload/memory/umem.h"

#define SPARE_STACK ((size_t)8 << 20)

static struct shca_vmas filled;

static void empty_parked(void)
{
	shca_for_each_vma(live, &filled)
		if (live->shared && !live->dontfork)
			shca_sys(madvise, shca_parked_addr(live), shca_vma_length(live),
				 MADV_DONTNEED);
}

static bool fill_parked(void)
{
	static struct shca_vmas all;
	bool has_flags;

	if (shca_pieces_exist() && shca_has_threads())
		shca_restore_privacy();
	if (shca_pieces_list_live(0, UINTPTR_MAX, &filled))
		return false;
	has_flags = filled.count && !shca_maps_read_with_flags(&all);
	shca_for_each_vma(live, &filled) {
		const struct shca_vma *parked =
			has_flags ? shca_vmas_find(&all, shca_parked_addr(live)) : NULL;

		/* The program asked for this, or ibv_fork_init() did, and is spared the copy. */
		live->dontfork = parked && parked->dontfork;
		if (!live->shared) {
			shca_sys(madvise, live->start, shca_vma_length(live),
				 live->dontfork ? MADV_DONTFORK : MADV_DOFORK);
			if (parked && parked->dontdump)
				shca_sys(madvise, live->start, shca_vma_length(live),
					 MADV_DONTDUMP);
		} else if (!live->dontfork && !shca_fill_parked(live)) {
			empty_parked();
			return false;
		}
	}
	return true;
}

static void take_over(void)
{
	shca_for_each_vma(live, &filled)
		if (live->shared || live->dontfork || shca_fill_parked(live))
			shca_unpark(live);
	shca_umems_forget();
}

static struct {
	long (*make)(const long *arguments);
	const long *arguments;
	long result;
} job;

static void run_job(void)
{
	job.result = -ENOMEM;
	if (!fill_parked())
		return;
	job.result = job.make(job.arguments);
	if (job.result)
		empty_parked();
	else
		take_over();
}

/* A coroutine's stack may have moved, and the child cannot do without one. */
static void run_job_on_spare_stack(void)
{
	static ucontext_t caller, spare;
	uintptr_t stack = shca_sys_anonymous(0, SPARE_STACK, SHCA_PROT_RW, MAP_NORESERVE);

	job.result = -ENOMEM;
	if (!stack)
		return;
	getcontext(&spare);
	spare.uc_stack = (stack_t){ .ss_sp = (void *)stack, .ss_size = SPARE_STACK };
	spare.uc_link = &caller;
	makecontext(&spare, run_job, 0);
	swapcontext(&caller, &spare);
	shca_sys(munmap, stack, SPARE_STACK);
}

static bool runs_on_piece(void)
{
	shca_for_each_piece(piece)
		if (shca_running_on(piece->home, piece->home + piece->length))
			return true;
	return false;
}

/* "make" returns as a fork does, with a negative errno on failure. */
static long fork_with(long (*make)(const long *arguments), const long *arguments)
{
	int saved_errno = errno;
	long result;

	shca_memory_lock();
	job.make = make;
	job.arguments = arguments;
	if (runs_on_piece())
		run_job_on_spare_stack();
	else
		run_job();
	result = job.result;
	shca_memory_unlock();
	errno = saved_errno;
	return result;
}

static pid_t (*libc_fork)(void);

static long make_by_libc(const long *unused)
{
	return shca_sys_result(libc_fork());
}

pid_t shca_fork(void)
{
	return (pid_t)shca_libc_result(fork_with(make_by_libc, NULL), errno);
}

SHCA_INTERPOSE(pid_t, _Fork, (void))
{
	return libc_fork ? shca_fork() : SHCA_NEXT(_Fork)();
}

bool shca_clone_forks(long number, long first_argument)
{
	uint64_t flags = first_argument;

	/* A call with no arguments at all asks whether there is a clone3. */
	if (number != SYS_clone)
		flags = first_argument ? ((const struct clone_args *)first_argument)->flags :
					 CLONE_VM | CLONE_THREAD;
	shca_note_clone(flags);
	return !(flags & CLONE_VM);
}

static long make_by_call(const long *a)
{
	return shca_kernel(a[0], a[1], a[2], a[3], a[4], a[5], 0);
}

long shca_fork_by_call(long number, long a, long b, long c, long d, long e)
{
	return fork_with(make_by_call, (const long[]){ number, a, b, c, d, e });
}

static struct {
	int (*function)(void *argument);
	void *argument;
} child;

static int start_child(void *unused)
{
	int (*function)(void *argument) = child.function;
	void *argument = child.argument;

	take_over();
	shca_memory_unlock();
	return function(argument);
}

SHCA_INTERPOSE(SHCA_EARLY int, clone,
	       (int (*function)(void *), char *stack, int flags, void *argument, ...))
{
	void *parent_tid, *tls, *child_tid;
	int result = -ENOMEM, saved_errno = errno;
	uintptr_t spare = 0;
	va_list rest;

	va_start(rest, argument);
	parent_tid = va_arg(rest, void *);
	tls = va_arg(rest, void *);
	child_tid = va_arg(rest, void *);
	va_end(rest);
	if (!shca_clone_forks(SYS_clone, flags) || !function || !stack || !libc_fork)
		return SHCA_NEXT(clone)(function, stack, flags, argument, parent_tid, tls,
					child_tid);

	shca_memory_lock();
	child.function = function;
	child.argument = argument;
	if (shca_pieces_overlap((uintptr_t)stack - 2 * shca_page_size(), (uintptr_t)stack)) {
		spare = shca_sys_anonymous(0, SPARE_STACK, SHCA_PROT_RW, MAP_NORESERVE);
		stack = spare ? (char *)spare + SPARE_STACK : NULL;
	}
	if (stack && fill_parked()) {
		result = (int)shca_sys_result(SHCA_NEXT(clone)(start_child, stack, flags, NULL,
							       parent_tid, tls, child_tid));
		empty_parked();
	}
	if (spare)
		shca_sys(munmap, spare, SPARE_STACK);
	shca_memory_unlock();
	return (int)shca_libc_result(result, saved_errno);
}

/*
 * The child uses its thread's control block, at the top of the stack, before it can take over. So
 * pages go back when they become a stack. One that also holds other data is left out of it.
 */
SHCA_INTERPOSE(int, pthread_attr_setstack, (pthread_attr_t * attr, void *stack, size_t size))
{
	static struct shca_change change = { .kind = SHCA_CHANGE_MOVE };
	uintptr_t start = (uintptr_t)stack, end = start + size;
	int err = SHCA_NEXT(pthread_attr_setstack)(attr, stack, size);

	if (err || !shca_pieces_exist())
		return err;
	shca_memory_lock();
	if (shca_pieces_overlap(shca_page_down(end), end))
		SHCA_NEXT(pthread_attr_setstack)(attr, stack, shca_page_down(end) - start);
	change.start = shca_page_up(start);
	change.end = shca_page_down(end);
	shca_change_end(&change, !shca_change_begin(&change), 0);
	shca_umems_resume();
	shca_memory_unlock();
	return 0;
}

/* Nothing has moved in such a process. Another thread may have had the lock. */
static void forget_in_child(void)
{
	shca_memory_lock_forget();
	shca_umems_forget();
}

void shca_fork_init(bool diverted)
{
	libc_fork = shca_libc_function("_Fork");
	if (!diverted)
		pthread_atfork(NULL, NULL, forget_in_child);
}
