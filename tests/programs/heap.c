// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Blocks from whichever allocator the program has. */
#include <inttypes.h>

#include "tests/programs/steps.h"

struct allocation {
	uint64_t addr;
	uint32_t length;
	uint32_t alignment;
	bool is_unmapped;
};

static void allocate(struct endpoint *ep, void *arg)
{
	struct allocation *allocation = arg;
	void *bytes = NULL;

	if (allocation->alignment)
		assert_ok(posix_memalign(&bytes, allocation->alignment, allocation->length));
	else
		bytes = created(realloc(pointer(allocation->addr), allocation->length));
	allocation->addr = (uintptr_t)bytes;
}

static uint32_t pick_size(void)
{
	return chance(20) ? 128 * KIB + pick(128 * KIB) : 16 + pick_length(MAX_LENGTH - 16);
}

bool step_malloc(struct side *side)
{
	struct block *block = pick_if(side->blocks, !it->view.length);
	struct allocation allocation = { .length = pick_size() };

	if (!block)
		return false;
	allocation.alignment = one_of(0, 0, 64, PAGE);
	note(side, "allocate block %d: %u bytes, aligned to %u", INDEX(side, blocks, block),
	     allocation.length, allocation.alignment);
	run_in(side, allocate, allocation);
	note(side, "  at %#" PRIx64, allocation.addr);
	*block = (struct block){ new_view(allocation.addr, allocation.length),
				 .protection = READ_WRITE };
	store(side, block, 0, allocation.length);
	return true;
}

static struct block *pick_idle_block(struct side *side)
{
	return pick_if(side->blocks, is_plain(it) && !it->is_mapping && !has_bystander(side, it) &&
					     !is_claimed(side, &it->view));
}

/* Regions stay registered over memory that the allocator hands out again, but are not used. */
static void return_to_allocator(struct side *side, const struct view *view)
{
	for (EACH(region, side->regions))
		if (overlap(&region->view, view))
			region->view.length = 0;
}

bool step_realloc(struct side *side)
{
	struct block *block = pick_idle_block(side);
	struct allocation allocation = { .length = pick_size() };
	struct view kept, lost;

	if (!block)
		return false;
	allocation.addr = block->view.addr;
	note(side, "realloc block %d to %u bytes", INDEX(side, blocks, block), allocation.length);
	run_in(side, allocate, allocation);
	note(side, "  at %#" PRIx64, allocation.addr);

	kept = subview(&block->view, 0, MIN(block->view.length, allocation.length));
	lost = subview(&block->view, kept.length, block->view.length - kept.length);
	if (allocation.addr != block->view.addr) {
		lost = block->view;
		kept = duplicate(&kept, allocation.addr);
	}
	return_to_allocator(side, &lost);
	block->view = new_view(allocation.addr, allocation.length);
	map_pages(&block->view, 0, &kept);
	if (allocation.length > kept.length)
		store(side, block, kept.length, allocation.length - kept.length);
	return true;
}

static void free_here(struct endpoint *ep, void *arg)
{
	struct allocation *allocation = arg;
	const uint64_t first_page = allocation->addr / PAGE * PAGE;
	unsigned char resident;

	free(pointer(allocation->addr));
	allocation->is_unmapped = mincore(pointer(first_page), PAGE, &resident) && errno == ENOMEM;
}

bool step_free(struct side *side)
{
	struct block *block = pick_idle_block(side);
	struct allocation allocation = { 0 };

	if (!block)
		return false;
	allocation.addr = block->view.addr;
	note(side, "free block %d", INDEX(side, blocks, block));
	run_in(side, free_here, allocation);
	/* A block with a mapping of its own goes untouched, and its regions keep the contents. */
	if (allocation.is_unmapped)
		note(side, "  which unmaps it");
	else
		return_to_allocator(side, &block->view);
	block->view.length = 0;
	return true;
}
