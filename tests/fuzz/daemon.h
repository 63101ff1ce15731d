/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A daemon inside the fuzzer, and connections to it. Its clock and its random numbers are the same
 * on every run, and the memory of its clients is a file.
 */
#ifndef TESTS_FUZZ_DAEMON_H
#define TESTS_FUZZ_DAEMON_H

#include "drivers/hosted/ipc/protocol.h"
#include "tests/fuzz/fuzz.h"

#define CLIENTS 3
#define FILE_SIZE (1U << 20)
#define MAX_MESSAGE 1024

enum enclosure {
	NO_FILE,
	PROCESS_MEMORY,
	PAGE_FILE,
	NAMESPACE,
	SINK,
	QUIET_SOCKET,
	ENCLOSURES
};

/* In place of a request: a 64-bit offset, and bytes to put there in the last reply's file. */
#define STORE (-1)

/* Likewise: the GIDs of a node and of another host, and a management datagram from there. */
#define DATAGRAM (-3)

struct message {
	unsigned int client;
	int request;
	enum enclosure enclosure;
	size_t size;
	_Alignas(u64) u8 bytes[MAX_MESSAGE];
};

void daemon_start(const char *link_layer);

/* Aborts unless the daemon still serves a newcomer, and then leaves no descriptor open. */
void daemon_stop(void);

/* Returns the reply's code, or -EPIPE. Aborts if the daemon neither answers nor hangs up. */
int daemon_exchange(const struct message *message);

int daemon_enclosure(enum enclosure enclosure);

/* Of the last exchange. The descriptor may be -1. */
const void *daemon_reply(void);
int daemon_reply_file(void);

void daemon_hang_up(unsigned int client);
void daemon_pass_time(u64 ns);

#endif
