// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/preload/memory/move.h"

#include <sys/param.h>

#include "drivers/hosted/preload/memory/copied.h"
#include "drivers/hosted/preload/memory/maps.h"
#include "drivers/hosted/preload/memory/page_file.h"
#include "drivers/hosted/preload/memory/piece.h"
#include "drivers/hosted/preload/memory/policy.h"
#include "drivers/hosted/preload/memory/stacks.h"
#include "drivers/hosted/preload/memory/sys.h"
#include "drivers/hosted/preload/memory/writers.h"

struct request {
	uintptr_t addr;
	size_t length;
	uintptr_t start; /* the same range in whole pages */
	uintptr_t end;
	enum shca_copy_reason obstacle; /* to moving any page of it */
	struct shca_layout *layout;
};

static struct shca_mappings mappings;

static void note_copied(struct shca_layout *layout, enum shca_copy_reason reason)
{
	if (!layout->reason)
		layout->reason = reason;
}

static void note_mapped(struct shca_layout *layout, uintptr_t addr, size_t length, uint64_t offset)
{
	struct shca_extent *last = layout->count ? &layout->extents[layout->count - 1] : NULL;

	if (last && last->addr + last->length == addr && last->offset + last->length == offset)
		last->length += length;
	else if (layout->count < SHCA_MAX_EXTENTS)
		layout->extents[layout->count++] = (struct shca_extent){ addr, length, offset };
	else
		note_copied(layout, SHCA_COPY_RESOURCES);
}

/* Between the two calls, a write to these pages would be lost. */
static bool move_step(int fd, uintptr_t addr, size_t length, uint64_t offset)
{
	if (shca_sys(pwrite64, fd, addr, length, offset) != (long)length)
		return false;
	if (shca_sys_mmap(addr, length, SHCA_PROT_RW,
			  MAP_SHARED | MAP_FIXED | MAP_NORESERVE | MAP_POPULATE, fd, offset))
		return true;
	/* Before Linux 6.12, a MAP_FIXED that fails may have unmapped the range. */
	if (shca_sys_anonymous(addr, length, SHCA_PROT_RW, MAP_FIXED_NOREPLACE))
		shca_sys(pread64, fd, addr, length, offset);
	return false;
}

/* Returns how many bytes moved. */
static size_t move_piece(const struct shca_piece *piece, unsigned int flags)
{
	int fd = shca_page_file();
	size_t done = 0;

	while (done < piece->length) {
		size_t step = MIN(piece->length - done, SHCA_MOVE_STEP);

		if (!move_step(fd, piece->home + done, step, piece->offset + done)) {
			shca_page_file_punch(piece->offset + done, step);
			break;
		}
		done += step;
	}
	/* A child made behind libc's back must not share its parent's memory. */
	shca_maps_advise(piece->home, done, flags | SHCA_VM_DONTFORK);
	return done;
}

static void move_run(const struct request *request, const struct shca_mapping *mapping,
		     uintptr_t start, uintptr_t end)
{
	struct shca_layout *layout = request->layout;
	struct shca_piece *piece = NULL;

	if (layout->count < SHCA_MAX_EXTENTS)
		piece = shca_piece_create(start, end - start);
	if (!piece) {
		note_copied(layout, SHCA_COPY_RESOURCES);
		return;
	}
	piece->own_flags = mapping->flags & (SHCA_VM_NORESERVE | SHCA_VM_DONTFORK);
	piece->mixed = start < request->addr || end > request->addr + request->length ||
		       mapping->kind == SHCA_MAPPING_HEAP;
	piece->length = move_piece(piece, mapping->flags);
	if (piece->length < end - start)
		note_copied(layout, SHCA_COPY_RESOURCES);
	if (piece->length)
		note_mapped(layout, start, piece->length, piece->offset);
	else
		shca_piece_destroy(piece);
}

/* Moves the pages from "start" to "end" that are not part of a stack. */
static void move_around_stacks(const struct request *request, const struct shca_mapping *mapping,
			       uintptr_t start, uintptr_t end)
{
	while (start < end) {
		bool is_stack = shca_stacks_contain(start);
		uintptr_t next = start;

		while (next < end && shca_stacks_contain(next) == is_stack)
			next += shca_page_size();
		if (is_stack)
			note_copied(request->layout, SHCA_COPY_STACK);
		else
			move_run(request, mapping, start, next);
		start = next;
	}
}

