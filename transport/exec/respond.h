/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The responder's half of the transport: turns a packet into memory effects and a completion.
 *
 * Run by a reader, it commits only successes: after any other verdict and shca_delivery_abort(),
 * the driver can repeat the packet (a SEND from its start) and reach the true result. Run by the
 * driver, it also completes a receive that is at fault; state changes are left to the caller.
 */
#ifndef SHCA_TRANSPORT_RESPOND_H
#define SHCA_TRANSPORT_RESPOND_H

#include "transport/packet/chunk.h"
#include "transport/queue/rq.h"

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
	struct shca_rq_ring rq;
	struct shca_cq_ring cq;
};

/* One producer's progress with the message that it is delivering. */
struct shca_delivery {
	struct shca_producer producer;
	enum shca_rq_taker taker;
	bool holding;
	bool completed; /* set when a receive completes; the caller clears it if it cares */
	u64 staged_below; /* a position in the CQ, or 0 if all that it staged has been polled */
	struct shca_key_record *mw_record; /* of the window that the packet uses */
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

/* Fills in what all successful receives from one sender have in common. */
shca_inline void shca_describe_sender(struct shca_cqe *cqe, u32 qpn, const struct shca_path *path)
{
	cqe->src_qpn = qpn;
	cqe->slid = path->slid;
	cqe->opcode = SHCA_WC_RECV;
	cqe->status = SHCA_WC_SUCCESS;
	cqe->sl = path->sl;
	cqe->path_bits = path->path_bits;
	cqe->pkey_index = path->pkey_index;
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

shca_inline enum shca_verdict shca_copy_verdict(enum shca_copy_error copy_error,
						bool from_requester)
{
	if (likely(!copy_error))
		return SHCA_ACK;
	if (copy_error == SHCA_COPY_EVICTED)
		return SHCA_NEEDS_DRIVER;
	if (copy_error == SHCA_COPY_PROCESS_GONE)
		return SHCA_DROPPED;
	return (copy_error == SHCA_COPY_BAD_SOURCE) == from_requester ? SHCA_REQUESTER_COPY_ERROR :
									SHCA_NAK_OPERATION;
}

/* Checks the whole of a one-sided message's memory. One with no bytes has no key to check. */
shca_inline bool shca_respond_target(const struct shca_responder *responder,
				     struct shca_delivery *delivery, const struct shca_chunk *chunk,
				     u32 access, struct shca_span *target)
{
	u32 rkey = chunk->wqe->key;
	struct shca_span through_mw;

	*target = (struct shca_span){ NULL, chunk->wqe->remote.addr, chunk->message_length };
	if (unlikely(!(responder->access & access)))
		return false;
	if (unlikely(!target->length))
		return true;
	target->region = shca_env_remote_region(responder->keys, rkey, true);
	if (likely(shca_region_permits(target->region, rkey, responder->pd, access, target->iova,
				       target->length)))
		return true;

	/* A copy, so that the usual target can stay in registers. */
	through_mw = *target;
	if (!shca_mw_resolve(responder, delivery, rkey, access, &through_mw))
		return false;
	target->region = through_mw.region;
	target->iova = through_mw.iova;
	return true;
}

shca_inline enum shca_verdict shca_respond_transfer(struct shca_reader *reader,
						    const struct shca_chunk *chunk,
						    const struct shca_span *target, bool write)
{
	return shca_copy_verdict(shca_copy(reader, write ? target : chunk->spans, chunk->offset,
					   write ? chunk->spans : target, chunk->offset,
					   chunk->length, chunk->scattered,
					   shca_chunk_is_last(chunk)),
				 write);
}

shca_inline enum shca_verdict shca_respond_rdma(const struct shca_responder *responder,
						struct shca_delivery *delivery,
						const struct shca_chunk *chunk, bool write)
{
	struct shca_span target;

	if (unlikely(!shca_respond_target(
		    responder, delivery, chunk,
		    write ? SHCA_ACCESS_REMOTE_WRITE : SHCA_ACCESS_REMOTE_READ, &target)))
		return SHCA_NAK_ACCESS;
	return shca_respond_transfer(delivery->producer.reader, chunk, &target, write);
}

shca_inline enum shca_verdict shca_respond(const struct shca_responder *responder,
					   struct shca_delivery *delivery,
					   const struct shca_chunk *chunk)
{
	__u32 *expected_psn = responder->expected_psn;
	enum shca_verdict verdict;

	if (shca_op_is_send(chunk->opcode) && responder->type == SHCA_QPT_UD)
		return chunk->qkey == responder->qkey ?
			       shca_respond_send(responder, delivery, chunk) :
			       SHCA_DROPPED_BAD_QKEY;

	/* UC takes up whatever PSN a message starts with. */
	if (unlikely(chunk->psn != shca_load(expected_psn)) &&
	    (responder->type == SHCA_QPT_RC || chunk->offset))
		return SHCA_DROPPED;

	if (chunk->opcode == SHCA_OP_WRITE)
		verdict = shca_respond_rdma(responder, delivery, chunk, true);
	else if (shca_op_is_send(chunk->opcode))
		verdict = shca_respond_send(responder, delivery, chunk);
	else if (chunk->opcode == SHCA_OP_READ)
		verdict = shca_respond_rdma(responder, delivery, chunk, false);
	else if (chunk->opcode == SHCA_OP_WRITE_IMM)
		verdict = shca_respond_write_imm(responder, delivery, chunk);
	else
		verdict = shca_respond_atomic(responder, delivery, chunk);

	if (likely(verdict == SHCA_ACK))
		shca_reader_store(delivery->producer.reader, expected_psn,
				  (chunk->psn + chunk->psns) & SHCA_PSN_MASK);
	return verdict;
}

#endif
