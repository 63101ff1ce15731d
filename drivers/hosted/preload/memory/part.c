// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/preload/memory/part.h"

#include <sys/param.h>

#include "drivers/hosted/preload/memory/base.h"
#include "drivers/hosted/preload/memory/piece.h"
#include "drivers/hosted/preload/memory/sys.h"
#include "drivers/hosted/preload/memory/umem.h"
#include "util/atomic.h"

static struct shca_ranges copied, mapped, absent;
static size_t count;

static struct shca_ranges *set_of(const struct shca_part *part)
{
	if (part->kind == SHCA_PART_ABSENT)
		return &absent;
	return part->kind == SHCA_PART_MAPPED ? &mapped : &copied;
}

static struct shca_part *find(const struct shca_ranges *set, uintptr_t start, uintptr_t end)
{
	struct shca_range *range = start < end ? shca_ranges_find(set, start, end - 1) : NULL;

	return range ? container_of(range, struct shca_part, range) : NULL;
}

void shca_part_leave_file(struct shca_part *part)
{
	shca_piece_at(part->extent.offset)->parts--;
	part->kind = SHCA_PART_COPIED;
	part->extent.offset = SHCA_EXTENT_COPIED | shca_part_start(part);
}

void shca_part_put(struct shca_part *part, enum shca_part_kind kind, uintptr_t start)
{
	part->kind = kind;
	if (kind == SHCA_PART_COPIED || kind == SHCA_PART_KEPT)
		part->extent.offset = SHCA_EXTENT_COPIED | start;
	if (kind == SHCA_PART_ABSENT)
		start = part->extent.offset;
	shca_ranges_add(set_of(part), &part->range, start, start + part->extent.length - 1);
}

static struct shca_part *allocate(struct shca_umem *umem, struct shca_extent extent)
{
	struct shca_part *part = shca_memory_alloc(sizeof(*part));

	if (!part)
		return NULL;
	*part = (struct shca_part){ .extent = extent, .umem = umem };
	if (shca_part_is_on_file(part))
		shca_piece_at(extent.offset)->parts++;
	LIST_INSERT_HEAD(&umem->parts, part, in_umem);
	shca_store(&count, count + 1);
	return part;
}

struct shca_part *shca_part_create(struct shca_umem *umem, struct shca_extent extent)
{
	struct shca_part *part = allocate(umem, extent);

	if (part)
		shca_part_put(part,
			      shca_part_is_on_file(part) ? SHCA_PART_MAPPED : SHCA_PART_COPIED,
			      extent.addr);
	return part;
}

static void unmap_unused(uintptr_t start, uintptr_t end)
{
	while ((start = shca_parts_find_copied(start, end, false)) < end) {
		uintptr_t used = shca_parts_find_copied(start, end, true);

		shca_sys(munmap, start, used - start);
		start = used;
	}
}

bool shca_part_destroy(struct shca_part *part)
{
	bool was_last = shca_part_is_on_file(part) && !--shca_piece_at(part->extent.offset)->parts;

	shca_ranges_remove(set_of(part), &part->range);
	if (part->kind == SHCA_PART_ABSENT && shca_part_is_on_file(part))
		shca_parts_punch_around(part->extent.offset, part->extent.length);
	if (part->kind == SHCA_PART_KEPT)
		unmap_unused(shca_part_start(part), shca_part_start(part) + part->extent.length);
	LIST_REMOVE(part, in_umem);
	shca_memory_free(part, sizeof(*part));
	shca_store(&count, count - 1);
	return was_last;
}

struct shca_part *shca_parts_find(uintptr_t start, uintptr_t end)
{
	return find(&copied, start, end) ?: find(&mapped, start, end);
}

/* The first page that is, or is not, in the set; "end" if there is none. */
static uintptr_t find_page(const struct shca_ranges *set, uintptr_t start, uintptr_t end,
			   bool is_in)
{
	const struct shca_part *part;

	if (is_in) {
		while ((part = find(set, start, end)))
			end = MAX(start, shca_part_start(part));
		return end;
	}
	while (start < end && (part = find(set, start, start + 1)))
		start = part->range.last + 1;
	return MIN(start, end);
}

uintptr_t shca_parts_find_copied(uintptr_t start, uintptr_t end, bool is_copied)
{
	return find_page(&copied, start, end, is_copied);
}

uintptr_t shca_parts_find_gap(uintptr_t *start, uintptr_t end)
{
	const struct shca_part *part;

	while (*start < end && (part = shca_parts_find(*start, *start + 1)))
		*start = MIN(part->range.last + 1, end);
	return find_page(&copied, *start, find_page(&mapped, *start, end, true), true);
}

void shca_parts_punch_around(uint64_t offset, uint64_t length)
{
	const uint64_t end = offset + length;

	while ((offset = find_page(&absent, offset, end, false)) < end) {
		uint64_t held = find_page(&absent, offset, end, true);

		shca_page_file_punch(offset, held - offset);
		offset = held;
	}
}

struct shca_part *shca_parts_take(uintptr_t start, uintptr_t end)
{
	struct shca_part *chain = NULL, *part;

	while ((part = shca_parts_find(start, end))) {
		shca_ranges_remove(set_of(part), &part->range);
		part->next_taken = chain;
		chain = part;
	}
	return chain;
}

int shca_parts_split(uintptr_t at)
{
	struct shca_part *part = shca_parts_take(at, at + 1);
	int err = 0;

	for (; part; part = part->next_taken) {
		struct shca_extent *head = &part->extent;
		size_t length = at - shca_part_start(part);
		struct shca_part *tail =
			!length ?
				NULL :
				allocate(part->umem, (struct shca_extent){ head->addr + length,
									   head->length - length,
									   head->offset + length });

		if (tail) {
			head->length = length;
			shca_part_put(tail, part->kind, at);
		} else if (length) {
			err = -ENOMEM;
		}
		shca_part_put(part, part->kind, shca_part_start(part));
	}
	return err;
}

bool shca_parts_exist(void)
{
	return shca_load(&count);
}

void shca_parts_forget(void)
{
	copied = mapped = absent = (struct shca_ranges){};
	count = 0;
}
