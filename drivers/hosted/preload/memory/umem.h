/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A region's claim on its pages, and what the daemon is told of it. Needs the lock. */
#ifndef SHCA_PRELOAD_MEMORY_UMEM_H
#define SHCA_PRELOAD_MEMORY_UMEM_H

#include <sys/queue.h>

#include "drivers/hosted/preload/memory/memory.h"
#include "drivers/hosted/preload/memory/part.h"

struct shca_umem {
	uintptr_t addr;
	size_t length;
	bool writable, is_private, has_shared;
	struct shca_parts parts;

	struct shca_device *device; /* NULL until the daemon has made the region */
	uint64_t id;
	bool suspended, detached;
	struct shca_umem *next_suspended;

	enum shca_copy_reason reason;
	TAILQ_ENTRY(shca_umem) in_deferred; /* while its reason is SHCA_COPY_SHORT_LIVED */
	uint64_t taken_ms;
	unsigned int generation;
	size_t count;
	struct shca_extent *extents;
};

/* Returns once neither a peer nor the daemon touches the umem's pages. */
void shca_umem_suspend(struct shca_umem *umem);

/* These two are for a umem that is suspended. */
void shca_umem_report(const struct shca_part *part);
void shca_umem_detach(struct shca_umem *umem);

void shca_umems_resume(void);

/* In a new child, which holds nothing. Releasing an inherited hold there has no effect. */
void shca_umems_forget(void);

#endif
