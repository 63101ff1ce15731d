// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/preload/redirect.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "drivers/hosted/fabric.h"
#include "drivers/hosted/preload/attach.h"
#include "drivers/hosted/preload/critical.h"

#define MAX_INDEX_DIGITS 4

/* Returns what follows the prefix, or NULL. Repeated slashes count as one. */
static const char *after(const char *path, const char *prefix)
{
	if (!path)
		return NULL;
	for (; *prefix; prefix++) {
		if (*path++ != *prefix)
			return NULL;
		while (*prefix == '/' && *path == '/')
			path++;
	}
	return path;
}

bool shca_is_rdma_path(const char *path)
{
	const char *rest = after(path, "/sys/class/infiniband");

	if (rest)
		return true;
	rest = after(path, "/dev/infiniband");
	return rest && (!*rest || *rest == '/');
}

int shca_uverbs_index(const char *path)
{
	const char *number = after(path, "/dev/infiniband/uverbs");
	size_t digits = number ? strspn(number, "0123456789") : 0;

	if (!digits || digits > MAX_INDEX_DIGITS || number[digits])
		return -1;
	return (int)strtol(number, NULL, 10);
}

bool shca_is_cm_path(const char *path)
{
	const char *rest = after(path, "/dev/infiniband/rdma_cm");

	return rest && !*rest;
}

const char *shca_redirect(const char *path, char buffer[PATH_MAX])
{
	int saved = errno;
	size_t used;
	int err;

	shca_critical_enter();
	err = shca_attach(buffer);
	shca_critical_leave();
	errno = saved;
	if (err)
		return "";
	used = strlen(buffer);
	used += snprintf(buffer + used, PATH_MAX - used, "/" SHCA_STATE_DIR "%s", path);
	return used < PATH_MAX ? buffer : "";
}
