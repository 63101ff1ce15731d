/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A completion queue as its many producers see it. Any of them may stop or die at any
 * instruction, and the driver may find garbage in it: indexes are masked and loops are bounded.
 */
#ifndef SHCA_TRANSPORT_CQ_H
#define SHCA_TRANSPORT_CQ_H

#include "kernel-abi/commands.h"
#include "kernel-abi/queues.h"
#include "transport/queue/reader.h"

/* Far enough ahead that the consumer, who polls the next entry, does not take the line back. */
#define SHCA_CQ_PREFETCH 8

struct shca_cq_ring {
	struct shca_cq_header *header;
	__u64 *claims;
	struct shca_cqe *entries;
	u8 *stage;
	u32 mask;
	u32 capacity;
	u32 stage_buffers;
	u32 id;
	bool has_channel;
	void *env;
};

struct shca_producer {
	u32 owner;
	struct shca_reader *reader; /* if it is one */
};

struct shca_cq_slot {
	struct shca_cqe *cqe;
	u64 position;
};

/* Supplied by whoever runs the transport; "flags" are those of SHCA_METHOD_WAKE. */
shca_outlined void shca_env_wake(const struct shca_cq_ring *ring, u32 flags);

size_t shca_cq_bytes(const struct shca_cq_layout *layout);
void shca_cq_ring_init(struct shca_cq_ring *ring, const struct shca_cq_layout *layout, void *memory,
		       void *env);

shca_inline u64 shca_claim(u64 position, u32 owner)
{
	return (position + 1) << SHCA_CLAIM_SEQUENCE_SHIFT | owner;
}

shca_inline u64 shca_claim_sequence(u64 claim)
{
	return claim >> SHCA_CLAIM_SEQUENCE_SHIFT;
}

shca_inline struct shca_cqe *shca_cq_entry(const struct shca_cq_ring *ring, u64 position)
{
	return &ring->entries[position & ring->mask];
}

/* Pairs with shca_cq_publish(). */
shca_inline bool shca_cq_is_published(const struct shca_cq_ring *ring, u64 position)
{
	return shca_load_acquire(&shca_cq_entry(ring, position)->sequence) == (u32)(position + 1);
}

shca_inline u8 *shca_cq_stage_buffer(const struct shca_cq_ring *ring, u64 position)
{
	return ring->stage + (position & (ring->stage_buffers - 1)) * SHCA_STAGE_SIZE;
}

/* A hint, which may be "no" until a claim has brought it up to date. */
shca_inline bool shca_cq_stage_has_room(const struct shca_cq_ring *ring)
{
	return shca_load(&ring->header->tail) < shca_load(&ring->header->stage_limit) &&
	       ring->stage_buffers;
}

/* How much data an entry can carry. */
shca_inline u32 shca_cq_payload_room(const struct shca_cq_ring *ring)
{
	return shca_load(&ring->header->timestamps) ? sizeof(ring->entries->shorter_payload) :
						      sizeof(ring->entries->payload);
}

shca_inline void shca_reader_set_phase(struct shca_producer producer, enum shca_reader_phase phase)
{
	if (producer.reader)
		shca_reader_store(producer.reader, &producer.reader->phase, phase);
}

/* Makes one attempt, given the claim that the position's slot had. */
shca_inline bool shca_cq_claim_at(const struct shca_cq_ring *ring, struct shca_producer producer,
				  u64 position, u64 old)
{
	if (producer.reader)
		shca_store(&producer.reader->cq_position, position);
	shca_reader_set_phase(producer, SHCA_READER_CLAIMING);
	if (!shca_reader_cas(producer.reader, &ring->claims[position & ring->mask], old,
			     shca_claim(position, producer.owner))) {
		shca_reader_set_phase(producer, SHCA_READER_RECEIVING);
		return false;
	}
	shca_reader_set_phase(producer, SHCA_READER_COMPLETING);
	return true;
}

shca_outlined s64 shca_cq_claim_slowly(const struct shca_cq_ring *ring,
				       struct shca_producer producer, bool staged);

/* Fails if the queue is full or, when "staged" asks for one, no staging buffer is free. */
shca_inline bool shca_cq_claim(const struct shca_cq_ring *ring, struct shca_producer producer,
			       bool staged, struct shca_cq_slot *slot)
{
	struct shca_cq_header *header = ring->header;
	u64 position = shca_load_acquire(&header->tail);
	/* The limit comes first: it is what says that the consumer has finished with the slot. */
	u64 limit = shca_load_acquire(staged ? &header->stage_limit : &header->room_limit);
	u64 old = shca_load_acquire(&ring->claims[position & ring->mask]);

	if (unlikely(position >= limit || shca_claim_sequence(old) > position ||
		     (old & SHCA_CLAIM_PARKED) ||
		     !shca_cq_claim_at(ring, producer, position, old))) {
		s64 found = shca_cq_claim_slowly(ring, producer, staged);

		if (found < 0)
			return false;
		position = found;
	}
	*slot = (struct shca_cq_slot){ shca_cq_entry(ring, position), position };
	return true;
}

