// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The memory of queues. It goes with its context, whoever still maps it. */
#include <linux/vmalloc.h>

#include "drivers/linux/context.h"
#include "drivers/linux/pages.h"

/* Shorter ranges are zeroed at once. */
#define MIN_DEFERRED_CLEAR (64U << 10)

struct shca_ib_segment {
	struct shca_pages pages;
	struct list_head in_context;
	struct shca_account *payer;
};

static struct shca_ib_segment *allocate(u32 size, struct shca_account *payer)
{
	gfp_t flags = (payer ? GFP_KERNEL_ACCOUNT : GFP_KERNEL) | __GFP_ZERO;
	struct shca_ib_segment *segment;
	void *base;

	if (!shca_charge(payer, SHCA_BYTES, size))
		return NULL;
	base = __vmalloc(size, flags | __GFP_NOWARN);
	segment = base ? kmalloc(sizeof(*segment), flags) : NULL;
	if (!segment) {
		vfree(base);
		shca_refund(payer, SHCA_BYTES, size);
		return NULL;
	}
	shca_pages_init(&segment->pages, base, size, true);
	segment->payer = payer;
	return segment;
}

static void destroy(struct shca_ib_segment *segment)
{
	vfree(shca_pages_revoke(&segment->pages));
	shca_refund(segment->payer, SHCA_BYTES, segment->pages.size);
	shca_pages_put(&segment->pages);
}

static void drop_spare(struct shca_segments *segments)
{
	if (segments->spare)
		destroy(segments->spare);
	segments->spare = NULL;
}

bool shca_segments_supply(struct shca_ib_context *context)
{
	struct shca_segments *segments = &context->segments;

	drop_spare(segments);
	segments->spare = allocate(segments->wanted_size, context->account);
	segments->wanted_size = 0;
	return segments->spare;
}

int shca_backend_create_segment(struct shca_context *model, struct shca_segment *segment)
{
	struct shca_ib_context *context = model->backend_data;
	struct shca_segments *segments = &context->segments;
	struct shca_ib_segment *spare = segments->spare;

	lockdep_assert_held(&context->mutex);
	if (!spare || spare->pages.size != segment->size) {
		segments->wanted_size = segment->size;
		return -ENOMEM;
	}
	segments->spare = NULL;
	list_add(&spare->in_context, &segments->in_use);
	spare->pages.has_context_page = !segment->start;
	segment->backend_data = &spare->pages;
	segment->base = spare->pages.base;
	return 0;
}

/* The model destroys segments only with their context, so shca_segments_uninit() follows. */
void shca_backend_destroy_segment(struct shca_context *model, struct shca_segment *segment)
{
}

/* Only a later call of the same context can put the range to use, and it waits for the mutex. */
void shca_backend_clear_segment(struct shca_context *model, struct shca_segment *segment,
				u32 offset, u32 length)
{
	struct shca_ib_context *context = model->backend_data;
	struct shca_segments *segments = &context->segments;

	lockdep_assert_held(&context->mutex);
	if (length < MIN_DEFERRED_CLEAR || segments->dirty_count == SHCA_MAX_DIRTY_RANGES) {
		memset(segment->base + offset, 0, length);
		return;
	}
	segments->dirty[segments->dirty_count].start = segment->base + offset;
	segments->dirty[segments->dirty_count++].length = length;
}

void shca_segments_clean(struct shca_segments *segments)
{
	for (u32 i = 0; i < segments->dirty_count; i++) {
		u32 length = segments->dirty[i].length;

		for (u32 done = 0; done < length; done += MIN_DEFERRED_CLEAR) {
			memset(segments->dirty[i].start + done, 0,
			       min(length - done, MIN_DEFERRED_CLEAR));
			cond_resched();
		}
	}
	segments->dirty_count = 0;
}

void shca_segments_init(struct shca_segments *segments)
{
	INIT_LIST_HEAD(&segments->in_use);
}

void shca_segments_uninit(struct shca_segments *segments)
{
	struct shca_ib_segment *segment, *later;

	drop_spare(segments);
	list_for_each_entry_safe(segment, later, &segments->in_use, in_context)
		destroy(segment);
}
