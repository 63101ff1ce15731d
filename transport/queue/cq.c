// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "transport/queue/cq.h"

/* A producer loses a race only to one that makes progress, so honest ones never come near it. */
#define MAX_LOST_RACES 4096

static size_t entries_offset(u32 size)
{
	return sizeof(struct shca_cq_header) + ALIGN(size * sizeof(__u64), SHCA_LINE);
}

static size_t stage_offset(u32 size)
{
	return entries_offset(size) + size * sizeof(struct shca_cqe);
}

size_t shca_cq_bytes(const struct shca_cq_layout *layout)
{
	return stage_offset(layout->size) + (size_t)layout->stage_buffers * SHCA_STAGE_SIZE;
}

void shca_cq_ring_init(struct shca_cq_ring *ring, const struct shca_cq_layout *layout, void *memory,
		       void *env)
{
	*ring = (struct shca_cq_ring){
		.header = memory,
		.claims = memory + sizeof(struct shca_cq_header),
		.entries = memory + entries_offset(layout->size),
		.stage = memory + stage_offset(layout->size),
		.mask = layout->size - 1,
		.capacity = layout->capacity,
		.stage_buffers = layout->stage_buffers,
		.id = layout->id,
		.has_channel = layout->has_channel,
		.env = env,
	};
}

/* The first position that may not be claimed yet. It reads the consumer's line only if it must. */
static u64 find_limit(const struct shca_cq_ring *ring, struct shca_reader *reader, u64 position,
		      bool staged)
{
	struct shca_cq_header *header = ring->header;
	__u64 *hint = staged ? &header->stage_limit : &header->room_limit;
	u64 limit = shca_load_acquire(hint);

	if (position < limit)
		return limit;

	/* Pairs with the consumer's release of "head", which follows its parking. */
	limit = shca_load_acquire(&header->head);
	if (!staged)
		limit += ring->capacity + min_t(u32, shca_load(&header->spare), SHCA_CQ_MAX_PARKED);
	else if (!shca_load_acquire(&header->parked_count))
		limit += min_t(u32, ring->stage_buffers, ring->capacity);
	else
		return 0; /* a parked slot's producer may yet write to its staging buffer */

	shca_reader_store(reader, hint, limit);
	return limit;
}

/* Lets the consumer pass whatever is unpublished below the position. */
static void announce_overlap(struct shca_cq_header *header, struct shca_reader *reader,
			     u64 position)
{
	for (int i = 0; i < MAX_LOST_RACES && !shca_is_evicted(reader); i++) {
		u64 claimed = shca_load(&header->claimed);

		if (claimed >= position ||
		    shca_reader_cas(reader, &header->claimed, claimed, position))
			return;
	}
}

s64 shca_cq_claim_slowly(const struct shca_cq_ring *ring, struct shca_producer producer,
			 bool staged)
{
	u64 hint = shca_load_acquire(&ring->header->tail), position = hint;
	struct shca_reader *reader = producer.reader;

	for (u32 steps = 2 * ring->mask + MAX_LOST_RACES; steps && !shca_is_evicted(reader);
	     steps--) {
		__u64 *claim = &ring->claims[position & ring->mask];
		u64 limit = find_limit(ring, reader, position, staged);
		u64 old = shca_load_acquire(claim);

		if (shca_claim_sequence(old) > position) {
			position = shca_claim_sequence(old);
		} else if (position >= limit) {
			break;
		} else if (old & SHCA_CLAIM_PARKED) {
			/* Still an earlier lap's, so this position goes unused. */
			shca_reader_cas(reader, claim, old,
					shca_claim(position, old & (SHCA_CLAIM_PARKED |
								    SHCA_CLAIM_OWNER_MASK)));
		} else if (shca_cq_claim_at(ring, producer, position, old)) {
			if (position != hint)
				announce_overlap(ring->header, reader, position);
			return (s64)position;
		}
	}
	return -1;
}

