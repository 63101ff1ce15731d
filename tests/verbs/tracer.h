/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Counting the system calls that a peer makes, with ptrace. */
#ifndef TESTS_VERBS_TRACER_H
#define TESTS_VERBS_TRACER_H

#include "tests/support/harness.h"

struct workload {
	void (*step)(struct endpoint *ep, const struct request *request);
	struct request request;
	unsigned int count;
};

/* Runs the steps in a peer. Every call counts, sched_yield included. */
unsigned int count_calls(struct endpoint *peer, struct workload workload);

/* A step that posts the request and polls its completion. */
void perform_step(struct endpoint *ep, const struct request *request);

/*
 * The calls of both peers over a number of SENDs. They take turns, a window at a time, so the
 * sender never outruns the receiver and no poll has to wait.
 */
unsigned int count_send_calls(struct endpoint *sender, struct endpoint *receiver, uint32_t length,
			      unsigned int count, unsigned int window);

#endif
