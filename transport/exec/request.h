/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A send queue as its owner sees it, the provider or the driver: turns a WQE into chunks, and
 * completes it.
 */
#ifndef SHCA_TRANSPORT_REQUEST_H
#define SHCA_TRANSPORT_REQUEST_H

#include "transport/exec/key.h"
#include "transport/packet/chunk.h"
#include "transport/queue/cq.h"

struct shca_requester {
	struct shca_qp_record *record;
	void *entries;
	void *keys;
	u32 mask;
	u32 stride;
	u32 head;
	u32 offset;
	u32 qpn;
	u32 pd;
	u32 qkey;
	u32 owner;
	u8 type;
	u8 mtu_shift;
	struct shca_cq_ring cq;
	u64 last_member; /* of its group, that has had the datagram at the head */
};

shca_inline u64 shca_doorbell(enum shca_sq_owner owner, u32 tail)
{
	return (u64)owner << SHCA_DOORBELL_OWNER_SHIFT | tail;
}

shca_inline enum shca_sq_owner shca_doorbell_owner(u64 doorbell)
{
	return (enum shca_sq_owner)(doorbell >> SHCA_DOORBELL_OWNER_SHIFT);
}

/* Adds to a queue that the driver owns. Fails, with no effect, if the doorbell changed. */
shca_inline bool shca_doorbell_extend(struct shca_qp_record *record, u64 doorbell, u32 tail)
{
	return shca_cas(&record->doorbell, doorbell, shca_doorbell(SHCA_SQ_DRIVER, tail));
}

/* Gives the queue to the driver, which must then be rung. */
shca_inline void shca_request_hand_over(const struct shca_requester *requester, u32 tail)
{
	shca_store(&requester->record->head, requester->head);
	shca_store(&requester->record->offset, requester->offset);
	shca_store(&requester->record->last_member, requester->last_member);
	shca_store_release(&requester->record->doorbell, shca_doorbell(SHCA_SQ_DRIVER, tail));
}

shca_inline struct shca_send_wqe *shca_send_entry(const struct shca_requester *requester,
						  u32 position)
{
	return requester->entries + (size_t)(position & requester->mask) * requester->stride;
}

shca_inline u64 shca_hold_word(u32 first, u32 count, enum shca_hold_state state)
{
	return (u64)first << 32 | count << 8 | state;
}

shca_inline u32 shca_hold_first(u64 word)
{
	return word >> 32;
}

shca_inline u32 shca_hold_count(u64 word)
{
	return (u32)word >> 8;
}

shca_inline enum shca_hold_state shca_hold_state(u64 word)
{
	return (u8)word;
}

/* Checks one scatter entry of the requester's own. */
shca_inline bool shca_request_span(const struct shca_requester *requester, u8 opcode,
				   struct shca_sge sge, struct shca_span *span,
				   struct shca_cause *cause)
{
	u32 access = shca_op_has_response(opcode) ? SHCA_ACCESS_LOCAL_WRITE : 0;

	*span = (struct shca_span){ shca_env_local_region(requester->keys, sge.lkey, access),
				    sge.addr, sge.length };
	return shca_key_opens(span->region,
			      (struct shca_key_claim){ requester->keys, "lkey", sge.lkey,
						       requester->pd, access, sge.addr,
						       sge.length },
			      cause);
}

/* The PSN of the request at the head, at its offset. */
shca_inline u32 shca_request_psn(const struct shca_requester *requester)
{
	return shca_load(&requester->record->psn) & SHCA_PSN_MASK;
}

u64 shca_request_length(const struct shca_send_wqe *wqe);

/*
 * Checks the request anew, and makes a chunk of up to "limit" bytes from "offset" on. The limit is
 * a multiple of the MTU, and "wqe" has as many bytes as its count says. The caller adds the PSN and
 * the path.
 */
enum shca_wc_status shca_request_chunk(const struct shca_requester *requester,
				       const struct shca_send_wqe *wqe, u32 offset, u32 limit,
				       struct shca_payload *payload, struct shca_chunk *chunk,
				       struct shca_cause *cause);

/* Moves the head past the chunk. "record" is the requester's, which a caller may have at hand. */
shca_inline void shca_request_advance(struct shca_requester *requester,
				      struct shca_qp_record *record, const struct shca_chunk *chunk)
{
	shca_store(&record->psn, shca_chunk_end(chunk));
	requester->offset = chunk->last ? SHCA_OFFSET_DONE : chunk->offset + chunk->length;
}

shca_outlined bool shca_request_report(const struct shca_requester *requester, u8 opcode,
				       u32 length, enum shca_wc_status status);

/* Moves on to the next request. Fails, and stays, if the completion queue is full. */
shca_inline bool shca_request_complete(struct shca_requester *requester, u8 opcode, u8 flags,
				       u32 length, enum shca_wc_status status)
{
	if (unlikely(status || (flags & SHCA_SEND_SIGNALED)) &&
	    unlikely(!shca_request_report(requester, opcode, length, status)))
		return false;
	requester->head++;
	requester->offset = 0;
	return true;
}

#endif
