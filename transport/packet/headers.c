// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "transport/packet/headers.h"

#define BTH_SOLICITED 0x80
#define BTH_MIGRATED 0x40
#define BTH_PAD_SHIFT 4
#define BTH_VERSION_MASK 0x0f
#define BTH_BECN 0x40
#define BTH_ACK_REQUEST 0x80

#define DETH_SIZE 8

enum part {
	DETH = 1 << 0,
	XRCETH = 1 << 1,
	RETH = 1 << 2,
	ATOMIC_ETH = 1 << 3,
	AETH = 1 << 4,
	ATOMIC_ACK_ETH = 1 << 5,
	IMMEDIATE = 1 << 6,
	IETH = 1 << 7,
	PAYLOAD = 1 << 8,
};

#define FIRST true, false
#define MIDDLE false, false
#define LAST false, true
#define ONLY true, true
#define REQUEST(opcode) SHCA_CHUNK_REQUEST, SHCA_OP_##opcode
#define RESPONSE(opcode) SHCA_CHUNK_RESPONSE, SHCA_OP_##opcode

const struct shca_operation_info shca_operations[SHCA_OPERATIONS] = {
	[SHCA_SEND_FIRST] = { REQUEST(SEND), FIRST, PAYLOAD },
	[SHCA_SEND_MIDDLE] = { REQUEST(SEND), MIDDLE, PAYLOAD },
	[SHCA_SEND_LAST] = { REQUEST(SEND), LAST, PAYLOAD },
	[SHCA_SEND_LAST_IMM] = { REQUEST(SEND_IMM), LAST, IMMEDIATE | PAYLOAD },
	[SHCA_SEND_ONLY] = { REQUEST(SEND), ONLY, PAYLOAD },
	[SHCA_SEND_ONLY_IMM] = { REQUEST(SEND_IMM), ONLY, IMMEDIATE | PAYLOAD },
	[SHCA_WRITE_FIRST] = { REQUEST(WRITE), FIRST, RETH | PAYLOAD },
	[SHCA_WRITE_MIDDLE] = { REQUEST(WRITE), MIDDLE, PAYLOAD },
	[SHCA_WRITE_LAST] = { REQUEST(WRITE), LAST, PAYLOAD },
	[SHCA_WRITE_LAST_IMM] = { REQUEST(WRITE_IMM), LAST, IMMEDIATE | PAYLOAD },
	[SHCA_WRITE_ONLY] = { REQUEST(WRITE), ONLY, RETH | PAYLOAD },
	[SHCA_WRITE_ONLY_IMM] = { REQUEST(WRITE_IMM), ONLY, RETH | IMMEDIATE | PAYLOAD },
	[SHCA_READ_REQUEST] = { REQUEST(READ), ONLY, RETH },
	[SHCA_READ_RESPONSE_FIRST] = { RESPONSE(READ), FIRST, AETH | PAYLOAD },
	[SHCA_READ_RESPONSE_MIDDLE] = { RESPONSE(READ), MIDDLE, PAYLOAD },
	[SHCA_READ_RESPONSE_LAST] = { RESPONSE(READ), LAST, AETH | PAYLOAD },
	[SHCA_READ_RESPONSE_ONLY] = { RESPONSE(READ), ONLY, AETH | PAYLOAD },
	[SHCA_ACKNOWLEDGE] = { SHCA_CHUNK_ACK, SHCA_OP_SEND, ONLY, AETH },
	[SHCA_ATOMIC_ACKNOWLEDGE] = { RESPONSE(FETCH_ADD), ONLY, AETH | ATOMIC_ACK_ETH },
	[SHCA_COMPARE_SWAP] = { REQUEST(COMPARE_SWAP), ONLY, ATOMIC_ETH },
	[SHCA_FETCH_ADD] = { REQUEST(FETCH_ADD), ONLY, ATOMIC_ETH },
	[SHCA_SEND_LAST_INV] = { REQUEST(SEND_INV), LAST, IETH | PAYLOAD },
	[SHCA_SEND_ONLY_INV] = { REQUEST(SEND_INV), ONLY, IETH | PAYLOAD },
	[SHCA_ATOMIC_WRITE] = { REQUEST(ATOMIC_WRITE), ONLY, RETH | PAYLOAD },
};

bool shca_operation_has_payload(enum shca_operation operation)
{
	return shca_operations[operation].parts & PAYLOAD;
}

