/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A context's table of keys, and what a confined reader may do with them. */
#ifndef SHCA_COMMON_VERBS_KEY_H
#define SHCA_COMMON_VERBS_KEY_H

#include "drivers/common/verbs/mr.h"
#include "drivers/common/verbs/qp.h"

/* An index of a context's key table. It keeps its record, at which peers may still be looking. */
struct shca_key_slot {
	struct shca_mr *mr;
	struct shca_key_slot *next_free;
	struct shca_block *record;
	u32 index;
	u32 uses;
	u32 mw_key; /* of the last memory window that had it */
};

/* Gives the region a key of its PD's context, which must have fewer than SHCA_MAX_MR. */
int shca_key_alloc(struct shca_mr *mr);
void shca_key_free(struct shca_mr *mr);
bool shca_key_was_issued(const struct shca_context *context, u32 key);
void shca_keys_uninit(struct shca_context *context);

/* By the key's index alone; the region may be on its way out. */
struct shca_mr *shca_mr_at(const struct shca_context *context, u32 key);
struct shca_mr *shca_mr_find(const struct shca_context *context, u32 key);

/* Shows the region's state to readers, in its key's record. */
void shca_mr_publish(struct shca_mr *mr);

/* ---- key_rights.c ---- */

/* The rights with which the reader may map or copy the region. */
u32 shca_key_rights(const struct shca_context *reader, const struct shca_mr *mr);

/* Adds what the region's key gives through the QP, for an enum shca_key_use. */
int shca_key_rights_add(struct shca_context *reader, const struct shca_qp *target,
			struct shca_mr *mr, u32 use);
void shca_key_rights_end_of_region(struct shca_mr *mr);
void shca_key_rights_end_of_reader(struct shca_context *reader);

#endif
