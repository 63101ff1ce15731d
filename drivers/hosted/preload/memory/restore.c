// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/preload/memory/migrate.h"

#include <limits.h>
#include <linux/futex.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "drivers/hosted/preload/memory/base.h"
#include "drivers/hosted/preload/memory/part.h"
#include "drivers/hosted/preload/memory/piece.h"
#include "drivers/hosted/preload/memory/sys.h"

#define RETRY_MS 100

uintptr_t shca_restore_live(const struct shca_vma *live)
{
	for (uintptr_t start = live->start; start < live->end; start += SHCA_MOVE_STEP) {
		struct shca_vma step = shca_vma_clip(live, start, start + SHCA_MOVE_STEP);

		if (!shca_fill_parked(&step) || !shca_unpark(&step))
			return start;
		shca_page_file_punch(step.offset, shca_vma_length(&step));
		shca_piece_at(step.offset)->live -= shca_vma_length(&step);
	}
	return live->end;
}

static struct shca_vmas privatized;

/* "NUMBER FIRST-ARGUMENT ...". A futex's key was the file's, so its waiter must look again. */
static int wake_if_waiting(const char *line, void *unused)
{
	uintptr_t word = strtoul(line + strcspn(line, " "), NULL, 16), page = shca_page_down(word);
	const struct shca_vma *vma = shca_vmas_find(&privatized, word);
	uintptr_t alias = !vma ? 0 :
				 shca_sys_mmap(0, shca_page_size(), SHCA_PROT_RW, MAP_SHARED,
					       shca_page_file(), vma->offset + (page - vma->start));

	if (alias) {
		shca_sys(futex, alias + (word - page), (long)FUTEX_WAKE, (long)INT_MAX);
		shca_sys(munmap, alias, shca_page_size());
	}
	return 0;
}

static int wake_thread(int thread, void *unused)
{
	char path[48];

	snprintf(path, sizeof(path), "/proc/self/task/%d/syscall", thread);
	shca_proc_each_line(path, wake_if_waiting, NULL);
	return 0;
}

static void privatize(const struct shca_vma *live)
{
	bool locked = shca_vma_is_locked(live);

	if (shca_vmas_add(&privatized, live))
		return;
	if (!shca_sys_mmap(live->start, shca_vma_length(live), live->prot,
			   MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE | (locked ? MAP_LOCKED : 0),
			   shca_page_file(), live->offset))
		privatized.count--;
}

/* Once the mapping has copies of its own, the file's pages can go. */
static void leave_file(const struct shca_vma *live)
{
	for (uintptr_t start = live->start; start < live->end; start += SHCA_MOVE_STEP) {
		struct shca_vma step = shca_vma_clip(live, start, start + SHCA_MOVE_STEP);

		if (!shca_sys(madvise, start, shca_vma_length(&step), MADV_POPULATE_WRITE))
			shca_page_file_punch(step.offset, shca_vma_length(&step));
	}
}

/* A process that is not dumpable cannot see what its threads wait for. */
static bool may_privatize(void)
{
	return !shca_proc_each_line(SHCA_PROC "syscall", wake_if_waiting, NULL) &&
	       !shca_may_be_pinned(true);
}

void shca_restore_privacy(void)
{
	static struct shca_vmas list;

	privatized.count = 0;
	if (shca_page_file() < 0 || shca_pieces_list_live(0, UINTPTR_MAX, &list))
		return;
	shca_for_each_vma(live, &list) {
		uintptr_t start = live->start, end;

		if (!live->shared || !(live->prot & PROT_WRITE))
			continue;
		for (; (end = shca_parts_find_gap(&start, live->end)) > start; start = end) {
			struct shca_vma gap = shca_vma_clip(live, start, end);

			if (!privatized.count && !may_privatize())
				return;
			privatize(&gap);
		}
	}
	if (privatized.count)
		shca_proc_each_number("/proc/self/task", wake_thread, NULL);
	shca_for_each_vma(live, &privatized)
		leave_file(live);
}

/* A call that we did not see has taken it away, and may have moved it. */
static void write_off(struct shca_piece *piece)
{
	static struct shca_vmas all;

	piece->live = 0;
	if (shca_maps_read(0, UINTPTR_MAX, &all))
		return;
	shca_for_each_vma(vma, &all)
		if (vma->kind == SHCA_VMA_PAGE_FILE && shca_piece_at(vma->offset) == piece)
			return;
	shca_page_file_punch(piece->offset, piece->length);
}

static bool may_go_back(const struct shca_vma *live)
{
	return shca_parts_find_copied(live->start, live->end, true) == live->end &&
	       !shca_running_on(live->start, live->end);
}

static void restore_piece(struct shca_piece *piece)
{
	static struct shca_vmas list;
	bool found = false;

	if (shca_pieces_list_live(piece->home, piece->home + piece->length, &list))
		return;
	shca_for_each_vma(live, &list) {
		if (shca_piece_of(live) != piece)
			continue;
		found = true;
		if (may_go_back(live))
			shca_restore_live(live);
	}
	if (!found)
		write_off(piece);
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
		if (piece->live && alone)
			restore_piece(piece);
		if (!piece->live)
			shca_piece_destroy(piece);
	}
	last_attempt_ms = shca_memory_clock_ms();
}
