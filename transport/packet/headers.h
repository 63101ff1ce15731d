/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The transport headers of a packet on a wire, from the BTH to the payload. */
#ifndef SHCA_TRANSPORT_HEADERS_H
#define SHCA_TRANSPORT_HEADERS_H

#include "transport/packet/chunk.h"

#define SHCA_BTH_SIZE 12
/* With an XRCETH and an AtomicETH. */
#define SHCA_MAX_HEADERS (SHCA_BTH_SIZE + 4 + 28)
#define SHCA_ICRC_SIZE 4

/* A BTH's opcode is the sum of a service and an operation. */
enum shca_service {
	SHCA_SERVICE_RC = 0x00,
	SHCA_SERVICE_UC = 0x20,
	SHCA_SERVICE_UD = 0x60,
	SHCA_SERVICE_CNP = 0x80, /* with operation 0, and nothing after the BTH */
	SHCA_SERVICE_XRC = 0xa0,
};

enum shca_operation {
	SHCA_SEND_FIRST,
	SHCA_SEND_MIDDLE,
	SHCA_SEND_LAST,
	SHCA_SEND_LAST_IMM,
	SHCA_SEND_ONLY,
	SHCA_SEND_ONLY_IMM,
	SHCA_WRITE_FIRST,
	SHCA_WRITE_MIDDLE,
	SHCA_WRITE_LAST,
	SHCA_WRITE_LAST_IMM,
	SHCA_WRITE_ONLY,
	SHCA_WRITE_ONLY_IMM,
	SHCA_READ_REQUEST,
	SHCA_READ_RESPONSE_FIRST,
	SHCA_READ_RESPONSE_MIDDLE,
	SHCA_READ_RESPONSE_LAST,
	SHCA_READ_RESPONSE_ONLY,
	SHCA_ACKNOWLEDGE,
	SHCA_ATOMIC_ACKNOWLEDGE,
	SHCA_COMPARE_SWAP,
	SHCA_FETCH_ADD,
	SHCA_SEND_LAST_INV = 0x16,
	SHCA_SEND_ONLY_INV,
	SHCA_ATOMIC_WRITE = 0x1d,
	SHCA_OPERATIONS = 0x20
};

enum shca_syndrome {
	SHCA_SYNDROME_ACK = 0x1f, /* that gives no credit count */
	SHCA_SYNDROME_RNR = 0x20, /* plus the code of a time to wait */
	SHCA_SYNDROME_RESERVED = 0x40, /* up to the next */
	SHCA_SYNDROME_SEQUENCE = 0x60,
	SHCA_SYNDROME_INVALID_REQUEST,
	SHCA_SYNDROME_ACCESS,
	SHCA_SYNDROME_OPERATION,
};

#define SHCA_RNR_TIMER_MASK 0x1f

/* The service and the operation say which of the fields after the BTH's count. */
struct shca_headers {
	u8 service, operation;
	u8 version;
	bool solicited, ack_request, becn;
	u16 pkey;
	u32 dest_qpn, psn;
	u32 payload_length;

	u32 qkey, src_qpn;
	u32 xrc_srq;
	u64 addr;
	u32 rkey, dma_length;
	u64 swap_add, compare;
	u8 syndrome;
	u32 msn;
	u64 original;
	__be32 imm;
	u32 invalidated_key;
};

/* For a packet that is, or is not, the first and the last of its message. */
enum shca_operation shca_request_operation(u8 opcode, bool first, bool last);
enum shca_operation shca_read_response_operation(bool first, bool last);

bool shca_operation_has_payload(enum shca_operation operation);

/* With the payload, its padding and the ICRC. */
u32 shca_headers_packet_size(const struct shca_headers *headers);

/* Writes up to SHCA_MAX_HEADERS bytes, and returns where the payload goes. */
u8 *shca_headers_encode(const struct shca_headers *headers, u8 *to);

/*
 * Reads a packet from its BTH to its ICRC, and returns its payload, or NULL if its size cannot be
 * right. An operation that does not exist has no headers but the BTH.
 */
const u8 *shca_headers_decode(struct shca_headers *headers, const u8 *from, u32 size);

/* These two are for the NAKs that end a connection. */
static inline u8 shca_verdict_syndrome(enum shca_verdict verdict)
{
	return SHCA_SYNDROME_INVALID_REQUEST + (verdict - SHCA_NAK_INVALID_REQUEST);
}

static inline enum shca_verdict shca_syndrome_verdict(u8 syndrome)
{
	return SHCA_NAK_INVALID_REQUEST + (syndrome - SHCA_SYNDROME_INVALID_REQUEST);
}

/* How far "psn" is after "base". It is negative for the half of all PSNs that come before. */
static inline s32 shca_psn_distance(u32 base, u32 psn)
{
	return (s32)((psn - base) << 8) >> 8;
}

static inline u32 shca_psn_add(u32 psn, s32 count)
{
	return (psn + count) & SHCA_PSN_MASK;
}

#endif
