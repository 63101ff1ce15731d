/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Random choices that follow from a seed, for one thread. */
#ifndef TESTS_SUPPORT_RANDOM_H
#define TESTS_SUPPORT_RANDOM_H

#include "tests/support/check.h"

void seed_choices(uint32_t seed);

/* Below "end". */
uint32_t pick(uint32_t end);
bool chance(unsigned int percent);
void fill_at_random(uint8_t *bytes, size_t length);

#define pick_from(array) (&(array)[pick(COUNT_OF(array))])
#define one_of(...) (*pick_from(((const uint32_t[]){ __VA_ARGS__ })))

/* One of the array's elements that, called "it", meets the condition. Or NULL. */
#define pick_if(array, condition)                               \
	({                                                      \
		__typeof__(&(array)[0]) chosen = NULL;          \
		unsigned int candidates = 0;                    \
		for (EACH(it, array))                           \
			if ((condition) && !pick(++candidates)) \
				chosen = it;                    \
		chosen;                                         \
	})

#endif
