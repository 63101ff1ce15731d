// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The way in: moves a range's pages onto the page file, at the same address. */
#include "drivers/hosted/preload/memory/migrate.h"

#include <sys/param.h>

#include "drivers/hosted/preload/memory/base.h"
#include "drivers/hosted/preload/memory/part.h"
#include "drivers/hosted/preload/memory/piece.h"
#include "drivers/hosted/preload/memory/shared.h"
#include "drivers/hosted/preload/memory/sys.h"

struct move_request {
	uintptr_t start, end; /* of the pages that it touches */
	uintptr_t inner_start, inner_end; /* of those that it covers, which alone may move */
	bool threads;
	enum shca_copy_reason obstacle; /* to moving any page of it */
	struct shca_extent_list *list;
};

static struct shca_vmas mappings;

static void note_copied(struct shca_extent_list *list, enum shca_copy_reason reason)
{
	if (!list->reason)
		list->reason = reason;
}

static void note_mapped(struct shca_extent_list *list, uintptr_t addr, size_t length,
			uint64_t offset)
{
	struct shca_extent *last = list->count ? &list->extents[list->count - 1] : NULL;

	if (last && last->addr + last->length == addr && last->offset + last->length == offset)
		last->length += length;
	else if (list->count < SHCA_MAX_EXTENTS)
		list->extents[list->count++] = (struct shca_extent){ addr, length, offset };
	else
		note_copied(list, SHCA_COPY_RESOURCES);
}

/*
 * A write to these pages meanwhile would be lost. They read as zeroes for a moment once the parked
 * mapping has been taken, so with threads it is a new mapping instead, without the program's
 * settings.
 */
static bool move_step(const struct shca_piece *piece, size_t length, bool threads)
{
	uintptr_t home = piece->home + piece->live, parked = piece->parked + piece->live;
	uint64_t offset = piece->offset + piece->live;
	int fd = shca_page_file();

	if (shca_sys(pwrite64, fd, home, length, offset) != (long)length ||
	    !(threads ? shca_sys_anonymous(parked, length, SHCA_PROT_RW, MAP_FIXED) :
			shca_sys_take_pages(home, length, parked)))
		return false;
	if (!shca_sys_mmap(home, length, SHCA_PROT_RW, MAP_SHARED | MAP_FIXED | MAP_POPULATE, fd,
			   offset)) {
		/* Before Linux 6.12, a MAP_FIXED that fails may have unmapped the range. */
		if (shca_sys_anonymous(home, length, SHCA_PROT_RW, MAP_FIXED_NOREPLACE) || !threads)
			shca_sys(pread64, fd, home, length, offset);
		return false;
	}
	shca_sys(madvise, parked, length, MADV_DONTNEED);
	return true;
}

static void move_piece(struct shca_piece *piece, bool threads)
{
	while (piece->live < piece->length) {
		size_t step = MIN(piece->length - piece->live, SHCA_MOVE_STEP);

		if (!move_step(piece, step, threads)) {
			shca_page_file_punch(piece->offset + piece->live, step);
			shca_sys(munmap, piece->parked + piece->live, piece->length - piece->live);
			piece->length = piece->live;
			break;
		}
		piece->live += step;
	}

	/* A child made behind libc's back must not share its parent's memory. */
	shca_sys(madvise, piece->home, piece->length, MADV_DONTFORK);
}

static void move_run(const struct move_request *request, uintptr_t start, uintptr_t end)
{
	struct shca_extent_list *list = request->list;
	struct shca_piece *piece = NULL;

	if (list->count < SHCA_MAX_EXTENTS)
		piece = shca_piece_create(start, end - start);
	if (!piece) {
		note_copied(list, SHCA_COPY_RESOURCES);
		return;
	}
	move_piece(piece, request->threads);
	if (piece->length < end - start)
		note_copied(list, SHCA_COPY_RESOURCES);
	if (piece->length)
		note_mapped(list, start, piece->length, piece->offset);
	else
		shca_piece_destroy(piece);
}

/* Moves the pages from "start" to "end" that are not part of a stack. */
static void move_around_stacks(const struct move_request *request, uintptr_t start, uintptr_t end)
{
	while (start < end) {
		bool is_stack = shca_stacks_contain(start);
		uintptr_t next = start;

		while (next < end && shca_stacks_contain(next) == is_stack)
			next += shca_page_size();
		if (is_stack)
			note_copied(request->list, SHCA_COPY_STACK);
		else
			move_run(request, start, next);
		start = next;
	}
}

