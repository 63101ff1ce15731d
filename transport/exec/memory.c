// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "transport/exec/memory.h"

/* The most that can follow the start of a message's last aligned 8 bytes. */
#define LONGEST_TAIL (2 * SHCA_WORD - 1)

bool shca_move_in_pieces(struct shca_reader *reader, void *to, const void *from, u32 length)
{
	for (u32 piece; length; to += piece, from += piece, length -= piece) {
		piece = shca_next_piece((uintptr_t)to, length);
		if (shca_is_word(piece) ? !shca_move_word(reader, to, from, piece) :
					  !shca_move_body(reader, to, from, piece))
			return false;
	}
	return true;
}

enum shca_copy_error shca_copy_indirectly(struct shca_reader *reader,
					  const struct shca_region *to_region, u64 to,
					  const struct shca_region *from_region, u64 from,
					  u32 length, bool last)
{
	return shca_env_copy(reader, (struct shca_span){ to_region, to, length },
			     (struct shca_span){ from_region, from, length }, last);
}

static enum shca_copy_error copy_spans(struct shca_reader *reader, const struct shca_span *to,
				       u32 to_offset, const struct shca_span *from, u32 from_offset,
				       u32 length, bool last)
{
	while (length) {
		enum shca_copy_error copy_error;
		u32 step;

		while (to_offset >= to->length)
			to_offset -= to++->length;
		while (from_offset >= from->length)
			from_offset -= from++->length;
		step = min_t(u32, to->length - to_offset, from->length - from_offset);
		if (step > length)
			step = length;
		length -= step;

		copy_error =
			shca_copy_span(reader, shca_span_part(*to, to_offset, step),
				       shca_span_part(*from, from_offset, step), last && !length);
		if (copy_error)
			return copy_error;
		to_offset += step;
		from_offset += step;
	}
	return SHCA_COPY_OK;
}

static bool lies_in_one_span(const struct shca_span *spans, u32 offset, u32 length)
{
	while (offset >= spans->length)
		offset -= spans++->length;
	return length <= spans->length - offset;
}

/* A last word that comes from several spans is gathered first, so that it lands whole. */
enum shca_copy_error shca_copy_scattered(struct shca_reader *reader, const struct shca_span *to,
					 u32 to_offset, const struct shca_span *from,
					 u32 from_offset, u32 length, bool last)
{
	u32 tail = min_t(u32, length, LONGEST_TAIL), body = length - tail;
	u8 bytes[LONGEST_TAIL];
	const struct shca_span gathered = shca_plain_span(bytes, tail);

	if (!last || lies_in_one_span(from, from_offset + body, tail))
		return copy_spans(reader, to, to_offset, from, from_offset, length, last);
	return copy_spans(reader, to, to_offset, from, from_offset, body, false)	       ?:
		       copy_spans(reader, &gathered, 0, from, from_offset + body, tail, false) ?:
		       copy_spans(reader, to, to_offset + body, &gathered, 0, tail, true);
}
