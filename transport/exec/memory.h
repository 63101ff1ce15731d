/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Registered memory as the transport sees it: regions, scatter lists, and moving bytes. */
#ifndef SHCA_TRANSPORT_MEMORY_H
#define SHCA_TRANSPORT_MEMORY_H

#include "kernel-abi/queues.h"
#include "transport/exec/words.h"
#include "transport/queue/reader.h"

/* Private to whoever runs the transport, and so trusted. */
struct shca_region {
	u32 key;
	u32 pd;
	u32 access;
	bool all_mapped; /* saves a check, if it is so */
	u64 iova;
	u64 length;
	u64 addr; /* of the first byte, in the region's owner */

	/* A memory window is a region with no bytes, whose record says what it stands for. */
	struct shca_key_record *mw_record;
	u8 mw_type;

	/* A list of the driver's pages, with no mapping. Its record says whether it is valid. */
	bool fast;

	/* The part that can be reached with loads and stores. */
	u64 mapping_iova;
	u64 mapping_length;
	u8 *mapping;
};

struct shca_span {
	const struct shca_region *region; /* NULL if "iova" is a pointer */
	u64 iova;
	u32 length;
};

struct shca_payload {
	u32 count;
	struct shca_span spans[SHCA_MAX_SGE];
};

struct shca_atomic {
	u8 opcode;
	u64 compare_add;
	u64 swap;
};

enum shca_copy_error {
	SHCA_COPY_OK,
	SHCA_COPY_BAD_SOURCE,
	SHCA_COPY_BAD_DEST,
	SHCA_COPY_PROCESS_GONE,
	SHCA_COPY_EVICTED,
	SHCA_COPY_BLOCKED, /* can be done in a moment */
};

/* ---- Supplied by whoever runs the transport: the provider or the device model ---- */

bool shca_env_may_stage(const struct shca_region *region);

/* For memory that is not wholly inside a mapping. Both spans have the same length. */
enum shca_copy_error shca_env_copy(struct shca_reader *reader, struct shca_span to,
				   struct shca_span from, bool last);
enum shca_copy_error shca_env_atomic(struct shca_reader *reader, struct shca_span word,
				     const struct shca_atomic *atomic, u64 *original);

/* ---- */

shca_inline bool shca_range_holds(u64 start, u64 size, u64 addr, u64 length)
{
	return likely(length <= size) && likely(addr - start <= size - length);
}

static inline bool shca_ranges_overlap(u64 start, u64 size, u64 addr, u64 length)
{
	return start < addr + length && addr < start + size;
}

static inline u64 shca_region_addr(const struct shca_region *region, u64 iova)
{
	return region->addr + (iova - region->iova);
}

shca_inline struct shca_span shca_plain_span(const void *memory, u32 length)
{
	return (struct shca_span){ .iova = (uintptr_t)memory, .length = length };
}

static inline bool shca_span_is_fast(struct shca_span span)
{
	return span.region && span.region->fast;
}

/* NULL if the span, which lies in its region, is not wholly inside the mapping. */
shca_inline void *shca_span_pointer(struct shca_span span)
{
	const struct shca_region *region = span.region;

	if (!region)
		return (void *)(uintptr_t)span.iova;
	if (unlikely(!region->all_mapped) &&
	    !shca_range_holds(region->mapping_iova, region->mapping_length, span.iova, span.length))
		return NULL;
	return region->mapping + (span.iova - region->mapping_iova);
}

shca_inline struct shca_span shca_span_part(struct shca_span span, u32 offset, u32 length)
{
	return (struct shca_span){ span.region, span.iova + offset, length };
}

/* A call costs more than the smallest copies themselves. */
shca_inline void shca_move(void *to, const void *from, u32 length)
{
	u64 first, last;

	if (unlikely(length < sizeof(u64) || length > 2 * sizeof(u64))) {
		memmove(to, from, length);
		return;
	}
	memcpy(&first, from, sizeof(first));
	memcpy(&last, from + length - sizeof(last), sizeof(last));
	memcpy(to, &first, sizeof(first));
	memcpy(to + length - sizeof(last), &last, sizeof(last));
}

typedef u64 shca_unaligned_u64 __attribute__((aligned(1)));
typedef u32 shca_unaligned_u32 __attribute__((aligned(1)));
typedef u16 shca_unaligned_u16 __attribute__((aligned(1)));

/* One load and one store, which is a release. */
shca_inline bool shca_move_word(struct shca_reader *reader, void *to, const void *from, u32 width)
{
	if (reader)
		return shca_move_word_through(reader->gate, to, from, width);
	shca_write_barrier();
	if (width == sizeof(u64))
		*(volatile shca_unaligned_u64 *)to = *(const volatile shca_unaligned_u64 *)from;
	else if (width == sizeof(u32))
		*(volatile shca_unaligned_u32 *)to = *(const volatile shca_unaligned_u32 *)from;
	else if (width == sizeof(u16))
		*(volatile shca_unaligned_u16 *)to = *(const volatile shca_unaligned_u16 *)from;
	else
		*(volatile u8 *)to = *(const volatile u8 *)from;
	return true;
}

