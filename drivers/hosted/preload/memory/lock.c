// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/preload/memory/base.h"

#include <linux/futex.h>

#include "drivers/hosted/preload/core/descriptor.h"
#include "drivers/hosted/preload/memory/sys.h"
#include "util/atomic.h"

enum {
	FREE,
	TAKEN,
	AWAITED
};

/* Not a pthread mutex: libc unmaps for a thread that ThreadSanitizer's wrappers have forgotten. */
static u32 lock;
static __thread bool held __attribute__((tls_model("initial-exec")));

void shca_memory_lock(void)
{
	shca_block_signals();
	held = true;
	if (!shca_cas(&lock, FREE, TAKEN))
		while (shca_exchange(&lock, AWAITED) != FREE)
			shca_sys(futex, &lock, (long)FUTEX_WAIT_PRIVATE, (long)AWAITED, NULL);
}

void shca_memory_unlock(void)
{
	if (shca_exchange(&lock, FREE) == AWAITED)
		shca_sys(futex, &lock, (long)FUTEX_WAKE_PRIVATE, 1L);
	held = false;
	shca_unblock_signals();
}

bool shca_memory_is_locked_by_caller(void)
{
	return held;
}

void shca_memory_lock_forget(void)
{
	lock = FREE;
}
