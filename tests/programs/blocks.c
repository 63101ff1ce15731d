// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What the program does with memory of any kind. */
#include "tests/programs/steps.h"

/* Most are small, and some are past each size at which an allocator or an adapter changes ways. */
uint32_t pick_length(uint32_t most)
{
	const uint32_t limit = one_of(8, 32, 256, 256, PAGE, PAGE, 4 * PAGE, 64 * KIB, most);

	return chance(10) ? MIN(limit, most) : 1 + pick(MIN(limit, most));
}

bool is_plain(const struct block *block)
{
	return block->view.length && block->protection == READ_WRITE;
}

static void store_here(struct endpoint *ep, void *arg)
{
	const struct span *span = arg;

	memcpy(pointer(span->addr), world.board->bytes[0], span->length);
}

void store(struct side *side, struct block *block, uint32_t offset, uint32_t length)
{
	const struct view view = subview(&block->view, offset, length);
	struct span span = { .addr = view.addr, .length = length };

	note(side, "store %u bytes at %#x of block %d", length, offset, INDEX(side, blocks, block));
	fill_at_random(world.board->bytes[0], length);
	write_view(&view, world.board->bytes[0]);
	run_in(side, store_here, span);
}

/* Fails if the program no longer maps those pages, or may not write them. */
bool overwrite(struct side *side, const struct view *view)
{
	uint32_t offset;

	for (EACH(block, side->blocks)) {
		if (is_plain(block) && locate(&block->view, view, &offset)) {
			store(side, block, offset, view->length);
			return true;
		}
	}
	return false;
}

bool step_store(struct side *side)
{
	const struct block *block = pick_if(side->blocks, is_plain(it));
	struct view view;
	uint32_t length;

	if (!block)
		return false;
	length = chance(30) ? block->view.length : pick_length(block->view.length);
	view = subview(&block->view, pick(block->view.length - length + 1), length);
	return !is_claimed(side, &view) && overwrite(side, &view);
}
