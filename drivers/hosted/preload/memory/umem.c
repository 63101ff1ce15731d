// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/preload/memory/umem.h"

#include <string.h>
#include <sys/param.h>

#include "drivers/hosted/preload/client/client.h"
#include "drivers/hosted/preload/memory/base.h"
#include "drivers/hosted/preload/memory/migrate.h"
#include "drivers/hosted/preload/memory/piece.h"
#include "drivers/hosted/preload/memory/shared.h"
#include "drivers/hosted/preload/memory/sys.h"

#define DEFER_MS 100

/* A deferred migration holds peers up, so the pause between two keeps doubling. */
#define LONGEST_PAUSE_MS 60000

static TAILQ_HEAD(, shca_umem) deferred = TAILQ_HEAD_INITIALIZER(deferred);
static struct shca_umem *suspended;
static unsigned int generation;

/* They are read without the lock. The first is 0 while no umem is deferred. */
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

static void set_reason(struct shca_umem *umem, enum shca_copy_reason reason)
{
	if (umem->reason == SHCA_COPY_SHORT_LIVED)
		TAILQ_REMOVE(&deferred, umem, in_deferred);
	if (reason == SHCA_COPY_SHORT_LIVED)
		TAILQ_INSERT_TAIL(&deferred, umem, in_deferred);
	umem->reason = reason;
	first_due_ms = TAILQ_EMPTY(&deferred) ? 0 : TAILQ_FIRST(&deferred)->taken_ms + DEFER_MS;
}

/* Returns whether a piece has lost its last part. */
static bool destroy_parts(struct shca_umem *umem)
{
	bool freed_piece = false;

	while (!LIST_EMPTY(&umem->parts))
		freed_piece |= shca_part_destroy(LIST_FIRST(&umem->parts));
	return freed_piece;
}

static bool add_copied(struct shca_umem *umem, uintptr_t start, uintptr_t end)
{
	return start == end ||
	       shca_part_create(umem, (struct shca_extent){ start, end - start,
							    SHCA_EXTENT_COPIED | start });
}

/* Moves what may be moved of a umem that has no parts. NULL if memory has run out. */
static const struct shca_extent_list *lay_out(struct shca_umem *umem, bool short_lived)
{
	static struct shca_extent_list list;
	uintptr_t start = shca_page_down(umem->addr);

	shca_migrate_range(umem->addr, umem->length, short_lived, &list);
	set_reason(umem, list.reason);
	umem->is_private = list.is_private;
	umem->has_shared = list.has_shared;
	for (const struct shca_extent *extent = list.extents; extent < list.extents + list.count;
	     extent++) {
		if (!add_copied(umem, start, extent->addr) || !shca_part_create(umem, *extent))
			return NULL;
		start = extent->addr + extent->length;
	}
	return add_copied(umem, start, end_of(umem->addr, umem->length)) ? &list : NULL;
}

static void release(struct shca_umem *umem)
{
	set_reason(umem, SHCA_COPY_NONE);
	shca_restore_pieces(destroy_parts(umem));
	shca_memory_free(umem->extents, umem->count * sizeof(*umem->extents));
	shca_memory_free(umem, sizeof(*umem));
}

static struct shca_umem *take(uintptr_t addr, size_t length, bool writable)
{
	struct shca_umem *umem = shca_memory_alloc(sizeof(*umem));
	const struct shca_extent_list *list;

	if (!umem)
		return NULL;
	*umem = (struct shca_umem){
		.addr = addr,
		.length = length,
		.writable = writable,
		.taken_ms = shca_memory_clock_ms(),
		.generation = generation,
	};
	shca_maps_keep_open();
	list = lay_out(umem, shca_lifetimes_expect_short(addr, length));
	if (list && !list->count)
		return umem;

	umem->extents = list ? shca_memory_alloc(list->count * sizeof(*umem->extents)) : NULL;
	if (!umem->extents) {
		release(umem);
		return NULL;
	}
	umem->count = list->count;
	memcpy(umem->extents, list->extents, umem->count * sizeof(*umem->extents));
	/* A life starts when the move is over. */
	umem->taken_ms = shca_memory_clock_ms();
	return umem;
}

int shca_umem_get(uint64_t addr, uint64_t length, bool writable, struct shca_umem **umem)
{
	int saved_errno = errno;
	int err = shca_policy_is_valid() ? validate(addr, length, writable) : -EINVAL;

	if (!err) {
		struct shca_umem *taken;

		shca_memory_lock();
		taken = take(addr, length, writable);
		shca_memory_unlock();
		*umem = taken;
		err = taken ? 0 : -ENOMEM;
	}
	errno = saved_errno;
	return err;
}

void shca_umem_release(struct shca_umem *umem)
{
	int saved_errno = errno;

	shca_memory_lock();
	if (umem->generation == generation) {
		if (umem->count || umem->reason == SHCA_COPY_SHORT_LIVED)
			shca_lifetimes_note(umem->addr, umem->length, umem->taken_ms);
		release(umem);
	}
	shca_memory_unlock();
	errno = saved_errno;
}

