/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A receive queue as its owner sees it. Posting needs a lock, and retiring needs the CQ's. */
#ifndef SHCA_TRANSPORT_RQ_POSTER_H
#define SHCA_TRANSPORT_RQ_POSTER_H

#include "transport/queue/rq.h"

#define SHCA_RQ_POST_PREFETCH 8

/* Kept in private, since reading the shared entry back would cost a cache miss. */
struct shca_rq_note {
	u64 wr_id;
	u64 addr; /* these two are the first span's, where staged data belongs */
	union {
		u32 lkey;
		u32 checksum;
	};
	bool outstanding;
	bool returned; /* the buffer is the program's again, and held "checksum" at that time */
};

struct shca_rq_poster {
	struct shca_rq_ring ring;
	struct shca_rq_note *notes;
	u32 capacity;
	u32 position;
	u32 posted;
	u32 retired;
};

static inline int shca_rq_poster_init(struct shca_rq_poster *rq,
				      const struct shca_rq_layout *layout, void *memory,
				      u32 capacity)
{
	*rq = (struct shca_rq_poster){ .capacity = capacity };
	shca_rq_ring_init(&rq->ring, layout, memory);
	rq->notes = shca_zalloc(layout->size * sizeof(*rq->notes));
	return rq->notes ? 0 : -ENOMEM;
}

static inline void shca_rq_poster_uninit(struct shca_rq_poster *rq)
{
	shca_free(rq->notes);
}

/* To match a queue that the driver has emptied. */
static inline void shca_rq_poster_reset(struct shca_rq_poster *rq)
{
	rq->position = rq->posted = rq->retired = 0;
	memset(rq->notes, 0, (rq->ring.mask + 1) * sizeof(*rq->notes));
}

shca_inline struct shca_rq_note *shca_rq_note(const struct shca_rq_poster *rq, u32 position)
{
	return &rq->notes[position & rq->ring.mask];
}

/* Leaves out empty spans, and returns how many there are. */
shca_inline u32 shca_rq_copy_spans(struct shca_recv_wqe *wqe, struct shca_rq_note *note,
				   const struct shca_sge *sge, u32 count)
{
	u32 used = 0;

	note->addr = 0;
	note->lkey = 0;
	for (u32 i = 0; i < count; i++) {
		const struct shca_sge span = sge[i];

		if (unlikely(!span.length))
			continue;
		if (!used) {
			note->addr = span.addr;
			note->lkey = span.lkey;
		}
		wqe->sge[used++] = span;
	}
	return used;
}

shca_inline bool shca_rq_is_full(const struct shca_rq_poster *rq)
{
	return rq->posted - shca_load_acquire(&rq->retired) >= rq->capacity;
}

/* Among several takers entries retire in any order; the ring is never over half full. */
shca_inline u32 shca_rq_skip_outstanding(struct shca_rq_poster *rq)
{
	u32 position = rq->position;

	for (; unlikely(shca_load_acquire(&shca_rq_note(rq, position)->outstanding)); position++)
		shca_store_release(&shca_rq_entry(&rq->ring, position)->reached, position + 1);
	return position;
}

/* The queue is not full, and has room for that many spans. */
shca_inline void shca_rq_add(struct shca_rq_poster *rq, u64 wr_id, const struct shca_sge *sge,
			     u32 count)
{
	u32 position = shca_rq_skip_outstanding(rq), posted = rq->posted + 1;
	struct shca_recv_wqe *wqe = shca_rq_entry(&rq->ring, position);
	struct shca_rq_note *note = shca_rq_note(rq, position);

	shca_prefetch_write(shca_rq_entry(&rq->ring, position + SHCA_RQ_POST_PREFETCH));
	note->wr_id = wr_id;
	note->outstanding = true;
	note->returned = false;
	wqe->count = shca_rq_copy_spans(wqe, note, sge, count);
	wqe->ordinal = rq->posted = posted;
	rq->position = position + 1;
	shca_store_release(&wqe->holder, shca_rq_holder(position, SHCA_OWNER_NONE));
	if (rq->ring.kind == SHCA_RQ_SHARED)
		shca_store(&rq->ring.header->posted, posted);

	/* The exchange is the barrier before shca_rq_take_wanted(). */
	shca_exchange(&wqe->reached, position + 1);
}

shca_inline int shca_rq_post(struct shca_rq_poster *rq, u64 wr_id, const struct shca_sge *sge,
			     u32 count)
{
	if (unlikely(shca_rq_is_full(rq)))
		return -ENOMEM;
	if (unlikely(count > rq->ring.max_sge))
		return -EINVAL;
	shca_rq_add(rq, wr_id, sge, count);
	return 0;
}

/* After posting: whether to ring. The driver sets the flag and then looks at the queue again. */
shca_inline bool shca_rq_take_wanted(struct shca_rq_poster *rq)
{
	return unlikely(shca_load(&rq->ring.header->wanted)) &&
	       shca_exchange(&rq->ring.header->wanted, 0);
}

/* The note may be reused at once. */
shca_inline void shca_rq_retire_note(struct shca_rq_poster *rq, struct shca_rq_note *note)
{
	shca_store_release(&note->outstanding, false);
	if (unlikely(rq->ring.kind == SHCA_RQ_SHARED))
		shca_add32(&rq->retired, 1);
	else
		shca_store_release(&rq->retired, rq->retired + 1);
}

shca_inline void shca_rq_retire(struct shca_rq_poster *rq, u32 position)
{
	shca_rq_retire_note(rq, shca_rq_note(rq, position));
}

#endif
