// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/preload/memory/hold.h"

#include <string.h>
#include <sys/param.h>
#include <sys/queue.h>

#include "drivers/hosted/preload/memory/copied.h"
#include "drivers/hosted/preload/memory/lifetimes.h"
#include "drivers/hosted/preload/memory/lock.h"
#include "drivers/hosted/preload/memory/memory.h"
#include "drivers/hosted/preload/memory/move.h"
#include "drivers/hosted/preload/memory/page_file.h"
#include "drivers/hosted/preload/memory/piece.h"
#include "drivers/hosted/preload/memory/policy.h"
#include "drivers/hosted/preload/memory/pool.h"
#include "drivers/hosted/preload/memory/restore.h"
#include "drivers/hosted/preload/memory/sys.h"

#define ANY_LENGTH SHCA_PIECE_SLOT
#define RIPE_MS 100
/* Stopping the peers ends all their links, so the pause between two stops keeps doubling. */
#define LONGEST_PAUSE_MS 60000

struct shca_hold {
	LIST_ENTRY(shca_hold) link;
	TAILQ_ENTRY(shca_hold) in_unripe; /* while its reason is SHCA_COPY_SHORT_LIVED */
	uintptr_t addr;
	size_t length;
	uint64_t taken_ms;
	unsigned int generation;
	enum shca_copy_reason reason;
	bool has_news;
	size_t count;
	struct shca_extent *extents;
};

static LIST_HEAD(, shca_hold) holds;
static TAILQ_HEAD(, shca_hold) unripe = TAILQ_HEAD_INITIALIZER(unripe);
static unsigned int generation;
static bool unshared;

/* They are read without the lock. The first is 0 while no hold is unripe. */
static _Atomic uint64_t first_ripe_ms, next_stop_ms;
static uint64_t pause_ms = RIPE_MS;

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

static void note_first_ripe(void)
{
	first_ripe_ms = TAILQ_EMPTY(&unripe) ? 0 : TAILQ_FIRST(&unripe)->taken_ms + RIPE_MS;
}

static void set_reason(struct shca_hold *hold, enum shca_copy_reason reason)
{
	if (hold->reason == SHCA_COPY_SHORT_LIVED)
		TAILQ_REMOVE(&unripe, hold, in_unripe);
	if (reason == SHCA_COPY_SHORT_LIVED)
		TAILQ_INSERT_TAIL(&unripe, hold, in_unripe);
	hold->reason = reason;
	note_first_ripe();
}

static void free_extents(struct shca_hold *hold)
{
	shca_memory_free(hold->extents, hold->count * sizeof(*hold->extents));
	hold->extents = NULL;
	hold->count = 0;
}

/* Moves what may be moved of a hold whose copied pages are not counted. */
static bool lay_out(struct shca_hold *hold, bool short_lived)
{
	static struct shca_layout layout;
	struct shca_extent *extents = NULL;

	layout.count = 0;
	layout.reason = unshared ? SHCA_COPY_FORKED : SHCA_COPY_NONE;
	if (hold->length && !unshared)
		shca_move_range(hold->addr, hold->length, short_lived, &layout);
	if (layout.count) {
		extents = shca_memory_alloc(layout.count * sizeof(*extents));
		if (!extents)
			return false;
	}
	for (size_t i = 0; i < layout.count; i++) {
		extents[i] = layout.extents[i];
		shca_piece_at(extents[i].offset)->holds++;
	}
	for (size_t i = 0; i < hold->count; i++)
		shca_piece_at(hold->extents[i].offset)->holds--;
	free_extents(hold);
	hold->extents = extents;
	hold->count = layout.count;
	set_reason(hold, layout.reason);
	return true;
}

static struct shca_hold *take(uintptr_t addr, size_t length)
{
	struct shca_hold *hold;

	if (shca_copied_reserve(shca_page_down(addr), end_of(addr, length)))
		return NULL;
	hold = shca_memory_alloc(sizeof(*hold));
	if (!hold)
		return NULL;
	*hold = (struct shca_hold){
		.addr = addr,
		.length = length,
		.taken_ms = shca_memory_clock_ms(),
		.generation = generation,
	};
	if (!lay_out(hold, shca_lifetimes_expect_short(addr, length))) {
		shca_memory_free(hold, sizeof(*hold));
		return NULL;
	}
	/* A life starts when the move is over. */
	if (hold->count)
		hold->taken_ms = shca_memory_clock_ms();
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
		shca_lifetimes_note(hold->addr, hold->length, hold->taken_ms);
	set_reason(hold, SHCA_COPY_NONE);
	count_copied(hold, -1);
	if (drop_pieces(hold))
		shca_restore_pieces();
	else
		shca_restore_leftovers();
	free_extents(hold);
	shca_memory_free(hold, sizeof(*hold));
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

bool shca_memory_may_ripen(bool connecting)
{
	uint64_t first = first_ripe_ms;

	return first && shca_memory_clock_ms() >= MAX(next_stop_ms, connecting ? 0 : first);
}

bool shca_memory_begin_ripening(void)
{
	enum shca_copy_reason obstacle;
	bool worth_a_stop;

	shca_memory_lock();
	obstacle = unshared ? SHCA_COPY_FORKED : shca_policy_obstacle(ANY_LENGTH, false);
	while (obstacle && !TAILQ_EMPTY(&unripe))
		set_reason(TAILQ_FIRST(&unripe), obstacle);
	worth_a_stop = !TAILQ_EMPTY(&unripe);
	if (worth_a_stop) {
		next_stop_ms = shca_memory_clock_ms() + pause_ms;
		pause_ms = MIN(2 * pause_ms, LONGEST_PAUSE_MS);
	}
	shca_memory_unlock();
	return worth_a_stop;
}

void shca_memory_ripen(void)
{
	struct shca_hold *hold;

	shca_memory_lock();
	/* All at first, or those that overlap would keep each other's pages where they are. */
	TAILQ_FOREACH(hold, &unripe, in_unripe)
	count_copied(hold, -1);
	while ((hold = TAILQ_FIRST(&unripe))) {
		hold->has_news = lay_out(hold, false);
		if (!hold->has_news)
			set_reason(hold, SHCA_COPY_RESOURCES);
		count_copied(hold, 1);
	}
	shca_memory_unlock();
}

bool shca_hold_take_news(struct shca_hold *hold)
{
	bool had = hold->has_news;

	hold->has_news = false;
	return had;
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
		free_extents(hold);
		set_reason(hold, SHCA_COPY_FORKED);
		count_copied(hold, 1);
	}
}

void shca_holds_forget(void)
{
	LIST_INIT(&holds);
	TAILQ_INIT(&unripe);
	note_first_ripe();
	generation++;
	unshared = false;
	shca_copied_forget();
	shca_pieces_forget();
	shca_page_file_forget();
}
