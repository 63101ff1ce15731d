// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/preload/libc/redirect.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "drivers/hosted/ipc/fabric.h"
#include "drivers/hosted/ipc/sys.h"
#include "drivers/hosted/preload/client/client.h"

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

static bool exists(int dir, const char *path)
{
	int saved = errno;
	long err = shca_sys(faccessat, dir, path, F_OK);

	errno = saved;
	return !err;
}

/* A machine without PCI lacks the directory, and the fabric's then serves. */
static bool is_within_absent(const char *path, const char *directory)
{
	return is_within(path, directory) && !exists(AT_FDCWD, directory);
}

static bool is_rdma_path(const char *path)
{
	const char *in_sysfs = shca_path_after(path, "/sys/");

	if (!in_sysfs)
		return is_within(path, "/dev/infiniband");
	return shca_path_after(in_sysfs, "class/infiniband") ||
	       is_within(in_sysfs, SHCA_PCI_ROOT) || is_within(in_sysfs, SHCA_PCI_DRIVER) ||
	       is_within_absent(path, "/sys/bus/pci") ||
	       is_within_absent(path, "/sys/class/pci_bus");
}

/* find and du climb back through "..", and insist on arriving where they came from. */
static bool leaves_pci_root(int dir, const char *path)
{
	return path && !strcmp(path, "..") && exists(dir, "../pci" SHCA_PCI_DOMAIN ":00");
}

bool shca_may_redirect(int dir, const char *path)
{
	return is_rdma_path(path) || shca_pci_component(path) || leaves_pci_root(dir, path);
}

char *shca_make_public(char *resolved)
{
	static const char nodes[] = "/" SHCA_STATE_DIR "/" SHCA_NODES_DIR "/";
	const char *inside = resolved ? strstr(resolved, nodes) : NULL;

	if (!inside)
		return resolved;
	inside = strchrnul(inside + strlen(nodes), '/');
	return memmove(resolved, inside, strlen(inside) + 1);
}

/* The same as shca_in_fabric(), for a path in two parts. */
static const char *in_fabric(const char *directory, const char *rest, char buffer[PATH_MAX])
{
	int saved = errno;
	size_t used;
	int err;

	shca_block_signals();
	err = shca_attach(buffer);
	if (!err && strstr(rest, "counters"))
		shca_attach_refresh_counters();
	shca_unblock_signals();
	errno = saved;
	if (err)
		return "";
	used = strlen(buffer);
	used += snprintf(buffer + used, PATH_MAX - used, "%s/%s", directory, rest);
	return used < PATH_MAX ? buffer : "";
}

const char *shca_in_fabric(const char *path, char buffer[PATH_MAX])
{
	return in_fabric("", path + 1, buffer);
}

const char *shca_redirect(int dir, const char *path, char buffer[PATH_MAX])
{
	const char *name = shca_pci_component(path), *listing;

	if (is_rdma_path(path))
		return shca_in_fabric(path, buffer);
	if (!name)
		return leaves_pci_root(dir, path) ? "/sys/devices" : path;
	snprintf(buffer, PATH_MAX, "%.*s", (int)(name - path), path);
	listing = shca_pci_listing_at(dir, buffer);
	return listing ? in_fabric(listing, name, buffer) : path;
}
