// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Copies between the caller and a region that it has no room to map. A process can make a fault
 * last for ever, so faults are taken with no lock held.
 */
#include <linux/nospec.h>
#include <linux/pagemap.h>
#include <linux/sched/signal.h>
#include <linux/uaccess.h>

#include "drivers/linux/pages.h"

#define CHUNK (64U << 10)

/* Returns how many bytes are left, or a negative errno. */
static long copy_present(struct shca_pages *pages, size_t offset, char __user *local, u32 length,
			 bool from_peer)
{
	long left = -ENOENT;

	down_read(&pages->lock);
	if (pages->base) {
		pagefault_disable();
		/* The variant that may not sleep also leaves the region alone after a fault. */
		left = from_peer ? __copy_to_user_inatomic(local, pages->base + offset, length) :
				   __copy_from_user_inatomic(pages->base + offset, local, length);
		pagefault_enable();
	}
	up_read(&pages->lock);
	return left;
}

static bool fault_in(char __user *local, size_t length, bool for_writing)
{
	return (for_writing ? fault_in_safe_writeable(local, length) :
			      fault_in_readable(local, length)) < length;
}

static int copy_range(struct shca_pages *pages, size_t offset, char __user *local, u32 length,
		      bool from_peer)
{
	bool stalled = false;

	while (length) {
		/* A word that straddles into a missing page fails as a whole. */
		u32 step = stalled ? min_t(u32, length, PAGE_SIZE - offset_in_page(local)) :
				     min(length, CHUNK);
		long left = copy_present(pages, offset, local, step, from_peer);

		if (left < 0)
			return left;
		stalled = left == step;
		offset += step - left;
		local += step - left;
		length -= step - left;
		if (left && !fault_in(local, left, from_peer))
			return -EFAULT;
		if (fatal_signal_pending(current))
			return -EINTR;
		cond_resched();
	}
	return 0;
}

int shca_pages_copy(struct shca_pages *pages, size_t offset, const struct shca_copy_req *req)
{
	char __user *local = u64_to_user_ptr(req->local_addr);
	bool from_peer = req->flags & SHCA_COPY_FROM_PEER;
	u32 last = req->length && (req->flags & SHCA_COPY_LAST_BYTE_LAST) ? 1 : 0;
	u32 body = req->length - last;
	int err;

	if (!access_ok(local, req->length))
		return -EFAULT;
	barrier_nospec();
	err = copy_range(pages, offset, local, body, from_peer);
	if (err)
		return err;

	/* Pairs with the program that polls the last byte. */
	smp_wmb();
	return copy_range(pages, offset + body, local + body, last, from_peer);
}