/* The region may have gone meanwhile, or the daemon, and then there is nobody to tell. */
static void tell(const struct shca_umem *umem, int code, const void *data, size_t size, int fd)
{
	const struct shca_message request = { .code = code,
					      .parts = { { (void *)data, size } },
					      .fd = fd };
	struct shca_device *device = shca_load_acquire(&umem->device);

	if (device)
		shca_device_call_retrying(device, &request);
}

static void tell_shared(const struct shca_vma *vma, const char *name, void *arg)
{
	const struct shca_umem *umem = arg;
	struct shca_share share = {
		.id = umem->id,
		.extent = { vma->start, shca_vma_length(vma), vma->offset },
		.may_map = !shca_policy_mapping_obstacle(),
	};
	int path;

	if (!shca_shared_identify(vma, name, &share.file, &path))
		return;
	tell(umem, SHCA_REQ_SHARE, &share, sizeof(share), path);
	shca_sys_close(path);
}

void shca_umem_set_mr(struct shca_umem *umem, struct shca_device *device, uint64_t id)
{
	int saved_errno = errno;

	umem->id = id;
	shca_store_release(&umem->device, device);
	if (!umem->has_shared)
		return;
	shca_memory_lock();
	if (!umem->detached)
		shca_maps_visit_shared(shca_page_down(umem->addr), end_of(umem->addr, umem->length),
				       tell_shared, umem);
	shca_memory_unlock();
	errno = saved_errno;
}

void shca_umem_suspend(struct shca_umem *umem)
{
	if (umem->suspended)
		return;
	umem->suspended = true;
	umem->next_suspended = suspended;
	suspended = umem;
	tell(umem, SHCA_REQ_SUSPEND, &umem->id, sizeof(umem->id), -1);
}

void shca_umem_report(const struct shca_part *part)
{
	const struct shca_moved moved = { part->umem->id, part->extent };

	tell(part->umem, SHCA_REQ_MOVED, &moved, sizeof(moved),
	     shca_part_is_on_file(part) ? shca_page_file() : -1);
}

void shca_umem_detach(struct shca_umem *umem)
{
	umem->detached = true;
	set_reason(umem, SHCA_COPY_DETACHED);
}

void shca_umems_resume(void)
{
	for (; suspended; suspended = suspended->next_suspended) {
		const struct shca_resume resume = { suspended->id, suspended->reason,
						    suspended->detached };

		suspended->suspended = false;
		tell(suspended, SHCA_REQ_RESUME, &resume, sizeof(resume), -1);
	}
}

static void migrate_deferred(void)
{
	enum shca_copy_reason obstacle = shca_policy_obstacle(false);
	struct shca_umem *umem;
	struct shca_part *part;

	while (obstacle && !TAILQ_EMPTY(&deferred))
		set_reason(TAILQ_FIRST(&deferred), obstacle);
	if (TAILQ_EMPTY(&deferred))
		return;
	next_move_ms = shca_memory_clock_ms() + pause_ms;
	pause_ms = MIN(2 * pause_ms, LONGEST_PAUSE_MS);

	/* All at first, or those that overlap would keep each other's pages where they are. */
	TAILQ_FOREACH(umem, &deferred, in_deferred) {
		shca_umem_suspend(umem);
		destroy_parts(umem);
	}
	/* Those parts have left room in the pool, and a page that lacks one is still copied. */
	while ((umem = TAILQ_FIRST(&deferred))) {
		lay_out(umem, false);
		LIST_FOREACH(part, &umem->parts, in_umem)
			if (shca_part_is_on_file(part))
				shca_umem_report(part);
	}
	shca_umems_resume();
}

void shca_memory_migrate_deferred(bool connecting)
{
	uint64_t first = first_due_ms;

	if (likely(!first) || shca_memory_clock_ms() < MAX(next_move_ms, connecting ? 0 : first) ||
	    !shca_descriptors_are_own())
		return;
	shca_memory_lock();
	migrate_deferred();
	shca_memory_unlock();
}

size_t shca_umem_extents(const struct shca_umem *umem, const struct shca_extent **extents)
{
	*extents = umem->extents;
	return umem->count;
}

struct shca_pinning shca_umem_pinning(const struct shca_umem *umem)
{
	return (struct shca_pinning){ .copy_reason = umem->reason, .is_private = umem->is_private };
}

int shca_memory_file(void)
{
	int fd;

	shca_memory_lock();
	fd = shca_page_file();
	shca_memory_unlock();
	return fd;
}

void shca_umems_forget(void)
{
	TAILQ_INIT(&deferred);
	first_due_ms = 0;
	generation++;
	shca_parts_forget();
	shca_pieces_forget();
	shca_page_file_forget();
	shca_maps_forget();
}
