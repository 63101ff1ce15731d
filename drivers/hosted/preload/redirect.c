// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/preload/redirect.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "drivers/hosted/fabric.h"
#include "drivers/hosted/preload/attach.h"
#include "drivers/hosted/preload/critical.h"

const char *shca_path_after(const char *path, const char *prefix)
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

static bool is_within(const char *path, const char *directory)
{
	const char *rest = shca_path_after(path, directory);

	return rest && (!*rest || *rest == '/');
}

bool shca_is_rdma_path(const char *path)
{
	const char *in_sysfs = shca_path_after(path, "/sys/");

	if (!in_sysfs)
		return is_within(path, "/dev/infiniband");
	return shca_path_after(in_sysfs, "class/infiniband") ||
	       is_within(in_sysfs, SHCA_PCI_ROOT) ||
	       shca_path_after(in_sysfs, "bus/pci/devices/" SHCA_PCI_DOMAIN ":") ||
	       is_within(in_sysfs, SHCA_PCI_DRIVER);
}

char *shca_make_public(char *resolved, const char *path)
{
	static const char nodes[] = "/" SHCA_STATE_DIR "/" SHCA_NODES_DIR "/";
	const char *inside = resolved && shca_is_rdma_path(path) ? strstr(resolved, nodes) : NULL;

	if (!inside)
		return resolved;
	inside = strchrnul(inside + strlen(nodes), '/');
	return memmove(resolved, inside, strlen(inside) + 1);
}

const char *shca_redirect(const char *path, char buffer[PATH_MAX])
{
	int saved = errno;
	size_t used;
	int err;

	shca_critical_enter();
	err = shca_attach(buffer);
	if (!err && strstr(path, "counters"))
		shca_attach_refresh_counters();
	shca_critical_leave();
	errno = saved;
	if (err)
		return "";
	used = strlen(buffer);
	used += snprintf(buffer + used, PATH_MAX - used, "%s", path);
	return used < PATH_MAX ? buffer : "";
}
