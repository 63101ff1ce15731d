/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the driver and a long-lived worker hold, on either driver. */
#ifndef TESTS_SOAK_CENSUS_H
#define TESTS_SOAK_CENSUS_H

#include <sys/types.h>

#define MAX_FIGURES 8

struct census {
	unsigned int count;
	struct figure {
		const char *name;
		long value;
		long slack; /* for what an allocator keeps */
	} figures[MAX_FIGURES];
};

/* Finds the driver. A daemon then stays for as long as the caller does. */
void census_init(void);

/* Counts the driver's holdings and, unless it is 0, the worker's. */
struct census take_census(pid_t worker);

/* Waits for the figures to come back to these, and prints them. */
void expect_census(const struct census *before, pid_t worker);

#endif
