/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The soak's processes, and the memory in which they keep their books.
 *
 *	supervisor --- orders, signals ---> a worker in each seat
 *	worker <--- a lane each way: RC, and datagrams ---> every other worker
 *
 * All of a worker's QPs complete to one CQ, and most workers have an SRQ. The board outlives the
 * workers, so a survivor can compare what it has received with what a dead sender saw succeed.
 */
#ifndef TESTS_SOAK_BOARD_H
#define TESTS_SOAK_BOARD_H

#include <signal.h>
#include <stdatomic.h>

#include "tests/soak/fuse.h"
#include "tests/support/harness.h"

#define SEATS 4
/* Its worker is only ever stopped, so whatever the others' deaths leave behind adds up in it. */
#define ANCHOR 0

/* A round raises a lane's quota at most twice, each time by at most this much. */
#define MAX_RAISE 48

#define SIGNAL_SETTLED SIGUSR1

enum seat_state {
	EMPTY,
	RUNNING,
	STOPPED,
	DEAD, /* until every survivor has dealt with it */
};

struct seat {
	pid_t pid;
	int bell;
	uint64_t seed;
	_Atomic enum seat_state state;
	atomic_bool doomed;
	struct fuse fuse;

	/* The worker's. It fills in the addresses before it offers any lane. */
	uint16_t lid;
	uint32_t datagram_qpn;
	uint64_t library, inboxes;
	uint32_t library_key, inboxes_key;
	atomic_uint settled; /* the last order for which it has nothing more to do */
};

/* One direction between two workers. Counts are of requests, whatever their opcode. */
struct ledger {
	uint64_t seed;
	atomic_uint quota;

	/* The sender's. */
	atomic_uint qpn;
	atomic_bool ready;
	atomic_uint posted, acknowledged;

	/* The receiver's. */
	atomic_uint received;
};

enum order {
	CARRY_ON,
	AUDIT, /* and show that no receive has been lost; nobody is stopped */
	FORGET, /* the destinations of datagrams, which keep their owners mapped */
};

struct board {
	pid_t supervisor;
	_Atomic enum order order;
	atomic_uint order_number;
	struct seat seats[SEATS];
	struct ledger ledgers[SEATS][SEATS]; /* by sender, then receiver */
	uint32_t datagrams_sent[SEATS]; /* by all who have sat there */
	struct durations durations;
	atomic_ullong checked, broken_lanes;
};

extern struct board *board;

#endif
