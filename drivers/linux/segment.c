// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The memory of queues. It lasts until its context has gone and no process maps it any more. */
#include <linux/cred.h>
#include <linux/vmalloc.h>
#include <linux/xarray.h>

#include "drivers/linux/context.h"
#include "drivers/linux/pages.h"

/* One user's segments may take this fraction of the machine's memory. */
#define USER_SHARE 4

/* Shorter ranges are zeroed at once. */
#define MIN_DEFERRED_CLEAR (64U << 10)

struct shca_ib_segment {
	struct shca_pages pages;
	struct list_head in_context;
	kuid_t payer; /* invalid for the kernel */
};

static DEFINE_MUTEX(charges_lock);
static DEFINE_XARRAY(charges); /* bytes, by user id */

/* Giving back never allocates, and so never fails. */
static bool charge(kuid_t payer, long bytes)
{
	unsigned long total;
	bool accepted;

	if (!uid_valid(payer))
		return true;
	mutex_lock(&charges_lock);
	total = xa_to_value(xa_load(&charges, __kuid_val(payer))) + bytes;
	accepted = (bytes < 0 || total >> PAGE_SHIFT <= totalram_pages() / USER_SHARE) &&
		   !xa_is_err(xa_store(&charges, __kuid_val(payer),
				       total ? xa_mk_value(total) : NULL, GFP_KERNEL));
	mutex_unlock(&charges_lock);
	return accepted;
}

static void release(struct kref *references)
{
	struct shca_ib_segment *segment =
		container_of(references, struct shca_ib_segment, pages.references);

	vfree(segment->pages.base);
	charge(segment->payer, -(long)segment->pages.size);
	kfree(segment);
}

static struct shca_ib_segment *allocate(u32 size, kuid_t payer)
{
	gfp_t flags = (uid_valid(payer) ? GFP_KERNEL_ACCOUNT : GFP_KERNEL) | __GFP_ZERO;
	struct shca_ib_segment *segment;
	void *base;

	if (!charge(payer, size))
		return NULL;
	base = __vmalloc(size, flags | __GFP_NOWARN);
	segment = base ? kmalloc(sizeof(*segment), flags) : NULL;
	if (!segment) {
		vfree(base);
		charge(payer, -(long)size);
		return NULL;
	}
	shca_pages_init(&segment->pages, base, size, true, release);
	segment->payer = payer;
	return segment;
}

static void drop_spare(struct shca_segments *segments)
{
	if (segments->spare)
		shca_pages_put(&segments->spare->pages);
	segments->spare = NULL;
}

bool shca_segments_supply(struct shca_ib_context *context)
{
	struct shca_segments *segments = &context->segments;

	drop_spare(segments);
	segments->spare =
		allocate(segments->wanted_size, context->mm ? current_uid() : INVALID_UID);
	segments->wanted_size = 0;
	return segments->spare;
}

int shca_host_create_segment(struct shca_context *model, struct shca_segment *segment)
{
	struct shca_ib_context *context = model->host_data;
	struct shca_segments *segments = &context->segments;
	struct shca_ib_segment *spare = segments->spare;

	lockdep_assert_held(&context->mutex);
	if (!spare || spare->pages.size != segment->size) {
		segments->wanted_size = segment->size;
		return -ENOMEM;
	}
	segments->spare = NULL;
	list_add(&spare->in_context, &segments->in_use);
	segment->host_data = &spare->pages;
	segment->base = spare->pages.base;
	return 0;
}

/* The model destroys segments only with their context, so shca_segments_uninit() follows. */
void shca_host_destroy_segment(struct shca_context *model, struct shca_segment *segment)
{
}

/* Only a later call of the same context can put the range to use, and it waits for the mutex. */
void shca_host_clear_segment(struct shca_context *model, struct shca_segment *segment, u32 offset,
			     u32 length)
{
	struct shca_ib_context *context = model->host_data;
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
		shca_pages_put(&segment->pages);
}
