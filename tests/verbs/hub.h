/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Several processes that send numbered messages into one CQ of the test's process.
 *
 *	sender 0 ---> QP 0 --+
 *	sender 1 ---> QP 1 --+--> CQ, and an SRQ if asked for
 *	sender 2 ---> QP 2 --+
 *
 * With UD, all send to one QP. Each message must arrive once, in its sender's order and intact.
 */
#ifndef TESTS_VERBS_HUB_H
#define TESTS_VERBS_HUB_H

#include "tests/support/harness.h"

#define MAX_LANES 16
#define RECEIVES_PER_QP 128

struct lane {
	struct endpoint *sender;
	struct endpoint *receiver;
	uint32_t ordered; /* messages that the sender has been asked for */
	uint32_t received;
	bool retired; /* the receiving QP is in the error state */
};

struct hub {
	struct lane lanes[MAX_LANES];
	int lane_count;
	uint32_t slot_size; /* of a receive buffer, and so the bound on a message */
	uint32_t slot_count;
	bool posted[MAX_LANES * RECEIVES_PER_QP];
	bool draining; /* receives are not posted again */
};

struct batch {
	uint32_t first;
	uint32_t count;
	uint32_t slot_size;
};

void hub_open(struct hub *hub, enum ibv_qp_type type, int lane_count, uint32_t srq_depth,
	      uint32_t slot_size);

/* Numbers a lane's next messages, for send_batch() to send from the sender's process. */
struct batch hub_order(struct hub *hub, struct lane *lane, uint32_t count);
void send_batch(struct endpoint *ep, void *batch);
void hub_start(struct hub *hub, struct lane *lane, uint32_t count);

/* Checks one completion, and returns the number of its receive buffer. */
uint32_t hub_take(struct hub *hub);

/* Takes completions until all that was ordered from the lane is in, and joins its sender. */
void hub_finish(struct hub *hub, struct lane *lane);

#endif
