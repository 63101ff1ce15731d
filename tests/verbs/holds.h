/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Holding a peer at a random point in a series of requests. */
#ifndef TESTS_VERBS_HOLDS_H
#define TESTS_VERBS_HOLDS_H

#include "tests/support/harness.h"

enum hold {
	AT_INSTRUCTION, /* of ibv_post_send(), as in a debugger */
	AT_SYSTEM_CALL, /* as that enters one */
	BY_SIGSTOP,
	IN_HANDLER,
};

static inline bool is_traced(enum hold hold)
{
	return hold == AT_INSTRUCTION || hold == AT_SYSTEM_CALL;
}

/* Each request takes the next part of both buffers. The first that fails is the last. */
struct series {
	struct request first;
	uint32_t count; /* 1 if it is traced */
	enum hold hold;
	uint64_t extent; /* in system calls if it is traced, or else in nanoseconds */
	uint32_t successes;
};

/* Runs the series to its end, and finds its extent. */
void rehearse_series(struct endpoint *peer, struct series *series);

/* Starts it, and returns once the peer is held somewhere in it. */
void hold_in_series(struct endpoint *peer, const struct series *series);

/* Lets the peer go on, and counts the successes. */
void finish_series(struct endpoint *peer, struct series *series);

#endif
