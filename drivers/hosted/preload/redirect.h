/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Which paths belong to RDMA, and where they really are. */
#ifndef SHCA_PRELOAD_REDIRECT_H
#define SHCA_PRELOAD_REDIRECT_H

#include <alloca.h>
#include <limits.h>
#include <stdbool.h>

/* Returns what follows the prefix, or NULL. Repeated slashes count as one. */
const char *shca_path_after(const char *path, const char *prefix);

/* Whether the path is at or below /sys/class/infiniband*, /dev/infiniband or our PCI devices. */
bool shca_is_rdma_path(const char *path);

/* Takes the fabric's directory off "resolved", which is NULL or what realpath() made of "path". */
char *shca_make_public(char *resolved, const char *path);

/* Returns the path inside the fabric, or one that does not exist if there is no fabric. */
const char *shca_redirect(const char *path, char buffer[PATH_MAX]);

/* Other paths do not pay for the buffer: they may be used on a signal's small stack. */
#define SHCA_REDIRECT(path) \
	(shca_is_rdma_path(path) ? shca_redirect(path, alloca(PATH_MAX)) : (path))

#endif
