/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Stepping a peer, and counting the system calls that it makes, with ptrace. */
#ifndef TESTS_VERBS_TRACER_H
#define TESTS_VERBS_TRACER_H

#include "tests/support/harness.h"

/* In the peer, around the code of interest. */
void begin_traced_part(void);
void end_traced_part(void);

/* As peer_start(), but holds the peer where its traced part begins. */
void trace_peer(struct endpoint *peer, ep_function function, const void *arg, size_t size);

/*
 * These take it to the entry of that many system calls, or through that many instructions, but not
 * past the traced part's end. They return how many there were.
 */
unsigned int run_to_call(struct endpoint *peer, unsigned int limit);
unsigned int run_instructions(struct endpoint *peer, unsigned int limit);

/* To the entry of the next call that copies to or from another process. */
void run_to_copy(struct endpoint *peer);

#ifdef __x86_64__
/* To just after its next store to the word, from which it then subtracts "less". */
void run_past_store_and_undo(struct endpoint *peer, uint64_t addr, uint64_t less);
#endif

void release_peer(struct endpoint *peer);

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
