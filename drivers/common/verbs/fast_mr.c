// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Whether a region is valid is kept as a window's binding is, so a SEND invalidates both alike. */
#include "drivers/common/verbs/fast_mr.h"

#include "drivers/common/verbs/key.h"
#include "transport/exec/mw.h"
#include "transport/explain/checks.h"

static void set_binding(struct shca_mr *mr, enum shca_binding binding)
{
	shca_store(&mr->region.mw_record->binding, shca_binding(mr->region.key, binding));
}

static u64 offset_in_first_page(u64 iova, u8 shift)
{
	return iova & ((1ULL << shift) - 1);
}

static bool may_grant(u32 access)
{
	char why[SHCA_REASON_SIZE];
	struct shca_text text = SHCA_TEXT(why);

	return !shca_check_access(access, &text);
}

static bool register_pages(struct shca_mr *mr, const struct shca_send_wqe *wqe)
{
	struct shca_fast_mr *fast = mr->fast;
	u32 count = shca_load(&fast->mapped.count);
	u8 shift = shca_load(&fast->mapped.shift);

	if (shca_fast_mr_is_valid(mr) || !may_grant(wqe->bind.access) ||
	    !shca_range_holds(0, (u64)count << shift, offset_in_first_page(wqe->bind.iova, shift),
			      wqe->bind.length))
		return false;

	memcpy(fast->registered.pages, fast->mapped.pages, count * sizeof(*fast->mapped.pages));
	fast->registered.count = count;
	fast->registered.shift = shift;
	mr->region.key = wqe->mw_key;
	mr->region.access = wqe->bind.access & SHCA_ACCESS_RIGHTS;
	mr->region.iova = wqe->bind.iova;
	mr->region.length = wqe->bind.length;
	set_binding(mr, SHCA_MW_BOUND);
	return true;
}

/*
 * The owner invalidates a region whatever its state and its key's tag. Lustre does so before a
 * region's first use, and with the key of a registration that was flushed.
 */
static bool carry_out(struct shca_mr *mr, const struct shca_send_wqe *wqe)
{
	if (wqe->opcode != SHCA_OP_LOCAL_INV)
		return register_pages(mr, wqe);
	set_binding(mr, SHCA_MW_FREE);
	return true;
}

bool shca_fast_mr_request(const struct shca_qp *qp, const struct shca_send_wqe *wqe,
			  enum shca_wc_status *status, struct shca_cause *cause)
{
	struct shca_mr *mr = shca_mr_at(shca_qp_context(qp), wqe->mw_key);

	if (!mr || !mr->fast || ((mr->region.key ^ wqe->mw_key) & ~SHCA_KEY_TAG_MASK))
		return false;

	*status = SHCA_WC_MW_BIND_ERR;
	if (mr->pd != qp->pd)
		shca_cause_set(cause, "the region is in another protection domain than the queue");
	else if (!carry_out(mr, wqe))
		shca_cause_set(cause,
			       "the region is still valid, or cannot have that range or access");
	else
		*status = SHCA_WC_SUCCESS;
	return true;
}

struct shca_span shca_fast_mr_piece(struct shca_span span)
{
	const struct shca_page_list *list;
	const u64 *page;
	u64 offset, size, reach;

	if (!shca_span_is_fast(span))
		return span;
	list = &container_of(span.region, const struct shca_mr, region)->fast->registered;
	offset = span.iova - span.region->iova +
		 offset_in_first_page(span.region->iova, list->shift);
	page = &list->pages[offset >> list->shift];
	size = 1ULL << list->shift;
	offset &= size - 1;

	/* Pages that follow each other in memory take one copy. */
	span.iova = *page + offset;
	for (reach = size - offset; reach < span.length && page[1] == page[0] + size; page++)
		reach += size;
	return (struct shca_span){ NULL, span.iova, min_t(u64, reach, span.length) };
}
