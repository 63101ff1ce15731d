// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A context's shared memory. Segments double in size, so that thousands of queues need few
 * mappings, and last as long as the context, so that a peer's stale pointer never faults.
 */
#include "drivers/common/verbs/context.h"

#define SEGMENT_UNIT (64U << 10) /* the largest page size */

/* Small enough for the kernel to allocate without waiting. */
#define UNMAPPED_SEGMENT (30U << 10)

/* Four classes for each doubling waste at most a fifth of a block. */
#define CLASS_BITS 2
#define SMALL_BLOCK (SHCA_LINE << CLASS_BITS)

int shca_mappable_publish(struct shca_mappable *mappable)
{
	if (mappable->number)
		return 0;
	return shca_table_add(&shca_fabric_of(mappable->context)->mappables, 1, SHCA_TABLE_END,
			      mappable, &mappable->number);
}

void shca_mappable_withdraw(struct shca_mappable *mappable)
{
	if (mappable->number)
		shca_table_remove(&shca_fabric_of(mappable->context)->mappables, mappable->number);
	mappable->number = 0;
}

/* Nobody maps the memory of a context that has no backend_data. */
static int create_memory(struct shca_context *context, struct shca_segment *segment)
{
	if (context->backend_data)
		return shca_backend_create_segment(context, segment);
	segment->base = shca_zalloc(segment->size);
	return segment->base ? 0 : -ENOMEM;
}

static u32 next_size(const struct shca_context *context, u32 needed)
{
	u32 size = min_t(u64, context->arena.size, shca_fabric_of(context)->segment_growth_limit);

	if (!context->backend_data)
		return max_t(u32, needed, UNMAPPED_SEGMENT);
	return size < needed ? ALIGN(needed, SEGMENT_UNIT) : size;
}

static struct shca_segment *add_segment(struct shca_context *context, u32 needed)
{
	struct shca_segment *segment = shca_zalloc(sizeof(*segment));
	struct shca_arena *arena = &context->arena;

	if (!segment)
		return NULL;
	segment->size = next_size(context, needed);
	segment->start = arena->size;
	segment->mappable = (struct shca_mappable){ .context = context, .segment = segment };
	if (shca_mappable_publish(&segment->mappable))
		goto err_free;
	if (create_memory(context, segment))
		goto err_withdraw;

	arena->size += segment->size;
	list_add_tail(&segment->in_context, &arena->segments);
	return segment;

err_withdraw:
	shca_mappable_withdraw(&segment->mappable);
err_free:
	shca_free(segment);
	return NULL;
}

static struct shca_segment *find_room(struct shca_context *context, u32 size)
{
	struct shca_segment *segment;

	list_for_each_entry(segment, &context->arena.segments, in_context)
		if (segment->size - segment->used >= size)
			return segment;
	return add_segment(context, size);
}

/* Also rounds the size up to its class's. */
static struct shca_block **free_list(struct shca_arena *arena, size_t *size)
{
	unsigned int doublings = *size <= SMALL_BLOCK ? 0 : ilog2((*size - 1) / SMALL_BLOCK);
	size_t step = (size_t)SHCA_LINE << doublings;

	*size = ALIGN(*size, step);
	return &arena->free[(doublings << CLASS_BITS) + *size / step - 1];
}

static struct shca_block *take(struct shca_context *context, struct shca_block **list, u32 size)
{
	struct shca_block *block = *list;
	struct shca_segment *segment;

	if (block) {
		*list = block->next_free;
		return block;
	}
	segment = find_room(context, size);
	block = segment ? shca_zalloc(sizeof(*block)) : NULL;
	if (!block)
		return NULL;
	*block = (struct shca_block){ .segment = segment, .offset = segment->used, .size = size };
	segment->used += size;
	return block;
}

static void put(struct shca_context *context, struct shca_block **list, struct shca_block *block)
{
	/* Readers may remain in an abandoned context, and should find it as it was. */
	if (!context->abandoned)
		shca_block_clear(context, block);
	block->next_free = *list;
	*list = block;
}

struct shca_block *shca_block_alloc(struct shca_context *context, size_t size)
{
	struct shca_block **list = free_list(&context->arena, &size);

	return take(context, list, size);
}

void shca_block_clear(struct shca_context *context, struct shca_block *block)
{
	if (context->backend_data)
		shca_backend_clear_segment(context, block->segment, block->offset, block->size);
	else
		memset(shca_block_memory(block), 0, block->size);
}

void shca_block_free(struct shca_context *context, struct shca_block *block)
{
	size_t size = block->size;

	put(context, free_list(&context->arena, &size), block);
}

struct shca_block *shca_qp_record_alloc(struct shca_context *context)
{
	return take(context, &context->arena.free_qp_records, sizeof(struct shca_qp_record));
}

void shca_qp_record_free(struct shca_context *context, struct shca_block *block)
{
	put(context, &context->arena.free_qp_records, block);
}

struct shca_place shca_block_place(const struct shca_block *block)
{
	return (struct shca_place){
		.mmap_offset = shca_mmap_offset(&block->segment->mappable),
		.segment_size = block->segment->size,
		.offset = block->offset,
	};
}

void shca_arena_withdraw(struct shca_arena *arena)
{
	struct shca_segment *segment;

	list_for_each_entry(segment, &arena->segments, in_context)
		shca_mappable_withdraw(&segment->mappable);
}

static void free_blocks(struct shca_block *block)
{
	while (block) {
		struct shca_block *next = block->next_free;

		shca_free(block);
		block = next;
	}
}

void shca_arena_uninit(struct shca_context *context)
{
	struct shca_arena *arena = &context->arena;
	struct shca_segment *segment, *later;

	for (int i = 0; i < SHCA_BLOCK_CLASSES; i++)
		free_blocks(arena->free[i]);
	free_blocks(arena->free_qp_records);

	list_for_each_entry_safe(segment, later, &arena->segments, in_context) {
		if (context->backend_data)
			shca_backend_destroy_segment(context, segment);
		else
			shca_free(segment->base);
		shca_free(segment);
	}
}
