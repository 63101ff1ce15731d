/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Changes to a context's queues and regions, by whoever runs the transport. "reader" is NULL for
 * the owner and the driver. A reader's go through its gate, so that it can be evicted at any
 * instruction. From then on each of them fails with no effect, and to all others the reader is as
 * good as dead.
 */
#ifndef SHCA_TRANSPORT_READER_H
#define SHCA_TRANSPORT_READER_H

#include "kernel-abi/queues.h"
#include "util/restartable.h"

shca_inline bool shca_is_evicted(const struct shca_reader *reader)
{
	return reader && unlikely(shca_load(&reader->gate[SHCA_GATE_STATE]));
}

/* A release. Returns false if the reader has been evicted. */
#define shca_reader_store(reader, word, value)                                                    \
	({                                                                                        \
		bool reader_stored = true;                                                        \
                                                                                                  \
		if (reader)                                                                       \
			reader_stored =                                                           \
				shca_store_through((reader)->gate, word, value, sizeof(*(word))); \
		else                                                                              \
			shca_store_release(word, value);                                          \
		reader_stored;                                                                    \
	})

#define shca_reader_cas(reader, word, old, value)                                                 \
	((reader) ?                                                                               \
		 shca_swap_through((reader)->gate, word, &(u64){ old }, value, sizeof(*(word))) : \
		 shca_cas(word, old, value))

#endif
