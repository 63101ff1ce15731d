/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Changes to a context's queues and regions, by whoever runs the transport. "guest" is NULL for the
 * owner and the driver. A guest's go through its gate, so that it can be evicted at any
 * instruction. From then on each of them fails with no effect, and to all others the guest is as
 * good as dead.
 */
#ifndef SHCA_TRANSPORT_GUEST_H
#define SHCA_TRANSPORT_GUEST_H

#include "kernel-abi/queues.h"
#include "util/restartable.h"

shca_inline bool shca_is_evicted(const struct shca_guest *guest)
{
	return guest && unlikely(shca_load(&guest->gate[SHCA_GATE_STATE]));
}

/* A release. Returns false if the guest has been evicted. */
#define shca_guest_store(guest, word, value)                                                     \
	({                                                                                       \
		bool guest_stored = true;                                                        \
                                                                                                 \
		if (guest)                                                                       \
			guest_stored =                                                           \
				shca_store_through((guest)->gate, word, value, sizeof(*(word))); \
		else                                                                             \
			shca_store_release(word, value);                                         \
		guest_stored;                                                                    \
	})

#define shca_guest_cas(guest, word, old, value)                                                    \
	((guest) ? shca_swap_through((guest)->gate, word, &(u64){ old }, value, sizeof(*(word))) : \
		   shca_cas(word, old, value))

#endif
