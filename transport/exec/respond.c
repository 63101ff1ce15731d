// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "transport/exec/respond.h"

#include "transport/exec/mw.h"
#include "transport/packet/grh.h"

#define CQ_IS_FULL "the receiver's CQ is full"

/* A datagram's data starts after room for a GRH, whether it has one or not. */
static u32 grh_room(const struct shca_responder *responder)
{
	return responder->type == SHCA_QPT_UD ? SHCA_GRH_SIZE : 0;
}

static bool has_grh(const struct shca_responder *responder, const struct shca_chunk *chunk)
{
	return responder->type == SHCA_QPT_UD && chunk->av->global;
}

static enum shca_copy_error write_grh(struct shca_reader *reader, const struct shca_chunk *chunk,
				      const struct shca_span *buffer)
{
	union shca_network_header header;
	struct shca_span from = shca_plain_span(&header, sizeof(header));

	shca_make_network_header(chunk->av, chunk->path, shca_datagram_size(chunk), &header);
	return shca_copy_scattered(reader, buffer, 0, &from, 0, sizeof(header), false);
}

static enum shca_verdict refuse(struct shca_delivery *delivery, enum shca_verdict verdict,
				const char *text)
{
	shca_cause_set(delivery->cause, text);
	return verdict;
}

enum shca_verdict shca_copy_verdict(enum shca_copy_error error, bool from_requester,
				    struct shca_cause *cause)
{
	if (error == SHCA_COPY_EVICTED)
		return SHCA_NEEDS_DRIVER;
	if (error == SHCA_COPY_BLOCKED)
		return SHCA_BLOCKED;
	if (error == SHCA_COPY_PROCESS_GONE) {
		shca_cause_set(cause, "the peer's process has ended");
		return SHCA_DROPPED;
	}
	if ((error == SHCA_COPY_BAD_SOURCE) == from_requester) {
		shca_cause_set(
			cause,
			"the sender's buffer was unmapped or protected after its registration");
		return SHCA_REQUESTER_COPY_ERROR;
	}
	shca_cause_set(cause,
		       "the receiver's buffer was unmapped or protected after its registration");
	return SHCA_NAK_OPERATION;
}

void shca_delivery_abort(const struct shca_responder *responder, struct shca_delivery *delivery)
{
	if (!delivery->holding)
		return;
	shca_rq_give_back(&responder->rq, delivery->producer, delivery->receive.position);
	shca_reader_set_phase(delivery->producer, SHCA_READER_IDLE);
	delivery->holding = false;
}

shca_inline enum shca_verdict peek_receive(const struct shca_responder *responder,
					   struct shca_delivery *delivery)
{
	/* The requester may have given up its previous message half way. */
	if (unlikely(delivery->holding))
		shca_delivery_abort(responder, delivery);

	switch (shca_rq_peek(&responder->rq, delivery->producer.reader, delivery->taker,
			     &delivery->receive)) {
	case SHCA_RQ_FOUND:
		return SHCA_ACK;
	case SHCA_RQ_EMPTY:
		return refuse(delivery, SHCA_NAK_RNR,
			      responder->rq.kind == SHCA_RQ_SHARED ?
				      "no receive was posted to the SRQ" :
				      "no receive was posted");
	case SHCA_RQ_BLOCKED:
		return SHCA_BLOCKED;
	default:
		return SHCA_NEEDS_DRIVER;
	}
}

shca_inline bool hold_receive(const struct shca_responder *responder,
			      struct shca_delivery *delivery)
{
	if (!delivery->holding)
		delivery->holding = shca_rq_hold(&responder->rq, delivery->producer,
						 delivery->receive.position);
	return delivery->holding;
}

static enum shca_verdict take_receive(const struct shca_responder *responder,
				      struct shca_delivery *delivery)
{
	enum shca_verdict verdict = peek_receive(responder, delivery);

	if (verdict == SHCA_ACK && !hold_receive(responder, delivery))
		return SHCA_BLOCKED;
	return verdict;
}

/* Checks the part of the receive that "needed" bytes will fill. */
shca_inline enum shca_wc_status scatter(const struct shca_responder *responder,
					const struct shca_delivery *delivery, u32 needed, bool last,
					struct shca_payload *buffer)
{
	const struct shca_receive *receive = &delivery->receive;
	u32 i, room = 0;

