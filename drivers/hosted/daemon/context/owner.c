// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Finds where a stopped owner was, in the request that it was serving. */
#include <glob.h>
#include <stdio.h>

#include "drivers/hosted/daemon/context/ufile.h"
#include "util/restartable.h"

/* 0 for a thread that is running, or that we may not trace, as under Yama. */
static u64 program_counter(const char *path)
{
	FILE *file = fopen(path, "re");
	char line[256], *last = NULL;

	if (!file)
		return 0;
	if (fgets(line, sizeof(line), file))
		last = strrchr(line, ' ');
	fclose(file);
	return last ? strtoull(last, NULL, 16) : 0;
}

/* Another context's thread may be at the same place, and then the two cannot be told apart. */
u64 shca_locate_owner(const struct shca_context *context, u64 address)
{
	const struct shca_ufile *ufile = context->backend_data;
	u64 note = SHCA_NOTE_UNKNOWN;
	unsigned int found = 0;
	glob_t threads = {};
	char pattern[64];

	snprintf(pattern, sizeof(pattern), "/proc/%d/task/*/syscall",
		 ufile ? ufile->caller->pid : 0);
	glob(pattern, GLOB_NOSORT, NULL, &threads);
	for (size_t i = 0; i < threads.gl_pathc; i++) {
		u64 beyond = program_counter(threads.gl_pathv[i]) - address;

		if (beyond <= SHCA_NOTE_REACH) {
			note = beyond ? SHCA_NOTE_DONE : SHCA_NOTE_NOT_DONE;
			found++;
		}
	}
	globfree(&threads);
	return found == 1 ? note : SHCA_NOTE_UNKNOWN;
}
