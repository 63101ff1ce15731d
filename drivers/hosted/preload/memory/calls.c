// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/preload/memory/divert.h"

#include <sys/param.h>
#include <sys/shm.h>
#include <valgrind/valgrind.h>

#include "drivers/hosted/preload/memory/base.h"
#include "drivers/hosted/preload/memory/bus_error.h"
#include "drivers/hosted/preload/memory/change.h"
#include "drivers/hosted/preload/memory/migrate.h"
#include "drivers/hosted/preload/memory/piece.h"
#include "drivers/hosted/preload/memory/sys.h"
#include "drivers/hosted/preload/memory/umem.h"

#define LAST_ERRNO 4095

/* glibc's record of the break, which its brk() keeps. */
extern void *shca_current_break __asm__("__curbrk");

struct call {
	long number;
	unsigned long arguments[6];
};

static void *(*libc_sbrk)(intptr_t increment);

static bool failed(long result)
{
	return result < 0 && result >= -LAST_ERRNO;
}

static long make(const struct call *call)
{
	const long *a = (const long *)call->arguments;

	return shca_kernel(call->number, a[0], a[1], a[2], a[3], a[4], a[5]);
}

/* The kernel refuses a range that is not aligned or wraps, so that changes nothing. */
static int begin(struct shca_change *change, enum shca_change_kind kind, uintptr_t start,
		 size_t length)
{
	uintptr_t end = shca_page_up(start + length);

	change->kind = kind;
	change->start = start;
	change->end = start == shca_page_down(start) && end > start ? end : start;
	if (change->end == start)
		change->start = change->end = 0;
	return shca_change_begin(change);
}

static long change_range(const struct call *call, enum shca_change_kind kind, uintptr_t start,
			 size_t length)
{
	static struct shca_change change;
	bool happened = false;
	long result;

	/* A protection key can deny any thread all access, at any time. */
	change.prot = call->number == SYS_pkey_mprotect && (int)call->arguments[3] > 0 ?
			      PROT_NONE :
			      (int)call->arguments[2];
	result = begin(&change, kind, start, length);
	if (!result) {
		result = make(call);
		/* These two pass over holes, or stop at one, and then say ENOMEM. */
		happened = !failed(result) || (result == -ENOMEM && (call->number == SYS_madvise ||
								     kind == SHCA_CHANGE_PROTECT));
	}
	if (call->number == SYS_brk) {
		result = failed(result) ? shca_kernel(SYS_brk, 0, 0, 0, 0, 0, 0) : result;
		happened = result == (long)call->arguments[0];
	}
	shca_change_end(&change, happened, 0);
	return result;
}

static long set_break(const struct call *call)
{
	uintptr_t start = shca_page_up(call->arguments[0]);
	uintptr_t end = shca_page_up(shca_kernel(SYS_brk, 0, 0, 0, 0, 0, 0));

	return change_range(call, SHCA_CHANGE_UNMAP, start, start && start < end ? end - start : 0);
}

static long remap(const struct call *call)
{
	static struct shca_change target, tail, head;
	uintptr_t start = call->arguments[0];
	size_t old_length = shca_page_up(call->arguments[1]),
	       length = shca_page_up(call->arguments[2]);
	unsigned long flags = call->arguments[3];
	bool moves = length > old_length || (flags & (MREMAP_FIXED | MREMAP_DONTUNMAP));
	long result;

	/* Other threads may be using what can only grow in place, so it must not go back. */
	if (length > old_length && !flags && shca_has_threads() &&
	    !shca_pieces_list_live(start, start + old_length, &head.live) && head.live.count)
		return shca_grow_in_place(head.live.at, start + old_length, length - old_length) ?:
			       (long)start;

	result = begin(&target, SHCA_CHANGE_UNMAP, call->arguments[4],
		       flags & MREMAP_FIXED ? length : 0);
	result |= begin(&tail, SHCA_CHANGE_UNMAP, start + length,
			old_length > length ? old_length - length : 0);
	result |= begin(&head, SHCA_CHANGE_MOVE, start, moves ? MIN(length, old_length) : 0);
	result = result ? -ENOMEM : make(call);
	if (result == -EFAULT)
		result = shca_remap_unmerged(start, old_length, length, flags, call->arguments[4]);

	shca_change_end(&target, !failed(result), 0);
	shca_change_end(&tail, !failed(result), 0);
	shca_change_end(&head, !failed(result), result - start);
	return result;
}

static long advise_range(uintptr_t start, uintptr_t end, long advice)
{
	return start < end ? shca_sys(madvise, start, end - start, advice) : 0;
}

/*
 * A setting goes to the parked mapping of moved pages, where it has its usual effect and outlasts
 * them.
 */
