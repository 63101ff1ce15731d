/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What every fuzzer uses. */
#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H

#include <stdio.h>

#include "util/base.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

#define insist(condition)                                                                       \
	do {                                                                                    \
		if (!(condition)) {                                                             \
			fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #condition); \
			abort();                                                                \
		}                                                                               \
	} while (0)

/* Sizes and counters go wrong near powers of two, which random bytes seldom are. */
static inline u64 awkward_number(u32 choice)
{
	u64 power = 1ULL << (choice >> 3) % 64, number = power - 1 + choice % 4 % 3;

	return choice & 4 ? -number : number;
}

#endif
