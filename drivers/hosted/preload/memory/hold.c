// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/preload/memory/hold.h"

#include <string.h>
#include <sys/param.h>

#include "drivers/hosted/preload/client/client.h"
#include "drivers/hosted/preload/memory/base.h"
#include "drivers/hosted/preload/memory/move.h"
#include "drivers/hosted/preload/memory/piece.h"
#include "drivers/hosted/preload/memory/sys.h"

#define DEFER_MS 100

/* A deferred move holds peers up, so the pause between two keeps doubling. */
#define LONGEST_PAUSE_MS 60000

static TAILQ_HEAD(, shca_hold) deferred = TAILQ_HEAD_INITIALIZER(deferred);
static struct shca_hold *suspended;
static unsigned int generation;

/* They are read without the lock. The first is 0 while no hold is deferred. */
static _Atomic uint64_t first_due_ms, next_move_ms;
static uint64_t pause_ms = DEFER_MS;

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

static void set_reason(struct shca_hold *hold, enum shca_copy_reason reason)
{
	if (hold->reason == SHCA_COPY_SHORT_LIVED)
		TAILQ_REMOVE(&deferred, hold, in_deferred);
	if (reason == SHCA_COPY_SHORT_LIVED)
		TAILQ_INSERT_TAIL(&deferred, hold, in_deferred);
	hold->reason = reason;
	first_due_ms = TAILQ_EMPTY(&deferred) ? 0 : TAILQ_FIRST(&deferred)->taken_ms + DEFER_MS;
}

/* Returns whether a piece has lost its last part. */
static bool destroy_parts(struct shca_hold *hold)
{
	bool freed_piece = false;

	while (!LIST_EMPTY(&hold->parts))
		freed_piece |= shca_part_destroy(LIST_FIRST(&hold->parts));
	return freed_piece;
}

static bool add_copied(struct shca_hold *hold, uintptr_t start, uintptr_t end)
{
	return start == end ||
	       shca_part_create(hold, (struct shca_extent){ start, end - start,
							    SHCA_EXTENT_COPIED | start });
}

/* Moves what may be moved of a hold that has no parts. NULL if memory has run out. */
static const struct shca_extent_list *lay_out(struct shca_hold *hold, bool short_lived)
{
	static struct shca_extent_list layout;
	uintptr_t start = shca_page_down(hold->addr);

	shca_move_range(hold->addr, hold->length, short_lived, &layout);
	set_reason(hold, layout.reason);
	for (const struct shca_extent *extent = layout.extents;
	     extent < layout.extents + layout.count; extent++) {
		if (!add_copied(hold, start, extent->addr) || !shca_part_create(hold, *extent))
			return NULL;
		start = extent->addr + extent->length;
	}
	return add_copied(hold, start, end_of(hold->addr, hold->length)) ? &layout : NULL;
}

static void release(struct shca_hold *hold)
{
	set_reason(hold, SHCA_COPY_NONE);
	shca_restore_pieces(destroy_parts(hold));
	shca_memory_free(hold->extents, hold->count * sizeof(*hold->extents));
	shca_memory_free(hold, sizeof(*hold));
}

static struct shca_hold *take(uintptr_t addr, size_t length, bool writable)
{
	struct shca_hold *hold = shca_memory_alloc(sizeof(*hold));
	const struct shca_extent_list *layout;

	if (!hold)
		return NULL;
	*hold = (struct shca_hold){
		.addr = addr,
		.length = length,
		.writable = writable,
		.taken_ms = shca_memory_clock_ms(),
		.generation = generation,
	};
	shca_maps_keep_open();
	layout = lay_out(hold, shca_lifetimes_expect_short(addr, length));
	if (layout && !layout->count)
		return hold;

	hold->extents = layout ? shca_memory_alloc(layout->count * sizeof(*hold->extents)) : NULL;
	if (!hold->extents) {
		release(hold);
		return NULL;
	}
	hold->count = layout->count;
	memcpy(hold->extents, layout->extents, hold->count * sizeof(*hold->extents));
	/* A life starts when the move is over. */
	hold->taken_ms = shca_memory_clock_ms();
	return hold;
}

