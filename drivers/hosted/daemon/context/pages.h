/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* How the daemon reaches registered memory. */
#ifndef SHCA_DAEMON_CONTEXT_PAGES_H
#define SHCA_DAEMON_CONTEXT_PAGES_H

#include "drivers/common/verbs/mr.h"
#include "drivers/hosted/daemon/context/shared_file.h"
#include "drivers/hosted/daemon/core/call.h"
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
	/* The one part of that file which the daemon maps, or NULL. */
	char *view;
	u64 view_offset;
	/* Another part, and how many copies in a row have begun there. */
	u64 wanted_offset;
	u32 misses;
};

/* Pages in a file of the program's. The daemon copies them like any others, but for atomics. */
struct shca_shared_extent {
	struct shca_extent extent;
	struct shca_shared_file *file;
	bool mappable;
};

struct shca_mr_extents {
	/* The parts that have migrated, or are no longer where they were registered. */
	struct shca_extent *extents;
	size_t count;
	struct shca_shared_extent *shared;
	size_t shared_count;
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

/* Takes note of pages that are in a shared file, of which "path" may be a descriptor. */
int shca_pages_share(struct shca_mr_extents *pages, const struct shca_region *region,
		     const struct shca_share *share, int path);

/* Leaves a region that is wholly copied. */
void shca_pages_uninit(struct shca_mr_extents *pages);

/* Sets the region's mapping to the longest run of pages that can be mapped together. */
void shca_pages_offer_mapping(struct shca_mr_extents *pages, struct shca_mr *mr);

/* Answers a request to map "resp->length" bytes of that mapping, from this address on. */
int shca_pages_lend(const struct shca_mr *mr, u64 addr, struct shca_call *call,
		    struct shca_mmap_resp *resp);

u64 shca_pages_mapped_bytes(const struct shca_mr_extents *pages, u64 addr, u64 length);

#endif
