// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/preload/memory/restore.h"

#include "drivers/hosted/preload/memory/copied.h"
#include "drivers/hosted/preload/memory/maps.h"
#include "drivers/hosted/preload/memory/piece.h"
#include "drivers/hosted/preload/memory/private.h"
#include "drivers/hosted/preload/memory/stacks.h"
#include "drivers/hosted/preload/memory/sys.h"
#include "drivers/hosted/preload/memory/writers.h"

#define RETRY_MS 100
#define READINGS 3

static struct shca_mappings mappings, second_look;
static uint64_t last_attempt_ms;

static bool same_mapping(const struct shca_mapping *a, const struct shca_mapping *b)
{
	return a->start == b->start && a->end == b->end && a->prot == b->prot &&
	       a->kind == b->kind && (a->kind != SHCA_MAPPING_SHARED || a->offset == b->offset);
}

static bool readings_agree(void)
{
	if (mappings.count != second_look.count)
		return false;
	for (size_t i = 0; i < mappings.count; i++)
		if (!same_mapping(&mappings.at[i], &second_look.at[i]))
			return false;
	return true;
}

/*
 * One reading can miss a mapping that another thread is moving. Only two that agree show that what
 * is not listed is gone; "complete" says so.
 */
static int read_mappings(bool threads, bool *complete)
{
	*complete = false;
	for (int i = 0; i < READINGS && !*complete; i++) {
		int err = shca_maps_read_flags(0, UINTPTR_MAX, &mappings);

		if (err || !mappings.count)
			return err ?: -ENOENT;
		*complete = !threads ||
			    (!shca_maps_read(0, UINTPTR_MAX, &second_look) && readings_agree());
	}
	return 0;
}

/*
 * MAP_FIXED replaces whatever is there, and another thread may unmap memory that it owns at any
 * time. So with threads, only what has just been deregistered goes back, and only from its home.
 */
static bool is_at_rest(const struct shca_piece *piece, const struct shca_mapping *mapping)
{
	return piece->due && mapping->start - piece->home == mapping->offset - piece->offset &&
	       !shca_maps_read(mapping->start, mapping->end, &second_look) &&
	       second_look.count == 1 && same_mapping(mapping, &second_look.at[0]);
}

/* MREMAP_DONTUNMAP leaves the same pages in two places. */
static bool has_twin(const struct shca_mapping *mapping)
{
	shca_for_each_mapping(other, &mappings)
		if (other != mapping && shca_mapping_is_moved(other) &&
		    other->offset < mapping->offset + shca_mapping_length(mapping) &&
		    mapping->offset < other->offset + shca_mapping_length(other))
			return true;
	return false;
}

static bool send_back(struct shca_piece *piece, const struct shca_mapping *mapping, bool threads)
{
	unsigned int flags = shca_piece_private_flags(piece, mapping);
	bool punch = !has_twin(mapping), complete = true, done;

	if ((flags & SHCA_VM_UNKNOWN) ||
	    shca_copied_find(mapping->start, mapping->end, true) < mapping->end ||
	    (threads && !is_at_rest(piece, mapping)))
		return false;
	if (threads || shca_running_on(mapping->start, mapping->end))
		done = shca_private_atomically(mapping, flags, punch, &complete);
	else
		done = shca_private_in_place(mapping, flags, punch);
	if (!complete)
		piece->backs_private = true;
	if (done && (flags & SHCA_VM_LOCKED))
		shca_sys(mlock, mapping->start, shca_mapping_length(mapping));
	return done;
}

/* Returns whether no mapping of the piece is left. */
static bool restore_piece(struct shca_piece *piece, bool threads, bool pinned)
{
	bool gone = true;

	shca_for_each_mapping(mapping, &mappings)
		if (shca_mapping_is_moved(mapping) &&
		    mapping->offset - piece->offset < SHCA_PIECE_SLOT &&
		    (pinned || !send_back(piece, mapping, threads)))
			gone = false;
	return gone;
}

void shca_restore_pieces(void)
{
	bool threads = shca_has_threads(), complete;
	int err = read_mappings(threads, &complete);
	bool pinned = shca_may_be_pinned(threads);

	/* Backwards, since destroying a piece puts the last one in its place. */
	for (size_t i = shca_pieces.count; i--;) {
		struct shca_piece *piece = &shca_pieces.at[i];

		if (!err && !piece->holds && restore_piece(piece, threads, pinned) && complete)
			shca_piece_destroy(piece);
		else
			piece->due = false;
	}
	last_attempt_ms = shca_memory_clock_ms();
}

void shca_restore_leftovers(void)
{
	if (!shca_pieces.count || shca_memory_clock_ms() - last_attempt_ms < RETRY_MS)
		return;
	shca_for_each_piece(piece) {
		if (!piece->holds) {
			shca_restore_pieces();
			return;
		}
	}
}