	for (i = 0; room < needed; i++) {
		const struct shca_sge *sge = &receive->sge[i];
		struct shca_span *span = &buffer->spans[i];

		if (unlikely(i == receive->count)) {
			shca_cause_format(delivery->cause, responder->keys,
					  "the receive is too short",
					  "it has %u bytes, and the message needs %s%u%s", room,
					  last ? "" : "more than ", needed,
					  grh_room(responder) ? ", with 40 for a GRH" : "");
			return SHCA_WC_LOC_LEN_ERR;
		}
		span->region = shca_env_remote_region(responder->keys, sge->lkey, false);
		span->iova = sge->addr;
		span->length = min_t(u32, sge->length, needed - room);
		if (unlikely(!shca_key_opens(
			    span->region,
			    (struct shca_key_claim){ responder->keys, "the receive's lkey",
						     sge->lkey, responder->receive_pd,
						     SHCA_ACCESS_LOCAL_WRITE, span->iova,
						     span->length },
			    delivery->cause)))
			return SHCA_WC_LOC_PROT_ERR;
		room += span->length;
	}
	buffer->count = i;
	return SHCA_WC_SUCCESS;
}

shca_inline bool publish_receive(const struct shca_responder *responder,
				 struct shca_delivery *delivery, struct shca_cq_slot slot,
				 struct shca_cqe *cqe, bool solicited)
{
	delivery->holding = false;
	delivery->completed = true;
	return shca_publish_receive(responder, delivery->producer, slot, cqe,
				    delivery->receive.position, solicited);
}

shca_inline enum shca_verdict publish_message(const struct shca_responder *responder,
					      struct shca_delivery *delivery,
					      const struct shca_chunk *chunk,
					      struct shca_cq_slot slot, u8 staging)
{
	struct shca_cqe cqe = shca_receive_cqe(chunk, staging);
	bool invalidated = false;

	cqe.byte_len += grh_room(responder);
	cqe.flags |= has_grh(responder, chunk) ? SHCA_CQE_GRH : 0;
	if (chunk->opcode == SHCA_OP_SEND_INV) {
		invalidated = shca_mw_invalidate_for_peer(delivery, chunk->invalidated_key);
		cqe.flags |= SHCA_CQE_INVALIDATED;
	}
	if (likely(publish_receive(responder, delivery, slot, &cqe, chunk->solicited)))
		return SHCA_ACK;
	if (invalidated)
		shca_mw_undo_invalidation(delivery, chunk->invalidated_key);
	return SHCA_NEEDS_DRIVER;
}

shca_inline enum shca_verdict complete_message(const struct shca_responder *responder,
					       struct shca_delivery *delivery,
					       const struct shca_chunk *chunk)
{
	struct shca_cq_slot slot;

	if (unlikely(!shca_cq_claim(&responder->cq, delivery->producer, false, &slot)))
		return refuse(delivery, SHCA_CQ_OVERRUN, CQ_IS_FULL);
	return publish_message(responder, delivery, chunk, slot, 0);
}

/* Returns "verdict" if the completion fits. */
shca_outlined static enum shca_verdict fail_receive(const struct shca_responder *responder,
						    struct shca_delivery *delivery,
						    enum shca_wc_status status,
						    enum shca_verdict verdict)
{
	struct shca_cq_slot slot;

	if (delivery->taker == SHCA_TAKER_READER)
		return SHCA_NEEDS_DRIVER;
	if (!hold_receive(responder, delivery))
		return SHCA_BLOCKED;
	if (!shca_cq_claim(&responder->cq, delivery->producer, false, &slot))
		return refuse(delivery, SHCA_CQ_OVERRUN, CQ_IS_FULL);
	delivery->status = status;
	publish_receive(responder, delivery, slot,
			&(struct shca_cqe){ .opcode = SHCA_WC_RECV, .status = status }, true);
	return verdict;
}

/* Writes the chunk's bytes, which start "start" bytes into the buffer, and any GRH before. */
shca_inline enum shca_copy_error place(const struct shca_responder *responder,
				       struct shca_reader *reader, const struct shca_chunk *chunk,
				       const struct shca_span *buffer, u32 start, bool scattered,
				       bool last)
{
	if (unlikely(has_grh(responder, chunk))) {
		enum shca_copy_error copy_error = write_grh(reader, chunk, buffer);

		if (copy_error)
			return copy_error;
	}
	return shca_copy(reader, buffer, start, chunk->spans, chunk->data_offset, chunk->length,
			 scattered || chunk->scattered, last);
}

/*
 * Sends a small message along with its completion, for the receiver's poll to place. Only a reader
 * stages, and its own memory cannot fault. Returns whether it has come to a verdict.
 */
shca_inline bool stage(const struct shca_responder *responder, struct shca_delivery *delivery,
		       const struct shca_chunk *chunk, const struct shca_payload *buffer,
		       enum shca_verdict *verdict)
{
	const struct shca_span *span = buffer->spans;
	u32 skipped = has_grh(responder, chunk) ? 0 : grh_room(responder), length;
	struct shca_cq_slot slot;
	struct shca_span room;
	u8 staging, *to;

