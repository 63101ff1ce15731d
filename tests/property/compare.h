/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Holds the device against the reference. Any difference fails the test. */
#ifndef TESTS_PROPERTY_COMPARE_H
#define TESTS_PROPERTY_COMPARE_H

#include "tests/property/world.h"

void compare_result(int found, int expected);

/* Polls all that is due or, if "some" and the order is certain, part of it. */
void compare_completions(struct side *side, struct cq *cq, bool some);

/* Lets the reference run, waits for the device to follow, and compares events, QPs and memory. */
void settle(void);

/* The same for every CQ and QP, whether the reference has touched it or not. */
void compare_everything(void);

/* How many completions have had this status since the last call. */
unsigned int take_count_of(enum ibv_wc_status status);

#endif
