// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tests/support/random.h"

static unsigned short random_state[3];

void seed_choices(uint32_t seed)
{
	random_state[0] = seed;
	random_state[1] = seed >> 16;
	random_state[2] = 1;
}

uint32_t pick(uint32_t end)
{
	return (uint64_t)nrand48(random_state) * end >> 31;
}

bool chance(unsigned int percent)
{
	return pick(100) < percent;
}

void fill_at_random(uint8_t *bytes, size_t length)
{
	uint32_t state = nrand48(random_state);

	for (size_t i = 0; i < length; i++) {
		state = state * 69069 + 1;
		bytes[i] = state >> 24;
	}
}
