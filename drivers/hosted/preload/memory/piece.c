// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/preload/memory/piece.h"

#include "drivers/hosted/preload/memory/base.h"
#include "drivers/hosted/preload/memory/sys.h"
#include "util/atomic.h"

struct shca_pieces shca_pieces;

static uint64_t next_offset;
static bool have_existed;

bool shca_pieces_exist(void)
{
	return shca_load(&shca_pieces.count);
}

bool shca_pieces_have_existed(void)
{
	return shca_load(&have_existed);
}

bool shca_piece_available(void)
{
	return shca_pieces.count < SHCA_MAX_PIECES && next_offset < SHCA_PAGE_FILE_SIZE;
}

struct shca_piece *shca_piece_create(uintptr_t home, size_t length)
{
	struct shca_piece *piece = &shca_pieces.at[shca_pieces.count];
	uintptr_t parked = shca_piece_available() && length <= SHCA_PIECE_SLOT / 2 ?
				   shca_memory_reserve(home, length) :
				   0;

	if (!parked)
		return NULL;
	*piece = (struct shca_piece){
		.offset = next_offset, .home = home, .parked = parked, .length = length
	};
	next_offset += SHCA_PIECE_SLOT;
	shca_store(&have_existed, true);
	shca_store(&shca_pieces.count, shca_pieces.count + 1);
	return piece;
}

void shca_piece_destroy(struct shca_piece *piece)
{
	*piece = shca_pieces.at[shca_pieces.count - 1];
	shca_store(&shca_pieces.count, shca_pieces.count - 1);
}

struct shca_piece *shca_piece_at(uint64_t offset)
{
	shca_for_each_piece(piece)
		if (offset - piece->offset < SHCA_PIECE_SLOT)
			return piece;
	return NULL;
}

struct shca_piece *shca_piece_of(const struct shca_vma *vma)
{
	struct shca_piece *piece =
		vma->kind == SHCA_VMA_PAGE_FILE ? shca_piece_at(vma->offset) : NULL;

	return piece && vma->start - piece->home == vma->offset - piece->offset &&
			       vma->end <= piece->home + piece->length ?
		       piece :
		       NULL;
}

bool shca_pieces_overlap(uintptr_t start, uintptr_t end)
{
	shca_for_each_piece(piece)
		if (piece->home < end && start < piece->home + piece->length)
			return true;
	return false;
}

uintptr_t shca_parked_addr(const struct shca_vma *live)
{
	const struct shca_piece *piece = shca_piece_at(live->offset);

	return piece->parked + (live->offset - piece->offset);
}

static int add_by_parked(struct shca_vmas *list, const struct shca_vma *live)
{
	static struct shca_vmas parked_vmas;
	uintptr_t parked = shca_parked_addr(live), distance = live->start - parked;
	int err = shca_maps_read(parked, parked + shca_vma_length(live), &parked_vmas);

	for (size_t i = 0; !err && i < parked_vmas.count; i++) {
		struct shca_vma part = shca_vma_clip(live, parked_vmas.at[i].start + distance,
						     parked_vmas.at[i].end + distance);

		err = shca_vmas_add(list, &part);
	}
	return err;
}

int shca_pieces_list_live(uintptr_t start, uintptr_t end, struct shca_vmas *list)
{
	static struct shca_vmas all;
	int err;

	list->count = 0;
	if (!shca_pieces_overlap(start, end))
		return 0;
	err = shca_maps_read(start, end, &all);
	for (size_t i = 0; !err && i < all.count; i++)
		if (shca_piece_of(&all.at[i]))
			err = add_by_parked(list, &all.at[i]);
	return err;
}

bool shca_fill_parked(const struct shca_vma *live)
{
	size_t length = shca_vma_length(live);
	uintptr_t alias;
	bool readable;

	/* Private pages have no alias, and their mapping is about to be replaced. */
	if (live->prot & PROT_READ ||
	    (!live->shared && !shca_sys(mprotect, live->start, length, (long)PROT_READ))) {

		shca_copy_pages(shca_parked_addr(live), live->start, length);
		return true;
	}
	alias = shca_memory_reserve(live->start, length);
	if (!alias)
		return false;
	readable = shca_sys_alias(live->start, length, alias) &&
		   !shca_sys(mprotect, alias, length, (long)PROT_READ);
	if (readable)
		shca_copy_pages(shca_parked_addr(live), alias, length);
	shca_sys(munmap, alias, length);
	return readable;
}

bool shca_unpark(const struct shca_vma *live)
{
	uintptr_t parked = shca_parked_addr(live);
	size_t length = shca_vma_length(live);
	bool locked = shca_vma_is_locked(live);

	if (live->prot != SHCA_PROT_RW)
		shca_sys(mprotect, parked, length, (long)live->prot);
	if (!shca_sys_relocate(parked, length, live->start)) {
		shca_sys(mprotect, parked, length, (long)SHCA_PROT_RW);
		return false;
	}
	if (locked)
		shca_sys(mlock, live->start, length);
	return true;
}

void shca_pieces_forget(void)
{
	shca_pieces.count = 0;
	next_offset = 0;
}