static long advise_parked(uintptr_t start, uintptr_t end, long advice)
{
	static struct shca_vmas list;
	long err = shca_pieces_list_live(start, end, &list) ? -EAGAIN : 0;

	for (const struct shca_vma *live = list.at; !err && live < list.at + list.count; live++) {
		uintptr_t parked = shca_parked_addr(live);

		err = advise_range(start, live->start, advice) ?:
			      advise_range(parked, parked + shca_vma_length(live), advice);
		if (advice == MADV_DONTDUMP || advice == MADV_DODUMP)
			advise_range(live->start, live->end, advice);
		start = live->end;
	}
	return err ?: advise_range(start, end, advice);
}

static long discard(uintptr_t start, uintptr_t end)
{
	const struct call call = { SYS_madvise, { start, end - start, MADV_DONTNEED } };

	return change_range(&call, SHCA_CHANGE_DISCARD, start, end - start);
}

/* Moved pages cannot be freed lazily, and so are freed at once. */
static long free_unheld(uintptr_t start, uintptr_t end)
{

	static struct shca_vmas list;

	if (shca_pieces_list_live(start, end, &list) || !list.count)
		return advise_range(start, end, MADV_FREE);
	return discard(start, end);
}

/* The kernel does not reclaim pinned pages, so those of regions stay as they are. */
static long free_lazily(uintptr_t start, uintptr_t end)
{
	uintptr_t held;
	long err = 0;

	for (; !err && (held = shca_parts_find_gap(&start, end)) > start; start = held)
		err = free_unheld(start, held);
	return err;
}

static long advise(const struct call *call)
{
	uintptr_t start = call->arguments[0], end = shca_page_up(start + call->arguments[1]);
	int advice = (int)call->arguments[2];

	if (start != shca_page_down(start) || start >= end)
		return make(call);
	switch (advice) {
	case MADV_DONTNEED:
	case MADV_DONTNEED_LOCKED:
		return change_range(call, SHCA_CHANGE_DISCARD, start, end - start);
	case MADV_FREE:
		return free_lazily(start, end);
	case MADV_GUARD_INSTALL:
		/* An empty range asks whether this kernel has guards. */
		return shca_sys(madvise, start, 0L, (long)advice) ?:
			       discard(start, end)		  ?:
								    make(call);
	case MADV_REMOVE:

		if (!shca_pieces_overlap(start, end))
			return change_range(call, SHCA_CHANGE_REMOVE, start, end - start);
		/* fall through */
	default:
		return advise_parked(start, end, advice);
	}
}

/* The segment is the mappings from there on that continue each other. */
static long detach_segment(const struct call *call)
{
	static struct shca_vmas vmas;
	uintptr_t start = call->arguments[0], end = start;

	if (!shca_maps_read(start, UINTPTR_MAX, &vmas))
		shca_for_each_vma(vma, &vmas)
			if (vma->start == end && vma->shared && vma->offset == end - start)
				end = vma->end;
	return change_range(call, SHCA_CHANGE_UNMAP, start, end - start);
}

static long attach_segment(const struct call *call)
{
	struct shmid_ds segment = {};

	shca_sys(shmctl, call->arguments[0], IPC_STAT, &segment);
	return change_range(call, SHCA_CHANGE_UNMAP, shca_page_down(call->arguments[1]),
			    segment.shm_segsz);
}

static long serve(const struct call *call)
{
	switch (call->number) {
	case SYS_brk:
		return set_break(call);
	case SYS_mremap:
		return remap(call);
	case SYS_madvise:
		return advise(call);
	case SYS_shmdt:
		return detach_segment(call);
	case SYS_shmat:
		return attach_segment(call);
	case SYS_mprotect:
	case SYS_pkey_mprotect:
		return change_range(call, SHCA_CHANGE_PROTECT, call->arguments[0],
				    call->arguments[1]);
	default:
		return change_range(call, SHCA_CHANGE_UNMAP, call->arguments[0],
				    call->arguments[1]);
	}
}

/* Advice that changes neither a mapping nor its contents, and may take long. */
static bool is_hint(long advice)
{
	return advice == MADV_WILLNEED || (advice >= MADV_COLD && advice <= MADV_POPULATE_WRITE);
}

/* From the call alone. */
static inline bool may_matter(long number, long third, long fourth)
{
	switch (number) {
	case SYS_mmap:
		return (fourth & MAP_FIXED) && !(fourth & MAP_FIXED_NOREPLACE);
	case SYS_shmat:
		return third & SHM_REMAP;
	case SYS_madvise:
		return !is_hint((int)third);
	case SYS_pkey_mprotect:
		/* A move would lose the key. */
		shca_policy_allow_migration(false);
		return true;
	default:
		return number == SYS_munmap || number == SYS_mremap || number == SYS_mprotect ||
		       number == SYS_brk || number == SYS_shmdt;
	}
}

/* Most calls are about other memory, and need not hold the lock while the kernel works. */
static bool is_elsewhere(const struct call *call)
{
	uintptr_t start = call->arguments[0], end = start + call->arguments[1];
	bool has_one_range = call->number != SYS_mremap && call->number != SYS_brk &&
			     call->number != SYS_shmdt && call->number != SYS_shmat;

	return has_one_range && !shca_parts_find(start, end) && !shca_pieces_overlap(start, end);
}

