// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/preload/memory/copied.h"

#include <sys/param.h>

#include "drivers/hosted/preload/memory/pool.h"
#include "drivers/hosted/preload/memory/sys.h"

/* A radix tree over 46 bits of page number. Nodes stay: they cost a thousandth of what they count.
 */
#define LEAF_BITS 10
#define LEAF_PAGES (1UL << LEAF_BITS)
#define NODE_BITS 9
#define NODE_SLOTS (1UL << NODE_BITS)
#define NODE_LEVELS 4

static void *root;

static void *follow(void **slot, size_t size, bool create)
{
	if (!*slot && create)
		*slot = shca_memory_alloc(size);
	return *slot;
}

/* The counts from "addr" on, or NULL if all are zero. "pages" is how many this leaf has of them. */
static uint32_t *counts_at(uintptr_t addr, uintptr_t end, bool create, size_t *pages)
{
	uintptr_t page = addr / shca_page_size();
	void **slot = &root;
	uint32_t *leaf;

	*pages = MIN(LEAF_PAGES - page % LEAF_PAGES, (end - addr) / shca_page_size());
	for (int level = NODE_LEVELS - 1; level >= 0; level--) {
		void **node = follow(slot, NODE_SLOTS * sizeof(*node), create);

		if (!node)
			return NULL;
		slot = &node[(page >> (LEAF_BITS + level * NODE_BITS)) % NODE_SLOTS];
	}
	leaf = follow(slot, LEAF_PAGES * sizeof(*leaf), create);
	return leaf ? leaf + page % LEAF_PAGES : NULL;
}

int shca_copied_reserve(uintptr_t start, uintptr_t end)
{
	for (size_t pages; start < end; start += pages * shca_page_size())
		if (!counts_at(start, end, true, &pages))
			return -ENOMEM;
	return 0;
}

void shca_copied_add(uintptr_t start, uintptr_t end, int holds)
{
	for (size_t pages; start < end; start += pages * shca_page_size()) {
		uint32_t *counts = counts_at(start, end, false, &pages);

		for (size_t i = 0; counts && i < pages; i++)
			counts[i] += holds;
	}
}

uintptr_t shca_copied_find(uintptr_t start, uintptr_t end, bool copied)
{
	for (size_t pages; start < end; start += pages * shca_page_size()) {
		const uint32_t *counts = counts_at(start, end, false, &pages);

		for (size_t i = 0; i < pages; i++)
			if ((counts && counts[i]) == copied)
				return start + i * shca_page_size();
	}
	return end;
}

void shca_copied_forget(void)
{
	root = NULL;
}
