/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A piece is a run of pages that moved together, into a slot of the page file that is never used
 * before or again. The mapping that they came from is parked elsewhere, empty. It has all that
 * the program has set for them, and merges with its neighbours when it comes home.
 *
 * A piece never leaves its home, but the program may give up any of it. What is left is "live".
 * Needs the lock.
 */
#ifndef SHCA_PRELOAD_MEMORY_PIECE_H
#define SHCA_PRELOAD_MEMORY_PIECE_H

#include "drivers/hosted/preload/memory/maps.h"

#define SHCA_PIECE_SLOT ((uint64_t)1 << 40)

/* Each piece adds up to three mappings, and every move reads through them all. */
#define SHCA_MAX_PIECES 512

struct shca_piece {
	uint64_t offset;
	uintptr_t home, parked;
	size_t length;
	size_t live; /* in bytes, as far as we have seen the program's calls */
	size_t parts;
};

struct shca_pieces {
	struct shca_piece at[SHCA_MAX_PIECES];
	size_t count;
};

extern struct shca_pieces shca_pieces;

#define shca_for_each_piece(piece)                      \
	for (struct shca_piece *piece = shca_pieces.at; \
	     piece < shca_pieces.at + shca_pieces.count; piece++)

bool shca_piece_available(void);
struct shca_piece *shca_piece_create(uintptr_t home, size_t length);

/* The last piece takes the place of this one. */
void shca_piece_destroy(struct shca_piece *piece);

struct shca_piece *shca_piece_at(uint64_t offset);

/* NULL unless the mapping is live. The provider maps the file too, for a QP to its own process. */
struct shca_piece *shca_piece_of(const struct shca_vma *vma);

bool shca_pieces_overlap(uintptr_t start, uintptr_t end);

/* Lists the live mappings in a range, cut where their parked mappings end too. */
int shca_pieces_list_live(uintptr_t start, uintptr_t end, struct shca_vmas *list);

/* The rest take an entry of such a list. */
uintptr_t shca_parked_addr(const struct shca_vma *live);

/* Copies the pages into their parked mapping. */
bool shca_fill_parked(const struct shca_vma *live);

/* Puts the parked mapping in place of the pages, with their protection. */
bool shca_unpark(const struct shca_vma *live);

/* Needs no lock. */
bool shca_pieces_exist(void);
bool shca_pieces_have_existed(void); /* here or in an ancestor */

void shca_pieces_forget(void);

#endif
