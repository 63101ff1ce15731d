// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "transport/exec/mw.h"

#define WRITING (SHCA_ACCESS_REMOTE_WRITE | SHCA_ACCESS_REMOTE_ATOMIC)
#define MW_RIGHTS (WRITING | SHCA_ACCESS_REMOTE_READ)

static bool is_mw(const struct shca_region *region, u32 key, u32 pd)
{
	return region && region->mw_type && region->pd == pd &&
	       !((region->key ^ key) & ~SHCA_KEY_TAG_MASK);
}

static bool can_back(const struct shca_region *region, u32 key, u32 pd, u32 access, u64 iova,
		     u64 length)
{
	u32 needed = SHCA_ACCESS_MW_BIND | (access & WRITING ? SHCA_ACCESS_LOCAL_WRITE : 0);

	return shca_region_permits(region, key, pd, needed, iova, 0) &&
	       shca_range_holds(region->iova, region->length, iova, length);
}

/* Takes the window from "binding" to free. The swap is the barrier that pairs with use(). */
static bool unbind(struct shca_requester *requester, const struct shca_region *mw, u64 binding)
{
	u64 leaving = shca_binding(binding >> 32, SHCA_MW_LEAVING);
	__u64 *word = &mw->mw_record->binding;

	return shca_cas(word, binding, leaving) && shca_env_mw_is_idle(requester, mw) &&
	       shca_cas(word, leaving, shca_binding(binding >> 32, SHCA_MW_FREE));
}

/* As on mlx5, only the QP that bound a window can invalidate it. */
static bool may_invalidate(const struct shca_region *mw, u64 binding, u32 key, u32 qpn)
{
	return mw->mw_type == SHCA_MW_TYPE_2 && shca_load(&mw->mw_record->qpn) == qpn &&
	       (binding == shca_binding(key, SHCA_MW_BOUND) ||
		binding == shca_binding(key, SHCA_MW_LEAVING));
}

static bool may_bind(const struct shca_requester *requester, const struct shca_region *mw,
		     u64 binding, const struct shca_send_wqe *wqe)
{
	u32 allowed = MW_RIGHTS | SHCA_ACCESS_LOCAL_WRITE;

	if (mw->mw_type == SHCA_MW_TYPE_2) {
		if ((u32)binding != SHCA_MW_FREE)
			return false;
		allowed |= SHCA_ACCESS_ZERO_BASED;
	}
	return !(wqe->bind.access & ~allowed) &&
	       (!wqe->bind.length ||
		can_back(shca_env_local_region(requester->keys, wqe->key, 0), wqe->key,
			 requester->pd, wqe->bind.access, wqe->bind.iova, wqe->bind.length));
}

static bool bind(struct shca_requester *requester, const struct shca_region *mw, u64 binding,
		 const struct shca_send_wqe *wqe)
{
	struct shca_key_record *record = mw->mw_record;
	bool unbinds = mw->mw_type == SHCA_MW_TYPE_1 && !wqe->bind.length;

	if ((u32)binding == SHCA_MW_BINDING ||
	    ((u32)binding != SHCA_MW_FREE && !unbind(requester, mw, binding)) ||
	    !shca_cas(&record->binding, shca_binding(binding >> 32, SHCA_MW_FREE),
		      shca_binding(wqe->mw_key, SHCA_MW_BINDING)))
		return false;

	shca_store(&record->region_key, wqe->bind.length ? wqe->key : 0);
	shca_store(&record->region_iova, wqe->bind.iova);
	shca_store(&record->length, wqe->bind.length);
	shca_store(&record->access, wqe->bind.access);
	shca_store(&record->qpn, requester->qpn);
	shca_store_release(&record->user, (shca_load(&record->user) | SHCA_MW_READER_MASK) + 1);
	shca_store_release(&record->binding,
			   shca_binding(wqe->mw_key, unbinds ? SHCA_MW_FREE : SHCA_MW_BOUND));
	return true;
}

bool shca_mw_request(struct shca_requester *requester, const struct shca_send_wqe *wqe,
		     enum shca_wc_status *status)
{
	const struct shca_region *mw = shca_env_local_region(requester->keys, wqe->mw_key, 0);
	bool binds = wqe->opcode == SHCA_OP_BIND_MW;
	u64 binding;

