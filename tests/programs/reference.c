// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tests/programs/reference.h"

#include <sys/param.h>

/* Never freed, as each program has a process of its own. */
struct page {
	uint8_t seen[PAGE];
	uint8_t due[PAGE];
	bool unknown[PAGE];
};

/* The part of a view that lies in one page. The one at its end is empty. */
struct piece {
	struct page *page;
	uint32_t offset; /* in the view */
	uint32_t start; /* in the page */
	uint32_t length;
};

static uint32_t page_index(const struct view *view, uint32_t offset)
{
	return (view->addr % PAGE + offset) / PAGE;
}

static uint32_t page_count(const struct view *view)
{
	return view->length ? page_index(view, view->length - 1) + 1 : 0;
}

static struct piece piece_at(const struct view *view, uint32_t offset)
{
	const uint32_t start = (view->addr + offset) % PAGE;

	return (struct piece){ view->pages[page_index(view, offset)], offset, start,
			       MIN(PAGE - start, view->length - offset) };
}

#define PIECES(p, view)                     \
	struct piece p = piece_at(view, 0); \
	p.length;                           \
	p = piece_at(view, p.offset + p.length)

struct view new_view(uint64_t addr, uint32_t length)
{
	struct view view = { .addr = addr, .length = length };

	for (uint32_t i = 0; i < page_count(&view); i++)
		view.pages[i] = created(calloc(1, sizeof(struct page)));
	return view;
}

struct view subview(const struct view *view, uint32_t offset, uint32_t length)
{
	struct view part = { .addr = view->addr + offset, .length = length };

	assert_true(offset + length <= view->length);
	for (uint32_t i = 0; i < page_count(&part); i++)
		part.pages[i] = view->pages[page_index(view, offset) + i];
	return part;
}

struct view duplicate(const struct view *view, uint64_t addr)
{
	const struct view copy = new_view(addr, view->length);

	for (uint32_t offset = 0, length; offset < view->length; offset += length) {
		const struct piece from = piece_at(view, offset), to = piece_at(&copy, offset);

		length = MIN(from.length, to.length);
		memcpy(to.page->seen + to.start, from.page->seen + from.start, length);
		memcpy(to.page->due + to.start, from.page->due + from.start, length);
		memcpy(to.page->unknown + to.start, from.page->unknown + from.start, length);
	}
	return copy;
}

void map_pages(struct view *view, uint32_t offset, const struct view *other)
{
	for (uint32_t i = 0; i < page_count(other); i++)
		view->pages[page_index(view, offset) + i] = other->pages[i];
}

bool overlap(const struct view *a, const struct view *b)
{
	for (PIECES(p, a))
		for (PIECES(q, b))
			if (p.page == q.page && p.start < q.start + q.length &&
			    q.start < p.start + p.length)
				return true;
	return false;
}

bool locate(const struct view *view, const struct view *part, uint32_t *offset)
{
	const uint32_t start = part->addr % PAGE;

	for (PIECES(p, view)) {
		struct view found;

		*offset = p.offset + start - p.start;
		if (p.page != part->pages[0] || start < p.start ||
		    *offset + part->length > view->length)
			continue;
		found = subview(view, *offset, part->length);
		return !memcmp(found.pages, part->pages, page_count(part) * sizeof(void *));
	}
	return false;
}

static bool is_certain_piece(struct piece p)
{
	return !memcmp(p.page->seen + p.start, p.page->due + p.start, p.length) &&
	       !memchr(p.page->unknown + p.start, true, p.length);
}

bool is_certain(const struct view *view)
{
	for (PIECES(p, view))
		if (!is_certain_piece(p))
			return false;
	return true;
}

void read_view(const struct view *view, void *bytes)
{
	assert_true(is_certain(view));
	for (PIECES(p, view))
		memcpy((uint8_t *)bytes + p.offset, p.page->due + p.start, p.length);
}

void promise(const struct view *view, const void *bytes)
{
	for (PIECES(p, view))
		memcpy(p.page->due + p.start, (const uint8_t *)bytes + p.offset, p.length);
}

void settle(const struct view *view)
{
	for (PIECES(p, view)) {
		memcpy(p.page->seen + p.start, p.page->due + p.start, p.length);
		memset(p.page->unknown + p.start, false, p.length);
	}
}

void write_view(const struct view *view, const void *bytes)
{
	promise(view, bytes);
	settle(view);
}

void forget(const struct view *view)
{
	for (PIECES(p, view))
		memset(p.page->unknown + p.start, true, p.length);
}

bool observe(const struct view *view, const uint8_t *bytes, bool may_arrive,
	     struct mismatch *mismatch)
{
	for (PIECES(p, view)) {
		uint8_t *seen = p.page->seen + p.start;
		const uint8_t *found = bytes + p.offset;

		if (!memcmp(seen, found, p.length))
			continue;
		for (uint32_t i = 0; i < p.length; i++) {
			if (found[i] == seen[i] || p.page->unknown[p.start + i])
				continue;
			*mismatch = (struct mismatch){ p.offset + i, seen[i] };
			if (!may_arrive || found[i] != p.page->due[p.start + i])
				return false;
			seen[i] = found[i];
		}
	}
	return true;
}
