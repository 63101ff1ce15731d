// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A process copies its blocks to the board, and they are compared there. */
#include <inttypes.h>

#include "tests/programs/steps.h"

struct sight readable_blocks(const struct block *blocks)
{
	struct sight sight;

	for (int i = 0; i < BLOCKS; i++) {
		sight.addr[i] = blocks[i].view.addr;
		sight.length[i] = blocks[i].protection & PROT_READ ? blocks[i].view.length : 0;
	}
	return sight;
}

void show_blocks(struct endpoint *ep, void *arg)
{
	const struct sight *sight = arg;

	for (int i = 0; i < BLOCKS; i++)
		if (sight->length[i])
			memcpy(world.board->bytes[i], pointer(sight->addr[i]), sight->length[i]);
}

void compare_shown(const char *owner, const struct block *blocks, bool may_arrive)
{
	const struct sight sight = readable_blocks(blocks);
	struct mismatch wrong;

	for (int i = 0; i < BLOCKS; i++) {
		const uint8_t *bytes = world.board->bytes[i];

		require(!sight.length[i] || observe(&blocks[i].view, bytes, may_arrive, &wrong),
			"byte %#x of block %d of %s, at %#" PRIx64 ", is %#x, not %#x",
			wrong.offset, i, owner, sight.addr[i] + wrong.offset, bytes[wrong.offset],
			wrong.expected);
	}
}

static void compare(struct side *side, bool may_arrive)
{
	struct sight sight = readable_blocks(side->blocks);

	run_in(side, show_blocks, sight);
	compare_shown(side->name, side->blocks, may_arrive);
}

void compare_memory(struct side *side)
{
	compare(side, true);
}

void expect_no_change(struct side *side)
{
	compare(side, false);
}
