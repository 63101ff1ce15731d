/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What passes between a requester and a responder. A chunk is a run of packets of one message,
 * which takes a PSN for each: up to 1 MiB on the direct path, and up to 64 KiB in the driver.
 */
#ifndef SHCA_TRANSPORT_PACKET_CHUNK_H
#define SHCA_TRANSPORT_PACKET_CHUNK_H

#include "kernel-abi/commands.h"
#include "kernel-abi/queues.h"
#include "transport/packet/address.h"
#include "util/atomic.h"

#define SHCA_DRIVER_CHUNK (64 * 1024)

struct shca_span;

enum shca_chunk_kind {
	SHCA_CHUNK_REQUEST,
	SHCA_CHUNK_RESPONSE, /* to a READ or an atomic */
	SHCA_CHUNK_ACK, /* or NAK */
	SHCA_CHUNK_CNP,
};

/* A READ or atomic request is one packet, but has the length and the PSNs of its response. */
struct shca_chunk {
	u8 kind, opcode;
	u8 mtu_shift;
	u8 syndrome;
	bool first, last; /* of its message */
	bool solicited, ack_request;
	u32 psn, psns;
	u32 length;
	u32 src_qpn;

	/*
	 * Its place in its message. A wire carries these in a WRITE's first packet and in no
	 * SEND's, so a responder that has the message in parts fills them in from its own state.
	 */
	u32 offset, message_length;
	u64 addr; /* of the message's first byte */
	u32 key; /* R_Key or Q_Key */

	union {
		__be32 imm;
		u32 invalidated_key;
	};
	u32 xrc_srq;
	u32 msn;
	u64 compare_add, swap;

	/* What a datagram's receiver is told of its way. The second is for any receiver. */
	const struct shca_av *av;
	const struct shca_path *path;

	/* Its data, or the room for its response, starts "data_offset" bytes into these. */
	const struct shca_span *spans;
	u32 data_offset;
	bool scattered; /* or else all of it is in the first span */

	u8 injected; /* the status that an injected fault has the responder bring about, or 0 */
};

/* What a responder makes of a request. */
enum shca_verdict {
	SHCA_ACK,
	SHCA_DROPPED,
	SHCA_DROPPED_BAD_QKEY,
	SHCA_DUPLICATE,
	SHCA_OUT_OF_SEQUENCE,
	SHCA_NAK_RNR,
	SHCA_NAK_INVALID_REQUEST,
	SHCA_NAK_ACCESS,
	SHCA_NAK_OPERATION,
	SHCA_REQUESTER_COPY_ERROR, /* the requester's own memory has gone */
	SHCA_CQ_OVERRUN,
	SHCA_BLOCKED, /* by another process, for a moment */
	SHCA_NEEDS_DRIVER,
};

/* How far "psn" is after "base". It is negative for the half of all PSNs that come before. */
shca_inline s32 shca_psn_distance(u32 base, u32 psn)
{
	return (s32)((psn - base) << 8) >> 8;
}

shca_inline u32 shca_psn_add(u32 psn, u32 count)
{
	return (psn + count) & SHCA_PSN_MASK;
}

/* Even an empty message takes one. */
shca_inline u32 shca_psns_for(u32 length, u8 mtu_shift)
{
	return length ? ((length - 1) >> mtu_shift) + 1 : 1;
}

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

/* The PSN that follows it. */
shca_inline u32 shca_chunk_end(const struct shca_chunk *chunk)
{
	return shca_psn_add(chunk->psn, chunk->psns);
}

/* The bytes of data that travel with it. */
static inline u32 shca_chunk_size(const struct shca_chunk *chunk)
{
	u8 with_data =
		shca_op_has_response(chunk->opcode) ? SHCA_CHUNK_RESPONSE : SHCA_CHUNK_REQUEST;

	return chunk->kind == with_data ? chunk->length : 0;
}

/* How many packets it is on a wire. */
static inline u32 shca_chunk_packets(const struct shca_chunk *chunk)
{
	return shca_chunk_size(chunk) ? chunk->psns : 1;
}

/* Keeps up to "psns" of its PSNs, after the first "skipped". */
static inline void shca_chunk_trim(struct shca_chunk *chunk, u32 skipped, u32 psns)
{
	u32 bytes = skipped << chunk->mtu_shift;

	chunk->first &= !skipped;
	chunk->psn = shca_psn_add(chunk->psn, skipped);
	chunk->psns -= skipped;
	chunk->offset += bytes;
	chunk->data_offset += bytes;
	chunk->length -= bytes;
	if (psns >= chunk->psns)
		return;
	chunk->last = false;
	chunk->psns = psns;
	chunk->length = psns << chunk->mtu_shift;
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
	traffic->messages += chunk->last;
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
