/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What a request does at its responder: memory effects and a completion.
 *
 * Run by a reader, it commits only successes: after any other verdict and shca_delivery_abort(),
 * the driver can repeat the chunk (a SEND from its start) and reach the true result. Run by the
 * driver, it also completes a receive that is at fault; state changes are left to the caller.
 */
#ifndef SHCA_TRANSPORT_RESPOND_H
#define SHCA_TRANSPORT_RESPOND_H

#include "transport/exec/key.h"
#include "transport/explain/names.h"
#include "transport/packet/chunk.h"
#include "transport/queue/rq.h"

#define SHCA_MISSED_START "the receiver did not get the start of the message"

struct shca_responder {
	__u32 *expected_psn;
	void *keys;
	u32 qpn;
	u32 pd;
	u32 access;
	u32 qkey;
	u32 receive_pd;
	u32 xrc_srq;
	u8 type;
	bool hides_qkey; /* from senders, since it is what lets a reader in */
	struct shca_rq_ring rq;
	struct shca_cq_ring cq;
};

/* One producer's progress with the message that it is delivering. */
struct shca_delivery {
	struct shca_producer producer;
	enum shca_rq_taker taker;
	bool holding;
	bool completed; /* set when a receive completes; the caller clears it if it cares */
	u8 status; /* of that receive, if it failed */
	u64 staged_below; /* a position in the CQ, or 0 if all that it staged has been polled */
	u64 original; /* what the last atomic found */
	struct shca_key_record *mw_record; /* of the window that the chunk uses */
	struct shca_cause *cause; /* gets the reason for any verdict but SHCA_ACK; may be NULL */
	struct shca_receive receive;
};

enum shca_verdict shca_respond_send(const struct shca_responder *responder,
				    struct shca_delivery *delivery, const struct shca_chunk *chunk);
enum shca_verdict shca_respond_write_imm(const struct shca_responder *responder,
					 struct shca_delivery *delivery,
					 const struct shca_chunk *chunk);
enum shca_verdict shca_respond_atomic(const struct shca_responder *responder,
				      struct shca_delivery *delivery,
				      const struct shca_chunk *chunk);

/* Gives an atomic request its result. */
enum shca_verdict shca_respond_original(const struct shca_chunk *chunk, u64 original,
					struct shca_cause *cause);

/* In mw.c: turns a span of a memory window into one of its region. */
shca_outlined bool shca_mw_resolve(const struct shca_responder *responder,
				   struct shca_delivery *delivery, u32 key, u32 access,
				   struct shca_span *span);

/* Gives back the receive that an unfinished message holds, if any. */
shca_outlined void shca_delivery_abort(const struct shca_responder *responder,
				       struct shca_delivery *delivery);

/* For the driver: completes the held receive, or else the next one, with an error. */
enum shca_verdict shca_respond_error(const struct shca_responder *responder,
				     struct shca_delivery *delivery, enum shca_wc_status status);

static inline enum shca_verdict shca_respond_flush(const struct shca_responder *responder,
						   struct shca_delivery *delivery)
{
	return shca_respond_error(responder, delivery, SHCA_WC_WR_FLUSH_ERR);
}

/*
 * The steps of a SEND's delivery, from which the provider's fast path is made too: shca_rq_hold(),
 * then a copy and a claim in the CQ, or else shca_claim_stage() and a copy, and then publishing.
 */

/*
 * Where a message that may be staged would wait, or 0 if it is better copied to its buffer. Staging
 * saves a cache miss or, where the buffer is not mapped, a system call.
 */
shca_inline u8 shca_staging_for(const struct shca_responder *responder, u32 length, bool mapped)
{
	if (likely(length <= shca_cq_payload_room(&responder->cq)))
		return SHCA_CQE_STAGED_HERE;
	return mapped || length > SHCA_STAGE_SIZE || !responder->cq.stage_buffers ?
		       0 :
		       SHCA_CQE_STAGED_BESIDE;
}

/* Claims a slot in the CQ, and finds the room for the data that goes with it. */
shca_inline bool shca_claim_stage(const struct shca_responder *responder,
				  struct shca_delivery *delivery, struct shca_producer producer,
				  u8 staging, struct shca_cq_slot *slot, u8 **room)
{
	bool beside = staging == SHCA_CQE_STAGED_BESIDE;

	if (unlikely(!shca_cq_claim(&responder->cq, producer, beside, slot)))
		return false;
	*room = beside ? shca_cq_stage_buffer(&responder->cq, slot->position) : slot->cqe->payload;
	delivery->staged_below = slot->position + 1;
	return true;
}

/* The completion of the message that ends with this chunk, on a connected QP. */
shca_inline struct shca_cqe shca_receive_cqe(const struct shca_chunk *chunk, u8 staging)
{
	return (struct shca_cqe){
		.opcode =
			chunk->opcode == SHCA_OP_WRITE_IMM ? SHCA_WC_RECV_WRITE_IMM : SHCA_WC_RECV,
		.flags = staging | (shca_op_has_imm(chunk->opcode) ? SHCA_CQE_IMM : 0),
		.byte_len = chunk->message_length,
		.imm = chunk->imm,
		.src_qpn = chunk->src_qpn,
		.slid = chunk->path->slid,
		.sl = chunk->path->sl,
		.path_bits = chunk->path->path_bits,
		.pkey_index = chunk->path->pkey_index,
	};
}

/*
 * Ends the hold on the receive at "position". The caller has filled in the entry's other fields. It
 * fails if the producer was evicted before the completion was out; the driver repairs any later
 * step.
 */
