/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Memory that the kernel sees as one range and that processes may map: a segment or a region. */
#ifndef SHCA_LINUX_PAGES_H
#define SHCA_LINUX_PAGES_H

#include <linux/kref.h>
#include <linux/rwsem.h>

/* It is the first member of an object from kmalloc(), which goes with the last reference. */
struct shca_pages {
	struct kref references; /* its owner's, and one for each mapping */
	size_t size;
	bool writable;
	bool has_context_page; /* at its start */
	u32 generation; /* of the mappings that may still use them; changed under the engine */

	/* Whoever uses "base" without the engine holds this for reading. */
	struct rw_semaphore lock;
	void *base; /* NULL once revoked */
	struct list_head mappings;
};

/* ---- mapping.c ---- */

void shca_pages_init(struct shca_pages *pages, void *base, size_t size, bool writable);
void shca_pages_put(struct shca_pages *pages);

/* Under the engine: the mappings that were granted so far lose the pages at the next unmapping. */
static inline void shca_pages_end_mappings(struct shca_pages *pages)
{
	WRITE_ONCE(pages->generation, pages->generation + 1);
}

/* Takes the pages out of every process. */
void shca_pages_unmap(struct shca_pages *pages);

/* The same, for good. Returns where the kernel had them. */
void *shca_pages_revoke(struct shca_pages *pages);

/* ---- pin.c ---- */

/* Pins the whole pages that hold a range of the caller's memory. */
struct shca_pages *shca_pin(u64 addr, u64 length, bool writable);

/* The caller keeps its reference. */
void shca_unpin(struct shca_pages *pages);

#endif
