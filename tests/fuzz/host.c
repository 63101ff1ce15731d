// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tests/fuzz/host.h"

#include <sanitizer/asan_interface.h>

#include "drivers/common/core/backend.h"
#include "drivers/common/verbs/cq.h"
#include "drivers/common/verbs/mr.h"

#define RED_ZONE 256
#define NS_PER_CALL 1000

struct fake_host host;

static void let_processes_run(void)
{
	if (host.calls_until_interference && !--host.calls_until_interference)
		host.interference();
}

u64 shca_backend_now(void)
{
	let_processes_run();
	return host.now += NS_PER_CALL;
}

int shca_backend_create_segment(struct shca_context *context, struct shca_segment *segment)
{
	segment->base = aligned_alloc(SHCA_LINE, segment->size);
	memset(segment->base, 0, segment->size);
	return 0;
}

void shca_backend_destroy_segment(struct shca_context *context, struct shca_segment *segment)
{
	free(segment->base);
}

static u32 unpoisoned_length(u8 *start, u32 length)
{
	const u8 *poisoned = __asan_region_is_poisoned(start, length);

	return poisoned ? poisoned - start : length;
}

void shca_backend_clear_segment(struct shca_context *context, struct shca_segment *segment,
				u32 offset, u32 length)
{
	u8 *start = (u8 *)segment->base + offset;

	insist(offset + length <= segment->size);
	memset(start, 0, unpoisoned_length(start, length));
}

u32 usable_size(const struct shca_block *block)
{
	return unpoisoned_length(memory_of(block), block->size);
}

struct shca_block *__real_shca_block_alloc(struct shca_context *context, size_t size);
struct shca_block *__wrap_shca_block_alloc(struct shca_context *context, size_t size);

struct shca_block *__wrap_shca_block_alloc(struct shca_context *context, size_t size)
{
	struct shca_block *block =
		__real_shca_block_alloc(context, size + (context->backend_data ? RED_ZONE : 0));

	if (block && context->backend_data) {
		ASAN_POISON_MEMORY_REGION(memory_of(block), block->size);
		ASAN_UNPOISON_MEMORY_REGION(memory_of(block), size);
	}
	return block;
}

bool shca_backend_may_share(struct shca_context *reader, struct shca_context *context)
{
	return true;
}

static int check_access(const struct shca_mr *mr, u64 addr, u32 length, u32 needed)
{
	const struct shca_region *region = &mr->region;
	int err = host.access_error;

	insist(addr >= region->addr && addr - region->addr <= region->length &&
	       length <= region->length - (addr - region->addr));
	insist((region->access & needed) == needed);
	host.access_error = 0;
	let_processes_run();
	return err;
}

int shca_backend_read(struct shca_mr *mr, u64 addr, void *to, u32 length)
{
	memset(to, 1, length);
	return check_access(mr, addr, length, 0);
}

int shca_backend_write(struct shca_mr *mr, u64 addr, const void *from, u32 length, bool last)
{
	insist(!__asan_region_is_poisoned((void *)from, length));
	host.bytes_written += length;
	return check_access(mr, addr, length, SHCA_ACCESS_LOCAL_WRITE);
}

int shca_backend_atomic(struct shca_mr *mr, u64 addr, const struct shca_atomic *atomic,
			u64 *original)
{
	insist(!(addr % sizeof(u64)));
	*original = 0;
	host.bytes_written += sizeof(u64);
	return check_access(mr, addr, sizeof(u64), SHCA_ACCESS_LOCAL_WRITE);
}

void shca_backend_wake(struct shca_cq *cq)
{
	insist(cq->layout.has_channel);
	let_processes_run();
}

void shca_backend_event(struct shca_context *context, enum shca_event event, void *backend_data)
{
	let_processes_run();
}

bool shca_backend_same_user(const struct shca_context *a, const struct shca_context *b)
{
	return a == b;
}

bool shca_backend_print_log_entry(struct shca_context *context, const struct shca_log_entry *entry)
{
	const size_t length = strnlen(entry->text, sizeof(entry->text));

	insist(length < sizeof(entry->text) && entry->public_length <= length);
	return true;
}