shca_inline bool shca_publish_receive(const struct shca_responder *responder,
				      struct shca_producer producer, struct shca_cq_slot slot,
				      struct shca_cqe *cqe, u32 position, bool solicited)
{
	cqe->qpn = responder->qpn;
	cqe->wqe_position = position;
	if (unlikely(responder->xrc_srq)) {
		cqe->flags |= SHCA_CQE_XRC;
		cqe->src_qpn = responder->xrc_srq;
	}
	if (unlikely(!shca_cq_publish(&responder->cq, producer.reader, slot, cqe)))
		return false;
	shca_rq_finish(&responder->rq, producer.reader, position);
	shca_cq_notify(&responder->cq, producer.reader, solicited);
	shca_reader_set_phase(producer, SHCA_READER_IDLE);
	return true;
}

/* Whether the receiver has polled all that the producer staged. */
shca_inline bool shca_staged_data_was_placed(const struct shca_responder *responder,
					     struct shca_delivery *delivery)
{
	const struct shca_cq_header *header = responder->cq.header;

	if (delivery->staged_below && shca_load_acquire(&header->head) >= delivery->staged_below &&
	    !shca_load_acquire(&header->parked_count))
		delivery->staged_below = 0;
	return !delivery->staged_below;
}

/* The verdict for a copy that has failed. */
shca_outlined enum shca_verdict shca_copy_verdict(enum shca_copy_error error, bool from_requester,
						  struct shca_cause *cause);

/* Checks the whole of a one-sided message's memory. An empty one needs no key (C9-88). */
shca_inline enum shca_verdict shca_respond_target(const struct shca_responder *responder,
						  struct shca_delivery *delivery,
						  const struct shca_chunk *chunk, u32 access,
						  struct shca_span *target)
{
	const struct shca_key_claim claim = { responder->keys,	    "rkey", chunk->key,
					      responder->pd,	    access, chunk->addr,
					      chunk->message_length };
	struct shca_span through_mw;

	*target = (struct shca_span){ NULL, chunk->addr, chunk->message_length };
	if (unlikely(!(responder->access & access))) {
		shca_cause_format(delivery->cause, responder->keys,
				  "the responding QP lacks an access right",
				  "its qp_access_flags have no %s", shca_access_name(access));
		return SHCA_NAK_ACCESS;
	}
	if (unlikely(!target->length))
		return SHCA_ACK;
	target->region = shca_env_remote_region(responder->keys, chunk->key, true);
	if (likely(shca_key_opens(target->region, claim, delivery->cause)))
		return SHCA_ACK;

	/* A copy, so that the usual target can stay in registers. */
	through_mw = *target;
	if (!through_mw.region || !through_mw.region->mw_type ||
	    !shca_mw_resolve(responder, delivery, chunk->key, access, &through_mw))
		return through_mw.region == &shca_busy_region ? SHCA_BLOCKED : SHCA_NAK_ACCESS;
	target->region = through_mw.region;
	target->iova = through_mw.iova;
	return SHCA_ACK;
}

shca_inline enum shca_verdict shca_respond_transfer(struct shca_delivery *delivery,
						    const struct shca_chunk *chunk,
						    const struct shca_span *target, bool write)
{
	struct shca_reader *reader = delivery->producer.reader;
	enum shca_copy_error error =
		write ? shca_copy(reader, target, chunk->offset, chunk->spans, chunk->data_offset,
				  chunk->length, chunk->scattered, chunk->last) :
			shca_copy(reader, chunk->spans, chunk->data_offset, target, chunk->offset,
				  chunk->length, chunk->scattered, chunk->last);

	return likely(!error) ? SHCA_ACK : shca_copy_verdict(error, write, delivery->cause);
}

shca_inline enum shca_verdict shca_respond_rdma(const struct shca_responder *responder,
						struct shca_delivery *delivery,
						const struct shca_chunk *chunk, bool write)
{
	struct shca_span target;

	return shca_respond_target(responder, delivery, chunk, write ? SHCA_ACCESS_REMOTE_WRITE : SHCA_ACCESS_REMOTE_READ, &target) ?:
		       shca_respond_transfer(delivery, chunk, &target, write);
}

/* Runs a request that is in sequence. */
shca_inline enum shca_verdict shca_execute(const struct shca_responder *responder,
					   struct shca_delivery *delivery,
					   const struct shca_chunk *chunk)
{
	if (chunk->opcode == SHCA_OP_WRITE)
		return shca_respond_rdma(responder, delivery, chunk, true);
	if (shca_op_is_send(chunk->opcode))
		return shca_respond_send(responder, delivery, chunk);
	if (chunk->opcode == SHCA_OP_READ)
		return shca_respond_rdma(responder, delivery, chunk, false);
	if (chunk->opcode == SHCA_OP_WRITE_IMM)
		return shca_respond_write_imm(responder, delivery, chunk);
	return shca_respond_atomic(responder, delivery, chunk);
}

shca_inline u32 shca_expected_psn(const struct shca_responder *responder)
{
	return shca_load(responder->expected_psn) & SHCA_PSN_MASK;
}

/* RC takes only the PSN that it expects, UC takes any at the start of a message, and UD has none.
 */
shca_inline bool shca_is_in_sequence(const struct shca_responder *responder, u32 psn, bool first)
{
	return likely(psn == shca_expected_psn(responder)) ||
	       (responder->type != SHCA_QPT_RC && first);
}

/* After a request has been run. */
shca_inline void shca_expect_psn(const struct shca_responder *responder, struct shca_reader *reader,
				 u32 psn)
{
	if (responder->type != SHCA_QPT_UD)
		shca_reader_store(reader, responder->expected_psn, psn);
}

#endif
