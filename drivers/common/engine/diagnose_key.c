// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Finds out why a key did not open a region or a window. */
#include "drivers/common/engine/diagnose.h"
#include "drivers/common/verbs/key.h"
#include "drivers/common/verbs/log.h"
#include "transport/exec/mw.h"

#define WRITING (SHCA_ACCESS_REMOTE_WRITE | SHCA_ACCESS_REMOTE_ATOMIC)

static bool blame_key(const struct shca_key_claim *use, const char *kind)
{
	shca_blame_with(use->context, kind, "%s 0x%x", use->name, use->key);
	return true;
}

static bool blame_missing_key(const struct shca_key_claim *use)
{
	return blame_key(use, shca_key_was_issued(use->context, use->key) ?
				      "the key was deregistered" :
				      "no region of that process has the key");
}

static bool diagnose_rights(const struct shca_key_claim *use, const char *kind, u32 granted)
{
	if (!(use->access & ~granted))
		return false;
	shca_blame_with(use->context, kind, "%s 0x%x has no %s", use->name, use->key,
			shca_access_name(use->access & ~granted));
	return true;
}

static bool diagnose_range(const struct shca_key_claim *use, const char *kind, u64 start, u64 size)
{
	bool before = use->iova < start;

	if (shca_range_holds(start, size, use->iova, use->length))
		return false;
	shca_blame_with(
		use->context, kind,
		"%llu bytes at 0x%llx %s %llu bytes %s %s 0x%x, which has %llu bytes at 0x%llx",
		use->length, use->iova, before ? "start" : "end",
		before ? start - use->iova : use->iova + use->length - (start + size),
		before ? "before" : "past", use->name, use->key, size, start);
	return true;
}

bool shca_diagnose_region(const struct shca_key_claim *use)
{
	const struct shca_mr *mr = shca_mr_find(use->context, use->key);

	if (!mr)
		return blame_missing_key(use);
	if (mr->region.mw_type)
		return blame_key(use, "the key is a memory window's, not a region's");
	if (mr->region.pd != use->pd)
		return blame_key(use, "the region is in another protection domain than the queue");
	return diagnose_rights(use, "the region lacks an access right", mr->region.access) ||
	       diagnose_range(use, "the access is outside the region", mr->region.iova,
			      mr->region.length);
}

static const struct shca_region *find_mw(const struct shca_key_claim *use)
{
	const struct shca_mr *mr = shca_mr_find(use->context, use->key);

	return mr && mr->region.mw_type && !((mr->region.key ^ use->key) & ~SHCA_KEY_TAG_MASK) ?
		       &mr->region :
		       NULL;
}

static bool diagnose_mw(const struct shca_key_claim *use, const struct shca_region *mw)
{
	if (!mw)
		return shca_mr_find(use->context, use->key) ?
			       blame_key(use, "the key is not a memory window's") :
			       blame_missing_key(use);
	return mw->pd != use->pd &&
	       blame_key(use, "the window is in another protection domain than the QP");
}

static bool diagnose_binding(const struct shca_key_claim *use, const struct shca_region *mw,
			     u32 qpn)
{
	u64 binding = shca_load(&mw->mw_record->binding);
	u32 binder = shca_load(&mw->mw_record->qpn);

	if ((u32)binding != SHCA_MW_BOUND)
		return blame_key(use, "the window is not bound, or was invalidated");
	if (binding >> 32 != use->key)
		shca_blame_with(use->context, "the window is bound with another key",
				"0x%x, not 0x%x", (u32)(binding >> 32), use->key);
	else if (mw->mw_type == SHCA_MW_TYPE_2 && binder != qpn)
		shca_blame_with(use->context, "the window was bound through another QP",
				"QP %u, not QP %u", binder, qpn);
	else
		return false;
	return true;
}

/* What a window with these rights asks of the region behind it. */
static bool diagnose_backing(const struct shca_key_claim *mw, u32 key, u64 iova)
{
	struct shca_key_claim use = *mw;

	use.name = "the window's lkey";
	use.key = key;
	use.iova = iova;
	use.access = SHCA_ACCESS_MW_BIND | (use.access & WRITING ? SHCA_ACCESS_LOCAL_WRITE : 0);
	return shca_diagnose_region(&use);
}

bool shca_diagnose_target(const struct shca_key_claim *use, u32 qpn)
{
	const struct shca_region *mw = find_mw(use);
	u64 iova, start;
	u32 rights;

	if (!mw)
		return shca_diagnose_region(use);
	rights = shca_load(&mw->mw_record->access);
	iova = shca_load(&mw->mw_record->region_iova);
	start = rights & SHCA_ACCESS_ZERO_BASED ? 0 : iova;
	return diagnose_mw(use, mw) || diagnose_binding(use, mw, qpn) ||
	       diagnose_rights(use, "the window lacks an access right", rights) ||
	       diagnose_range(use, "the access is outside the window", start,
			      shca_load(&mw->mw_record->length)) ||
	       diagnose_backing(use, shca_load(&mw->mw_record->region_key),
				use->iova + (iova - start));
}

bool shca_diagnose_invalidation(const struct shca_key_claim *use, u32 qpn)
{
	const struct shca_region *mw = find_mw(use);

	if (diagnose_mw(use, mw) || !mw)
		return true;
	if (mw->mw_type != SHCA_MW_TYPE_2)
		return blame_key(use, "only a window of type 2 can be invalidated");
	return diagnose_binding(use, mw, qpn);
}

bool shca_diagnose_bind(const struct shca_qp *qp, const struct shca_send_wqe *wqe)
{
	const struct shca_key_claim use = {
		.context = shca_qp_context(qp),
		.name = "rkey",
		.key = wqe->mw_key,
		.pd = qp->requester.pd,
		.access = wqe->bind.access,
		.length = wqe->bind.length,
	};
	const struct shca_region *mw = find_mw(&use);

	if (diagnose_mw(&use, mw) || !mw)
		return true;
	if (mw->mw_type == SHCA_MW_TYPE_2 &&
	    (u32)shca_load(&mw->mw_record->binding) != SHCA_MW_FREE)
		return blame_key(&use,
				 "a window of type 2 must be invalidated before it is rebound");
	if (!use.length || !diagnose_backing(&use, wqe->key, wqe->bind.iova))
		shca_blame_with(use.context, "a window of this type cannot have these access flags",
				"type %u, flags 0x%x", mw->mw_type, use.access);
	return true;
}
