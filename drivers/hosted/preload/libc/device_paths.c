// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/preload/libc/redirect.h"

#include "drivers/hosted/preload/files/files.h"

#define MAX_INDEX_DIGITS 4

static const struct shca_device_kind kinds[] = {
	{ "uverbs", true, shca_device_open, shca_device_stat },
	{ "rdma_cm", false, shca_cm_file_open, shca_cm_file_stat },
	{ "umad", true, shca_umad_open, shca_umad_stat },
	{ "issm", true, shca_issm_open, shca_issm_stat },
};

const struct shca_device_kind *shca_device_kind_of(const char *path, int *index)
{
	const char *name = shca_path_after(path, "/dev/infiniband/");

	for (size_t i = 0; name && i < ARRAY_SIZE(kinds); i++) {
		const char *number = shca_path_after(name, kinds[i].name);
		size_t digits = number ? strspn(number, "0123456789") : 0;

		if (!number || number[digits] || digits > MAX_INDEX_DIGITS ||
		    (digits > 0) != kinds[i].is_numbered)
			continue;
		*index = digits ? (int)strtol(number, NULL, 10) : 0;
		return &kinds[i];
	}
	return NULL;
}