static void move_around_copies(const struct request *request, const struct shca_mapping *mapping)
{
	for (uintptr_t start = mapping->start; start < mapping->end;) {
		uintptr_t copied = shca_copied_find(start, mapping->end, true);

		move_around_stacks(request, mapping, start, copied);
		if (copied < mapping->end)
			note_copied(request->layout, SHCA_COPY_OVERLAP);
		start = shca_copied_find(copied, mapping->end, false);
	}
}

static enum shca_copy_reason mapping_obstacle(const struct shca_mapping *mapping)
{
	if (mapping->kind == SHCA_MAPPING_MAIN_STACK || (mapping->flags & SHCA_VM_GROWSDOWN))
		return SHCA_COPY_STACK;
	if (mapping->kind != SHCA_MAPPING_ANONYMOUS && mapping->kind != SHCA_MAPPING_HEAP &&
	    mapping->kind != SHCA_MAPPING_FORMER)
		return SHCA_COPY_MAPPING_KIND;
	if (mapping->prot != SHCA_PROT_RW || (mapping->flags & (SHCA_VM_LOCKED | SHCA_VM_UNKNOWN)))
		return SHCA_COPY_MAPPING_KIND;
	return SHCA_COPY_NONE;
}

static void lay_out(const struct request *request, const struct shca_mapping *mapping)
{
	enum shca_copy_reason reason = request->obstacle ?: mapping_obstacle(mapping);

	if (mapping->kind == SHCA_MAPPING_SHARED) {
		if (shca_piece_at(mapping->offset) && shca_page_file() >= 0)
			note_mapped(request->layout, mapping->start, shca_mapping_length(mapping),
				    mapping->offset);
		else
			note_copied(request->layout, SHCA_COPY_RESOURCES);
	} else if (reason) {
		note_copied(request->layout, reason);
	} else {
		move_around_copies(request, mapping);
	}
}

static bool has_candidate(void)
{
	shca_for_each_mapping(mapping, &mappings)
		if (!mapping_obstacle(mapping))
			return true;
	return false;
}

/* The costly checks, for when the cheap ones have passed. */
static enum shca_copy_reason process_obstacle(const struct request *request)
{
	bool threads = shca_has_threads();

	if (shca_may_be_pinned(threads))
		return SHCA_COPY_PINNED;
	if (!shca_page_file_prepare() || shca_stacks_find(request->start, request->end, threads))
		return SHCA_COPY_RESOURCES;
	return SHCA_COPY_NONE;
}

static bool may_have_moved(const struct request *request)
{
	shca_for_each_piece(piece)
		if (shca_piece_overlaps(piece, request->start, request->end))
			return true;
	return false;
}

/* Fills "mappings" with as much as there is to know. False if every page is copied. */
static bool survey(struct request *request)
{
	if (!request->obstacle &&
	    shca_copied_find(request->start, request->end, false) == request->end)
		request->obstacle = SHCA_COPY_OVERLAP;
	if (request->obstacle && !may_have_moved(request))
		return false;
	if (shca_maps_read(request->start, request->end, &mappings))
		return false;
	if (request->obstacle || !has_candidate())
		return true;
	request->obstacle = process_obstacle(request);
	return request->obstacle || !shca_maps_read_flags(request->start, request->end, &mappings);
}

void shca_move_range(uintptr_t addr, size_t length, bool short_lived, struct shca_layout *layout)
{
	struct request request = {
		.addr = addr,
		.length = length,
		.start = shca_page_down(addr),
		.end = shca_page_up(addr + length),
		.obstacle = shca_policy_obstacle(length, short_lived),
		.layout = layout,
	};

	layout->count = 0;
	layout->reason = SHCA_COPY_NONE;
	if (!survey(&request)) {
		layout->reason = request.obstacle ?: SHCA_COPY_RESOURCES;
		return;
	}
	shca_for_each_mapping(mapping, &mappings)
		lay_out(&request, mapping);
}
