// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/preload/memory/hold.h"

#include <string.h>
#include <sys/queue.h>

#include "drivers/hosted/preload/memory/copied.h"
#include "drivers/hosted/preload/memory/lock.h"
#include "drivers/hosted/preload/memory/memory.h"
#include "drivers/hosted/preload/memory/move.h"
#include "drivers/hosted/preload/memory/page_file.h"
#include "drivers/hosted/preload/memory/piece.h"
#include "drivers/hosted/preload/memory/policy.h"
#include "drivers/hosted/preload/memory/pool.h"
#include "drivers/hosted/preload/memory/restore.h"
#include "drivers/hosted/preload/memory/sys.h"

struct shca_hold {
	LIST_ENTRY(shca_hold) link;
	uintptr_t addr;
	size_t length;
	uint64_t taken_ms;
	size_t size; /* of this allocation */
	unsigned int generation;
	enum shca_copy_reason reason;
	size_t count;
	struct shca_extent extents[];
};

static LIST_HEAD(, shca_hold) holds;
static unsigned int generation;
static bool unshared;

static uintptr_t end_of(uintptr_t addr, size_t length)
{
	return length ? shca_page_up(addr + length) : shca_page_down(addr);
}

/* Faults the pages in, as pinning does, and fails where pinning would. */
static int validate(uint64_t addr, uint64_t length, bool writable)
{
	uintptr_t start = shca_page_down(addr);
	long err;

	if (addr + length < addr || end_of(addr, length) < start)
		return -EINVAL;
	do {
		err = shca_sys(madvise, start, end_of(addr, length) - start,
			       writable ? MADV_POPULATE_WRITE : MADV_POPULATE_READ);
	} while (err == -EINTR);
	return err ? -EFAULT : 0;
}

/* Counts the pages between the hold's extents. */
static void count_copied(const struct shca_hold *hold, int change)
{
	uintptr_t start = shca_page_down(hold->addr);

	for (size_t i = 0; i < hold->count; i++) {
		shca_copied_add(start, hold->extents[i].addr, change);
		start = hold->extents[i].addr + hold->extents[i].length;
	}
	shca_copied_add(start, end_of(hold->addr, hold->length), change);
}

static struct shca_hold *take(uintptr_t addr, size_t length)
{
	static struct shca_layout layout;
	struct shca_hold *hold;
	size_t size;

	if (shca_copied_reserve(shca_page_down(addr), end_of(addr, length)))
		return NULL;
	layout.count = 0;
	layout.reason = unshared ? SHCA_COPY_FORKED : SHCA_COPY_NONE;
	if (length && !unshared)
		shca_move_range(addr, length, &layout);
	size = sizeof(*hold) + layout.count * sizeof(*layout.extents);
	hold = shca_memory_alloc(size);
	if (!hold)
		return NULL;
	*hold = (struct shca_hold){
		.addr = addr,
		.length = length,
		.taken_ms = shca_memory_clock_ms(),
		.size = size,
		.generation = generation,
		.reason = layout.reason,
		.count = layout.count,
	};
	for (size_t i = 0; i < hold->count; i++) {
		hold->extents[i] = layout.extents[i];
		shca_piece_at(hold->extents[i].offset)->holds++;
	}
	count_copied(hold, 1);
	LIST_INSERT_HEAD(&holds, hold, link);
	return hold;
}

int shca_memory_hold(uint64_t addr, uint64_t length, bool writable, struct shca_hold **hold)
{
	int saved_errno = errno;
	int err = shca_policy_is_valid() ? validate(addr, length, writable) : -EINVAL;

	if (!err) {
		struct shca_hold *taken;

		shca_memory_lock();
		taken = take(addr, length);
		shca_memory_unlock();
		*hold = taken;
		err = taken ? 0 : -ENOMEM;
	}
	errno = saved_errno;
	return err;
}

/* Returns whether that was the last hold on any piece. */
static bool drop_pieces(const struct shca_hold *hold)
{
	bool any_due = false;

	for (size_t i = 0; i < hold->count; i++) {
		struct shca_piece *piece = shca_piece_at(hold->extents[i].offset);

		/* What the remaining holds do not cover is now free for any use. */
		if (hold->extents[i].length >= piece->length)
			piece->mixed = true;
		piece->due = !--piece->holds;
		any_due |= piece->due;
	}
	return any_due;
}

static void release(struct shca_hold *hold)
{
	LIST_REMOVE(hold, link);
	if (hold->count || hold->reason == SHCA_COPY_SHORT_LIVED)
		shca_policy_note_lifetime(hold->length, shca_memory_clock_ms() - hold->taken_ms);
	count_copied(hold, -1);
	if (drop_pieces(hold))
		shca_restore_pieces();
	else
		shca_restore_leftovers();
	shca_memory_free(hold, hold->size);
}

void shca_memory_release(struct shca_hold *hold)
{
	int saved_errno = errno;

	shca_memory_lock();
	if (hold->generation == generation)
		release(hold);
	shca_memory_unlock();
	errno = saved_errno;
}

size_t shca_hold_extents(const struct shca_hold *hold, const struct shca_extent **extents)
{
	*extents = hold->extents;
	return hold->count;
}

enum shca_copy_reason shca_hold_copy_reason(const struct shca_hold *hold)
{
	return hold->reason;
}

int shca_memory_file(void)
{
	int fd;

	shca_memory_lock();
	fd = shca_page_file();
	shca_memory_unlock();
	return fd;
}

void shca_holds_unshare(void)
{
	struct shca_hold *hold;

	unshared = true;
	shca_for_each_piece(piece) {
		piece->holds = 0;
		piece->due = true;
	}
	shca_restore_pieces();
	LIST_FOREACH(hold, &holds, link) {
		if (!hold->count)
			continue;
		count_copied(hold, -1);
		hold->count = 0;
		hold->reason = SHCA_COPY_FORKED;
		count_copied(hold, 1);
	}
}

void shca_holds_forget(void)
{
	LIST_INIT(&holds);
	generation++;
	unshared = false;
	shca_copied_forget();
	shca_pieces_forget();
	shca_page_file_forget();
}
