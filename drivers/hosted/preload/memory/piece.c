// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/preload/memory/piece.h"

#include <stdatomic.h>

#include "drivers/hosted/preload/memory/page_file.h"

struct shca_pieces shca_pieces;

static uint64_t next_offset;
static bool has_former;
static atomic_bool in_use;

static void publish_use(void)
{
	atomic_store_explicit(&in_use, shca_pieces.count || has_former, memory_order_relaxed);
}

bool shca_pieces_in_use(void)
{
	return atomic_load_explicit(&in_use, memory_order_relaxed);
}

void shca_pieces_note_former(void)
{
	has_former = true;
	publish_use();
}

bool shca_piece_available(void)
{
	return shca_pieces.count < SHCA_MAX_PIECES && next_offset < SHCA_PAGE_FILE_SIZE;
}

struct shca_piece *shca_piece_create(uintptr_t home, size_t length)
{
	struct shca_piece *piece;

	if (!shca_piece_available() || length > SHCA_PIECE_SLOT / 2)
		return NULL;
	piece = &shca_pieces.at[shca_pieces.count++];
	*piece = (struct shca_piece){ .offset = next_offset, .home = home, .length = length };
	next_offset += SHCA_PIECE_SLOT;
	publish_use();
	return piece;
}

void shca_piece_destroy(struct shca_piece *piece)
{
	if (!piece->backs_private)
		shca_page_file_punch(piece->offset, SHCA_PIECE_SLOT);
	*piece = shca_pieces.at[--shca_pieces.count];
	publish_use();
}

struct shca_piece *shca_piece_at(uint64_t offset)
{
	shca_for_each_piece(piece)
		if (offset - piece->offset < SHCA_PIECE_SLOT)
			return piece;
	return NULL;
}

struct shca_piece *shca_piece_of(const struct shca_mapping *mapping)
{
	return shca_mapping_is_moved(mapping) ? shca_piece_at(mapping->offset) : NULL;
}

bool shca_piece_overlaps(const struct shca_piece *piece, uintptr_t start, uintptr_t end)
{
	return piece->home < end && start < piece->home + piece->length;
}

unsigned int shca_piece_private_flags(const struct shca_piece *piece,
				      const struct shca_mapping *mapping)
{
	return mapping->flags & (piece->own_flags | ~(SHCA_VM_NORESERVE | SHCA_VM_DONTFORK));
}

void shca_pieces_forget(void)
{
	shca_pieces.count = 0;
	next_offset = 0;
	publish_use();
}
