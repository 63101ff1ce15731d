/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A sequence's random numbers, which follow from its seed, and the record of its steps. */
#ifndef TESTS_PROPERTY_SEQUENCE_H
#define TESTS_PROPERTY_SEQUENCE_H

#include "tests/property/world.h"

void sequence_begin(uint32_t seed);
void sequence_end(void);

/* Prints the steps and the seed of a sequence that has not ended. */
void sequence_report(void);

__attribute__((format(printf, 1, 2))) void note(const char *format, ...);

/* Below "end". */
uint32_t pick(uint32_t end);
bool chance(unsigned int percent);
void fill_at_random(uint8_t *bytes, size_t length);

#define pick_from(array) (&(array)[pick(COUNT_OF(array))])
#define one_of(...) (*pick_from(((const uint32_t[]){ __VA_ARGS__ })))

/* One of the array's objects that exists and, called "it", meets the condition. Or NULL. */
#define pick_where(array, condition)                                       \
	({                                                                 \
		__typeof__(&(array)[0]) chosen = NULL;                     \
		unsigned int candidates = 0;                               \
		for (EACH(it, array))                                      \
			if (it->ibv && (condition) && !pick(++candidates)) \
				chosen = it;                               \
		chosen;                                                    \
	})

const char *side_name(const struct side *side);

/* "A0" for the first object of its kind on the first side. A few names last at once. */
#define NAME(side, array, object) object_name(side, (object) - (side)->array)
const char *object_name(const struct side *side, ptrdiff_t index);

#endif
