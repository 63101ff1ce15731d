/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Stands in for pinning. Decides, page by page, whether peers reach a registered range through
 * shared memory ("mapped") or through the kernel ("copied"), and keeps the program's view of
 * that memory what it would have been. Functions return 0 or a negative errno.
 */
#ifndef SHCA_PRELOAD_MEMORY_H
#define SHCA_PRELOAD_MEMORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "drivers/hosted/extent.h"

struct shca_hold;

/*
 * Checks the range as pinning would (-EFAULT) and moves what may be moved. Once it returns, no
 * page of the range starts to be shared until the hold is released or ripens.
 */
int shca_memory_hold(uint64_t addr, uint64_t length, bool writable, struct shca_hold **hold);

/* No peer may be using the range any more. */
void shca_memory_release(struct shca_hold *hold);

/* The mapped parts of a hold: ascending, and at most SHCA_MAX_EXTENTS. The rest is copied. */
size_t shca_hold_extents(const struct shca_hold *hold, const struct shca_extent **extents);

/* Why some or all of a hold is copied. */
enum shca_copy_reason shca_hold_copy_reason(const struct shca_hold *hold);

/*
 * A hold that was taken for short-lived is unripe. The first of these says, without a lock, whether
 * it is time to move such holds after all, and the second whether that can be done. The third does
 * it, and needs every peer stopped. The last two are part of a registration.
 */
bool shca_memory_may_ripen(bool connecting);
bool shca_memory_begin_ripening(void);
void shca_memory_ripen(void);

/* Whether the hold has ripened since this was last asked. */
bool shca_hold_take_news(struct shca_hold *hold);

/*
 * The file that extents refer to, or -1 before the first move. It stays the module's. Nobody else
 * in this process may map it with MAP_NORESERVE, which marks the moved pages themselves.
 */
int shca_memory_file(void);

/*
 * Before pages that are still registered go back to being private, "stop" must make every peer
 * leave them alone, and "resume" then lets peers go on, by copying all of this process's regions.
 * They bracket the registrations too: no hold is between being taken and reaching the daemon
 * while they run. Neither allocates memory.
 */
struct shca_unshare_ops {
	int (*stop)(void);
	void (*resume)(void);
};

void shca_memory_set_unshare_ops(const struct shca_unshare_ops *ops);

/* Held by the caller from before shca_memory_hold() until the daemon knows the region. */
void shca_memory_begin_registration(void);
void shca_memory_end_registration(void);

#endif
