/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A set of ranges, which may overlap. All zeroes is an empty set. It never allocates, and each
 * call takes logarithmic time.
 */
#ifndef SHCA_UTIL_RANGES_H
#define SHCA_UTIL_RANGES_H

#include "util/base.h"

/* A node of an AVL tree. */
struct shca_range {
	struct shca_range *children[2];
	u64 first, last;
	u64 furthest; /* the greatest "last" in its subtree */
	u8 height;
};

struct shca_ranges {
	struct shca_range *root;
};

/* Both ends belong to the range. */
void shca_ranges_add(struct shca_ranges *set, struct shca_range *range, u64 first, u64 last);

/* It must be in the set. */
void shca_ranges_remove(struct shca_ranges *set, struct shca_range *range);

/* Any that overlaps, or NULL. */
struct shca_range *shca_ranges_find(const struct shca_ranges *set, u64 first, u64 last);

#endif
