// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "transport/memory.h"

enum shca_fault shca_copy_indirectly(const struct shca_region *to_region, u64 to,
				     const struct shca_region *from_region, u64 from, u32 length,
				     bool last)
{
	return shca_env_copy((struct shca_span){ to_region, to, length },
			     (struct shca_span){ from_region, from, length }, last);
}

enum shca_fault shca_copy_scattered(const struct shca_span *to, u32 to_offset,
				    const struct shca_span *from, u32 from_offset, u32 length,
				    bool last)
{
	while (length) {
		enum shca_fault fault;
		u32 step;

		while (to_offset >= to->length)
			to_offset -= to++->length;
		while (from_offset >= from->length)
			from_offset -= from++->length;

		step = min_t(u32, to->length - to_offset, from->length - from_offset);
		if (step > length)
			step = length;
		length -= step;
		fault = shca_copy_span(shca_span_part(*to, to_offset, step),
				       shca_span_part(*from, from_offset, step), last && !length);
		if (fault)
			return fault;
		to_offset += step;
		from_offset += step;
	}
	return SHCA_FAULT_NONE;
}