static enum shca_operation operation_of(u8 kind, u8 opcode, bool first, bool last)
{
	if (kind == SHCA_CHUNK_ACK)
		return SHCA_ACKNOWLEDGE;
	if (kind == SHCA_CHUNK_RESPONSE && opcode != SHCA_OP_READ)
		return SHCA_ATOMIC_ACKNOWLEDGE;
	if (kind == SHCA_CHUNK_REQUEST && opcode == SHCA_OP_READ)
		return SHCA_READ_REQUEST;
	if (kind == SHCA_CHUNK_REQUEST && !last)
		opcode = shca_op_is_send(opcode) ? SHCA_OP_SEND : SHCA_OP_WRITE;

	for (u32 operation = 0; operation < SHCA_OPERATIONS; operation++) {
		const struct shca_operation_info *info = &shca_operations[operation];

		if (info->opcode == opcode && info->kind == kind && info->first == first &&
		    info->last == last)
			return operation;
	}
	return 0; /* a CNP's */
}

const void *shca_headers_from_chunk(struct shca_headers *headers, const struct shca_chunk *chunk,
				    const void *data, u32 index)
{
	u32 skipped = index << chunk->mtu_shift, size = shca_chunk_size(chunk);
	bool ends = index + 1 == shca_chunk_packets(chunk), last = ends && chunk->last;
	bool adds = chunk->opcode == SHCA_OP_FETCH_ADD;

	*headers = (struct shca_headers){
		.operation = operation_of(chunk->kind, chunk->opcode, chunk->first && !index, last),
		.solicited = last && chunk->solicited && shca_op_takes_receive(chunk->opcode),
		.ack_request = ends && chunk->ack_request,
		.psn = shca_psn_add(chunk->psn, index),
		.qkey = chunk->key,
		.src_qpn = chunk->src_qpn,
		.xrc_srq = chunk->xrc_srq,
		.addr = chunk->addr + chunk->offset,
		.rkey = chunk->key,
		.dma_length = chunk->opcode == SHCA_OP_READ ? chunk->length :
							      chunk->message_length - chunk->offset,
		.swap_add = adds ? chunk->compare_add : chunk->swap,
		.compare = adds ? 0 : chunk->compare_add,
		.syndrome = chunk->syndrome,
		.msn = chunk->msn,
		.imm = chunk->imm,
		.invalidated_key = chunk->invalidated_key,
	};
	if (headers->operation == SHCA_ATOMIC_ACKNOWLEDGE)
		memcpy(&headers->original, data, sizeof(headers->original));
	else if (size)
		headers->payload_length = ends ? size - skipped : 1U << chunk->mtu_shift;
	return data + skipped;
}

void shca_chunk_from_headers(struct shca_chunk *chunk, const struct shca_headers *first,
			     const struct shca_headers *last, u32 count, u8 mtu_shift)
{
	const struct shca_operation_info *info = &shca_operations[last->operation];

	*chunk = (struct shca_chunk){
		.kind = info->kind,
		.opcode = info->opcode,
		.mtu_shift = mtu_shift,
		/* Credits are not counted: RNR NAKs say when they have run out. */
		.syndrome = max_t(u8, first->syndrome, SHCA_SYNDROME_ACK),
		.first = shca_operations[first->operation].first,
		.last = info->last,
		.solicited = last->solicited,
		.ack_request = last->ack_request,
		.psn = first->psn,
		.psns = count,
		.length = ((count - 1) << mtu_shift) + last->payload_length,
		.src_qpn = first->src_qpn,
		.message_length = first->dma_length,
		.addr = first->addr,
		.key = first->service == SHCA_SERVICE_UD ? first->qkey : first->rkey,
		.imm = last->imm,
		.xrc_srq = first->xrc_srq,
		.compare_add = info->opcode == SHCA_OP_FETCH_ADD ? first->swap_add : first->compare,
		.swap = first->swap_add,
	};
	if (info->parts & IETH)
		chunk->invalidated_key = last->invalidated_key;
	if (shca_op_is_atomic(chunk->opcode))
		chunk->length = chunk->message_length = sizeof(u64);
	if (first->operation == SHCA_READ_REQUEST) {
		chunk->length = first->dma_length;
		chunk->psns = shca_psns_for(chunk->length, mtu_shift);
	}
}

static u32 parts_of(const struct shca_headers *headers)
{
	const struct shca_operation_info *info = &shca_operations[headers->operation];
	bool names_srq = headers->service == SHCA_SERVICE_XRC && info->kind == SHCA_CHUNK_REQUEST;

	return info->parts | (headers->service == SHCA_SERVICE_UD ? DETH : 0) |
	       (names_srq ? XRCETH : 0);
}

/* Most significant byte first. */
static u8 *put(u8 *to, u64 value, u32 bytes)
{
	while (bytes--)
		*to++ = value >> 8 * bytes;
	return to;
}

