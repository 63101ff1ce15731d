/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What each request of a lane is. It follows from the lane's seed, so both ends know it. */
#ifndef TESTS_SOAK_SCRIPT_H
#define TESTS_SOAK_SCRIPT_H

#include "tests/support/check.h"

#include <infiniband/verbs.h>

/* Longer than the driver's packets. */
#define MAX_SEND (68 * KIB)
#define MAX_ONE_SIDED 256
#define MAX_INLINE 64

/* Every message is a passage of the library, which is the same in all workers. */
#define LIBRARY_SIZE (MAX_SEND + 12 * KIB)
extern uint8_t *library;

struct line {
	enum ibv_wr_opcode opcode;
	uint32_t offset, length;
	unsigned int flags;
};

uint64_t mix(uint64_t value);

/* A number below the limit, from a generator that any seed starts. */
uint32_t draw(uint64_t *state, uint32_t limit);

void write_library(void);
struct line script_line(uint64_t seed, uint32_t number);

/* The first request, from this one on, that takes a receive. */
uint32_t next_message(uint64_t seed, uint32_t number);

#endif
