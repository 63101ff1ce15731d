/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Programs poll words that a peer writes: a counter, or a flag at the end of a message. memcpy()
 * writes in any order and any width, so the end of a message is copied word by word.
 */
#ifndef SHCA_TRANSPORT_WORDS_H
#define SHCA_TRANSPORT_WORDS_H

#include "util/base.h"

#define SHCA_WORD 8
#define SHCA_MAX_PIECES_OF_MESSAGE 6

shca_inline bool shca_is_word(u32 length)
{
	return length <= SHCA_WORD && !(length & (length - 1));
}

/*
 * How much to copy next, of a message that has "length" bytes left to land at "to": all before its
 * last aligned 8 bytes, or else one word. The length is not 0.
 */
shca_inline u32 shca_next_piece(u64 to, u32 length)
{
	u32 tail = SHCA_WORD + (to + length) % SHCA_WORD, width = SHCA_WORD;

	if (length > tail)
		return length - tail;
	if (shca_is_word(length))
		return length;
	while (width > length || to % width)
		width /= 2;
	return width;
}

#endif
