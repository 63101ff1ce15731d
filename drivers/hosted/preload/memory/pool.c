// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* An allocator that never touches the program's heap. */
#include "drivers/hosted/preload/memory/base.h"

#include <string.h>
#include <sys/param.h>

#include "drivers/hosted/preload/memory/sys.h"

#define MIN_ORDER 6
#define CHUNK_SIZE ((size_t)1 << 20)

/* The kernel puts nothing here unasked. Where there is no such address, it chooses another. */
#define FAR_START ((uintptr_t)1 << 45)
#define FAR_SIZE ((uintptr_t)1 << 45)
#define HUGE_PAGE ((uintptr_t)2 << 20)

struct free_block {
	struct free_block *next;
};

static struct free_block *free_blocks[64];
static uintptr_t unused, unused_end;

static unsigned int order_of(size_t size)
{
	unsigned int order = MIN_ORDER;

	while (((size_t)1 << order) < size)
		order++;
	return order;
}

uintptr_t shca_memory_reserve(uintptr_t addr, size_t length)
{
	static uintptr_t next;
	/* Huge pages move whole if they keep their alignment. */
	uintptr_t start = length < HUGE_PAGE ? next : roundup(next, HUGE_PAGE) + addr % HUGE_PAGE;

	next = (start + length) % FAR_SIZE;
	return shca_sys_anonymous(FAR_START + start, length, PROT_NONE, MAP_NORESERVE);
}

static void *carve(size_t size)
{
	if (unused_end - unused < size) {
		size_t length = MAX(size, CHUNK_SIZE);
		uintptr_t chunk = shca_memory_reserve(0, length);

		if (!chunk || !shca_sys_anonymous(chunk, length, SHCA_PROT_RW, MAP_FIXED))
			return NULL;
		unused = chunk;
		unused_end = chunk + length;
	}
	unused += size;
	return (void *)(unused - size);
}

void *shca_memory_alloc(size_t size)
{
	unsigned int order = order_of(size);
	struct free_block *block = free_blocks[order];

	if (!block)
		return carve((size_t)1 << order);
	free_blocks[order] = block->next;
	return memset(block, 0, size);
}

void shca_memory_free(void *block, size_t size)
{
	struct free_block **list = &free_blocks[order_of(size)];
	struct free_block *freed = block;

	if (!freed)
		return;
	freed->next = *list;
	*list = freed;
}
