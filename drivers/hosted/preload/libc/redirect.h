/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Which paths belong to RDMA, and where they really are. */
#ifndef SHCA_PRELOAD_LIBC_REDIRECT_H
#define SHCA_PRELOAD_LIBC_REDIRECT_H

#include <alloca.h>
#include <limits.h>
#include <stdbool.h>

/* Returns what follows the prefix, or NULL. Repeated slashes count as one. */
const char *shca_path_after(const char *path, const char *prefix);

/* Takes the fabric's directory off "resolved", which realpath() made of a redirected path. */
char *shca_make_public(char *resolved);

/* Returns the path inside the fabric, or one that does not exist if there is no fabric. */
const char *shca_in_fabric(const char *path, char buffer[PATH_MAX]);

/* False for nearly every path that shca_redirect() would leave alone. */
bool shca_may_redirect(int dir, const char *path);

/* Returns what to use in place of a path that, if relative, starts at "dir". */
const char *shca_redirect(int dir, const char *path, char buffer[PATH_MAX]);

/* Other paths do not pay for the buffer: they may be used on a signal's small stack. */
#define SHCA_REDIRECT(dir, path) \
	(shca_may_redirect(dir, path) ? shca_redirect(dir, path, alloca(PATH_MAX)) : (path))

/* ---- pci_listing.c ---- */

/* Returns the directory's usual name if it is such a listing, or NULL. "" means "dir" itself. */
const char *shca_pci_listing_at(int dir, const char *path);

/* Returns the path from its first component that is named after our domain, or NULL. */
const char *shca_pci_component(const char *path);

#endif
