// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The transport wants each packet to name its whole message. On a real wire only a WRITE's first
 * packet does, and a SEND's length is unknown until its last. Until then it is given as one byte
 * more than has come, which is the least that it can be.
 */
#include "drivers/common/engine/receiver.h"
#include "drivers/common/fabric/gateway.h"

#define OUT_OF_ORDER "its opcode does not follow from that of the packet before"

static struct shca_remote_errors *errors_of(const struct shca_qp *qp)
{
	return &shca_qp_context(qp)->adapter->gateway.errors;
}

static s32 psns_behind(const struct shca_qp *qp, const struct shca_chunk *chunk)
{
	return shca_psn_distance(chunk->psn, shca_load(&qp->record->expected_psn));
}

static enum shca_verdict receive(struct shca_qp *qp, const struct shca_origin *origin,
				 const struct shca_chunk *chunk)
{
	errors_of(qp)->invalid_requests += !!origin->flaw;
	return shca_receive_chunk(qp, origin, chunk);
}

static const char *find_flaw(const struct shca_qp *qp, const struct shca_assembly *message,
			     const struct shca_chunk *part, bool starts)
{
	const struct shca_assembly *before = &qp->remote.assembly;
	u64 end = (u64)message->offset + part->length;

	/* UC gives up a message when the next one starts. */
	if (starts ? before->open && qp->type == SHCA_QPT_RC :
		     !before->open || before->is_send != shca_op_is_send(part->opcode))
		return OUT_OF_ORDER;
	if (message->is_send)
		return end + !shca_chunk_is_last(part) > SHCA_MAX_MESSAGE ?
			       "the message is longer than max_msg_sz" :
			       NULL;
	if (shca_chunk_is_last(part) ? end != message->length : end >= message->length)
		return "the packets of the WRITE do not add up to the length that it gave";
	return NULL;
}

static enum shca_verdict receive_in(struct shca_qp *qp, const struct shca_origin *origin,
				    const struct shca_assembly *message,
				    const struct shca_chunk *part)
{
	struct shca_span span = { .iova = part->spans->iova + part->offset - message->offset,
				  .length = message->offset + part->length };
	struct shca_send_wqe wqe = *part->wqe;
	struct shca_chunk chunk = *part;

	wqe.remote.addr = message->addr;
	wqe.key = message->key;
	chunk.wqe = &wqe;
	chunk.spans = &span;
	chunk.offset = message->offset;
	chunk.message_length =
		message->is_send ? span.length + !shca_chunk_is_last(part) : message->length;
	return receive(qp, origin, &chunk);
}

static enum shca_verdict add_to_message(struct shca_qp *qp, struct shca_origin *origin,
					const struct shca_burst *burst,
					const struct shca_chunk *part)
{
	bool starts = burst->marks.starts && !part->offset;
	struct shca_assembly message = qp->remote.assembly;
	enum shca_verdict verdict;

	if (starts) {
		message = (struct shca_assembly){ .is_send = shca_op_is_send(part->opcode),
						  .length = burst->marks.write_length,
						  .key = burst->wqe.key,
						  .addr = burst->wqe.remote.addr };
	} else if (qp->type == SHCA_QPT_UC && (!message.open || psns_behind(qp, part))) {
		errors_of(qp)->out_of_sequence += part->psns;
		shca_remote_tell(qp, "a message from another host was dropped", &burst->path.sgid,
				 "one of its packets is missing");
		shca_delivery_abort(&qp->responder, &qp->delivery);
		qp->remote.assembly.open = false;
		return SHCA_DROPPED;
	}
	origin->flaw = origin->flaw ?: find_flaw(qp, &message, part, starts);
	verdict = receive_in(qp, origin, &message, part);
	if (verdict == SHCA_ACK) {
		message.offset += part->length;
		message.open = !shca_chunk_is_last(part);
		qp->remote.assembly = message;
	} else if (qp->type == SHCA_QPT_UC && verdict != SHCA_BLOCKED) {
		qp->remote.assembly.open = false;
	}
	return verdict;
}

enum shca_verdict shca_assemble(struct shca_qp *qp, struct shca_origin origin,
				const struct shca_burst *burst, const struct shca_chunk *part)
{
	origin.flaw = burst->marks.flaw;
	if (qp->type == SHCA_QPT_UD)
		return receive(qp, &origin, part);
	if (!shca_op_has_response(part->opcode))
		return add_to_message(qp, &origin, burst, part);

	origin.is_duplicate = psns_behind(qp, part) > 0;
	if (!origin.is_duplicate && qp->remote.assembly.open)
		origin.flaw = OUT_OF_ORDER;
	return receive(qp, &origin, part);
}

bool shca_response_suits(const struct shca_qp *qp, const struct shca_chunk *response,
			 const struct shca_chunk *room)
{
	if (shca_op_is_atomic(response->opcode) ? !shca_op_is_atomic(room->opcode) :
						  room->opcode != SHCA_OP_READ)
		return false;
	return room->length == response->length &&
	       (shca_chunk_is_last(room) || room->length == room->psns << qp->requester.mtu_shift);
}
