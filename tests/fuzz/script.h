/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Random bytes would seldom get past a parser's first check. So each fuzzer of the daemon has a
 * script, a conversation in which every request must succeed. It is recorded once for each link
 * layer, and an input is a list of edits to one of the recordings.
 */
#ifndef TESTS_FUZZ_SCRIPT_H
#define TESTS_FUZZ_SCRIPT_H

#include <sys/uio.h>

#include "drivers/hosted/ipc/fault.h"
#include "tests/fuzz/daemon.h"

/* The fuzzer's own. */
void run_script(bool ethernet);

#define PART(object) ((struct iovec){ (void *)&(object), sizeof(object) })

/* Sends and records a request. The reply lasts until the next. */
#define ASK(client, request, enclosure, ...)                                   \
	ask(client, request, enclosure, (const struct iovec[]){ __VA_ARGS__ }, \
	    sizeof((const struct iovec[]){ __VA_ARGS__ }) / sizeof(struct iovec))
const void *ask(unsigned int client, int request, enum enclosure enclosure,
		const struct iovec *parts, size_t count);

/* A request of the softhca command, whose arguments are a format with ' in place of ". */
__attribute__((format(printf, 3, 4))) void control(const char *name, enum enclosure enclosure,
						   const char *arguments, ...);

/* Adds a fault. "more" has further members, each after a comma. */
void add_fault(enum shca_fault_site site, enum shca_fault_effect effect, int code,
	       const char *more);

/* Puts the client on a node, with the address 192.0.2.N, N being the node's number. */
void join_node(unsigned int client, unsigned int node);

/* What came before is only ever replayed as it is. */
void allow_edits(void);

#endif
