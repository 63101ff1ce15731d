/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A sequence's seed, and the record of its steps. */
#ifndef TESTS_PROPERTY_SEQUENCE_H
#define TESTS_PROPERTY_SEQUENCE_H

#include "tests/property/world.h"
#include "tests/support/random.h"

void sequence_begin(uint32_t seed);
void sequence_end(void);

/* Prints the steps and the seed of a sequence that has not ended. */
void sequence_report(void);

__attribute__((format(printf, 1, 2))) void note(const char *format, ...);

/* One of the array's objects that exists and, called "it", meets the condition. Or NULL. */
#define pick_where(array, condition) pick_if(array, it->ibv && (condition))

const char *side_name(const struct side *side);

/* "A0" for the first object of its kind on the first side. A few names last at once. */
#define NAME(side, array, object) object_name(side, (object) - (side)->array)
const char *object_name(const struct side *side, ptrdiff_t index);

#endif
