/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Runs the device model, one call at a time, under one mutex that every user shares. Nothing that
 * a process can delay happens under it: no page fault, no pinning, no large allocation.
 *
 * Locks nest in these orders:
 *
 *	a context's mutex -> the engine
 *	mmap_lock -> the engine
 *	mmap_lock or a context's mutex -> the lock of a struct shca_pages -> i_mmap_rwsem
 *	any lock of the kernel's memory management -> a watcher's lock -> a page table's
 */
#ifndef SHCA_LINUX_ENGINE_H
#define SHCA_LINUX_ENGINE_H

#include "drivers/common/verbs/context.h"
#include "drivers/linux/account.h"

int shca_engine_init(void);
void shca_engine_uninit(void);

struct shca_fabric *shca_engine_lock(void);

/* The same for a call that may create something, which is charged to the account if there is one.
 */
void shca_engine_lock_for(struct shca_account *account);

/* NULL unless the caller holds the engine in that way. */
struct shca_account *shca_engine_payer(void);

/* Leaves whatever has become due to a worker. */
void shca_engine_unlock(void);

/* Does a bounded amount of that work first, which saves waking the worker. */
void shca_engine_run_and_unlock(void);

/* SHCA_METHOD_RING for callers that cannot sleep. */
struct shca_bell {
	struct list_head in_rung;
	struct shca_context *context;
	struct shca_ring_req req;
};

void shca_bell_init(struct shca_bell *bell, struct shca_context *context,
		    enum shca_ring_queue queue, u32 id);
void shca_bell_uninit(struct shca_bell *bell);
void shca_bell_ring(struct shca_bell *bell);

#endif
