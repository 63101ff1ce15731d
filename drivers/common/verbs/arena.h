/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A context's shared memory, and the offsets at which processes map it. */
#ifndef SHCA_COMMON_VERBS_ARENA_H
#define SHCA_COMMON_VERBS_ARENA_H

#include "kernel-abi/commands.h"
#include "util/list.h"

/* What an mmap offset stands for. */
struct shca_mappable {
	struct shca_context *context;
	struct shca_segment *segment; /* one or the other */
	struct shca_mr *mr;
	u32 number;
};

struct shca_segment {
	struct shca_mappable mappable;
	struct list_head in_context;
	void *backend_data;
	void *base;
	u32 size;
	u32 used;
	u64 start; /* the sum of the sizes of the context's earlier segments */
};

/* A piece of a segment. */
struct shca_block {
	struct shca_block *next_free;
	struct shca_segment *segment;
	u32 offset;
	u32 size;
};

#define SHCA_BLOCK_CLASSES 96

struct shca_arena {
	struct list_head segments;
	u64 size;
	struct shca_block *free[SHCA_BLOCK_CLASSES];
	struct shca_block *free_qp_records;
};

int shca_mappable_publish(struct shca_mappable *mappable);
void shca_mappable_withdraw(struct shca_mappable *mappable);

/* Nobody can map its segments any more. This comes before the next. */
void shca_arena_withdraw(struct shca_arena *arena);
void shca_arena_uninit(struct shca_context *context);

/* Blocks are zeroed, and aligned to a cache line. */
struct shca_block *shca_block_alloc(struct shca_context *context, size_t size);
void shca_block_clear(struct shca_context *context, struct shca_block *block);
void shca_block_free(struct shca_context *context, struct shca_block *block);

/* These are never used for anything else, since stale grants go on reading their generation. */
struct shca_block *shca_qp_record_alloc(struct shca_context *context);
void shca_qp_record_free(struct shca_context *context, struct shca_block *block);

struct shca_place shca_block_place(const struct shca_block *block);

static inline void *shca_block_memory(const struct shca_block *block)
{
	return block->segment->base + block->offset;
}

static inline u64 shca_mmap_offset(const struct shca_mappable *mappable)
{
	return (u64)mappable->number << SHCA_MMAP_SHIFT;
}

#endif