int shca_memory_hold(uint64_t addr, uint64_t length, bool writable, struct shca_hold **hold)
{
	int saved_errno = errno;
	int err = shca_policy_is_valid() ? validate(addr, length, writable) : -EINVAL;

	if (!err) {
		struct shca_hold *taken;

		shca_memory_lock();
		taken = take(addr, length, writable);
		shca_memory_unlock();
		*hold = taken;
		err = taken ? 0 : -ENOMEM;
	}
	errno = saved_errno;
	return err;
}

void shca_hold_name(struct shca_hold *hold, struct shca_device *device, uint64_t id)
{
	hold->id = id;
	shca_store_release(&hold->device, device);
}

void shca_memory_release(struct shca_hold *hold)
{
	int saved_errno = errno;

	shca_memory_lock();
	if (hold->generation == generation) {
		if (hold->count || hold->reason == SHCA_COPY_SHORT_LIVED)
			shca_lifetimes_note(hold->addr, hold->length, hold->taken_ms);
		release(hold);
	}
	shca_memory_unlock();
	errno = saved_errno;
}

/* The region may have gone meanwhile, or the daemon, and then there is nobody to tell. */
static void tell(const struct shca_hold *hold, int code, const void *data, size_t size, int fd)
{
	const struct shca_message request = { .code = code,
					      .parts = { { (void *)data, size } },
					      .fd = fd };
	struct shca_device *device = shca_load_acquire(&hold->device);

	if (device)
		shca_device_insist(device, &request);
}

void shca_hold_suspend(struct shca_hold *hold)
{
	if (hold->suspended)
		return;
	hold->suspended = true;
	hold->next_suspended = suspended;
	suspended = hold;
	tell(hold, SHCA_REQ_SUSPEND, &hold->id, sizeof(hold->id), -1);
}

void shca_hold_report(const struct shca_part *part)
{
	const struct shca_moved moved = { part->hold->id, part->extent };

	tell(part->hold, SHCA_REQ_MOVED, &moved, sizeof(moved),
	     shca_part_is_on_file(part) ? shca_page_file() : -1);
}

void shca_hold_detach(struct shca_hold *hold)
{
	hold->detached = true;
	set_reason(hold, SHCA_COPY_DETACHED);
}

void shca_holds_resume(void)
{
	for (; suspended; suspended = suspended->next_suspended) {
		const struct shca_resume resume = { suspended->id, suspended->reason,
						    suspended->detached };

		suspended->suspended = false;
		tell(suspended, SHCA_REQ_RESUME, &resume, sizeof(resume), -1);
	}
}

static void move_deferred(void)
{
	enum shca_copy_reason obstacle = shca_policy_obstacle(false);
	struct shca_hold *hold;
	struct shca_part *part;

	while (obstacle && !TAILQ_EMPTY(&deferred))
		set_reason(TAILQ_FIRST(&deferred), obstacle);
	if (TAILQ_EMPTY(&deferred))
		return;
	next_move_ms = shca_memory_clock_ms() + pause_ms;
	pause_ms = MIN(2 * pause_ms, LONGEST_PAUSE_MS);

	/* All at first, or those that overlap would keep each other's pages where they are. */
	TAILQ_FOREACH(hold, &deferred, in_deferred) {
		shca_hold_suspend(hold);
		destroy_parts(hold);
	}
	/* Those parts have left room in the pool, and a page that lacks one is still copied. */
	while ((hold = TAILQ_FIRST(&deferred))) {
		lay_out(hold, false);
		LIST_FOREACH(part, &hold->parts, in_hold)
			if (shca_part_is_on_file(part))
				shca_hold_report(part);
	}
	shca_holds_resume();
}

void shca_memory_move_deferred(bool connecting)
{
	uint64_t first = first_due_ms;

	if (likely(!first) || shca_memory_clock_ms() < MAX(next_move_ms, connecting ? 0 : first) ||
	    !shca_descriptors_are_own())
		return;
	shca_memory_lock();
	move_deferred();
	shca_memory_unlock();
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

void shca_holds_forget(void)
{
	TAILQ_INIT(&deferred);
	first_due_ms = 0;
	generation++;
	shca_parts_forget();
	shca_pieces_forget();
	shca_page_file_forget();
	shca_maps_forget();
}
