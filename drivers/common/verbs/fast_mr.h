/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Fast registration: regions that a work request points at a list of the backend's own pages, and
 * that another request, or a peer's SEND, invalidates. Only a context that no process has or
 * enters may have them.
 *
 * A registration is a SHCA_OP_BIND_MW whose mw_key is the region's new key.
 */
#ifndef SHCA_COMMON_VERBS_FAST_MR_H
#define SHCA_COMMON_VERBS_FAST_MR_H

#include "drivers/common/verbs/mr.h"
#include "drivers/common/verbs/qp.h"

struct shca_page_list {
	u64 *pages; /* pointers */
	u32 count;
	u8 shift;
};

/* The backend provides this, and room for "capacity" pages in each list. */
struct shca_fast_mr {
	u32 capacity;

	/* The backend fills it with no lock, even while the last registration is still valid. */
	struct shca_page_list mapped;

	struct shca_page_list registered;
};

/* It is invalid at first. shca_mr_destroy() destroys it. */
int shca_mr_create_fast(struct shca_pd *pd, struct shca_fast_mr *fast, struct shca_mr **mr);

/* ---- For the rest of the model ---- */

static inline bool shca_fast_mr_is_valid(const struct shca_mr *mr)
{
	return (u32)shca_load(&mr->region.mw_record->binding) == SHCA_MW_BOUND;
}

/* Registers or invalidates. Returns false if the request names no such region. */
bool shca_fast_mr_request(const struct shca_qp *qp, const struct shca_send_wqe *wqe,
			  enum shca_wc_status *status, struct shca_cause *cause);

/* The start of a span, as far as one pointer reaches. Any other region's span stays as it is. */
struct shca_span shca_fast_mr_piece(struct shca_span span);

#endif
