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

static const u16 operation_parts[SHCA_OPERATIONS] = {
	[SHCA_SEND_FIRST] = PAYLOAD,
	[SHCA_SEND_MIDDLE] = PAYLOAD,
	[SHCA_SEND_LAST] = PAYLOAD,
	[SHCA_SEND_LAST_IMM] = IMMEDIATE | PAYLOAD,
	[SHCA_SEND_ONLY] = PAYLOAD,
	[SHCA_SEND_ONLY_IMM] = IMMEDIATE | PAYLOAD,
	[SHCA_WRITE_FIRST] = RETH | PAYLOAD,
	[SHCA_WRITE_MIDDLE] = PAYLOAD,
	[SHCA_WRITE_LAST] = PAYLOAD,
	[SHCA_WRITE_LAST_IMM] = IMMEDIATE | PAYLOAD,
	[SHCA_WRITE_ONLY] = RETH | PAYLOAD,
	[SHCA_WRITE_ONLY_IMM] = RETH | IMMEDIATE | PAYLOAD,
	[SHCA_READ_REQUEST] = RETH,
	[SHCA_READ_RESPONSE_FIRST] = AETH | PAYLOAD,
	[SHCA_READ_RESPONSE_MIDDLE] = PAYLOAD,
	[SHCA_READ_RESPONSE_LAST] = AETH | PAYLOAD,
	[SHCA_READ_RESPONSE_ONLY] = AETH | PAYLOAD,
	[SHCA_ACKNOWLEDGE] = AETH,
	[SHCA_ATOMIC_ACKNOWLEDGE] = AETH | ATOMIC_ACK_ETH,
	[SHCA_COMPARE_SWAP] = ATOMIC_ETH,
	[SHCA_FETCH_ADD] = ATOMIC_ETH,
	[SHCA_SEND_LAST_INV] = IETH | PAYLOAD,
	[SHCA_SEND_ONLY_INV] = IETH | PAYLOAD,
	[SHCA_ATOMIC_WRITE] = RETH | PAYLOAD,
};

struct segmentation {
	u8 first, middle, last, only;
};

static const struct segmentation requests[SHCA_OPCODES] = {
	[SHCA_OP_WRITE] = { SHCA_WRITE_FIRST, SHCA_WRITE_MIDDLE, SHCA_WRITE_LAST, SHCA_WRITE_ONLY },
	[SHCA_OP_WRITE_IMM] = { SHCA_WRITE_FIRST, SHCA_WRITE_MIDDLE, SHCA_WRITE_LAST_IMM,
				SHCA_WRITE_ONLY_IMM },
	[SHCA_OP_SEND] = { SHCA_SEND_FIRST, SHCA_SEND_MIDDLE, SHCA_SEND_LAST, SHCA_SEND_ONLY },
	[SHCA_OP_SEND_IMM] = { SHCA_SEND_FIRST, SHCA_SEND_MIDDLE, SHCA_SEND_LAST_IMM,
			       SHCA_SEND_ONLY_IMM },
	[SHCA_OP_SEND_INV] = { SHCA_SEND_FIRST, SHCA_SEND_MIDDLE, SHCA_SEND_LAST_INV,
			       SHCA_SEND_ONLY_INV },
	/* Any part of a READ is asked for in one packet, too. */
	[SHCA_OP_READ] = { SHCA_READ_REQUEST, SHCA_READ_REQUEST, SHCA_READ_REQUEST,
			   SHCA_READ_REQUEST },
	[SHCA_OP_COMPARE_SWAP] = { .only = SHCA_COMPARE_SWAP },
	[SHCA_OP_FETCH_ADD] = { .only = SHCA_FETCH_ADD },
	[SHCA_OP_ATOMIC_WRITE] = { .only = SHCA_ATOMIC_WRITE },
};

static enum shca_operation segment(const struct segmentation *operations, bool first, bool last)
{
	if (first)
		return last ? operations->only : operations->first;
	return last ? operations->last : operations->middle;
}

enum shca_operation shca_request_operation(u8 opcode, bool first, bool last)
{
	return segment(&requests[opcode], first, last);
}

enum shca_operation shca_read_response_operation(bool first, bool last)
{
	static const struct segmentation responses = { SHCA_READ_RESPONSE_FIRST,
						       SHCA_READ_RESPONSE_MIDDLE,
						       SHCA_READ_RESPONSE_LAST,
						       SHCA_READ_RESPONSE_ONLY };

	return segment(&responses, first, last);
}

bool shca_operation_has_payload(enum shca_operation operation)
{
	return operation_parts[operation] & PAYLOAD;
}

static u32 parts_of(const struct shca_headers *headers)
{
	bool is_response = headers->operation >= SHCA_READ_RESPONSE_FIRST &&
			   headers->operation <= SHCA_ATOMIC_ACKNOWLEDGE;

	return operation_parts[headers->operation] |
	       (headers->service == SHCA_SERVICE_UD ? DETH : 0) |
	       (headers->service == SHCA_SERVICE_XRC && !is_response ? XRCETH : 0);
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
