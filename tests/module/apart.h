/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Checks on two processes that must not map each other. */
#ifndef TESTS_MODULE_APART_H
#define TESTS_MODULE_APART_H

#include "tests/module/region.h"

/* Connects them, runs every operation both ways, and returns how many mappings they gained. */
unsigned int mappings_gained_by_talking(struct endpoint *a, struct endpoint *b);

/* The endpoint is refused every offset near those in "others", except for its own. */
void expect_only_own_offsets(struct endpoint *ep, const struct mappings *own,
			     const struct mappings *others);

#endif
