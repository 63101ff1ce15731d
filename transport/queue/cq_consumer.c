// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "transport/queue/cq_consumer.h"

static bool is_skipped(u64 claim)
{
	return (claim & SHCA_CLAIM_PARKED) || (claim & SHCA_CLAIM_OWNER_MASK) == SHCA_OWNER_NONE;
}

/* Moves past an unpublished position. Producers skip its slot until it has been consumed. */
static bool pass_hole(const struct shca_cq_ring *ring, u64 position)
{
	struct shca_cq_header *header = ring->header;
	__u64 *claim = &ring->claims[position & ring->mask];
	u64 value = shca_load_acquire(claim);

	if (!is_skipped(value)) {
		u32 count = header->parked_count;

		if (count >= SHCA_CQ_MAX_PARKED)
			return false;
		shca_store(claim, value | SHCA_CLAIM_PARKED);
		shca_store_release(&header->parked[count], position);
		shca_store_release(&header->parked_count, count + 1);
		if (header->spare < SHCA_CQ_MAX_PARKED)
			shca_store(&header->spare, header->spare + 1);
	}
	shca_store_release(&header->head, position + 1);
	return true;
}

bool shca_cq_peek_past_holes(const struct shca_cq_ring *ring, struct shca_cq_slot *slot)
{
	struct shca_cq_header *header = ring->header;
	bool found;
	u64 oldest;

	do {
		oldest = header->head;
		/* A parked slot keeps an old sequence number, which comes round again. */
		found = shca_cq_is_published(ring, oldest) &&
			!is_skipped(shca_load(&ring->claims[oldest & ring->mask]));
	} while (!found && oldest < shca_load_acquire(&header->claimed) && pass_hole(ring, oldest));

	/* Newest first: once a producer's later entry is seen, its earlier one will be too. */
	for (u32 i = header->parked_count; i--;) {
		if (shca_cq_is_published(ring, header->parked[i])) {
			oldest = header->parked[i];
			found = true;
		}
	}
	*slot = (struct shca_cq_slot){ shca_cq_entry(ring, oldest), oldest };
	return found;
}

void shca_cq_unpark(const struct shca_cq_ring *ring, u64 position)
{
	struct shca_cq_header *header = ring->header;
	__u64 *claim = &ring->claims[position & ring->mask];
	u32 kept = 0;
	u64 old;

	/* Producers may have moved the claim on by laps, each of which stays skipped. */
	do {
		old = shca_load(claim);
	} while (!shca_cas(claim, old, shca_claim(shca_claim_sequence(old) - 1, SHCA_OWNER_NONE)));

	for (u32 i = 0; i < header->parked_count; i++)
		if (header->parked[i] != position)
			shca_store_release(&header->parked[kept++], header->parked[i]);
	shca_store_release(&header->parked_count, kept);
}

void shca_cq_compact(const struct shca_cq_ring *ring)
{
	u64 head = ring->header->head, end = head, kept;

	/* A staging buffer belongs to its position, so an entry that has one cannot move. */
	while (shca_cq_is_published(ring, end) &&
	       !(shca_cq_entry(ring, end)->flags & SHCA_CQE_STAGED_BESIDE))
		end++;

	for (kept = end; end-- > head;) {
		struct shca_cqe cqe = *shca_cq_entry(ring, end);

		if (cqe.flags & SHCA_CQE_VOID)
			continue;
		cqe.sequence = kept--;
		*shca_cq_entry(ring, kept) = cqe;
	}
	shca_store_release(&ring->header->head, kept);
}

void shca_cq_arm(const struct shca_cq_ring *ring, bool solicited_only)
{
	__u32 *armed = &ring->header->armed;
	u32 old, state;

	/* The swap is the barrier that pairs with shca_cq_fire(). */
	do {
		old = shca_load(armed);
		state = solicited_only && (old & SHCA_CQ_ARMING_MASK) != SHCA_CQ_ARMED ?
				SHCA_CQ_ARMED_SOLICITED :
				SHCA_CQ_ARMED;
	} while (!shca_cas(armed, old, (old | SHCA_CQ_ARMING_MASK) + 1 + state));
}