	if (buffer->count != 1 || chunk->offset || !shca_env_may_stage(span->region))
		return false;
	length = span->length - skipped;
	staging = shca_staging_for(responder, length, shca_span_pointer(*span));
	if (!staging ||
	    !shca_claim_stage(responder, delivery, delivery->producer, staging, &slot, &to))
		return false;

	room = shca_plain_span(to, length);
	place(responder, delivery->producer.reader, chunk, &room, length - chunk->length, false,
	      false);
	*verdict = publish_message(responder, delivery, chunk, slot,
				   staging | (skipped ? SHCA_CQE_STAGED_AFTER_GRH : 0));
	return true;
}

struct staged_search {
	const struct shca_responder *responder;
	const struct shca_payload *buffer;
	bool found;
};

/* An entry that is polled meanwhile may be misread, but then it no longer matters. */
static void match_staged(void *argument, struct shca_cq_slot slot)
{
	struct staged_search *search = argument;
	const struct shca_responder *responder = search->responder;
	const struct shca_region *region;
	const struct shca_sge *sge;
	u64 start;

	if (!(shca_load_acquire(&slot.cqe->flags) & SHCA_CQE_STAGED) ||
	    shca_load(&slot.cqe->qpn) != responder->qpn ||
	    (responder->xrc_srq && shca_load(&slot.cqe->src_qpn) != responder->xrc_srq))
		return;
	sge = shca_rq_entry(&responder->rq, shca_load(&slot.cqe->wqe_position))->sge;
	region = shca_env_remote_region(responder->keys, shca_load(&sge->lkey), false);
	if (!region) {
		search->found = true;
		return;
	}

	start = shca_region_addr(region, shca_load(&sge->addr));
	for (u32 i = 0; i < search->buffer->count; i++) {
		const struct shca_span *span = &search->buffer->spans[i];

		if (shca_ranges_overlap(start, shca_load(&slot.cqe->byte_len),
					shca_region_addr(span->region, span->iova), span->length))
			search->found = true;
	}
}

/* Whether the receiver's poll would put an earlier message on top of one copied there now. */
static bool is_under_staged_data(const struct shca_responder *responder,
				 struct shca_delivery *delivery, const struct shca_payload *buffer)
{
	struct staged_search search = { responder, buffer, false };

	if (!shca_staged_data_was_placed(responder, delivery))
		shca_cq_search(&responder->cq, match_staged, &search);
	return search.found;
}

static enum shca_verdict refuse_qkey(const struct shca_responder *responder, u32 qkey,
				     struct shca_cause *cause)
{
	const char *text = "the Q_Keys differ";

	if (responder->hides_qkey)
		shca_cause_format(cause, responder->keys, text, "the datagram has 0x%x", qkey);
	else
		shca_cause_format(cause, responder->keys, text,
				  "the datagram has 0x%x, and the receiving QP 0x%x", qkey,
				  responder->qkey);
	return SHCA_DROPPED_BAD_QKEY;
}

enum shca_verdict shca_respond_send(const struct shca_responder *responder,
				    struct shca_delivery *delivery, const struct shca_chunk *chunk)
{
	u32 start = grh_room(responder);
	enum shca_verdict verdict = SHCA_ACK;
	enum shca_copy_error error;
	enum shca_wc_status status;
	struct shca_payload buffer;
	bool last = chunk->last;

	if (responder->type == SHCA_QPT_UD && unlikely(chunk->key != responder->qkey))
		return refuse_qkey(responder, chunk->key, delivery->cause);
	if (!chunk->offset)
		verdict = peek_receive(responder, delivery);
	else if (!delivery->holding)
		verdict = refuse(delivery, SHCA_DROPPED, SHCA_MISSED_START);
	if (unlikely(verdict != SHCA_ACK))
		return verdict;

	/* The receiver polls this line. Asked for any sooner, it is taken back before we write. */
	shca_prefetch_write(shca_cq_entry(&responder->cq, shca_load(&responder->cq.header->tail)));
	status = scatter(responder, delivery, start + chunk->message_length, last, &buffer);
	if (unlikely(status))
		return fail_receive(responder, delivery, status,
				    status == SHCA_WC_LOC_LEN_ERR ? SHCA_NAK_INVALID_REQUEST :
								    SHCA_NAK_OPERATION);
	if (chunk->opcode == SHCA_OP_SEND_INV && last &&
	    !shca_mw_may_invalidate(responder, delivery, chunk->invalidated_key))
		return fail_receive(responder, delivery, SHCA_WC_REM_INV_REQ_ERR,
				    SHCA_NAK_INVALID_REQUEST);
	if (unlikely(!hold_receive(responder, delivery)))
		return SHCA_BLOCKED;
	if (stage(responder, delivery, chunk, &buffer, &verdict))
		return verdict;
	if (unlikely(delivery->staged_below) && !chunk->offset &&
	    is_under_staged_data(responder, delivery, &buffer))
		return SHCA_NEEDS_DRIVER;

