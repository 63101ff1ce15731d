// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Gives a child the memory that it would have had, and leaves the parent's regions working. */
#include <stdatomic.h>
#include <sys/single_threaded.h>

#include "drivers/hosted/preload/interpose.h"
#include "drivers/hosted/preload/memory/hold.h"
#include "drivers/hosted/preload/memory/lock.h"
#include "drivers/hosted/preload/memory/memory.h"
#include "drivers/hosted/preload/memory/piece.h"
#include "drivers/hosted/preload/memory/snapshot.h"
#include "drivers/hosted/preload/memory/stacks.h"
#include "drivers/hosted/preload/memory/sys.h"
#include "drivers/hosted/preload/memory/writers.h"

/* Beyond this many, glibc keeps its list of fork handlers on the heap. */
#define STATIC_HANDLERS 48

typedef void fork_handler(void);

static const struct shca_unshare_ops *unshare_ops;
static atomic_uint handlers;

/* The child reads the first, as its thread-local pages may be among those it does not have yet. */
static bool snapshots_failed;
static __thread bool child_is_lost __attribute__((tls_model("initial-exec")));

void shca_memory_set_unshare_ops(const struct shca_unshare_ops *ops)
{
	unshare_ops = ops;
}

/*
 * Once a process has had threads, glibc resets malloc's and stdio's locks in the child before any
 * handler runs, and threads change malloc's records after a snapshot is taken. Pages that may hold
 * those, or the stack in use, must reach the child through the kernel.
 */
static bool snapshots_suffice(void)
{
	bool child_needs_heap = !__libc_single_threaded || handlers > STATIC_HANDLERS;

	shca_for_each_piece(piece) {
		if (piece->own_flags & SHCA_VM_DONTFORK)
			continue;
		if ((piece->mixed && child_needs_heap) ||
		    shca_running_on(piece->home, piece->home + piece->length))
			return false;
	}
	return true;
}

/* Needs the registration lock, so that no piece appears afterwards. */
static void unshare_if_needed(void)
{
	bool needed;

	if (!shca_pieces_in_use() || !unshare_ops)
		return;
	shca_memory_lock();
	needed = !snapshots_suffice() && !shca_may_be_pinned(shca_has_threads());
	shca_memory_unlock();
	if (!needed || unshare_ops->stop())
		return;
	shca_memory_lock();
	shca_holds_unshare();
	shca_memory_unlock();
	unshare_ops->resume();
}

static void take_snapshots(void)
{
	shca_memory_lock();
	snapshots_failed = !shca_snapshots_take();
}

static void drop_snapshots(void)
{
	int saved_errno = errno;

	child_is_lost = snapshots_failed;
	shca_snapshots_drop();
	shca_memory_unlock();
	errno = saved_errno;
}

static void install_snapshots(void)
{
	static const char message[] =
		"softhca: fork: cannot copy registered memory for the child\n";

	if (snapshots_failed || !shca_snapshots_install()) {
		shca_sys(write, STDERR_FILENO, message, sizeof(message) - 1);
		shca_sys(exit_group, 127);
	}
	shca_holds_forget();
	shca_registration_after_fork();
	shca_memory_unlock();
}

/* daemon() and forkpty() come here without passing through fork() below. */
static void prepare_handler(void)
{
	shca_memory_begin_registration();
	unshare_if_needed();
	take_snapshots();
}

static void parent_handler(void)
{
	drop_snapshots();
	shca_memory_end_registration();
}

static void child_handler(void)
{
	install_snapshots();
	shca_memory_end_registration();
}

__attribute__((constructor)) static void set_up(void);

/*
 * What pthread_atfork() calls. The handlers registered first run last before a fork and first
 * after it. Ours must be those, even if another library's constructor runs before ours.
 */
SHCA_INTERPOSE(SHCA_EARLY int, __register_atfork,
	       (fork_handler * prepare, fork_handler *parent, fork_handler *child, void *library))
{
	set_up();
	handlers++;
	return SHCA_NEXT(__register_atfork)(prepare, parent, child, library);
}

/*
 * First runs before or among the constructors. pthread_once() will not do: ThreadSanitizer
 * replaces it, and registers its fork handlers before the replacement can work.
 */
SHCA_EARLY static void set_up(void)
{
	static atomic_flag done = ATOMIC_FLAG_INIT;

	if (atomic_flag_test_and_set(&done))
		return;
	handlers++;
	SHCA_NEXT(__register_atfork)(prepare_handler, parent_handler, child_handler, NULL);
}

/* A child without its memory has exited at once, and the fork counts as failed. */
static pid_t check_child(pid_t child)
{
	if (child <= 0 || !child_is_lost)
		return child;
	while (shca_sys(wait4, child, NULL, 0, NULL) == -EINTR)
		;
	errno = ENOMEM;
	return -1;
}

/* Waits for registrations and peers before other libraries' handlers take their locks. */
SHCA_INTERPOSE(pid_t, fork, (void))
{
	pid_t child;

	set_up();
	shca_memory_begin_registration();
	unshare_if_needed();
	child = SHCA_NEXT(fork)();
	shca_memory_end_registration();
	return check_child(child);
}

/* Runs no handler and resets no lock, so snapshots are all that its child needs. */
SHCA_INTERPOSE(pid_t, _Fork, (void))
{
	pid_t child;

	take_snapshots();
	child = SHCA_NEXT(_Fork)();
	if (child)
		drop_snapshots();
	else
		install_snapshots();
	return check_child(child);
}
