// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The directories of the machine's sysfs that list our PCI domain beside its own. */
#include "drivers/hosted/preload/libc/redirect.h"

#include <string.h>
#include <sys/sysmacros.h>

#include "drivers/hosted/ipc/fabric.h"
#include "drivers/hosted/ipc/sys.h"
#include "util/base.h"

static const char *const listings[] = { "/sys/bus/pci/devices", "/sys/class/pci_bus",
					"/sys/devices" };

const char *shca_pci_listing_at(int dir, const char *path)
{
	int saved = errno;
	const char *found = NULL;
	struct stat st, listing;

	/* Few directories outside sysfs have neither a disk nor a size. */
	if (!shca_sys(newfstatat, dir, path, &st, AT_EMPTY_PATH) && !major(st.st_dev) &&
	    !st.st_size)
		for (size_t i = 0; i < ARRAY_SIZE(listings) && !found; i++)
			if (!shca_sys(newfstatat, AT_FDCWD, listings[i], &listing, 0) &&
			    listing.st_dev == st.st_dev && listing.st_ino == st.st_ino)
				found = listings[i];
	errno = saved;
	return found;
}

const char *shca_pci_component(const char *path)
{
	const char *name = path ? strstr(path, SHCA_PCI_DOMAIN ":") : NULL;

	while (name && name > path && name[-1] != '/')
		name--;
	return name;
}
