/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The supervisor's hold on its workers. A worker that fails, or a wait that lasts, ends the run. */
#ifndef TESTS_SOAK_SEATS_H
#define TESTS_SOAK_SEATS_H

#include "tests/soak/board.h"

struct tally {
	unsigned long kills[ACTIVITIES], stops[ACTIVITIES];
};

extern struct tally tally;

void seats_init(void);

/* In two steps, between which the newcomer can be given a fuse. */
void prepare_seat(unsigned int seat, uint64_t *random);
void fill_seat(unsigned int seat);

void give_order(enum order order);

/* Waits until no more than this many workers are running. */
void await_strikes(unsigned int left_running);

/* Gives the order, and waits for every running worker to have nothing more to do. */
void settle(enum order order);

unsigned int count_seats(enum seat_state state);

/* Signals from outside. Only the last has taken effect when it returns. */
void signal_seat(unsigned int seat, int signal);
void continue_seat(unsigned int seat);
void kill_seat(unsigned int seat);

#endif
