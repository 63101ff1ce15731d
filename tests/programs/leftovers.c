// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* No memory stays behind in a file without a name, other than what an allocator still maps. */
#include <dirent.h>
#include <sys/stat.h>

#include "tests/programs/steps.h"

#define TOLERANCE (256L * KIB)

static long mapped_size(pid_t pid, ino_t inode)
{
	char line[512], name[32];
	long size = 0;
	FILE *maps;

	snprintf(name, sizeof(name), "/proc/%d/maps", pid);
	maps = created(fopen(name, "re"));
	snprintf(name, sizeof(name), " %lu ", (unsigned long)inode);
	while (fgets(line, sizeof(line), maps)) {
		char *dash;
		const unsigned long start = strtoul(line, &dash, 16);

		if (strstr(line, name))
			size += strtoul(dash + 1, NULL, 16) - start;
	}
	fclose(maps);
	return size;
}

void expect_nothing_left(const struct side *side)
{
	const struct dirent *entry;
	struct stat file;
	char path[32];
	DIR *directory;

	snprintf(path, sizeof(path), "/proc/%d/fd", side->ep->pid);
	directory = created(opendir(path));
	while ((entry = readdir(directory))) {
		long left;

		if (fstatat(dirfd(directory), entry->d_name, &file, 0) || file.st_nlink)
			continue;
		left = file.st_blocks * DEV_BSIZE - mapped_size(side->ep->pid, file.st_ino);
		require(left <= TOLERANCE, "descriptor %s holds %ld KiB that are mapped nowhere",
			entry->d_name, left / KIB);
	}
	closedir(directory);
}
