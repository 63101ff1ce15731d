// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/preload/memory/base.h"

#include <dirent.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/param.h>

#include "drivers/hosted/preload/memory/sys.h"

/* Small, because the kernel walks page tables for every entry of smaps that it is asked for. */
#define READ_SIZE 4096

int shca_proc_each_line_of(int fd, int (*visit)(const char *line, void *arg), void *arg)
{
	/* An escaped path takes up to four bytes for each of its own. */
	static char text[4 * PATH_MAX + READ_SIZE];
	size_t used = 0;
	off_t offset = 0;

	while (used < sizeof(text)) {
		long got = shca_sys(pread64, fd, text + used, MIN(sizeof(text) - used, READ_SIZE),
				    offset);
		char *line = text, *end;

		if (got <= 0)
			return (int)got;
		used += got;
		offset += got;
		while ((end = memchr(line, '\n', text + used - line))) {
			int result;

			*end = '\0';
			result = visit(line, arg);
			if (result)
				return result;
			line = end + 1;
		}
		used -= line - text;
		memmove(text, line, used);
	}
	return -ENAMETOOLONG;
}

int shca_proc_each_line(const char *path, int (*visit)(const char *line, void *arg), void *arg)
{
	int fd = shca_sys_open(AT_FDCWD, path, O_RDONLY), result;

	if (fd < 0)
		return fd;
	result = shca_proc_each_line_of(fd, visit, arg);
	shca_sys_close(fd);
	return result;
}

static int visit_numbers(int fd, int (*visit)(int number, void *arg), void *arg)
{
	char entries[1024] __attribute__((aligned(8)));
	long got;

	while ((got = shca_sys(getdents64, fd, entries, sizeof(entries))) > 0) {
		const struct dirent64 *entry;

		for (long at = 0; at < got; at += entry->d_reclen) {
			int result;

			entry = (const struct dirent64 *)(entries + at);
			if (entry->d_name[0] == '.')
				continue;
			result = visit((int)strtol(entry->d_name, NULL, 10), arg);
			if (result)
				return result;
		}
	}
	return (int)got;
}

int shca_proc_each_number(const char *path, int (*visit)(int number, void *arg), void *arg)
{
	int fd = shca_sys_open(AT_FDCWD, path, O_RDONLY), result;

	if (fd < 0)
		return fd;
	result = visit_numbers(fd, visit, arg);
	shca_sys_close(fd);
	return result;
}