	*status = SHCA_WC_MW_BIND_ERR;
	if (requester->type == SHCA_QPT_UD || !is_mw(mw, wqe->mw_key, requester->pd))
		return true;
	binding = shca_load_acquire(&mw->mw_record->binding);
	if (binds ? !may_bind(requester, mw, binding, wqe) :
		    !may_invalidate(mw, binding, wqe->mw_key, requester->qpn))
		return true;

	*status = SHCA_WC_SUCCESS;
	return binds ? bind(requester, mw, binding, wqe) : unbind(requester, mw, binding);
}

static bool is_bound_for(const struct shca_region *mw, u32 key, u32 qpn)
{
	return shca_load_acquire(&mw->mw_record->binding) == shca_binding(key, SHCA_MW_BOUND) &&
	       (mw->mw_type == SHCA_MW_TYPE_1 || shca_load(&mw->mw_record->qpn) == qpn);
}

/* Says who is using the window, and then checks that the QP may. */
static bool use(const struct shca_responder *responder, struct shca_delivery *delivery,
		const struct shca_region *mw, u32 key)
{
	struct shca_key_record *record;
	u32 former, user;

	if (!is_mw(mw, key, responder->pd))
		return false;
	record = delivery->mw_record = mw->mw_record;
	if (!delivery->producer.reader)
		shca_exchange(&record->driver_busy, 1);
	if (!delivery->producer.reader || mw->mw_type == SHCA_MW_TYPE_1)
		return is_bound_for(mw, key, responder->qpn);

	/*
	 * The count of bindings keeps a reader of an earlier one from hiding the reader that the
	 * owner has to wait for. If the record already names us, the start of our critical section
	 * was the barrier.
	 */
	former = shca_load_acquire(&record->user);
	user = (former & ~SHCA_MW_READER_MASK) | (delivery->producer.owner + 1);
	if (user != former &&
	    (!is_bound_for(mw, key, responder->qpn) ||
	     !shca_reader_cas(delivery->producer.reader, &record->user, former, user)))
		return false;
	return is_bound_for(mw, key, responder->qpn) && shca_load(&record->user) == user;
}

void shca_mw_end_use(struct shca_delivery *delivery)
{
	if (delivery->mw_record)
		shca_store_release(&delivery->mw_record->driver_busy, 0);
	delivery->mw_record = NULL;
}

bool shca_mw_resolve(const struct shca_responder *responder, struct shca_delivery *delivery,
		     u32 key, u32 access, struct shca_span *span)
{
	const struct shca_key_record *record;
	u32 rights, region_key;
	u64 iova, start;

	if (!use(responder, delivery, span->region, key))
		return false;
	record = delivery->mw_record;
	rights = shca_load(&record->access);
	region_key = shca_load(&record->region_key);
	iova = shca_load(&record->region_iova);
	start = rights & SHCA_ACCESS_ZERO_BASED ? 0 : iova;
	if (!(rights & access) ||
	    !shca_range_holds(start, shca_load(&record->length), span->iova, span->length))
		return false;

	span->region = shca_env_remote_region(responder->keys, region_key, true);
	span->iova += iova - start;
	return can_back(span->region, region_key, responder->pd, access, span->iova, span->length);
}

bool shca_mw_may_invalidate(const struct shca_responder *responder, struct shca_delivery *delivery,
			    u32 key)
{
	const struct shca_region *mw = shca_env_remote_region(responder->keys, key, false);

	/* The lookup has checked its key and its state. A peer cannot end what it could not use. */
	if (mw && mw->fast) {
		delivery->mw_record = mw->mw_record;
		return mw->pd == responder->pd && (mw->access & MW_RIGHTS);
	}
	return mw && mw->mw_type == SHCA_MW_TYPE_2 && use(responder, delivery, mw, key);
}

/*
 * Nobody need be waited for: only the sender can use the window, and a fast region has no readers.
 */
bool shca_mw_invalidate_for_peer(const struct shca_delivery *delivery, u32 key)
{
	return shca_reader_cas(delivery->producer.reader, &delivery->mw_record->binding,
			       shca_binding(key, SHCA_MW_BOUND), shca_binding(key, SHCA_MW_FREE));
}

/* A key record is never used for anything else, so this need not go through the gate. */
void shca_mw_undo_invalidation(const struct shca_delivery *delivery, u32 key)
{
	shca_cas(&delivery->mw_record->binding, shca_binding(key, SHCA_MW_FREE),
		 shca_binding(key, SHCA_MW_BOUND));
}