static long serve_under_lock(const struct call *call)
{
	int saved_errno = errno;
	bool elsewhere;
	long result = 0;

	shca_memory_lock();
	elsewhere = is_elsewhere(call);
	if (!elsewhere) {
		result = serve(call);
		shca_umems_resume();
		shca_restore_pieces(false);
	}
	shca_memory_unlock();
	errno = saved_errno;
	return elsewhere ? make(call) : result;
}

static bool has_something_at_stake(long number)
{
	return shca_parts_exist() ||
	       (number == SYS_mremap ? shca_pieces_have_existed() : shca_pieces_exist());
}

/* Takes the place of libc's syscall(). */
static long any_call(long number, long a, long b, long c, long d, long e, long f)
{
	long result;

	if (unlikely(may_matter(number, c, d)) && has_something_at_stake(number) &&
	    !shca_memory_is_locked_by_caller())
		result = serve_under_lock(&(struct call){ number, { a, b, c, d, e, f } });
	else if (unlikely(shca_call_forks(number, a)))
		result = shca_fork_by_call(number, a, b, c, d, e);
	else
		result = shca_kernel(number, a, b, c, d, e, f);
	if (likely(!failed(result)))
		return result;
	errno = (int)-result;
	return -1;
}

static long libc_mmap(long addr, long length, int prot, int flags, int fd, long offset)
{
	return any_call(SYS_mmap, addr, length, prot, flags, fd, offset);
}

static long libc_munmap(long addr, long length)
{
	return any_call(SYS_munmap, addr, length, 0, 0, 0, 0);
}

/* The last argument is there only if the flags ask for it. */
static long libc_mremap(long addr, long old_length, long length, int flags, long target)
{
	return any_call(SYS_mremap, addr, old_length, length, flags,
			flags & (MREMAP_FIXED | MREMAP_DONTUNMAP) ? target : 0, 0);
}

static long libc_madvise(long addr, long length, int advice)
{
	return any_call(SYS_madvise, addr, length, advice, 0, 0, 0);
}

static long libc_mprotect(long addr, long length, int prot)
{
	return any_call(SYS_mprotect, addr, length, prot, 0, 0, 0);
}

static long libc_pkey_mprotect(long addr, long length, int prot, int key)
{
	return any_call(key == -1 ? SYS_mprotect : SYS_pkey_mprotect, addr, length, prot, key, 0,
			0);
}

static long libc_shmat(int id, long addr, int flags)
{
	return any_call(SYS_shmat, id, addr, flags, 0, 0, 0);
}

static long libc_shmdt(long addr)
{
	return any_call(SYS_shmdt, addr, 0, 0, 0, 0, 0);
}

static int libc_brk(void *addr)
{
	shca_current_break = (void *)any_call(SYS_brk, (long)addr, 0, 0, 0, 0, 0);
	if (shca_current_break >= addr)
		return 0;
	errno = ENOMEM;
	return -1;
}

/* UCX replaces sbrk() with a system call of its own, which the heap's pages must not wait for. */
static void *grow_or_trim_heap(intptr_t increment)
{
	uintptr_t end = shca_page_up((uintptr_t)shca_current_break);
	uintptr_t start = shca_page_up((uintptr_t)shca_current_break + increment);

	if (start < end && has_something_at_stake(SYS_brk))
		libc_madvise((long)start, (long)(end - start), MADV_DONTNEED);
	return libc_sbrk(increment);
}

/* Valgrind runs its own translation of libc, and has no MREMAP_DONTUNMAP. */
__attribute__((constructor)) static void divert(void)
{
	static const struct shca_diversion diversions[] = {
		{ "mmap", .to = libc_mmap },
		{ "munmap", .to = libc_munmap },
		{ "mremap", .to = libc_mremap },
		{ "madvise", .to = libc_madvise },
		{ "mprotect", .to = libc_mprotect },
		{ "pkey_mprotect", .to = libc_pkey_mprotect },
		{ "shmat", .to = libc_shmat },
		{ "shmdt", .to = libc_shmdt },
		{ "brk", .to = libc_brk },
		{ "syscall", .to = any_call },
		{ "_Fork", .to = shca_fork, .caller = "fork" },
		{ "sbrk", .to = grow_or_trim_heap, .caller = "malloc", .optional = true },
		{ "sigaction", .to = shca_sigaction },
		{ "pthread_sigmask", .to = shca_pthread_sigmask },
	};
	int saved_errno = errno;
	bool diverted;

	libc_sbrk = shca_libc_function("sbrk");
	diverted = !RUNNING_ON_VALGRIND && shca_bus_error_init() &&
		   shca_divert(diversions, ARRAY_SIZE(diversions));
	shca_policy_allow_migration(diverted);
	shca_fork_init(diverted);
	errno = saved_errno;
}
