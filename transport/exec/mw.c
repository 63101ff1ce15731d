// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "transport/exec/mw.h"

#define WRITING (SHCA_ACCESS_REMOTE_WRITE | SHCA_ACCESS_REMOTE_ATOMIC)
#define MW_RIGHTS (WRITING | SHCA_ACCESS_REMOTE_READ)

static bool is_mw(const struct shca_region *region, const struct shca_key_claim *claim,
		  struct shca_cause *cause)
{
	if (!region || region == &shca_deregistered_region)
		return shca_key_opens(region, *claim, cause);
	if (!region->mw_type || ((region->key ^ claim->key) & ~SHCA_KEY_TAG_MASK))
		return shca_key_fails(claim, "the key is not a memory window's", cause);
	return region->pd == claim->pd ||
	       shca_key_fails(claim, "the window is in another protection domain than the QP",
			      cause);
}

static bool can_be_invalidated(const struct shca_region *mw, const struct shca_key_claim *claim,
			       struct shca_cause *cause)
{
	return mw->mw_type == SHCA_MW_TYPE_2 ||
	       shca_key_fails(claim, "only a window of type 2 can be invalidated", cause);
}

/* "claim" is what the window allows, with the region's key and address. */
static bool can_back(const struct shca_region *region, struct shca_key_claim claim,
		     struct shca_cause *cause)
{
	claim.name = "the window's lkey";
	claim.access = SHCA_ACCESS_MW_BIND | (claim.access & WRITING ? SHCA_ACCESS_LOCAL_WRITE : 0);
	return shca_key_opens(region, claim, cause);
}

/* A window of type 2 serves only the QP that bound it. As on mlx5, no other can invalidate it. */
static bool is_bound_as(const struct shca_region *mw, u64 binding,
			const struct shca_key_claim *claim, u32 qpn, struct shca_cause *cause)
{
	u32 binder = shca_load(&mw->mw_record->qpn);

	if ((u32)binding != SHCA_MW_BOUND)
		return shca_key_fails(claim, "the window is not bound, or was invalidated", cause);
	if (binding >> 32 != claim->key)
		return shca_cause_format(cause, claim->keys, "the window is bound with another key",
					 "0x%x, not 0x%x", (u32)(binding >> 32), claim->key);
	return mw->mw_type == SHCA_MW_TYPE_1 || binder == qpn ||
	       shca_cause_format(cause, claim->keys, "the window was bound through another QP",
				 "QP %u, not QP %u", binder, qpn);
}

/* Takes the window from "binding" to free. The swap is the barrier that pairs with use(). */
static bool unbind(struct shca_requester *requester, const struct shca_region *mw, u64 binding)
{
	u64 leaving = shca_binding(binding >> 32, SHCA_MW_LEAVING);
	__u64 *word = &mw->mw_record->binding;

	return shca_cas(word, binding, leaving) && shca_env_mw_is_idle(requester, mw) &&
	       shca_cas(word, leaving, shca_binding(binding >> 32, SHCA_MW_FREE));
}

static bool may_invalidate(const struct shca_region *mw, u64 binding,
			   const struct shca_key_claim *claim, u32 qpn, struct shca_cause *cause)
{
	/* An earlier attempt may have got that far. */
	if ((u32)binding == SHCA_MW_LEAVING)
		binding = shca_binding(binding >> 32, SHCA_MW_BOUND);
	return can_be_invalidated(mw, claim, cause) && is_bound_as(mw, binding, claim, qpn, cause);
}

static bool may_bind(const struct shca_requester *requester, const struct shca_region *mw,
		     u64 binding, const struct shca_send_wqe *wqe, struct shca_key_claim claim,
		     struct shca_cause *cause)
{
	u32 allowed = MW_RIGHTS | SHCA_ACCESS_LOCAL_WRITE;

	if (mw->mw_type == SHCA_MW_TYPE_2) {
		if ((u32)binding != SHCA_MW_FREE)
			return shca_key_fails(
				&claim,
				"a window of type 2 must be invalidated before it is rebound",
				cause);
		allowed |= SHCA_ACCESS_ZERO_BASED;
	}
	claim.key = wqe->key;
	claim.access = wqe->bind.access;
	claim.iova = wqe->bind.iova;
	claim.length = wqe->bind.length;
	if (claim.length &&
	    !can_back(shca_env_local_region(requester->keys, claim.key, 0), claim, cause))
		return false;
	return !(claim.access & ~allowed) ||
	       shca_cause_format(cause, claim.keys,
				 "a window of this type cannot have these access flags",
				 "type %u, flags 0x%x", mw->mw_type, claim.access);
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
		     enum shca_wc_status *status, struct shca_cause *cause)
{
	const struct shca_region *mw = shca_env_local_region(requester->keys, wqe->mw_key, 0);
	const struct shca_key_claim claim = {
		.keys = requester->keys, .name = "rkey", .key = wqe->mw_key, .pd = requester->pd
	};
	bool binds = wqe->opcode == SHCA_OP_BIND_MW;
	u64 binding;

