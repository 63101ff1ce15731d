/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The process's own regions and memory windows, by key. */
#ifndef SHCA_PROVIDER_REGION_H
#define SHCA_PROVIDER_REGION_H

#include "providers/softhca/core/context.h"
#include "transport/exec/memory.h"

/* The PD of a region that has been withdrawn. */
#define SHCA_NO_PD 0

struct shca_local_region {
	struct shca_region region;
	struct shca_key_record *record;
	const __u32 *state; /* in that */
	u32 writer; /* the QP whose responses land in it, if there has been only one */
	const struct shca_stack *registered, *deregistered; /* for the checker */
};

/* Puts a copy in the context's table, and takes it out. The second returns its PD. */
int shca_add_region(struct softhca_context *context, const struct shca_region *region,
		    struct shca_key_record *record);
u32 shca_withdraw_region(struct softhca_context *context, u32 key);

/* The region that has this key and holds this range, though it may be withdrawn, or NULL. */
struct shca_local_region *shca_find_range(struct softhca_context *context, u32 key, u64 iova,
					  u64 length);

static inline struct shca_local_region *shca_find_region(struct softhca_context *context, u32 key)
{
	return shca_table_find(&context->regions, SHCA_KEY_INDEX(key));
}

shca_inline bool shca_is_detached(const struct shca_local_region *local)
{
	return unlikely(shca_load(local->state) & SHCA_KEY_DETACHED);
}

static inline void *shca_own_pointer(const struct shca_region *region, u64 iova)
{
	return (void *)(uintptr_t)shca_region_addr(region, iova);
}

/* Frees every entry too. */
void shca_free_table(struct shca_table *table);

#endif
