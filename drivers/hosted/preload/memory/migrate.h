/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Whether pages may migrate to the page file, their way there, and back. Needs the lock. */
#ifndef SHCA_PRELOAD_MEMORY_MIGRATE_H
#define SHCA_PRELOAD_MEMORY_MIGRATE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "drivers/hosted/ipc/protocol.h"
#include "drivers/hosted/preload/memory/maps.h"

/* ---- policy.c ---- */

/* Says once what is wrong if SOFTHCA_MEMORY is not a mode. Call it without the lock. */
bool shca_policy_is_valid(void);

/* Only while the program's memory calls are diverted here. Needs no lock. */
void shca_policy_allow_migration(bool allowed);

/* Whether we see every call that could make an access to the program's memory fault. */
bool shca_policy_sees_all(void);

/* To mapping pages where they are, and to moving them. */
enum shca_copy_reason shca_policy_mapping_obstacle(void);
enum shca_copy_reason shca_policy_obstacle(bool short_lived);

/* ---- lifetimes.c ---- */

bool shca_lifetimes_expect_short(uintptr_t addr, uint64_t length);

/* For a range that has been registered from that time until now. */
void shca_lifetimes_note(uintptr_t addr, uint64_t length, uint64_t since_ms);

/* ---- writers.c ---- */

/* Who else could write to a page while it moves. When in doubt, both answers are yes. */

bool shca_has_threads(void);

/* A process that shares our memory counts as a thread, for good. Needs no lock. */
void shca_note_clone(uint64_t flags);

/* Whether the kernel or a device may hold the program's pages, and go on using the old ones. */
bool shca_may_be_pinned(bool threads);

/* ---- stacks.c ---- */

/*
 * Finds stacks and thread control blocks. Our own code and the kernel write to them at any moment,
 * whatever the program vouches for.
 */

/* Notes the stacks within a range, for shca_stacks_contain(). */
int shca_stacks_find(uintptr_t start, uintptr_t end, bool threads);
bool shca_stacks_contain(uintptr_t page);

/* Whether the caller runs on this range, as a coroutine whose stack is on the heap may. */
bool shca_running_on(uintptr_t start, uintptr_t end);

/* ---- migrate.c ---- */

struct shca_extent_list {
	enum shca_copy_reason reason; /* the first one met */
	bool is_private, has_shared;
	size_t count;
	struct shca_extent extents[SHCA_MAX_EXTENTS];
};

/* Moves what may be moved, and lists it with what had moved before. */
void shca_migrate_range(uintptr_t addr, size_t length, bool short_lived,
			struct shca_extent_list *list);

/* ---- restore.c ---- */

/*
 * The way back to private memory. A copy followed by a remapping would lose another thread's store,
 * and a futex's waiters. So with threads a piece stays until the program gives it up.
 */

/* For an entry of shca_pieces_list_live() that nobody else is using. Returns how far it got. */
uintptr_t shca_restore_live(const struct shca_vma *live);

/*
 * Before a fork with threads. Pages that no region has become a private mapping of the file, which
 * loses no store. The kernel can then give the child a snapshot of the same instant as all the
 * rest.
 */
void shca_restore_privacy(void);

/* Sees to the pieces that have no parts: at once if one has just lost its last, or now and then. */
void shca_restore_pieces(bool now);

/* ---- remap.c ---- */

/*
 * mremap() of what the program made as one anonymous mapping. A parked mapping that comes home in a
 * forked child does not merge with its neighbours, and the kernel then says EFAULT.
 */
long shca_remap_unmerged(uintptr_t start, size_t old_length, size_t length, long flags,
			 uintptr_t to);

/* Adds anonymous pages at the end of a mapping, of which "live" is a part. */
long shca_grow_in_place(const struct shca_vma *live, uintptr_t end, size_t growth);

#endif
