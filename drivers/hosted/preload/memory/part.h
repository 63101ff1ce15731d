/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A part is a run of a umem's pages that are reached in one way. Parts are found by where their
 * pages are in the address space now, and those of different umems overlap. Ranges are whole pages.
 * Needs the lock.
 */
#ifndef SHCA_PRELOAD_MEMORY_PART_H
#define SHCA_PRELOAD_MEMORY_PART_H

#include <sys/queue.h>

#include "drivers/hosted/ipc/protocol.h"
#include "util/ranges.h"

enum shca_part_kind {
	/* Peers may write to these two at any moment, so their pages stay as they are. */
	SHCA_PART_COPIED,
	SHCA_PART_KEPT, /* the program has given it up, and it is in a mapping of our own */
	SHCA_PART_MAPPED,
	SHCA_PART_ABSENT, /* from the address space: only the page file has it, or nothing has */
};

struct shca_part {
	struct shca_range range; /* in the page file, if it is absent */
	struct shca_extent extent;
	enum shca_part_kind kind;
	struct shca_umem *umem;
	LIST_ENTRY(shca_part) in_umem;
	struct shca_part *next_taken;
};

LIST_HEAD(shca_parts, shca_part);

static inline uintptr_t shca_part_start(const struct shca_part *part)
{
	return part->range.first;
}

static inline bool shca_part_is_on_file(const struct shca_part *part)
{
	return !shca_extent_is_copied(&part->extent);
}

/* For pages that are where they were registered. Returns NULL if memory has run out. */
struct shca_part *shca_part_create(struct shca_umem *umem, struct shca_extent extent);

/*
 * Frees the pages too, if they were kept for it alone. Returns whether a piece lost its last part.
 */
bool shca_part_destroy(struct shca_part *part);

/* Any part in the range, or NULL. */
struct shca_part *shca_parts_find(uintptr_t start, uintptr_t end);

/* The first page that is, or is not, copied or kept; "end" if there is none. */
uintptr_t shca_parts_find_copied(uintptr_t start, uintptr_t end, bool copied);

/* Raises "start" to the first page without a part, and returns where those end. */
uintptr_t shca_parts_find_gap(uintptr_t *start, uintptr_t end);

/* Frees the pages of the page file in a range, which are not live, unless a part has them. */
void shca_parts_punch_around(uint64_t offset, uint64_t length);

/* Makes the address a boundary of every part around it. */
int shca_parts_split(uintptr_t at);

/* Gives a chain of the parts between two boundaries, which are not found until each is put back. */
struct shca_part *shca_parts_take(uintptr_t start, uintptr_t end);

/* For a taken part whose pages have become private again. */
void shca_part_leave_file(struct shca_part *part);

/* Puts a taken part back. */
void shca_part_put(struct shca_part *part, enum shca_part_kind kind, uintptr_t start);

/* Needs no lock. */
bool shca_parts_exist(void);

void shca_parts_forget(void);

#endif