/* These fail if the reader has been evicted. This one writes in any order. */
shca_inline bool shca_move_body(struct shca_reader *reader, void *to, const void *from, u32 length)
{
	if (!reader) {
		shca_move(to, from, length);
		return true;
	}
	if (unlikely(length < SHCA_WORD || length > 4 * SHCA_WORD))
		return shca_move_through(reader->gate, to, from, length);
	for (u32 at = 0; at < length - SHCA_WORD; at += SHCA_WORD)
		shca_move_word(reader, to + at, from + at, SHCA_WORD);
	return shca_move_word(reader, to + length - SHCA_WORD, from + length - SHCA_WORD,
			      SHCA_WORD);
}

shca_outlined bool shca_move_in_pieces(struct shca_reader *reader, void *to, const void *from,
				       u32 length);

/* Ends a message as words.h says. Its last word lands once, and only on success. */
shca_inline bool shca_move_end(struct shca_reader *reader, void *to, const void *from, u32 length)
{
	u32 body = length - SHCA_WORD;

	if (unlikely(length < SHCA_WORD || (uintptr_t)(to + length) % SHCA_WORD))
		return shca_move_in_pieces(reader, to, from, length);
	return (!body || shca_move_body(reader, to, from, body)) &&
	       shca_move_word(reader, to + body, from + body, SHCA_WORD);
}

/* Its arguments fit in registers, where spans would be stored even when it is not called. */
shca_outlined enum shca_copy_error shca_copy_indirectly(struct shca_reader *reader,
							const struct shca_region *to_region, u64 to,
							const struct shca_region *from_region,
							u64 from, u32 length, bool last);

shca_inline enum shca_copy_error shca_copy_span(struct shca_reader *reader, struct shca_span to,
						struct shca_span from, bool last)
{
	void *target = shca_span_pointer(to), *source = shca_span_pointer(from);

	if (unlikely(!target) || unlikely(!source))
		return shca_copy_indirectly(reader, to.region, to.iova, from.region, from.iova,
					    to.length, last);
	return likely(last ? shca_move_end(reader, target, source, to.length) :
			     shca_move_body(reader, target, source, to.length)) ?
		       SHCA_COPY_OK :
		       SHCA_COPY_EVICTED;
}

shca_outlined enum shca_copy_error shca_copy_scattered(struct shca_reader *reader,
						       const struct shca_span *to, u32 to_offset,
						       const struct shca_span *from,
						       u32 from_offset, u32 length, bool last);

/*
 * Copies between two lists of spans, each of which holds its offset plus "length" bytes. Unless
 * "scattered", their first spans do.
 */
shca_inline enum shca_copy_error shca_copy(struct shca_reader *reader, const struct shca_span *to,
					   u32 to_offset, const struct shca_span *from,
					   u32 from_offset, u32 length, bool scattered, bool last)
{
	if (unlikely(!length))
		return SHCA_COPY_OK;
	if (unlikely(scattered))
		return shca_copy_scattered(reader, to, to_offset, from, from_offset, length, last);
	return shca_copy_span(reader, shca_span_part(*to, to_offset, length),
			      shca_span_part(*from, from_offset, length), last);
}

/* What a word that holds "original" is to hold. */
shca_inline u64 shca_atomic_result(const struct shca_atomic *atomic, u64 original)
{
	if (atomic->opcode == SHCA_OP_FETCH_ADD)
		return original + atomic->compare_add;
	return atomic->opcode == SHCA_OP_COMPARE_SWAP && original != atomic->compare_add ?
		       original :
		       atomic->swap;
}

/* Returns what the word held. */
shca_inline u64 shca_atomic_apply(u64 *word, const struct shca_atomic *atomic)
{
	if (atomic->opcode == SHCA_OP_FETCH_ADD)
		return shca_fetch_add64(word, atomic->compare_add);
	if (atomic->opcode == SHCA_OP_ATOMIC_WRITE)
		return shca_exchange(word, atomic->swap);
	return shca_compare_swap64(word, atomic->compare_add, atomic->swap);
}

/* The same, through the gate if there is a reader. Fails if that has been evicted. */
shca_inline bool shca_atomic_apply_as(struct shca_reader *reader, u64 *word,
				      const struct shca_atomic *atomic, u64 *original)
{
	bool compares = atomic->opcode == SHCA_OP_COMPARE_SWAP;
	u64 old = compares ? atomic->compare_add : 0;

	if (!reader) {
		*original = shca_atomic_apply(word, atomic);
		return true;
	}
	/* The load must go through the gate too. */
	if (!compares && unlikely(!shca_move_word(reader, &old, word, sizeof(old))))
		return false;
	while (!shca_swap_through(reader->gate, word, &old, shca_atomic_result(atomic, old),
				  sizeof(*word))) {
		if (shca_is_evicted(reader))
			return false;
		if (compares)
			break;
	}
	*original = old;
	return true;
}

#endif
