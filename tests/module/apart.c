// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <inttypes.h>
#include <sys/param.h>

#include "kernel-abi/commands.h"
#include "tests/module/apart.h"

/* The driver numbers offsets in sequence, so these cover what a test has made but not mapped. */
#define NEIGHBOURS 16

static void use_every_operation(struct endpoint *from, struct endpoint *to)
{
	const struct span local = ep_span(from, 3, 5 * PAGE), remote = ep_span(to, 5, 5 * PAGE);
	const struct span old = ep_span(from, 0, 8), word = ep_span(to, 0, 8);

	expect_delivery(from, to);
	if (from->config.type == IBV_QPT_UD)
		return;
	transfer(from, IBV_WR_RDMA_WRITE, local, remote);
	transfer(from, IBV_WR_RDMA_READ, local, remote);
	store_word(word, 41);
	perform(from, IBV_WR_ATOMIC_FETCH_AND_ADD, old, word, .compare_add = 1);
	assert_int_equal(load_word(old), 41);
	assert_int_equal(load_word(word), 42);
}

unsigned int mappings_gained_by_talking(struct endpoint *a, struct endpoint *b)
{
	const struct mappings of_a = device_mappings(a), of_b = device_mappings(b);

	ep_connect(a, b);
	use_every_operation(a, b);
	use_every_operation(b, a);
	return count_new_mappings(a, &of_a) + count_new_mappings(b, &of_b);
}

static void expect_refusal(struct endpoint *ep, uint64_t offset)
{
	for (int writable = 0; writable <= 1; writable++) {
		struct mapping mapping = { .length = PAGE, .offset = offset, .writable = writable };

		require(try_map(ep, &mapping), "offset %#" PRIx64 " was mapped", offset);
	}
}

void expect_only_own_offsets(struct endpoint *ep, const struct mappings *own,
			     const struct mappings *others)
{
	uint64_t first = UINT64_MAX, last = 0;

	for (unsigned int i = 0; i < others->count; i++) {
		first = MIN(first, others->at[i].offset >> SHCA_MMAP_SHIFT);
		last = MAX(last, others->at[i].offset >> SHCA_MMAP_SHIFT);
	}
	for (uint64_t number = first - MIN(first, NEIGHBOURS); number <= last + NEIGHBOURS;
	     number++) {
		const uint64_t offset = number << SHCA_MMAP_SHIFT;
		const struct mapping *mine = find_mapping(own, offset);

		if (mine) {
			assert_ok(try_map(
				ep, &(struct mapping){ .length = mine->length, .offset = offset }));
			continue;
		}
		expect_refusal(ep, offset);
		expect_refusal(ep, offset + PAGE);
	}
}
