/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Tells whether a buffer has changed. The provider links no library that could. */
#ifndef SHCA_UTIL_CHECKSUM_H
#define SHCA_UTIL_CHECKSUM_H

#include "util/base.h"

/* Each step can be undone, so no change to a single word goes unseen. */
shca_inline u64 shca_checksum_word(u64 sum, u64 word)
{
	sum = (sum ^ word) * 0x9e3779b97f4a7c15ULL;
	return sum ^ sum >> 32;
}

/* A buffer may be added in parts, if all but the last are whole words. */
shca_inline u64 shca_checksum(u64 sum, const u8 *bytes, size_t length)
{
	u64 word;

	for (; length >= sizeof(word); length -= sizeof(word), bytes += sizeof(word)) {
		__builtin_memcpy(&word, bytes, sizeof(word));
		sum = shca_checksum_word(sum, word);
	}
	for (; length; length--)
		sum = shca_checksum_word(sum, *bytes++);
	return sum;
}

#endif
