/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* How a process describes a region's pages to the daemon. */
#ifndef SHCA_HOSTED_EXTENT_H
#define SHCA_HOSTED_EXTENT_H

#include <stdbool.h>
#include <stdint.h>

#define SHCA_MAX_EXTENTS 2048

/*
 * Whole pages that were registered at "addr". They are at "offset" in their owner's page file or,
 * with this flag, at that address of its memory.
 */
#define SHCA_EXTENT_COPIED (1ULL << 63)

struct shca_extent {
	uint64_t addr;
	uint64_t length;
	uint64_t offset;
};

static inline bool shca_extent_is_copied(const struct shca_extent *extent)
{
	return extent->offset & SHCA_EXTENT_COPIED;
}

enum shca_copy_reason {
	SHCA_COPY_NONE,
	SHCA_COPY_REQUESTED,
	SHCA_COPY_THREADS,
	SHCA_COPY_PINNED,
	SHCA_COPY_STACK,
	SHCA_COPY_MAPPING_KIND,
	SHCA_COPY_OVERLAP,
	SHCA_COPY_SHORT_LIVED,
	SHCA_COPY_RESOURCES,
	SHCA_COPY_VALGRIND,
	SHCA_COPY_PART_OF_PAGE,
	SHCA_COPY_DETACHED,
	SHCA_COPY_REASONS
};

#endif
