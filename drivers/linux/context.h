/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* An owner of the model's objects: a process's open device, or all kernel consumers of one. */
#ifndef SHCA_LINUX_CONTEXT_H
#define SHCA_LINUX_CONTEXT_H

#include <linux/mutex.h>
#include <linux/sched.h>
#include <linux/workqueue.h>

#include "drivers/common/verbs/context.h"
#include "drivers/linux/engine.h"

/* A QP's two rings are the most that one call frees. */
#define SHCA_MAX_DIRTY_RANGES 2

/* Allocating and zeroing take long, so the model's requests for them wait until it is unlocked. */
struct shca_segments {
	struct list_head in_use;
	struct shca_ib_segment *spare;
	u32 wanted_size;
	u32 dirty_count;
	struct {
		void *start;
		u32 length;
	} dirty[SHCA_MAX_DIRTY_RANGES];
};

struct shca_ib_context {
	struct shca_context *model;
	struct mutex mutex; /* held throughout shca_call() */
	struct shca_segments segments;
	struct list_head pinned_mrs; /* under the mutex */
	struct work_struct burial;

	/* The process that opened it, and the only one that can map through it. NULL for none. */
	struct mm_struct *mm;
	struct pid *process;
	struct shca_account *account;
	struct shca_watcher *watcher;
	atomic_t mappings;
};

/* ---- context.c ---- */

int shca_ib_context_init(struct shca_ib_context *context, struct shca_adapter *adapter, bool user);
void shca_ib_context_uninit(struct shca_ib_context *context);

/* None of its threads may be running in a peer's memory, or ever do so again. */
static inline void shca_ib_context_abandon(struct shca_ib_context *context)
{
	shca_engine_lock();
	shca_context_abandon(context->model);
	shca_engine_unlock();
}

static inline bool shca_ib_context_is_callers(const struct shca_ib_context *context)
{
	return context->mm && context->mm == current->mm;
}

void shca_call_begin(struct shca_ib_context *context, struct shca_account *payer);
bool shca_call_remedy(struct shca_ib_context *context, int err);
void shca_call_end(struct shca_ib_context *context);

/* Makes a call that creates, changes or destroys an object, again if the module can unblock it. */
#define shca_call(context, call) shca_call_for((context)->account, context, call)
#define shca_call_for(payer, context, call)                              \
	({                                                               \
		int call_err;                                            \
                                                                         \
		shca_call_begin(context, payer);                         \
		do                                                       \
			call_err = (call);                               \
		while (call_err && shca_call_remedy(context, call_err)); \
		shca_call_end(context);                                  \
		call_err;                                                \
	})

/* ---- segment.c: the caller holds the context's mutex, and not the engine ---- */

void shca_segments_init(struct shca_segments *segments);
void shca_segments_uninit(struct shca_segments *segments);

/* Allocates the segment that the model has asked for, and returns whether it could. */
bool shca_segments_supply(struct shca_ib_context *context);
void shca_segments_clean(struct shca_segments *segments);

#endif
