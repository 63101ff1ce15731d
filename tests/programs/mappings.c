// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Blocks that the program maps by itself, and the calls that change which pages it sees. */
#include <inttypes.h>

#include "tests/programs/steps.h"

struct change {
	uint64_t addr;
	uint32_t length;
	uint32_t new_length;
	int how; /* flags, advice or protection */
};

static void mmap_here(struct endpoint *ep, void *arg)
{
	struct change *change = arg;
	void *bytes = mmap(pointer(change->addr), change->length, READ_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | change->how, -1, 0);

	require(bytes != MAP_FAILED, "mmap: %s", strerror(errno));
	change->addr = (uintptr_t)bytes;
}

static void munmap_here(struct endpoint *ep, void *arg)
{
	const struct change *change = arg;

	assert_ok(munmap(pointer(change->addr), change->length));
}

static void mremap_here(struct endpoint *ep, void *arg)
{
	struct change *change = arg;
	struct change place = { .length = change->new_length };
	void *bytes;

	if (change->how & MREMAP_FIXED)
		mmap_here(ep, &place);
	bytes = mremap(pointer(change->addr), change->length, change->new_length, change->how,
		       pointer(place.addr));
	require(bytes != MAP_FAILED, "mremap: %s", strerror(errno));
	change->addr = (uintptr_t)bytes;
}

static void madvise_here(struct endpoint *ep, void *arg)
{
	const struct change *change = arg;

	require(!madvise(pointer(change->addr), change->length, change->how), "madvise: %s",
		strerror(errno));
}

static void mprotect_here(struct endpoint *ep, void *arg)
{
	const struct change *change = arg;

	assert_ok(mprotect(pointer(change->addr), change->length, change->how));
}

static uint32_t pick_size(void)
{
	return roundup(pick_length(MAX_LENGTH - 4 * PAGE), PAGE) + pick(5) * PAGE;
}

/* All of the block's whole pages, or some. The length is 0 if it has none. */
static struct change pick_pages(const struct block *block)
{
	const uint64_t first = howmany(block->view.addr, PAGE),
		       end = (block->view.addr + block->view.length) / PAGE;
	const uint32_t all = end > first ? end - first : 0;
	const uint32_t count = !all || chance(50) ? all : 1 + pick(all);

	return (struct change){ .addr = (first + pick(all - count + 1)) * PAGE,
				.length = count * PAGE };
}

static void note_change(struct side *side, const char *call, const struct block *block,
			struct change change)
{
	note(side, "%s %#x bytes at %#x of block %d", call, change.length,
	     (uint32_t)(change.addr - block->view.addr), INDEX(side, blocks, block));
}

static void give_new_pages(struct block *block, struct change change)
{
	const uint32_t offset = change.addr - block->view.addr;

	const struct view new = new_view(change.addr, change.length);

	map_pages(&block->view, offset, &new);
}

static struct block *pick_mapping(struct side *side)
{
	return pick_if(side->blocks, it->view.length && it->is_mapping &&
					     !has_bystander(side, it) && !awaits_poll(&it->view));
}

/* An unused block's last address is a hint, so that new memory turns up under old regions. */
bool step_mmap(struct side *side)
{
	struct block *block = pick_if(side->blocks, !it->view.length);
	struct change change = { .length = pick_size() };

	if (!block)
		return false;
	change.addr = block->is_mapping ? block->view.addr : 0;
	note(side, "map block %d: %#x bytes", INDEX(side, blocks, block), change.length);
	run_in(side, mmap_here, change);
	note(side, "  at %#" PRIx64, change.addr);
	*block = (struct block){ new_view(change.addr, change.length), .is_mapping = true,
				 .protection = READ_WRITE };
	if (chance(80))
		store(side, block, 0, change.length);
	return true;
}

/* The whole block, its head or its tail. */
bool step_munmap(struct side *side)
{
	struct block *block = pick_mapping(side);
	struct change change;
	uint32_t rest;
	bool is_head;

	if (!block)
		return false;
	change = pick_pages(block);
	rest = block->view.length - change.length;
	is_head = rest && chance(50);
	change.addr = block->view.addr + (is_head ? 0 : rest);
	note_change(side, "munmap", block, change);
	run_in(side, munmap_here, change);
	give_new_pages(block, change);
	block->view = subview(&block->view, is_head ? change.length : 0, rest);
	return true;
}

bool step_map_fixed(struct side *side)
{
	struct block *block = pick_mapping(side);
	struct change change;

	if (!block)
		return false;
	change = pick_pages(block);
	change.how = MAP_FIXED;
	note_change(side, "map anew", block, change);
	run_in(side, mmap_here, change);
	give_new_pages(block, change);
	block->is_split = change.length != block->view.length;
	return true;
}

/* The pages move with the mapping, so a region reaches them at their new address. */
bool step_mremap(struct side *side)
{
	struct block *block = pick_mapping(side);
	struct change change = { .new_length = pick_size() };
	struct view kept;

	if (!block || block->is_split)
		return false;
	change.addr = block->view.addr;
	change.length = block->view.length;
	change.how = MREMAP_MAYMOVE | one_of(0, 0, MREMAP_FIXED);
	note(side, "mremap block %d to %#x bytes, with flags %d", INDEX(side, blocks, block),
	     change.new_length, change.how);
	run_in(side, mremap_here, change);
	note(side, "  at %#" PRIx64, change.addr);

	kept = subview(&block->view, 0, MIN(change.length, change.new_length));

	block->view = new_view(change.addr, change.new_length);
	map_pages(&block->view, 0, &kept);
	return true;
}

bool step_madvise(struct side *side)
{
	struct block *block = pick_if(side->blocks, it->view.length && !has_bystander(side, it) &&
							    !awaits_poll(&it->view));
	struct change change;

	if (!block)
		return false;
	change = pick_pages(block);
	if (!change.length)
		return false;
	change.how = block->is_mapping && chance(25) ? MADV_DONTDUMP : MADV_DONTNEED;
	note_change(side, change.how == MADV_DONTNEED ? "discard" : "keep from dumps", block,
		    change);
	run_in(side, madvise_here, change);
	if (change.how == MADV_DONTNEED)
		give_new_pages(block, change);
	else
		block->is_split |= change.length != block->view.length;
	return true;
}

/* Protection binds the program, and not the adapter. */
bool step_mprotect(struct side *side)
{
	struct block *block = pick_if(side->blocks, it->view.length && !is_plain(it));
	struct change change;

	if (block) {
		change = (struct change){ block->view.addr, block->view.length, .how = READ_WRITE };
		note_change(side, "unprotect", block, change);
	} else {
		block = pick_mapping(side);
		if (!block)
			return false;
		change = pick_pages(block);
		change.how = one_of(PROT_READ, PROT_READ, PROT_NONE);
		note_change(side, change.how ? "make read-only" : "make inaccessible", block,
			    change);
	}
	run_in(side, mprotect_here, change);
	block->protection = change.how;
	block->is_split = true;
	return true;
}
