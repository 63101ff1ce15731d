/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What a process on the stage does with its queues, as a part of a fuzzer's input chooses. */
#ifndef TESTS_FUZZ_ACTIONS_H
#define TESTS_FUZZ_ACTIONS_H

#include "tests/fuzz/stage.h"

struct action {
	u8 kind;
	u8 party_and_object;
	u8 choices[6];
	u32 place, value;
};

/* Is mostly zero, so that most of a request is right. */
static inline u32 seldom(u8 choice, u32 value)
{
	return choice % 16 == 15 ? value : 0;
}

static inline struct party *party_of(const struct action *action)
{
	return &stage.parties[action->party_and_object % 2];
}

static inline unsigned int object_of(const struct action *action, unsigned int count)
{
	return action->party_and_object / 2 % count;
}

void ring(struct party *party, enum shca_ring_queue queue, u32 id);
u32 length_of(const struct action *action);
void post_send(struct party *party, const struct action *action);
void post_recv(struct party *party, const struct action *action);
void poll_and_arm(struct party *party, const struct action *action);
void change_qp(struct party *party, const struct action *action);
void pass_time(struct party *party, const struct action *action);

#endif
