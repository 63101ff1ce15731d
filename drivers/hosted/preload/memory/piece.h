/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A piece is a run of pages that moved together. It has a slot of the page file to itself, never
 * used before or again, so a mapping that mremap() grows finds zeroes, and a file offset names its
 * piece wherever the pages have gone. Needs the lock.
 */
#ifndef SHCA_MEMORY_PIECE_H
#define SHCA_MEMORY_PIECE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "drivers/hosted/preload/memory/maps.h"

#define SHCA_PIECE_SLOT ((uint64_t)1 << 40)

/* Each piece adds up to two mappings, and every move reads through them all. */
#define SHCA_MAX_PIECES 512

struct shca_piece {
	uint64_t offset;
	uintptr_t home; /* where the pages were when they moved */
	size_t length;
	size_t holds;
	/* The program's own SHCA_VM_NORESERVE and SHCA_VM_DONTFORK. Moved pages have both anyway.
	 */
	unsigned int own_flags;
	bool mixed; /* may hold data that is not registered, such as libc's */
	bool due; /* its last hold has just gone */
	bool backs_private; /* a private mapping still reads from the slot */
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

/* Frees the slot's memory. The last piece takes the place of this one. */
void shca_piece_destroy(struct shca_piece *piece);

struct shca_piece *shca_piece_at(uint64_t offset);

/* The piece of a mapping whose flags are known, or NULL if it is not moved pages. */
struct shca_piece *shca_piece_of(const struct shca_mapping *mapping);

bool shca_piece_overlaps(const struct shca_piece *piece, uintptr_t start, uintptr_t end);

/* The flags that a moved mapping would have if it had never moved. */
unsigned int shca_piece_private_flags(const struct shca_piece *piece,
				      const struct shca_mapping *mapping);

/* From now on, private mappings of a page file may exist. */
void shca_pieces_note_former(void);

/* Whether any of the program's memory may be backed by a page file. Needs no lock. */
bool shca_pieces_in_use(void);

void shca_pieces_forget(void);

#endif
