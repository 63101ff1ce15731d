/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The bare ABI of umadN, on a node with two adapters: one asks, and the other serves. */
#ifndef TESTS_SUBNET_UMAD_FIXTURE_H
#define TESTS_SUBNET_UMAD_FIXTURE_H

#include <fcntl.h>
#include <rdma/ib_user_mad.h>
#include <sys/ioctl.h>

#include "drivers/common/management/mad.h"
#include "tests/support/harness.h"
#include "tests/support/process.h"

enum {
	CLIENT,
	SERVER
};

/* The second can have long messages, and has an OUI. */
#define PLAIN_CLASS 0x09
#define VENDOR_CLASS 0x33
#define OUI 0x001405
#define VENDOR_HEADERS 40
#define PATIENCE_MS 60000
#define PACKET_SIZE (sizeof(struct ib_user_mad_hdr) + SHCA_MAD_SIZE)

struct packet {
	struct ib_user_mad_hdr head;
	struct shca_mad_header mad;
	struct {
		uint8_t version, type, flags, status;
		__be32 segment, length_or_window;
	} rmpp;
	uint8_t reserved, oui[3];
	uint8_t data[SHCA_MAD_SIZE - VENDOR_HEADERS];
};

#define UMAD_TEST(function) cmocka_unit_test_teardown(function, close_umads)
#define UMAD_TEST_WITH(function, parameter)                                                    \
	{                                                                                      \
		.name = #function "(" #parameter ")", .test_func = (function),                 \
		.teardown_func = close_umads, .initial_state = (void *)(uintptr_t)(parameter), \
	}

/* The descriptor blocks, and is closed when the test ends. */
int open_umad(int adapter);
int close_umads(void **state);

unsigned long port_attribute(int adapter, const char *name);

/* The arguments are fields of struct ib_user_mad_reg_req2. They give the agent's id, or -1. */
#define try_register(fd, ...) try_register_with(fd, (struct ib_user_mad_reg_req2){ __VA_ARGS__ })
int try_register_with(int fd, struct ib_user_mad_reg_req2 req);

/* Each opens a file whose agent 0 is for the class. The server's takes Get. */
int open_client(uint8_t class, uint32_t flags);
int open_server(uint8_t class, uint32_t flags);

/* A Get for the server, from agent 0. */
struct packet request(uint8_t class, uint32_t tid, uint32_t timeout_ms);
struct packet response_to(struct packet received);

void put(int fd, struct packet packet);
struct packet take(int fd);

#endif
