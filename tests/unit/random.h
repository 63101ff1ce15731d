/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Numbers that are the same on every run. */
#ifndef TESTS_UNIT_RANDOM_H
#define TESTS_UNIT_RANDOM_H

#include <stdint.h>
#include <stdlib.h>

static inline uint32_t random_below(uint32_t end)
{
	static unsigned short seed[3] = { 1, 2, 3 };

	return nrand48(seed) % end;
}

#endif
