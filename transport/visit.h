/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Revocation. A guest announces a visit and then checks what it may use; a revoker withdraws the
 * permission, starts a new epoch, and then looks for visits of older ones. It evicts a guest that
 * stays too long.
 */
#ifndef SHCA_TRANSPORT_VISIT_H
#define SHCA_TRANSPORT_VISIT_H

#include "kernel-abi/commands.h"
#include "kernel-abi/queues.h"
#include "transport/guest.h"

/*
 * How long a revoker waits before it closes a guest's gate, and then again for an access that had
 * just got through. That is at most a MiB's copy by a thread that is running.
 */
#define SHCA_EVICTION_WAIT (200 * SHCA_MILLISECOND)

/* The part of a visit word that stays the same from one visit to the next. */
shca_inline u64 shca_visitor(u32 context_id, u32 qpn)
{
	return (u64)(context_id & SHCA_CONTEXT_NUMBER_MASK) << SHCA_VISIT_CONTEXT_SHIFT |
	       (u64)qpn << SHCA_VISIT_QPN_SHIFT;
}

shca_inline u32 shca_visit_context(u64 visit)
{
	return visit >> SHCA_VISIT_CONTEXT_SHIFT;
}

shca_inline u32 shca_visit_qpn(u64 visit)
{
	return (visit >> SHCA_VISIT_QPN_SHIFT) & SHCA_QPN_MASK;
}

/* Anything outside the few epochs from "epoch" to "latest" is old, however far they have wrapped.
 */
shca_inline bool shca_visit_predates(u64 visit, u32 epoch, u32 latest)
{
	return (((u32)visit - epoch) & SHCA_EPOCH_MASK) > ((latest - epoch) & SHCA_EPOCH_MASK);
}

/* Pairs with shca_epoch_start(): whoever sees the new epoch sees what was withdrawn. */
shca_inline u64 shca_visit_word(const struct shca_context_page *page, u64 visitor)
{
	return visitor | (shca_load_acquire(&page->epoch) & SHCA_EPOCH_MASK);
}

/* Fails if the guest record is in use. The swap is the barrier before the guest's checks. */
shca_inline bool shca_visit_begin(const struct shca_context_page *page, struct shca_guest *guest,
				  u64 visitor)
{
	if (unlikely(!shca_cas(&guest->visit, 0, shca_visit_word(page, visitor))))
		return false;
	guest->gate[SHCA_GATE_RESTARTS] = 0;
	return true;
}

/* Between bounded steps, so that a revoker waits for one at most. All checks start again. */
shca_inline void shca_visit_renew(const struct shca_context_page *page, struct shca_guest *guest,
				  u64 visitor)
{
	u64 visit = shca_visit_word(page, visitor);

	guest->gate[SHCA_GATE_RESTARTS] = 0;
	if (unlikely(visit != shca_load(&guest->visit)))
		shca_exchange(&guest->visit, visit);
}

/* After reading a region: whether the driver may have put blank pages in its place meanwhile. */
shca_inline bool shca_visit_was_in_vain(const struct shca_context_page *page)
{
	shca_read_barrier();
	return shca_load(&page->abandoned);
}

shca_inline void shca_visit_end(struct shca_guest *guest)
{
	shca_store_release(&guest->visit, 0);
}

/* The barrier pairs with the one between a guest's filling its vector and its look at the gate. */
static inline void shca_evict(struct shca_context_page *page, u32 party, bool has_vectors)
{
	shca_store(&page->guests[party].gate[SHCA_GATE_STATE], SHCA_GATE_CLOSED);
	shca_full_barrier();
	if (has_vectors)
		shca_store(&page->vectors[party].parts[0].length, U64_MAX);
}

/* The exchange is the barrier before the revoker reads the visits. */
static inline void shca_epoch_start(struct shca_context_page *page, u32 epoch)
{
	shca_exchange(&page->epoch, epoch);
}

#endif
