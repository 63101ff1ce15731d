/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Grace periods for the readers in a context: providers that run requests on its memory. */
#ifndef SHCA_COMMON_VERBS_READERS_H
#define SHCA_COMMON_VERBS_READERS_H

#include "drivers/common/verbs/context.h"

#define SHCA_ANY_QP 0
#define SHCA_ANY_READER U64_MAX

/* A context's bit in a filter, which others may share. */
static inline u64 shca_reader_bit(u32 context_id)
{
	return 1ULL << (context_id % 64);
}

/* Whether it has ever had a grant to one of the context's QPs. */
static inline bool shca_reader_was_admitted(const struct shca_context *reader,
					    const struct shca_context *context)
{
	return shca_table_find(&reader->targets, context->id & SHCA_CONTEXT_NUMBER_MASK) == context;
}

void shca_readers_init(struct shca_context *context);

u32 shca_grace_period_start(struct shca_context *context);

/* Whether an older critical section goes on. A reader that keeps us waiting is evicted. */
bool shca_grace_period_pending(struct shca_context *context, u32 epoch, u32 qpn, u64 filter);

/* Whether its owner is serving a request from its mailbox. It is evicted in the same way. */
bool shca_serving_pending(struct shca_context *context);

/* Keeps the context's process from serving atomics. It fails while one is being served. */
bool shca_atomics_lock(struct shca_context *context);
void shca_atomics_unlock(struct shca_context *context);

void shca_readers_repair(struct shca_context *context, const struct shca_context *dead);
int shca_method_leave(struct shca_context *context, const struct shca_leave_req *req);

#endif
