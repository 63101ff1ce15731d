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

/* What an operation stands for. Only a message's last packet says that it has immediate data. */
struct shca_operation_info {
	u8 kind, opcode;
	bool first, last;
	u16 parts; /* 0 for an operation that we do not have */
};

extern const struct shca_operation_info shca_operations[SHCA_OPERATIONS];

bool shca_operation_has_payload(enum shca_operation operation);

/*
 * Describes one of a chunk's packets, but for its service, P_Key, destination and BECN. "data" is
 * all of the chunk's. Returns the packet's payload.
 */
const void *shca_headers_from_chunk(struct shca_headers *headers, const struct shca_chunk *chunk,
				    const void *data, u32 index);

/* The reverse, for "count" packets that follow each other in a message. It sets no pointer. */
void shca_chunk_from_headers(struct shca_chunk *chunk, const struct shca_headers *first,
			     const struct shca_headers *last, u32 count, u8 mtu_shift);

/* With the payload, its padding and the ICRC. */
u32 shca_headers_packet_size(const struct shca_headers *headers);

/* Writes up to SHCA_MAX_HEADERS bytes, and returns where the payload goes. */
u8 *shca_headers_encode(const struct shca_headers *headers, u8 *to);

/*
 * Reads a packet from its BTH to its ICRC, and returns its payload, or NULL if its size cannot be
 * right. An operation that does not exist has no headers but the BTH.
 */
const u8 *shca_headers_decode(struct shca_headers *headers, const u8 *from, u32 size);

#endif