	error = place(responder, delivery->producer.reader, chunk, buffer.spans,
		      start + chunk->offset, buffer.count > 1, last);
	if (likely(!error))
		return last ? complete_message(responder, delivery, chunk) : SHCA_ACK;
	verdict = shca_copy_verdict(error, true, delivery->cause);
	if (verdict == SHCA_NAK_OPERATION)
		return fail_receive(responder, delivery, SHCA_WC_LOC_PROT_ERR, verdict);
	return verdict;
}

/* Only the last packet has the immediate data, and so only that needs the receive. */
enum shca_verdict shca_respond_write_imm(const struct shca_responder *responder,
					 struct shca_delivery *delivery,
					 const struct shca_chunk *chunk)
{
	struct shca_span target;
	enum shca_verdict verdict =
		shca_respond_target(responder, delivery, chunk, SHCA_ACCESS_REMOTE_WRITE, &target);

	if (verdict == SHCA_ACK && chunk->last)
		verdict = take_receive(responder, delivery);
	if (verdict == SHCA_ACK)
		verdict = shca_respond_transfer(delivery, chunk, &target, true);
	if (verdict != SHCA_ACK || !chunk->last)
		return verdict;
	return complete_message(responder, delivery, chunk);
}

static bool is_aligned(const struct shca_responder *responder, const struct shca_chunk *chunk,
		       u64 addr, struct shca_cause *cause)
{
	return !(addr % sizeof(u64)) ||
	       shca_cause_format(cause, responder->keys,
				 "an atomic operation needs a word aligned to 8 bytes",
				 "remote_addr 0x%llx", chunk->addr);
}

enum shca_verdict shca_respond_original(const struct shca_chunk *chunk, u64 original,
					struct shca_cause *cause)
{
	const struct shca_span result = shca_plain_span(&original, sizeof(original));

	/* Any failure is final, since the operation must not be repeated. */
	if (shca_copy(NULL, chunk->spans, 0, &result, 0, result.length, chunk->scattered, true))
		return shca_copy_verdict(SHCA_COPY_BAD_DEST, false, cause);
	return SHCA_ACK;
}

enum shca_verdict shca_respond_atomic(const struct shca_responder *responder,
				      struct shca_delivery *delivery,
				      const struct shca_chunk *chunk)
{
	struct shca_atomic atomic = { chunk->opcode, chunk->compare_add, chunk->swap };
	struct shca_span target, operand = shca_plain_span(&atomic.swap, sizeof(atomic.swap));
	bool writes = chunk->opcode == SHCA_OP_ATOMIC_WRITE;
	enum shca_copy_error error = SHCA_COPY_OK;
	enum shca_verdict verdict;
	u64 *word;

	if (!is_aligned(responder, chunk, chunk->addr, delivery->cause))
		return SHCA_NAK_INVALID_REQUEST;
	verdict = shca_respond_target(responder, delivery, chunk,
				      writes ? SHCA_ACCESS_REMOTE_WRITE : SHCA_ACCESS_REMOTE_ATOMIC,
				      &target);
	if (verdict != SHCA_ACK)
		return verdict;
	/* A zero-based window can start anywhere. */
	if (!is_aligned(responder, chunk, target.iova, delivery->cause))
		return SHCA_NAK_INVALID_REQUEST;

	word = shca_span_pointer(target);
	if (writes &&
	    shca_copy(NULL, &operand, 0, chunk->spans, 0, operand.length, chunk->scattered, false))
		error = SHCA_COPY_BAD_SOURCE;
	else if (!word)
		error = shca_env_atomic(delivery->producer.reader, target, &atomic,
					&delivery->original);
	else if (!shca_atomic_apply_as(delivery->producer.reader, word, &atomic,
				       &delivery->original))
		error = SHCA_COPY_EVICTED;
	if (error)
		return shca_copy_verdict(error, true, delivery->cause);
	return writes ? SHCA_ACK :
			shca_respond_original(chunk, delivery->original, delivery->cause);
}

enum shca_verdict shca_respond_error(const struct shca_responder *responder,
				     struct shca_delivery *delivery, enum shca_wc_status status)
{
	/* On a connected queue, a reader may since have used the receive that we held. */
	bool held = delivery->holding && responder->rq.kind != SHCA_RQ_CONNECTED;
	enum shca_verdict verdict = held ? SHCA_ACK : take_receive(responder, delivery);

	if (verdict != SHCA_ACK)
		return verdict;
	return fail_receive(responder, delivery, status, SHCA_ACK);
}
