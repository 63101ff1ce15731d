// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Recognises softhca's devices in sysfs. */
#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "kernel-abi/commands.h"
#include "providers/softhca/rdma-core/release.h"

#define DEVICES "/sys/class/infiniband"

bool shca_is_our_device(const char *name)
{
	char path[PATH_MAX], modalias[sizeof(SHCA_MODALIAS "\n")];
	FILE *file;
	bool ours;

	snprintf(path, sizeof(path), DEVICES "/%s/device/modalias", name);
	file = fopen(path, "re");
	if (!file)
		return false;
	ours = fgets(modalias, sizeof(modalias), file) && !strcmp(modalias, SHCA_MODALIAS "\n");
	fclose(file);
	return ours;
}

bool shca_is_any_device_ours(void)
{
	DIR *devices = opendir(DEVICES);
	const struct dirent *entry;
	bool found = false;

	if (!devices)
		return false;
	while (!found && (entry = readdir(devices)))
		found = shca_is_our_device(entry->d_name);
	closedir(devices);
	return found;
}
