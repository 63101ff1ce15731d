/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Running code in an endpoint's process. A peer is a fork of the test, so a function has the same
 * address in both; its argument is copied there and back over a socket pair. A failed assertion
 * ends the peer, which fails the test. A peer dies with the thread that spawned it.
 */
#ifndef TESTS_SUPPORT_PEER_H
#define TESTS_SUPPORT_PEER_H

#include "tests/support/endpoint.h"

#define MAX_CALL_ARGUMENT 4096

typedef void (*ep_function)(struct endpoint *ep, void *arg);

/* Runs the function in the endpoint's process, which may be this one, and waits for it. */
void ep_call(struct endpoint *ep, ep_function function, void *arg, size_t size);

/* The two halves of ep_call(), for a peer that works while the test does. */
void peer_start(struct endpoint *ep, ep_function function, const void *arg, size_t size);
void peer_join(struct endpoint *ep, void *arg, size_t size);

/* For a function that runs until told: peer_halt() makes peer_should_halt() true, then joins. */
void peer_halt(struct endpoint *ep, void *arg, size_t size);
bool peer_should_halt(struct endpoint *ep);

/* SIGSTOP, SIGCONT and SIGKILL. Stopping and killing have taken effect on return. */
void peer_stop(struct endpoint *ep);
void peer_continue(struct endpoint *ep);
void peer_kill(struct endpoint *ep);

/* Waits for a peer that sends itself SIGSTOP or SIGKILL. */
void peer_await_signal(struct endpoint *ep, int number);

/*
 * A page that is not registered. The first access to it stops the process, in the middle of
 * whatever made it, and succeeds once the process continues.
 */
void *stopping_page(void);

/* For endpoint.c, and for a process that opens endpoints of its own. */
void peer_fork(struct endpoint *ep);
void peer_abandon_if_busy(struct endpoint *ep);
void peer_finish(struct endpoint *ep, ep_function last);

#endif
