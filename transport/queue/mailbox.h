/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The steps of the mailbox's protocol that the provider and the driver both take. */
#ifndef SHCA_TRANSPORT_MAILBOX_H
#define SHCA_TRANSPORT_MAILBOX_H

#include "kernel-abi/mailbox.h"
#include "transport/queue/epoch.h"

#define SHCA_MAILBOX_OFFSET                                                                        \
	ALIGN(sizeof(struct shca_context_page) + SHCA_READERS * sizeof(struct shca_reader_vector), \
	      2 * SHCA_LINE)

shca_inline struct shca_mailbox *shca_mailbox_of(struct shca_context_page *page)
{
	return (struct shca_mailbox *)((u8 *)page + SHCA_MAILBOX_OFFSET);
}

shca_inline u32 shca_mailbox_word(u32 number, enum shca_mailbox_state state)
{
	return number << SHCA_MAILBOX_STATE_BITS | state;
}

shca_inline enum shca_mailbox_state shca_mailbox_state(u32 word)
{
	return word & ((1U << SHCA_MAILBOX_STATE_BITS) - 1);
}

/* The word of the same request, in another state. */
shca_inline u32 shca_mailbox_in_state(u32 word, enum shca_mailbox_state state)
{
	return shca_mailbox_word(word >> SHCA_MAILBOX_STATE_BITS, state);
}

shca_inline u32 shca_mailbox_withdrawn(u32 word)
{
	return shca_mailbox_in_state(word, SHCA_MAILBOX_WITHDRAWN);
}

/*
 * An owner that has not begun on the request never will. The swap pairs with that of the owner's
 * critical section: it sees this, or shca_owner_is_serving() sees it.
 */
static inline void shca_mailbox_withdraw(struct shca_mailbox *mailbox)
{
	u32 word = shca_load_acquire(&mailbox->request.state);

	if (shca_mailbox_state(word) && !(word & SHCA_MAILBOX_READY))
		(void)shca_cas(&mailbox->request.state, word, shca_mailbox_withdrawn(word));
}

static inline bool shca_owner_is_serving(const struct shca_context_page *page)
{
	const struct shca_reader *owner = &page->readers[SHCA_SERVING_READER];

	return shca_load_acquire(&owner->section) &&
	       shca_load_acquire(&owner->gate[SHCA_GATE_STATE]) != SHCA_GATE_REPAIRED;
}

/* To be asked after shca_owner_is_serving(), since a repair leads from one to the other. */
static inline bool shca_mailbox_is_in_doubt(struct shca_context_page *page)
{
	return shca_mailbox_state(shca_load_acquire(&shca_mailbox_of(page)->request.state)) ==
	       SHCA_MAILBOX_IN_DOUBT;
}

#endif
