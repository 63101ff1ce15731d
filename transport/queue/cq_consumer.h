/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A completion queue as its owner sees it. Callers of shca_cq_peek() and shca_cq_consume() hold
 * the lock that makes them its one consumer.
 */
#ifndef SHCA_TRANSPORT_CQ_CONSUMER_H
#define SHCA_TRANSPORT_CQ_CONSUMER_H

#include "transport/queue/cq.h"

/* Needs no lock, and so is only a hint, but never says "no" while an entry could be had. */
shca_inline bool shca_cq_may_have_entries(const struct shca_cq_ring *ring)
{
	const struct shca_cq_header *header = ring->header;
	u64 head = shca_load_acquire(&header->head);

	return shca_cq_is_published(ring, head) || head < shca_load(&header->claimed) ||
	       shca_load(&header->parked_count);
}

shca_outlined bool shca_cq_peek_past_holes(const struct shca_cq_ring *ring,
					   struct shca_cq_slot *slot);
shca_outlined void shca_cq_unpark(const struct shca_cq_ring *ring, u64 position);

/* Finds the oldest published entry. Each producer's entries come in the order of their claims. */
shca_inline bool shca_cq_peek(const struct shca_cq_ring *ring, struct shca_cq_slot *slot)
{
	const struct shca_cq_header *header = ring->header;
	u64 head = header->head;
	struct shca_cq_slot oldest;
	bool found;

	if (likely(!header->parked_count)) {
		*slot = (struct shca_cq_slot){ shca_cq_entry(ring, head), head };
		if (likely(shca_cq_is_published(ring, head)))
			return true;
		if (likely(head >= shca_load(&header->claimed)))
			return false;
	}
	/* A copy, so that the usual slot can stay in registers. */
	found = shca_cq_peek_past_holes(ring, &oldest);
	*slot = oldest;
	return found;
}

/* Gives the slot and its staging buffer back to the producers. */
shca_inline void shca_cq_consume(const struct shca_cq_ring *ring, struct shca_cq_slot slot)
{
	if (likely(slot.position == ring->header->head))
		shca_store_release(&ring->header->head, slot.position + 1);
	else
		shca_cq_unpark(ring, slot.position);
}

/* Makes the slots of void entries free again, as far as the first hole. */
void shca_cq_compact(const struct shca_cq_ring *ring);

void shca_cq_arm(const struct shca_cq_ring *ring, bool solicited_only);

#endif