static u8 *put_bth(u8 *to, const struct shca_headers *headers)
{
	u32 pad = -headers->payload_length % 4;

	to = put(to, headers->service + headers->operation, 1);
	to = put(to, (headers->solicited ? BTH_SOLICITED : 0) | BTH_MIGRATED | pad << BTH_PAD_SHIFT,
		 1);
	to = put(to, headers->pkey, 2);
	to = put(to, headers->becn ? BTH_BECN : 0, 1);
	to = put(to, headers->dest_qpn, 3);
	to = put(to, headers->ack_request ? BTH_ACK_REQUEST : 0, 1);
	return put(to, headers->psn, 3);
}

u8 *shca_headers_encode(const struct shca_headers *headers, u8 *to)
{
	u32 parts = parts_of(headers);

	to = put_bth(to, headers);
	if (parts & DETH)
		to = put(put(to, headers->qkey, 4), headers->src_qpn, 4);
	if (parts & XRCETH)
		to = put(to, headers->xrc_srq & SHCA_QPN_MASK, 4);
	if (parts & (RETH | ATOMIC_ETH))
		to = put(put(to, headers->addr, 8), headers->rkey, 4);
	if (parts & RETH)
		to = put(to, headers->dma_length, 4);
	if (parts & ATOMIC_ETH)
		to = put(put(to, headers->swap_add, 8), headers->compare, 8);
	if (parts & AETH)
		to = put(put(to, headers->syndrome, 1), headers->msn, 3);
	if (parts & ATOMIC_ACK_ETH)
		to = put(to, headers->original, 8);
	if (parts & IMMEDIATE)
		to = put(to, be32_to_cpu(headers->imm), 4);
	if (parts & IETH)
		to = put(to, headers->invalidated_key, 4);
	return to;
}

static u64 get(const u8 **from, u32 bytes)
{
	u64 value = 0;

	while (bytes--)
		value = value << 8 | *(*from)++;
	return value;
}

/* Returns the size of the padding. */
static u32 get_bth(const u8 **from, struct shca_headers *headers)
{
	u8 opcode = get(from, 1), flags = get(from, 1);

	*headers = (struct shca_headers){ .service = opcode - opcode % SHCA_OPERATIONS,
					  .operation = opcode % SHCA_OPERATIONS,
					  .version = flags & BTH_VERSION_MASK,
					  .solicited = flags & BTH_SOLICITED };
	headers->pkey = get(from, 2);
	headers->dest_qpn = get(from, 4) & SHCA_QPN_MASK;
	headers->ack_request = get(from, 1) & BTH_ACK_REQUEST;
	headers->psn = get(from, 3);
	return (flags >> BTH_PAD_SHIFT) % 4;
}

static void get_extensions(const u8 **from, struct shca_headers *headers)
{
	u32 parts = parts_of(headers);

	if (parts & DETH) {
		headers->qkey = get(from, 4);
		headers->src_qpn = get(from, 4) & SHCA_QPN_MASK;
	}
	if (parts & XRCETH)
		headers->xrc_srq = get(from, 4) & SHCA_QPN_MASK;
	if (parts & (RETH | ATOMIC_ETH)) {
		headers->addr = get(from, 8);
		headers->rkey = get(from, 4);
	}
	if (parts & RETH)
		headers->dma_length = get(from, 4);
	if (parts & ATOMIC_ETH) {
		headers->swap_add = get(from, 8);
		headers->compare = get(from, 8);
	}
	if (parts & AETH) {
		headers->syndrome = get(from, 1);
		headers->msn = get(from, 3);
	}
	if (parts & ATOMIC_ACK_ETH)
		headers->original = get(from, 8);
	if (parts & IMMEDIATE)
		headers->imm = cpu_to_be32(get(from, 4));
	if (parts & IETH)
		headers->invalidated_key = get(from, 4);
}

/* It reads a copy, which has room for more headers than a short packet does. */
const u8 *shca_headers_decode(struct shca_headers *headers, const u8 *from, u32 size)
{
	u8 copy[SHCA_MAX_HEADERS + DETH_SIZE] = {};
	const u8 *next = copy;
	u32 overhead;

	memcpy(copy, from, min_t(u32, size, sizeof(copy)));
	overhead = get_bth(&next, headers) + SHCA_ICRC_SIZE;
	get_extensions(&next, headers);
	overhead += next - copy;
	if (size < overhead || size % 4)
		return NULL;
	headers->payload_length = size - overhead;
	return from + (next - copy);
}

u32 shca_headers_packet_size(const struct shca_headers *headers)
{
	u8 bytes[SHCA_MAX_HEADERS];

	return shca_headers_encode(headers, bytes) - bytes + ALIGN(headers->payload_length, 4) +
	       SHCA_ICRC_SIZE;
}