/* A page at either end of the region holds other data too, which is none of our business. */
static void move_around_copies(const struct move_request *request, const struct shca_vma *mapping)
{
	uintptr_t start = MAX(mapping->start, request->inner_start),
		  end = MIN(mapping->end, request->inner_end);

	while (start < end) {
		uintptr_t copied = shca_parts_find_copied(start, end, true);

		move_around_stacks(request, start, copied);
		if (copied < end)
			note_copied(request->list, SHCA_COPY_OVERLAP);
		start = shca_parts_find_copied(copied, end, false);
	}
	if (mapping->start < request->inner_start || mapping->end > request->inner_end)
		note_copied(request->list, SHCA_COPY_PART_OF_PAGE);
}

static enum shca_copy_reason mapping_obstacle(const struct shca_vma *mapping)
{
	if (mapping->kind == SHCA_VMA_MAIN_STACK)
		return SHCA_COPY_STACK;
	if (mapping->kind != SHCA_VMA_ANONYMOUS || mapping->prot != SHCA_PROT_RW ||
	    shca_vma_is_locked(mapping))
		return SHCA_COPY_MAPPING_KIND;
	return SHCA_COPY_NONE;
}

static void lay_out(const struct move_request *request, const struct shca_vma *mapping)
{
	enum shca_copy_reason reason;

	if (mapping->shared && shca_piece_of(mapping) && shca_page_file() >= 0) {
		note_mapped(request->list, mapping->start, shca_vma_length(mapping),
			    mapping->offset);
		return;
	}
	if (shca_shared_is_candidate(mapping)) {
		request->list->has_shared = true;
		return;
	}
	reason = request->obstacle ?: mapping_obstacle(mapping);
	if (reason)
		note_copied(request->list, reason);
	else
		move_around_copies(request, mapping);
}

static bool is_private(const struct shca_vma *mapping)
{
	if (mapping->kind == SHCA_VMA_PAGE_FILE)
		return shca_piece_of(mapping);
	return !mapping->shared && (!mapping->inode || shca_vma_is_executable_file(mapping));
}

static bool has_candidate(void)
{
	shca_for_each_vma(mapping, &mappings)
		if (!mapping_obstacle(mapping))
			return true;
	return false;
}

/* The costly checks, for when the cheap ones have passed. */
static enum shca_copy_reason process_obstacle(struct move_request *request)
{
	request->threads = shca_has_threads();
	if (shca_may_be_pinned(request->threads))
		return SHCA_COPY_PINNED;
	if (!shca_page_file_prepare() ||
	    shca_stacks_find(request->start, request->end, request->threads))
		return SHCA_COPY_RESOURCES;
	return SHCA_COPY_NONE;
}

/* Fills "mappings". False if they cannot be read. */
static bool survey(struct move_request *request)
{
	if (!request->obstacle && request->inner_start >= request->inner_end)
		request->obstacle = SHCA_COPY_PART_OF_PAGE;
	if (!request->obstacle && shca_parts_find_copied(request->inner_start, request->inner_end,
							 false) == request->inner_end)
		request->obstacle = SHCA_COPY_OVERLAP;
	if (shca_maps_read(request->start, request->end, &mappings))
		return false;
	if (!request->obstacle && has_candidate())
		request->obstacle = process_obstacle(request);
	return true;
}

void shca_migrate_range(uintptr_t addr, size_t length, bool short_lived,
			struct shca_extent_list *list)
{
	struct move_request request = {
		.start = shca_page_down(addr),
		.end = shca_page_up(addr + length),
		.inner_start = shca_page_up(addr),
		.inner_end = shca_page_down(addr + length),
		.obstacle = shca_policy_obstacle(short_lived),
		.list = list,
	};

	list->count = 0;
	list->reason = SHCA_COPY_NONE;
	list->is_private = list->has_shared = false;
	if (!length)
		return;
	if (!survey(&request)) {
		list->reason = request.obstacle ?: SHCA_COPY_RESOURCES;
		return;
	}
	list->is_private = shca_policy_sees_all();
	shca_for_each_vma(mapping, &mappings) {
		list->is_private &= is_private(mapping);
		lay_out(&request, mapping);
	}
	/* Last, since it holds only if the daemon cannot have the file. */
	if (list->has_shared)
		note_copied(list, shca_policy_mapping_obstacle() ?: SHCA_COPY_MAPPING_KIND);
}