/* In registers. A wide load of narrow stores would wait for them, and for every store before. */
#define SHCA_PACK(members, ...)   \
	(((union {                \
		 struct {         \
			 members; \
		 };               \
		 u64 word;        \
	 }){ { __VA_ARGS__ } })   \
		 .word)

/*
 * Fills the claimed slot with an entry, except for its payload, and publishes it. Fails if the
 * reader has been evicted.
 */
shca_inline bool shca_cq_publish(const struct shca_cq_ring *ring, struct shca_reader *reader,
				 struct shca_cq_slot slot, const struct shca_cqe *entry)
{
	const u64 words[] = {
		SHCA_PACK(u32 a; u32 b, slot.position + 1, entry->qpn),
		SHCA_PACK(u32 a; u32 b, entry->wqe_position, entry->byte_len),
		SHCA_PACK(__be32 a; u32 b, entry->imm, entry->src_qpn),
		SHCA_PACK(u16 a; u8 b; u8 c; u8 d; u8 e; u8 f;
			  u8 g, entry->slid, entry->opcode, entry->status, entry->flags, entry->sl,
			  entry->path_bits, entry->pkey_index),
	};
	u64 *to = (u64 *)slot.cqe;

	if (unlikely(shca_load(&ring->header->timestamps)))
		shca_reader_store(reader, &slot.cqe->timestamp, shca_clock_ns());
	if (!reader) {
		to[3] = words[3];
		to[2] = words[2];
		to[1] = words[1];
		shca_store_release(&to[0], words[0]);
	} else if (unlikely(!shca_store_four_through(reader->gate, to, words))) {
		return false;
	}
	/* Afterwards, so that whoever finds the hint exact knows that no hole lies just behind. */
	shca_reader_store(reader, &ring->header->tail, slot.position + 1);
	shca_prefetch_write(shca_cq_entry(ring, slot.position + SHCA_CQ_PREFETCH));
	return true;
}

void shca_cq_fire(const struct shca_cq_ring *ring, struct shca_reader *reader, bool solicited);

/* After publishing. An error counts as solicited. */
shca_inline void shca_cq_notify(const struct shca_cq_ring *ring, struct shca_reader *reader,
				bool solicited)
{
	if (unlikely(ring->has_channel))
		shca_cq_fire(ring, reader, solicited);
}

/*
 * For the driver: fills the slot that a dead or evicted reader claimed and did not publish. Returns
 * whether the reader had published its completion.
 */
bool shca_cq_repair(const struct shca_cq_ring *ring, u32 owner, u32 phase, u64 position);

typedef void shca_cq_viewer(void *argument, struct shca_cq_slot slot);

/* Shows the holder of the consumer's lock each published entry, oldest first. */
shca_outlined void shca_cq_for_each_entry(const struct shca_cq_ring *ring, shca_cq_viewer *show,
					  void *argument);

/*
 * For anyone else. An entry that was published before is shown at least once, unless the consumer
 * has finished with it.
 */
shca_outlined void shca_cq_search(const struct shca_cq_ring *ring, shca_cq_viewer *show,
				  void *argument);

/* Where a staged entry's data waits, and where in the receive's first span it belongs. */
struct shca_staged {
	const u8 *data;
	u32 offset;
	u32 length;
};

/* Returns false if the entry claims more than its place can hold. */
shca_inline bool shca_cq_staged(const struct shca_cq_ring *ring, struct shca_cq_slot slot, u8 flags,
				u32 byte_len, struct shca_staged *staged)
{
	staged->offset = unlikely(flags & SHCA_CQE_STAGED_AFTER_GRH) ? SHCA_GRH_SIZE : 0;
	staged->length = byte_len - staged->offset;
	if (likely(flags & SHCA_CQE_STAGED_HERE)) {
		staged->data = slot.cqe->payload;
		return staged->length <= sizeof(ring->entries->payload);
	}
	staged->data = shca_cq_stage_buffer(ring, slot.position);
	return ring->stage_buffers && staged->length <= SHCA_STAGE_SIZE;
}

#endif
