/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Memory regions and memory windows. */
#ifndef SHCA_COMMON_VERBS_MR_H
#define SHCA_COMMON_VERBS_MR_H

#include "drivers/common/verbs/context.h"
#include "transport/exec/memory.h"

#define SHCA_MAX_MR (1 << SHCA_KEY_INDEX_BITS)
#define SHCA_MAX_MW SHCA_MAX_MR /* they share the keys */

struct shca_mr_init {
	u64 addr, length, iova;
	u32 access;
	void *backend_data;
};

enum shca_mr_use {
	SHCA_MR_UNUSED,
	SHCA_MR_STAGED,
	SHCA_MR_UNSTAGING,
	SHCA_MR_UNSTAGED,
	SHCA_MR_ONE_SIDED,
};

struct shca_mr {
	struct shca_region region; /* has the key, which is both L_Key and R_Key */
	struct shca_pd *pd;
	void *backend_data;
	struct shca_fast_mr *fast; /* for fast registration, or NULL */

	/*
	 * The backend's to set: whole pages that readers may map, by their address in the owner.
	 * The mapping in "region" is the backend's too, for memory that it can reach with loads and
	 * stores.
	 */
	u64 mapping_addr, mapping_length;
	/* Also the backend's: until it is detached, its owner's threads cannot fault on it. */
	bool is_private;

	struct shca_mappable mappable;
	struct shca_key_slot *slot;
	u32 serial;
	enum shca_mr_use use;
	struct list_head in_staged;
	struct shca_range in_one_sided;
	u64 reader_filter;
	struct shca_ranges key_rights;
	bool relaxed_ordering;
	bool revoked, suspended;
	bool told_detached;
	u32 detached;
	u32 epoch;
};

/* Its rights, and the one hint that it keeps. */
static inline u32 shca_mr_access(const struct shca_mr *mr)
{
	return mr->region.access | (mr->relaxed_ordering ? SHCA_ACCESS_RELAXED_ORDERING : 0);
}

/* The checks of shca_mr_create() that a backend should make before it takes hold of the pages. */
int shca_mr_check(struct shca_context *context, const struct shca_mr_init *init);
int shca_mr_create(struct shca_pd *pd, const struct shca_mr_init *init, struct shca_mr **mr);

/* All of the backend's own memory, for local access by a context that no process has or enters. */
int shca_mr_create_dma(struct shca_pd *pd, u32 access, struct shca_mr **mr);

/* A memory window is a region to the model, with no backend_data. */
int shca_mw_create(struct shca_pd *pd, u32 type, struct shca_mr **mw);
void shca_mr_describe(const struct shca_mr *mr, struct shca_key_resp *resp);

/* Keeps the key and the pages, so it cannot make a region writable that was not. */
int shca_mr_change(struct shca_mr *mr, struct shca_pd *pd, u32 access);

/*
 * The region's addresses no longer lead to its pages, so providers leave it to the driver for good.
 * Unlike any other call, this may come at any time while the region exists.
 */
void shca_mr_detach(struct shca_mr *mr);

/*
 * Once it is suspended, nobody touches the region, and the driver's work for its context waits. The
 * backend may then move its pages and change its mapping, before it resumes.
 */
int shca_mr_suspend(struct shca_mr *mr);
void shca_mr_resume(struct shca_mr *mr);
int shca_mr_destroy(struct shca_mr *mr);

#endif
