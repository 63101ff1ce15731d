/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A host for the device model that has no processes. Its clock moves only when it is read or told
 * to, each block of shared memory has a red zone, and it aborts on any access outside a region.
 */
#ifndef TESTS_FUZZ_HOST_H
#define TESTS_FUZZ_HOST_H

#include "drivers/common/verbs/arena.h"
#include "tests/fuzz/fuzz.h"

struct fake_host {
	u64 now;
	u64 bytes_written;
	int access_error; /* what the next access to a region returns */

	/* Called from inside the model, as if a process had run just then. */
	void (*interference)(void);
	unsigned int calls_until_interference;
};

extern struct fake_host host;

/* How much of the block was asked for. */
u32 usable_size(const struct shca_block *block);

static inline u8 *memory_of(const struct shca_block *block)
{
	return (u8 *)block->segment->base + block->offset;
}

#endif
