/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* How the daemon reaches registered memory. */
#ifndef SHCA_DAEMON_CONTEXT_PAGES_H
#define SHCA_DAEMON_CONTEXT_PAGES_H

#include "drivers/common/verbs/mr.h"
#include "drivers/hosted/ipc/transfer.h"

/* A context's process. */
struct shca_memory {
	/* Its /proc/PID/mem, for copied pages. */
	int process_file;
	/* The faster way to those: with the id that the daemon sees, and with the process's own. */
	struct shca_process process;
	struct shca_mm_cookie cookie;
	/* For mapped pages, from the first on. */
	int page_file;
	/* The page of that file which the last atomic operation was in. */
	void *atomic_page;
	u64 atomic_offset;
};

/* The parts of a region that are mapped, or no longer where they were registered. */
struct shca_mr_extents {
	struct shca_extent *extents;
	size_t count;
	enum shca_copy_reason copy_reason;
	bool is_private;
};

void shca_memory_init(struct shca_memory *memory, int process_file,
		      const struct shca_mm_cookie *cookie, pid_t pid);
void shca_memory_uninit(struct shca_memory *memory);

/* Between the daemon's memory and any of the process's. Returns what transfer.h says. */
int shca_memory_copy(struct shca_memory *memory, const struct shca_copy_req *copy);

/* Checks and copies what a process says of a range. "extents" need not be aligned. */
int shca_pages_init(struct shca_mr_extents *pages, struct shca_memory *memory,
		    const struct shca_mr_init *range, const void *extents, size_t size,
		    int page_file);
/* Takes note of where some of the region's pages are now. */
int shca_pages_move(struct shca_mr_extents *pages, struct shca_memory *memory,
		    const struct shca_region *region, const struct shca_extent *extent,
		    int page_file);

/* Leaves a region that is wholly copied. */
void shca_pages_uninit(struct shca_mr_extents *pages);

/* Sets the region's mapping to the longest run of adjacent extents. */
void shca_pages_offer_mapping(const struct shca_mr_extents *pages, struct shca_mr *mr);

/* Gives the parts of extents that lie in a range, by their distance from its start. */
size_t shca_pages_within(const struct shca_mr_extents *pages, u64 addr, u64 length,
			 struct shca_extent *parts);
u64 shca_pages_mapped_bytes(const struct shca_mr_extents *pages, u64 addr, u64 length);

#endif