void shca_cq_fire(const struct shca_cq_ring *ring, struct shca_reader *reader, bool solicited)
{
	__u32 *armed = &ring->header->armed;

	/* Pairs with shca_cq_arm(): we see the arming, or the poll after it sees our entry. */
	shca_full_barrier();

	for (int i = 0; i < MAX_LOST_RACES && !shca_is_evicted(reader); i++) {
		u32 old = shca_load(armed), state = old & SHCA_CQ_ARMING_MASK, count = old - state;

		if (state == SHCA_CQ_FIRING) {
			/* Whoever is firing may be stopped, and we must not wait to find out. */
			shca_env_wake(ring, SHCA_WAKE_WATCH);
			shca_reader_cas(reader, armed, old, count | SHCA_CQ_FIRING_WATCHED);
			return;
		}
		if (state != SHCA_CQ_ARMED && (state != SHCA_CQ_ARMED_SOLICITED || !solicited))
			return;
		if (shca_reader_cas(reader, armed, old, count | SHCA_CQ_FIRING)) {
			shca_env_wake(ring, 0);
			if (!shca_reader_cas(reader, armed, count | SHCA_CQ_FIRING, count))
				shca_reader_cas(reader, armed, count | SHCA_CQ_FIRING_WATCHED,
						count);
			return;
		}
	}
}

bool shca_cq_repair(const struct shca_cq_ring *ring, u32 owner, u32 phase, u64 position)
{
	struct shca_cq_slot slot = { shca_cq_entry(ring, position), position };
	bool published;
	u64 claim;

	if (phase != SHCA_READER_CLAIMING && phase != SHCA_READER_COMPLETING)
		return false;

	/* In this order: an entry is overwritten only after its claim has changed hands. */
	published = shca_cq_is_published(ring, position);
	claim = shca_load_acquire(&ring->claims[position & ring->mask]);
	if (published || (claim & SHCA_CLAIM_OWNER_MASK) != owner ||
	    shca_claim_sequence(claim) <= position)
		return phase == SHCA_READER_COMPLETING;

	/* It may have died before it could tell the consumer of a hole behind it. */
	announce_overlap(ring->header, NULL, position);
	/* A void entry must not cost the queue any of its capacity. */
	shca_store(&ring->header->spare,
		   min_t(u32, shca_load(&ring->header->spare) + 1, SHCA_CQ_MAX_PARKED));
	shca_cq_publish(ring, NULL, slot, &(struct shca_cqe){ .flags = SHCA_CQE_VOID });
	return false;
}

static u32 count_parked(const struct shca_cq_ring *ring)
{
	return min_t(u32, shca_load_acquire(&ring->header->parked_count), SHCA_CQ_MAX_PARKED);
}

static bool show_if_published(const struct shca_cq_ring *ring, u64 position, shca_cq_viewer *show,
			      void *argument)
{
	if (!shca_cq_is_published(ring, position))
		return false;
	show(argument, (struct shca_cq_slot){ shca_cq_entry(ring, position), position });
	return true;
}

static void show_from_head(const struct shca_cq_ring *ring, shca_cq_viewer *show, void *argument)
{
	u64 position = shca_load_acquire(&ring->header->head);

	for (u32 i = 0; i <= ring->mask; i++, position++)
		if (!show_if_published(ring, position, show, argument) &&
		    shca_claim_sequence(shca_load(&ring->claims[position & ring->mask])) <=
			    position)
			return;
}

void shca_cq_for_each_entry(const struct shca_cq_ring *ring, shca_cq_viewer *show, void *argument)
{
	for (u32 i = 0, parked = count_parked(ring); i < parked; i++)
		show_if_published(ring, shca_load(&ring->header->parked[i]), show, argument);
	show_from_head(ring, show, argument);
}

/* A position moves from the head into "parked", and then down that. So does the search. */
void shca_cq_search(const struct shca_cq_ring *ring, shca_cq_viewer *show, void *argument)
{
	show_from_head(ring, show, argument);
	for (u32 i = count_parked(ring); i--;)
		show_if_published(ring, shca_load_acquire(&ring->header->parked[i]), show,
				  argument);
}
