/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The character devices in /dev/infiniband. */
#ifndef SHCA_PRELOAD_DEVICE_PATHS_H
#define SHCA_PRELOAD_DEVICE_PATHS_H

#include <stdbool.h>
#include <sys/stat.h>

struct shca_device_kind {
	const char *name;
	/* Whether an index follows the name. */
	bool is_numbered;
	/* Returns a descriptor or a negative errno. */
	int (*open)(int index, int flags);
	/* Makes a file's status that of the device. */
	void (*stat)(int index, struct stat *st);
};

/* Returns NULL for any other path. The adapter need not exist. */
const struct shca_device_kind *shca_device_kind_of(const char *path, int *index);

#endif
