/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Waiting for conditions, within a limit that suits a slow emulated machine. */
#ifndef TESTS_SUPPORT_WAIT_H
#define TESTS_SUPPORT_WAIT_H

#include <time.h>

#include "tests/support/check.h"

#define NS_PER_MS 1000000ULL
#define WAIT_LIMIT_MS 30000

struct patience {
	unsigned int attempts;
	uint64_t deadline;
};

uint64_t now_ns(void);

/* Call after each failed attempt. Yields now and then, and returns false at the time limit. */
bool keep_waiting(struct patience *patience);

#define wait_until(condition)                                                            \
	do {                                                                             \
		struct patience patience = { 0 };                                        \
		while (!(condition))                                                     \
			require(keep_waiting(&patience), "timed out on %s", #condition); \
	} while (0)

/* True too of a timer that was never set. */
bool has_fired(timer_t timer);

bool is_readable(int fd, int timeout_ms);

/* Sleeps in the kernel until the descriptor is readable. */
void wait_readable(int fd);

void set_nonblocking(int fd);

/* While on, a signal without SA_RESTART keeps arriving, so that a blocking call is interrupted. */
void set_interruptions(bool on);

#endif
