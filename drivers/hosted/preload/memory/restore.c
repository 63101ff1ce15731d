// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/preload/memory/restore.h"

#include "drivers/hosted/preload/memory/page_file.h"
#include "drivers/hosted/preload/memory/part.h"
#include "drivers/hosted/preload/memory/piece.h"
#include "drivers/hosted/preload/memory/stacks.h"
#include "drivers/hosted/preload/memory/sys.h"
#include "drivers/hosted/preload/memory/writers.h"

#define RETRY_MS 100

uintptr_t shca_restore_live(const struct shca_vma *live)
{
	for (uintptr_t start = live->start; start < live->end; start += SHCA_MOVE_STEP) {
		struct shca_vma step = shca_vma_clip(live, start, start + SHCA_MOVE_STEP);

		if (!shca_shell_fill(&step) || !shca_shell_bring_home(&step))
			return start;
		shca_page_file_punch(step.offset, shca_vma_length(&step));
		shca_piece_at(step.offset)->live -= shca_vma_length(&step);
	}
	return live->end;
}

/*
 * Frees the pages that the program gave up while a region had them. If more are missing than we
 * know of, a call that we did not see may have moved them, and they must stay.
 */
static void trim(struct shca_piece *piece, const struct shca_vmas *list)
{
	uint64_t from = piece->offset;
	size_t found = 0;

	shca_for_each_vma(live, list)
		if (shca_piece_of(live) == piece)
			found += shca_vma_length(live);
	piece->trimmed = true;
	if (found != piece->live) {
		piece->live = found;
		return;
	}
	shca_for_each_vma(live, list) {
		if (shca_piece_of(live) != piece)
			continue;
		if (from < live->offset)
			shca_page_file_punch(from, live->offset - from);
		from = live->offset + shca_vma_length(live);
	}
	if (from < piece->offset + piece->length)
		shca_page_file_punch(from, piece->offset + piece->length - from);
}

static bool may_go_back(const struct shca_vma *live)
{
	return shca_parts_find_copied(live->start, live->end, true) == live->end &&
	       !shca_running_on(live->start, live->end);
}

static void restore_piece(struct shca_piece *piece, bool alone)
{
	static struct shca_vmas list;

	if (shca_pieces_list_live(piece->home, piece->home + piece->length, &list))
		return;
	if (!piece->trimmed)
		trim(piece, &list);
	shca_for_each_vma(live, &list)
		if (alone && shca_piece_of(live) == piece && may_go_back(live))
			shca_restore_live(live);
}

void shca_restore_pieces(bool now)
{
	static uint64_t last_attempt_ms;
	bool alone = false, asked = false;

	if (!shca_pieces.count || (!now && shca_memory_clock_ms() - last_attempt_ms < RETRY_MS))
		return;
	/* Backwards, since destroying a piece puts the last one in its place. */
	for (size_t i = shca_pieces.count; i--;) {
		struct shca_piece *piece = &shca_pieces.at[i];

		if (piece->parts)
			continue;
		if (piece->live && !asked) {
			alone = !shca_has_threads() && !shca_may_be_pinned(false);
			asked = true;
		}
		if (!piece->trimmed || (piece->live && alone))
			restore_piece(piece, alone);
		if (piece->trimmed && !piece->live)
			shca_piece_destroy(piece);
	}
	last_attempt_ms = shca_memory_clock_ms();
}
