/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A peer on the other host that is only a pair of sockets. It builds each packet by hand, from the
 * IP header on and with none of the product's code, and as an adapter would: with an IPv4
 * identification that varies, and no UDP checksum.
 */
#ifndef TESTS_ROCE_STRANGER_H
#define TESTS_ROCE_STRANGER_H

#include "tests/support/harness.h"

#define STRANGER_QPN 0x4711
#define STRANGER_ID 0xbeef
#define STRANGER_TOS 0x68
#define STRANGER_TTL 33
#define STRANGER_FLOW 0x12345
#define PATH_MTU 1024
#define PSN_MASK 0xffffff
/* In both directions. Its second packet wraps. */
#define PSN PSN_MASK

/* What Linux gives any user by default, as it counts. */
#define DEFAULT_BUFFER_SIZE 425984

enum opcode {
	SEND_FIRST = 0x00,
	SEND_MIDDLE,
	SEND_LAST,
	SEND_LAST_IMM,
	SEND_ONLY,
	WRITE_FIRST = 0x06,
	WRITE_MIDDLE,
	WRITE_LAST,
	WRITE_LAST_IMM,
	WRITE_ONLY,
	READ_REQUEST = 0x0c,
	READ_RESPONSE_FIRST,
	READ_RESPONSE_ONLY = 0x10,
	ACKNOWLEDGE,
	ATOMIC_ACKNOWLEDGE,
	FETCH_ADD = 0x14,
	RESERVED = 0x1f,
	/* To be added to one of the above. */
	UC = 0x20,
	UD = 0x60,
	XRC = 0xa0,
};

enum syndrome {
	ACK = 0x1f,
	NAK_RNR = 0x20,
	NAK_SEQUENCE = 0x60,
	NAK_INVALID_REQUEST,
	NAK_ACCESS,
};

/* From the BTH on, without the ICRC. */
struct packet {
	uint32_t size;
	uint8_t bytes[8192];

	bool bad_icrc, bad_source;
	uint64_t time; /* of its arrival, on CLOCK_REALTIME */
};

/* Starts with a BTH that asks for an acknowledgement. */
struct packet packet_to(const struct endpoint *ep, uint8_t opcode, uint32_t psn);

/* Adds or reads a big-endian number. */
void add(struct packet *packet, uint64_t value, unsigned int size);
uint64_t field(const struct packet *packet, unsigned int offset, unsigned int size);

void add_reth(struct packet *packet, struct span target);

/* Each of its bytes is "value". */
void add_payload(struct packet *packet, uint32_t length, uint8_t value);

void stranger_send(struct packet packet);
struct packet stranger_receive(void);
bool stranger_has_packet(int timeout_ms);

/* The next packet must have this opcode and PSN. */
struct packet expect_packet(uint8_t opcode, uint32_t psn);
void expect_answer(uint8_t syndrome, uint32_t psn);

bool is_ipv4(void);
union ibv_gid stranger_gid(void);

/* Brings the endpoint up, with the stranger as its peer, and returns it. */
struct endpoint *meet_stranger(struct endpoint *ep, enum ibv_qp_state state);

/* For each test. */
int stranger_open(void **state);
int stranger_close(void **state);

/* One of hw_counters. */
uint64_t counter(const char *name);

#endif
