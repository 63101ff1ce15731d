/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What passes from a requester to a responder. A packet here is any part of a message that starts
 * at a multiple of the MTU, and takes as many PSNs as it would on a wire.
 */
#ifndef SHCA_TRANSPORT_CHUNK_H
#define SHCA_TRANSPORT_CHUNK_H

#include "kernel-abi/commands.h"
#include "transport/exec/memory.h"
#include "transport/packet/address.h"

struct shca_chunk {
	u8 opcode;
	bool solicited;
	u32 psn;
	u32 psns;
	u32 offset; /* in the message */
	u32 length;
	u32 message_length;
	u32 src_qpn;
	u32 qkey;

	/* A trusted copy of the request, for its remote address, operands and address vector. */
	const struct shca_send_wqe *wqe;
	const struct shca_path *path;

	/* The whole message's memory at the requester: the source, or the room for the response. */
	const struct shca_span *spans;
	bool scattered;
};

enum shca_verdict {
	SHCA_ACK,
	SHCA_DROPPED,
	SHCA_DROPPED_BAD_QKEY,
	SHCA_NAK_RNR,
	SHCA_NAK_INVALID_REQUEST,
	SHCA_NAK_ACCESS,
	SHCA_NAK_OPERATION,
	SHCA_REQUESTER_COPY_ERROR, /* the requester's own memory has gone */
	SHCA_CQ_OVERRUN,
	SHCA_BLOCKED, /* by another sender, for a moment */
	SHCA_NEEDS_DRIVER,
};

shca_inline bool shca_op_is_send(u8 opcode)
{
	return opcode == SHCA_OP_SEND || opcode == SHCA_OP_SEND_IMM || opcode == SHCA_OP_SEND_INV;
}

shca_inline bool shca_op_takes_receive(u8 opcode)
{
	return shca_op_is_send(opcode) || opcode == SHCA_OP_WRITE_IMM;
}

/* It sends nothing. */
shca_inline bool shca_op_is_local(u8 opcode)
{
	return opcode == SHCA_OP_LOCAL_INV || opcode == SHCA_OP_BIND_MW;
}

shca_inline bool shca_op_has_imm(u8 opcode)
{
	return opcode == SHCA_OP_SEND_IMM || opcode == SHCA_OP_WRITE_IMM;
}

shca_inline bool shca_op_is_atomic(u8 opcode)
{
	return opcode == SHCA_OP_COMPARE_SWAP || opcode == SHCA_OP_FETCH_ADD;
}

shca_inline bool shca_op_has_response(u8 opcode)
{
	return opcode == SHCA_OP_READ || shca_op_is_atomic(opcode);
}

shca_inline bool shca_op_suits(u32 opcode, u8 qp_type)
{
	if (opcode == SHCA_OP_SEND || opcode == SHCA_OP_SEND_IMM)
		return true;
	if (qp_type == SHCA_QPT_UD || (opcode > SHCA_OP_SEND_INV && opcode != SHCA_OP_ATOMIC_WRITE))
		return false;
	return qp_type == SHCA_QPT_RC ||
	       (!shca_op_has_response(opcode) && opcode != SHCA_OP_ATOMIC_WRITE);
}

shca_inline bool shca_chunk_is_last(const struct shca_chunk *chunk)
{
	return chunk->offset + chunk->length == chunk->message_length;
}

static inline void shca_traffic_add(struct shca_traffic *sum, const struct shca_traffic *part)
{
	sum->messages += shca_load(&part->messages);
	sum->request_packets += shca_load(&part->request_packets);
	sum->request_bytes += shca_load(&part->request_bytes);
	sum->response_packets += shca_load(&part->response_packets);
	sum->response_bytes += shca_load(&part->response_bytes);
}

/* A counter has one writer at a time, whose aligned stores a reader never sees in part. */
shca_inline void shca_count_chunk(struct shca_traffic *traffic, const struct shca_chunk *chunk)
{
	traffic->messages += shca_chunk_is_last(chunk);
	if (shca_op_has_response(chunk->opcode)) {
		traffic->request_packets += !chunk->offset;
		traffic->response_packets += chunk->psns;
		traffic->response_bytes += chunk->length;
	} else {
		traffic->request_packets += chunk->psns;
		traffic->request_bytes += chunk->length;
	}
}

#endif
