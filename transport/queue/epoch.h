/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Revocation. A reader announces a critical section and then checks what it may use; a revoker
 * withdraws the permission, starts a new epoch, and then looks for critical sections of older ones.
 * It evicts a reader that stays too long.
 */
#ifndef SHCA_TRANSPORT_EPOCH_H
#define SHCA_TRANSPORT_EPOCH_H

#include "kernel-abi/commands.h"
#include "kernel-abi/queues.h"
#include "transport/queue/reader.h"

/*
 * How long a revoker waits before it closes a reader's gate, and then again for an access that had
 * just got through. That is at most a MiB's copy by a thread that is running.
 */
#define SHCA_EVICTION_WAIT (200 * SHCA_MILLISECOND)

/* The part of a section word that stays the same from one critical section to the next. */
shca_inline u64 shca_section_tag(u32 context_id, u32 qpn)
{
	return (u64)(context_id & SHCA_CONTEXT_NUMBER_MASK) << SHCA_SECTION_CONTEXT_SHIFT |
	       (u64)qpn << SHCA_SECTION_QPN_SHIFT;
}

shca_inline u32 shca_section_context(u64 section)
{
	return section >> SHCA_SECTION_CONTEXT_SHIFT;
}

shca_inline u32 shca_section_qpn(u64 section)
{
	return (section >> SHCA_SECTION_QPN_SHIFT) & (SHCA_SECTION_SRQ | SHCA_QPN_MASK);
}

/*
 * Anything outside the few epochs from "epoch" to "latest" is old, however far they have wrapped.
 */
shca_inline bool shca_section_predates(u64 section, u32 epoch, u32 latest)
{
	return (((u32)section - epoch) & SHCA_EPOCH_MASK) > ((latest - epoch) & SHCA_EPOCH_MASK);
}

/* Pairs with shca_epoch_start(): whoever sees the new epoch sees what was withdrawn. */
shca_inline u64 shca_section_word(const struct shca_context_page *page, u64 section_tag)
{
	return section_tag | (shca_load_acquire(&page->epoch) & SHCA_EPOCH_MASK);
}

/* Fails if the reader record is in use. The swap is the barrier before the reader's checks. */
shca_inline bool shca_reader_enter_as(struct shca_reader *reader, u64 section)
{
	if (unlikely(!shca_cas(&reader->section, 0, section)))
		return false;
	reader->gate[SHCA_GATE_RESTARTS] = 0;
	return true;
}

shca_inline bool shca_reader_enter(const struct shca_context_page *page, struct shca_reader *reader,
				   u64 section_tag)
{
	return shca_reader_enter_as(reader, shca_section_word(page, section_tag));
}

/* Between bounded steps, so that a revoker waits for one at most. All checks start again. */
shca_inline void shca_reader_renew(const struct shca_context_page *page, struct shca_reader *reader,
				   u64 section_tag)
{
	u64 section = shca_section_word(page, section_tag);

	reader->gate[SHCA_GATE_RESTARTS] = 0;
	if (unlikely(section != shca_load(&reader->section)))
		shca_exchange(&reader->section, section);
}

/* After reading a region: whether the driver may have put blank pages in its place meanwhile. */
shca_inline bool shca_target_is_abandoned(const struct shca_context_page *page)
{
	shca_read_barrier();
	return shca_load(&page->abandoned);
}

shca_inline void shca_reader_exit(struct shca_reader *reader)
{
	shca_store_release(&reader->section, 0);
}

/* The barrier pairs with the one between a reader's filling its vector and its look at the gate. */
static inline void shca_evict(struct shca_context_page *page, u32 owner, bool has_vectors)
{
	shca_store(&page->readers[owner].gate[SHCA_GATE_STATE], SHCA_GATE_CLOSED);
	shca_full_barrier();
	if (has_vectors)
		shca_store(&page->vectors[owner].parts[0].length, U64_MAX);
}

/* The exchange is the barrier before the revoker reads the critical sections. */
static inline void shca_epoch_start(struct shca_context_page *page, u32 epoch)
{
	shca_exchange(&page->epoch, epoch);
}

#endif
