/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Stands in for pinning. Decides, page by page, whether peers reach a registered range through
 * shared memory ("mapped") or through the kernel ("copied"), keeps the pages for as long as the
 * region lasts, and keeps the program's view of its memory what it would have been. Functions
 * return 0 or a negative errno.
 *
 *	umem.c		a region's claim on its pages, which is made of parts (part.c)
 *	migrate.c	the way onto the page file, in pieces (piece.c); restore.c is the way back
 *	calls.c		the program's system calls, which divert.c brings here
 *	change.c	what those do to umems and pieces
 *	fork.c		a child's copy of the pieces
 *	shared.c	the files behind pages that need not move, since they are shared already
 *	bus_error.c	survives a peer's file that shrinks
 */
#ifndef SHCA_PRELOAD_MEMORY_H
#define SHCA_PRELOAD_MEMORY_H

#include <stdbool.h>
#include <stddef.h>

#include "drivers/hosted/ipc/protocol.h"

struct shca_device;
struct shca_umem;

/* Checks the range as pinning would (-EFAULT) and moves what may be moved. */
int shca_umem_get(uint64_t addr, uint64_t length, bool writable, struct shca_umem **umem);

/*
 * The daemon has made the region. It is told now which of its pages are in shared files, and later
 * whenever they go elsewhere.
 */
void shca_umem_set_mr(struct shca_umem *umem, struct shca_device *device, uint64_t id);

/* No peer may be using the range any more. */
void shca_umem_release(struct shca_umem *umem);

/* The mapped parts of a new umem: ascending, and at most SHCA_MAX_EXTENTS. The rest is copied. */
size_t shca_umem_extents(const struct shca_umem *umem, const struct shca_extent **extents);

/* What else the daemon is told of a new umem. */
struct shca_pinning shca_umem_pinning(const struct shca_umem *umem);

/*
 * Moves the pages of the umems that were taken for short-lived, if one of them has lasted or the
 * program is connecting a QP. It costs nothing while there are none. The caller is in no critical
 * section.
 */
void shca_memory_migrate_deferred(bool connecting);

/* The file that extents refer to, or -1 before the first move. It stays ours. */
int shca_memory_file(void);

/*
 * Reserves room for mappings in which a restartable sequence survives SIGBUS. Returns MAP_FAILED if
 * that cannot be promised.
 */
void *shca_memory_reserve_guarded(size_t length, size_t alignment);

#endif
