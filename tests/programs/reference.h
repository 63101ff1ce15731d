/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Memory as an adapter sees it. A mapping and a region are both views of pages. Remapping changes
 * the program's view and no other, so a region keeps the pages that it had at registration.
 *
 * An adapter may keep a message in its completion until that is polled. Until then a byte has two
 * right values: the one that was last seen there, and the one that is due.
 */
#ifndef TESTS_PROGRAMS_REFERENCE_H
#define TESTS_PROGRAMS_REFERENCE_H

#include "tests/support/check.h"

#define PAGE (4 * KIB)
#define MAX_LENGTH (MIB + 128 * KIB)

struct page;

/* A page has only the bytes of one allocation, so neighbours on the heap have one each. */
struct view {
	uint64_t addr;
	uint32_t length;
	struct page *pages[MAX_LENGTH / PAGE + 2];
};

/* Of new pages, which are zero. */
struct view new_view(uint64_t addr, uint32_t length);
struct view subview(const struct view *view, uint32_t offset, uint32_t length);

/* The same bytes in new pages. */
struct view duplicate(const struct view *view, uint64_t addr);

/* The view's pages from the offset on become those of the other, whatever its address. */
void map_pages(struct view *view, uint32_t offset, const struct view *other);

bool overlap(const struct view *a, const struct view *b);

/* Whether the whole of the part is in the view, and where. */
bool locate(const struct view *view, const struct view *part, uint32_t *offset);

/* Whether each byte has one right value. Only then can the view be read. */
bool is_certain(const struct view *view);
void read_view(const struct view *view, void *bytes);
void write_view(const struct view *view, const void *bytes);

/* The bytes may show from now on, and must once they are settled. */
void promise(const struct view *view, const void *bytes);
void settle(const struct view *view);

/* Any value is right until the next write. */
void forget(const struct view *view);

struct mismatch {
	uint32_t offset;
	uint8_t expected;
};

/* Compares, and remembers what was seen. Bytes that are due may show only if "may_arrive". */
bool observe(const struct view *view, const uint8_t *bytes, bool may_arrive,
	     struct mismatch *mismatch);

#endif
