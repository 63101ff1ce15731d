/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Numbers that look random, and follow from a seed or a name alone. */
#ifndef SHCA_UTIL_RANDOM_H
#define SHCA_UTIL_RANDOM_H

#include "util/base.h"

/* The number at "index" in the seed's sequence, by SplitMix64. Any of them can seed another. */
static inline u64 shca_random_at(u64 seed, u64 index)
{
	u64 bits = seed + (index + 1) * 0x9e3779b97f4a7c15ULL;

	bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9ULL;
	bits = (bits ^ bits >> 27) * 0x94d049bb133111ebULL;
	return bits ^ bits >> 31;
}

/* FNV-1a. Every stored GUID and LID depends on it. */
#define SHCA_FNV_BASIS 0xcbf29ce484222325ULL
#define SHCA_FNV_PRIME 0x100000001b3ULL

static inline u64 shca_fnv1a(u64 sum, const char *text, size_t length)
{
	while (length--)
		sum = (sum ^ (u8)*text++) * SHCA_FNV_PRIME;
	return sum;
}

#endif
