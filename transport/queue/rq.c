// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "transport/queue/rq.h"

void shca_rq_ring_init(struct shca_rq_ring *ring, const struct shca_rq_layout *layout, void *memory)
{
	*ring = (struct shca_rq_ring){
		.header = memory,
		.entries = memory + sizeof(struct shca_rq_header),
		.mask = layout->size - 1,
		.stride = layout->stride,
		.max_sge = layout->max_sge,
		.kind = layout->kind,
	};
}

/* The head may have passed an entry that was given back, so only a search finds it. */
static bool find_oldest_free(const struct shca_rq_ring *ring, u32 *oldest)
{
	bool found = false;

	for (u32 slot = 0; slot <= ring->mask; slot++) {
		const struct shca_recv_wqe *wqe = shca_rq_entry(ring, slot);
		u64 holder = shca_load_acquire(&wqe->holder);
		u32 position = holder >> 32;

		if ((u32)holder == SHCA_OWNER_NONE && (position & ring->mask) == slot &&
		    shca_rq_poster_has_reached(wqe, position) &&
		    (!found || (s32)(position - *oldest) < 0)) {
			*oldest = position;
			found = true;
		}
	}
	return found;
}

enum shca_rq_answer shca_rq_peek_among_takers(const struct shca_rq_ring *ring,
					      struct shca_reader *reader, enum shca_rq_taker taker,
					      struct shca_receive *receive)
{
	struct shca_rq_header *header = ring->header;
	u32 position = 0;

	if (shca_load_acquire(&header->returned)) {
		if (taker == SHCA_TAKER_READER)
			return SHCA_RQ_NEEDS_DRIVER;
		/* The driver goes on to hold whatever it finds. */
		shca_add32(&header->returned, -1);
		if (find_oldest_free(ring, &position) &&
		    (s32)(position - shca_load(&header->head)) <= 0) {
			shca_rq_read(ring, position, receive);
			return SHCA_RQ_FOUND;
		}
	}

	for (u32 steps = ring->mask + 2; steps && !shca_is_evicted(reader); steps--) {
		const struct shca_recv_wqe *wqe;
		u64 holder;

		position = shca_load_acquire(&header->head);
		wqe = shca_rq_entry(ring, position);
		if (!shca_rq_poster_has_reached(wqe, position))
			return SHCA_RQ_EMPTY;

		holder = shca_load_acquire(&wqe->holder);
		if (holder == shca_rq_holder(position, SHCA_OWNER_NONE)) {
			u32 limit = taker == SHCA_TAKER_READER ? shca_load(&header->limit) : 0;

			shca_rq_read(ring, position, receive);
			if (limit && shca_rq_left_after(ring, receive) < limit)
				return SHCA_RQ_NEEDS_DRIVER;
			return SHCA_RQ_FOUND;
		}
		if (holder >> 32 == position && ring->kind == SHCA_RQ_DATAGRAM &&
		    taker != SHCA_TAKER_IMPATIENT_DRIVER)
			return SHCA_RQ_BLOCKED;
		shca_reader_cas(reader, &header->head, position, position + 1);
	}
	return SHCA_RQ_BLOCKED;
}

void shca_rq_give_back(const struct shca_rq_ring *ring, struct shca_producer taker, u32 position)
{
	__u32 *returned = &ring->header->returned;
	u64 count = 0;

	if (ring->kind == SHCA_RQ_CONNECTED)
		return;
	shca_reader_cas(taker.reader, &shca_rq_entry(ring, position)->holder,
			shca_rq_holder(position, taker.owner),
			shca_rq_holder(position, SHCA_OWNER_NONE));
	/* Even if that failed: a reader may have died between these two steps. */
	if (!taker.reader)
		shca_add32(returned, 1);
	else
		while (!shca_swap_through(taker.reader->gate, returned, &count, count + 1,
					  sizeof(*returned)) &&
		       !shca_is_evicted(taker.reader))
			;
}
