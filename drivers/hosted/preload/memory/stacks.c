// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/preload/memory/migrate.h"

#include <pthread.h>
#include <signal.h>
#include <sys/param.h>

#include "drivers/hosted/preload/core/interpose.h"
#include "drivers/hosted/preload/memory/base.h"
#include "drivers/hosted/preload/memory/sys.h"

/* More than our own frames, and libc's fork(), take up on either side of the current one. */
#define FRAMES_BELOW 16384
#define FRAMES_ABOVE 8192

/* More than glibc's struct pthread, whose rseq area the kernel updates at each preemption. */
#define CONTROL_BLOCK_SIZE 4096

/* No system call tells of another thread's alternate stack, so sigaltstack() keeps a list. */
struct alternate_stack {
	struct alternate_stack *next;
	long thread;
	uintptr_t start;
	size_t length;
};

static struct alternate_stack *alternate_stacks;
static struct shca_vmas stacks, mappings;
static uintptr_t wanted_start, wanted_end;

static bool thread_is_alive(long thread)
{
	return shca_sys(tgkill, getpid(), thread, 0) != -ESRCH;
}

static struct alternate_stack *alternate_stack_entry(long thread)
{
	struct alternate_stack *entry;

	for (entry = alternate_stacks; entry; entry = entry->next)
		if (entry->thread == thread)
			return entry;
	for (entry = alternate_stacks; entry; entry = entry->next)
		if (!thread_is_alive(entry->thread))
			return entry;
	entry = shca_memory_alloc(sizeof(*entry));
	if (entry) {
		entry->next = alternate_stacks;
		alternate_stacks = entry;
	}
	return entry;
}

static void record_alternate_stack(void)
{
	long thread = shca_sys(gettid);
	struct alternate_stack *entry;
	stack_t stack;

	shca_memory_lock();
	entry = alternate_stack_entry(thread);
	if (entry && !shca_sys(sigaltstack, NULL, &stack)) {
		entry->thread = thread;
		entry->start = (uintptr_t)stack.ss_sp;
		entry->length = stack.ss_size;
	}
	shca_memory_unlock();
}

SHCA_INTERPOSE(int, sigaltstack, (const stack_t *stack, stack_t *previous))
{
	int saved_errno = errno;

	if (SHCA_NEXT(sigaltstack)(stack, previous))
		return -1;
	if (stack)
		record_alternate_stack();
	errno = saved_errno;
	return 0;
}

static int note(uintptr_t start, size_t length)
{
	struct shca_vma stack = {
		.start = MAX(shca_page_down(start), wanted_start),
		.end = MIN(shca_page_up(start + length), wanted_end),
	};

	return length && stack.start < stack.end ? shca_vmas_add(&stacks, &stack) : 0;
}

/* The writable memory that runs without a gap up to "addr". A guard page ends it. */
static uintptr_t bottom_of_stack(uintptr_t addr)
{
	uintptr_t bottom = addr, previous_end = 0;

	shca_for_each_vma(mapping, &mappings) {
		if (mapping->start > addr)
			break;
		if (mapping->start != previous_end)
			bottom = mapping->start;
		previous_end = mapping->prot & PROT_WRITE ? mapping->end : 0;
	}
	return bottom;
}

/* A thread's robust list is in its control block, which is at the top of its stack. */
static int note_thread(int thread, void *arg)
{
	uintptr_t head, bottom;
	size_t size;
	int err = (int)shca_sys(get_robust_list, thread, &head, &size);

	if (err || !head)
		return err == -ESRCH ? 0 : err;
	bottom = thread == getpid() ? head - CONTROL_BLOCK_SIZE : bottom_of_stack(head);
	return note(bottom, head - bottom + CONTROL_BLOCK_SIZE / 2);
}

static int note_all_threads(void)
{
	int err = shca_maps_read(0, UINTPTR_MAX, &mappings);

	for (struct alternate_stack *entry = alternate_stacks; entry && !err; entry = entry->next)
		if (thread_is_alive(entry->thread))
			err = note(entry->start, entry->length);
	return err ?: shca_proc_each_number("/proc/self/task", note_thread, NULL);
}

static int note_this_thread(void)
{
	uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
	stack_t alternate = {};
	int err = shca_maps_read(frame, MAX(wanted_end, frame + 1), &mappings);

	if (err || !mappings.count)
		return err ?: -EFAULT;
	shca_sys(sigaltstack, NULL, &alternate);
	return note(frame, shca_vma_length(&mappings.at[0]))		       ?:
		       note(frame - FRAMES_BELOW, FRAMES_BELOW + FRAMES_ABOVE) ?:
		       note((uintptr_t)alternate.ss_sp, alternate.ss_size)     ?:
		       note((uintptr_t)pthread_self(), CONTROL_BLOCK_SIZE)     ?:
		       note((uintptr_t)&errno, sizeof(errno));
}

int shca_stacks_find(uintptr_t start, uintptr_t end, bool threads)
{
	stacks.count = 0;
	wanted_start = start;
	wanted_end = end;
	return note_this_thread() ?: threads ? note_all_threads() : 0;
}

bool shca_stacks_contain(uintptr_t page)
{
	shca_for_each_vma(stack, &stacks)
		if (stack->start <= page && page < stack->end)
			return true;
	return false;
}

bool shca_running_on(uintptr_t start, uintptr_t end)
{
	uintptr_t frame = (uintptr_t)__builtin_frame_address(0);

	return start < frame + FRAMES_ABOVE && frame - FRAMES_BELOW < end;
}