	*status = SHCA_WC_MW_BIND_ERR;
	if (requester->type == SHCA_QPT_UD)
		return !shca_cause_set(cause, "a UD QP cannot bind or invalidate a window");
	if (!is_mw(mw, &claim, cause))
		return true;
	binding = shca_load_acquire(&mw->mw_record->binding);
	if (binds ? !may_bind(requester, mw, binding, wqe, claim, cause) :
		    !may_invalidate(mw, binding, &claim, requester->qpn, cause))
		return true;

	*status = SHCA_WC_SUCCESS;
	return binds ? bind(requester, mw, binding, wqe) : unbind(requester, mw, binding);
}

static bool is_bound_for(const struct shca_responder *responder, const struct shca_region *mw,
			 const struct shca_key_claim *claim, struct shca_cause *cause)
{
	return is_bound_as(mw, shca_load_acquire(&mw->mw_record->binding), claim, responder->qpn,
			   cause);
}

/* Says who is using the window, and then checks that the QP may. */
static bool use(const struct shca_responder *responder, struct shca_delivery *delivery,
		const struct shca_region *mw, const struct shca_key_claim *claim)
{
	struct shca_key_record *record = delivery->mw_record = mw->mw_record;
	u32 former, user;

	if (!delivery->producer.reader)
		shca_exchange(&record->driver_busy, 1);
	if (!delivery->producer.reader || mw->mw_type == SHCA_MW_TYPE_1)
		return is_bound_for(responder, mw, claim, delivery->cause);

	/*
	 * The count of bindings keeps a reader of an earlier one from hiding the reader that the
	 * owner has to wait for. If the record already names us, the start of our critical section
	 * was the barrier.
	 */
	former = shca_load_acquire(&record->user);
	user = (former & ~SHCA_MW_READER_MASK) | (delivery->producer.owner + 1);
	if (user != former &&
	    (!is_bound_for(responder, mw, claim, NULL) ||
	     !shca_reader_cas(delivery->producer.reader, &record->user, former, user)))
		return false;
	return is_bound_for(responder, mw, claim, NULL) && shca_load(&record->user) == user;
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
	struct shca_key_claim claim = { responder->keys, "rkey",     key,	  responder->pd,
					access,		 span->iova, span->length };
	struct shca_region bound = { .key = key, .pd = claim.pd, .mw_type = span->region->mw_type };
	const struct shca_key_record *record = span->region->mw_record;
	u64 region_iova;

	if (!is_mw(span->region, &claim, delivery->cause) ||
	    !use(responder, delivery, span->region, &claim))
		return false;
	region_iova = shca_load(&record->region_iova);
	bound.access = shca_load(&record->access);
	bound.iova = bound.access & SHCA_ACCESS_ZERO_BASED ? 0 : region_iova;
	bound.length = shca_load(&record->length);
	if (!shca_key_opens(&bound, claim, delivery->cause))
		return false;

	claim.key = shca_load(&record->region_key);
	span->region = shca_env_remote_region(responder->keys, claim.key, true);
	span->iova = claim.iova += region_iova - bound.iova;
	return can_back(span->region, claim, delivery->cause);
}

bool shca_mw_may_invalidate(const struct shca_responder *responder, struct shca_delivery *delivery,
			    u32 key)
{
	const struct shca_region *mw = shca_env_remote_region(responder->keys, key, false);
	const struct shca_key_claim claim = {
		.keys = responder->keys, .name = "rkey", .key = key, .pd = responder->pd
	};

	/* The lookup has checked its key and its state. A peer cannot end what it could not use. */
	if (mw && mw->fast) {
		delivery->mw_record = mw->mw_record;
		return (mw->pd == responder->pd && (mw->access & MW_RIGHTS)) ||
		       shca_key_fails(&claim, "the region is not open to the peer",
				      delivery->cause);
	}
	return is_mw(mw, &claim, delivery->cause) &&
	       can_be_invalidated(mw, &claim, delivery->cause) &&
	       use(responder, delivery, mw, &claim);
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
