// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* How the end of a message is cut into words, at every alignment. */
#include "transport/exec/words.h"

#include "tests/support/check.h"

#define LONGEST 64

/* Returns whether one piece, itself a word, holds all of the given bytes. */
static bool lands_whole(u64 to, u32 length, u64 word, u32 width)
{
	for (u32 piece; length; to += piece, length -= piece) {
		piece = shca_next_piece(to, length);
		if (word < to + piece)
			return shca_is_word(piece) && word + width <= to + piece;
	}
	return false;
}

static void the_last_aligned_word_of_each_width_is_never_cut(void **state)
{
	for (u64 to = SHCA_WORD; to < 2ULL * SHCA_WORD; to++) {
		for (u32 length = 1; length <= LONGEST; length++) {
			for (u32 width = 1; width <= SHCA_WORD; width *= 2) {
				u64 word = (to + length) / width * width - width;

				require(word < to || lands_whole(to, length, word, width),
					"%u bytes at %llu cut their last word of %u", length, to,
					width);
			}
		}
	}
}

static void pieces_are_few_and_cover_the_message(void **state)
{
	for (u64 to = 0; to < SHCA_WORD; to++) {
		for (u32 length = 1; length <= LONGEST; length++) {
			u32 done = 0, count = 0;

			for (; done < length; count++)
				done += shca_next_piece(to + done, length - done);
			assert_int_equal(done, length);
			assert_in_range(count, 1, SHCA_MAX_PIECES_OF_MESSAGE);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_last_aligned_word_of_each_width_is_never_cut),
		cmocka_unit_test(pieces_are_few_and_cover_the_message),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
