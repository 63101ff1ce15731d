/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A receive queue as senders see it. A taker peeks at an entry, holds it, and then either
 * finishes it, after publishing its completion, or gives it back.
 */
#ifndef SHCA_TRANSPORT_RQ_H
#define SHCA_TRANSPORT_RQ_H

#include "transport/queue/cq.h"

#define SHCA_RQ_PREFETCH 16

struct shca_rq_ring {
	struct shca_rq_header *header;
	void *entries;
	u32 mask;
	u16 stride;
	u8 max_sge;
	u8 kind;
};

/* A taker's private copy of an entry. */
struct shca_receive {
	u32 position;
	u32 count;
	u16 ordinal;
	struct shca_sge sge[SHCA_MAX_SGE];
};

enum shca_rq_answer {
	SHCA_RQ_FOUND,
	SHCA_RQ_EMPTY,
	SHCA_RQ_BLOCKED, /* the entry before it has not been finished */
	SHCA_RQ_NEEDS_DRIVER,
};

enum shca_rq_taker {
	SHCA_TAKER_READER,
	SHCA_TAKER_DRIVER,
	SHCA_TAKER_IMPATIENT_DRIVER, /* passes an unfinished entry even on a datagram queue */
};

static inline size_t shca_rq_bytes(const struct shca_rq_layout *layout)
{
	return sizeof(struct shca_rq_header) + (size_t)layout->size * layout->stride;
}

void shca_rq_ring_init(struct shca_rq_ring *ring, const struct shca_rq_layout *layout,
		       void *memory);

shca_inline struct shca_recv_wqe *shca_rq_entry(const struct shca_rq_ring *ring, u32 position)
{
	return ring->entries + (size_t)(position & ring->mask) * ring->stride;
}

shca_inline u64 shca_rq_holder(u32 position, u32 owner)
{
	return (u64)position << 32 | owner;
}

/* Pairs with the exchange in shca_rq_post(). */
shca_inline bool shca_rq_poster_has_reached(const struct shca_recv_wqe *wqe, u32 position)
{
	return (s32)(shca_load_acquire(&wqe->reached) - position) > 0;
}

shca_inline void shca_rq_read(const struct shca_rq_ring *ring, u32 position,
			      struct shca_receive *receive)
{
	const struct shca_recv_wqe *wqe = shca_rq_entry(ring, position);

	receive->position = position;
	receive->ordinal = shca_load(&wqe->ordinal);
	receive->count = min_t(u32, shca_load(&wqe->count), ring->max_sge);
	for (u32 i = 0; i < receive->count; i++) {
		receive->sge[i].addr = shca_load(&wqe->sge[i].addr);
		receive->sge[i].length = shca_load(&wqe->sge[i].length);
		receive->sge[i].lkey = shca_load(&wqe->sge[i].lkey);
	}
}

enum shca_rq_answer shca_rq_peek_among_takers(const struct shca_rq_ring *ring,
					      struct shca_reader *reader, enum shca_rq_taker taker,
					      struct shca_receive *receive);

/* Among several takers, the copy is known to be good only once the entry is held. */
shca_inline enum shca_rq_answer shca_rq_peek(const struct shca_rq_ring *ring,
					     struct shca_reader *reader, enum shca_rq_taker taker,
					     struct shca_receive *receive)
{
	u32 head;

	if (ring->kind != SHCA_RQ_CONNECTED)
		return shca_rq_peek_among_takers(ring, reader, taker, receive);

	head = shca_load(&ring->header->head);
	if (!shca_rq_poster_has_reached(shca_rq_entry(ring, head), head))
		return SHCA_RQ_EMPTY;
	shca_rq_read(ring, head, receive);
	return SHCA_RQ_FOUND;
}

/*
 * A reader's quick look at the entry at the head. It fails unless shca_rq_peek() would find that
 * entry with no more ado.
 */
shca_inline bool shca_rq_peek_head(const struct shca_rq_ring *ring, u32 *position)
{
	const struct shca_rq_header *header = ring->header;
	u32 head = shca_load_acquire(&header->head);
	const struct shca_recv_wqe *wqe = shca_rq_entry(ring, head);

	if (unlikely(!shca_rq_poster_has_reached(wqe, head)))
		return false;
	if (unlikely(ring->kind != SHCA_RQ_CONNECTED) &&
	    unlikely(shca_load_acquire(&header->returned) || shca_load(&header->limit) ||
		     shca_load_acquire(&wqe->holder) != shca_rq_holder(head, SHCA_OWNER_NONE)))
		return false;
	*position = head;
	return true;
}

/* The same, for an entry that has a buffer. */
shca_inline bool shca_rq_peek_first_buffer(const struct shca_rq_ring *ring, u32 *position,
					   struct shca_sge *buffer)
{
	const struct shca_recv_wqe *wqe;

	if (unlikely(!shca_rq_peek_head(ring, position)))
		return false;
	wqe = shca_rq_entry(ring, *position);
	buffer->addr = shca_load(&wqe->sge->addr);
	buffer->length = shca_load(&wqe->sge->length);
	buffer->lkey = shca_load(&wqe->sge->lkey);
	return shca_load(&wqe->count);
}

/* Fails if another taker was quicker, or this one has been evicted. */
shca_inline bool shca_rq_hold(const struct shca_rq_ring *ring, struct shca_producer taker,
			      u32 position)
{
	if (taker.reader &&
	    unlikely(!shca_reader_store(taker.reader, &taker.reader->rq_position, position)))
		return false;
	shca_reader_set_phase(taker, SHCA_READER_RECEIVING);

	if (likely(ring->kind == SHCA_RQ_CONNECTED) ||
	    shca_reader_cas(taker.reader, &shca_rq_entry(ring, position)->holder,
			    shca_rq_holder(position, SHCA_OWNER_NONE),
			    shca_rq_holder(position, taker.owner)))
		return true;

	shca_reader_set_phase(taker, SHCA_READER_IDLE);
	return false;
}

shca_inline void shca_rq_finish(const struct shca_rq_ring *ring, struct shca_reader *reader,
				u32 position)
{
	if (likely(ring->kind == SHCA_RQ_CONNECTED)) {
		shca_reader_store(reader, &ring->header->head, position + 1);
		shca_prefetch(shca_rq_entry(ring, position + 1));
		shca_prefetch(shca_rq_entry(ring, position + SHCA_RQ_PREFETCH));
	} else {
		shca_reader_cas(reader, &ring->header->head, position, position + 1);
		shca_prefetch_write(shca_rq_entry(ring, position + 1));
	}
}

/* Harmless if the taker does not hold the entry. */
void shca_rq_give_back(const struct shca_rq_ring *ring, struct shca_producer taker, u32 position);

/* How many entries were posted after this one. */
shca_inline u32 shca_rq_left_after(const struct shca_rq_ring *ring,
				   const struct shca_receive *receive)
{
	return (u16)(shca_load(&ring->header->posted) - receive->ordinal);
}

#endif
