/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* FNV-1a. Every stored GUID and LID depends on it. */
#ifndef SHCA_UTIL_HASH_H
#define SHCA_UTIL_HASH_H

#include "util/base.h"

#define SHCA_FNV_BASIS 0xcbf29ce484222325ULL
#define SHCA_FNV_PRIME 0x100000001b3ULL

static inline u64 shca_fnv1a(u64 sum, const char *text, size_t length)
{
	while (length--)
		sum = (sum ^ (u8)*text++) * SHCA_FNV_PRIME;
	return sum;
}

#endif
