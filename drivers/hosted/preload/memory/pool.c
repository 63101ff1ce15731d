// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/preload/memory/pool.h"

#include <string.h>
#include <sys/param.h>

#include "drivers/hosted/preload/memory/sys.h"

#define MIN_ORDER 6
#define CHUNK_SIZE ((size_t)1 << 20)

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

static void *carve(size_t size)
{
	if (unused_end - unused < size) {
		size_t length = MAX(size, CHUNK_SIZE);
		uintptr_t chunk = shca_sys_anonymous(0, length, SHCA_PROT_RW, 0);

		if (!chunk)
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
