/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Copies and atomics that a target's owner makes for a reader, in the course of its polls. */
#ifndef SHCA_PROVIDER_MAILBOX_H
#define SHCA_PROVIDER_MAILBOX_H

#include "providers/softhca/core/grant.h"
#include "transport/queue/mailbox.h"

shca_inline u8 *shca_mailbox_data(struct shca_mailbox *mailbox, u32 length)
{
	return length <= SHCA_MAILBOX_INLINE ? mailbox->request.data : mailbox->buffer;
}

/* ---- serve.c: the owner's half ---- */

/* Sets context->mailbox_state. */
void shca_open_mailbox(struct softhca_context *context);

/* False in a forked child, and in a process that cannot serve. */
bool shca_is_owner(const struct softhca_context *context);

shca_inline bool shca_mailbox_needs_owner(const __u32 *state)
{
	return !(shca_load(state) & SHCA_MAILBOX_READY);
}

/* It waits for no reader, but may call the driver. Returns whether it has met a request. */
shca_outlined bool shca_serve(struct softhca_context *context);

/* ---- ask.c: the reader's half, in a critical section. "addr" is an address in the owner. ---- */

/* From here on, half of a copy saves more than the mailbox costs. */
#define SHCA_SHORTEST_SHARED_COPY (32U << 10)

static inline bool shca_suits_mailbox(u32 length)
{
	return length <= SHCA_MAILBOX_BUFFER || length >= SHCA_SHORTEST_SHARED_COPY;
}

/* A guess. Each "no" counts as a request that has passed the mailbox by. */
bool shca_owner_polls(const struct shca_peer *peer, struct shca_reader *reader);

/* Of at most SHCA_MAILBOX_BUFFER, unless the peer is the caller's own context. False if not made.
 */
bool shca_ask_short_copy(const struct shca_peer *peer, struct shca_reader *reader, u64 addr,
			 u8 *near, u32 length, bool reads);

/* Returns how many bytes have been copied. The rest is for the driver to copy. */
u32 shca_ask_copy(const struct shca_peer *peer, struct shca_reader *reader,
		  const struct shca_copy_req *copy);

/* False if it has had no effect. */
bool shca_ask_atomic(const struct shca_peer *peer, struct shca_reader *reader, u64 addr, u32 key,
		     const struct shca_atomic *atomic, u64 *original);

/* For a signal handler that ends access to memory: stops any request that it has interrupted. */
void shca_withdraw_interrupted(void);

#endif
