// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <dirent.h>
#include <stdio.h>
#include <sys/socket.h>

#include "tests/support/check.h"
#include "tests/support/process.h"

#define PATH_SIZE 64
#define LINE_SIZE 512

pid_t serving_process(int fd)
{
	struct ucred creator = { 0 };
	socklen_t size = sizeof(creator);

	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &creator, &size))
		assert_int_equal(errno, ENOTSOCK);
	return creator.pid;
}

unsigned int count_descriptors(pid_t pid)
{
	const struct dirent *entry;
	unsigned int count = 0;
	char path[PATH_SIZE];
	DIR *directory;

	snprintf(path, sizeof(path), "/proc/%d/fd", pid);
	directory = created(opendir(path));
	while ((entry = readdir(directory)))
		count += entry->d_name[0] != '.';
	closedir(directory);
	return count;
}

unsigned int count_lines(const char *path, const char *text)
{
	FILE *file = created(fopen(path, "re"));
	unsigned int count = 0;
	char line[LINE_SIZE];

	while (fgets(line, sizeof(line), file))
		count += !!strstr(line, text);
	fclose(file);
	return count;
}

unsigned int count_mappings(pid_t pid, const char *text)
{
	char path[PATH_SIZE];

	snprintf(path, sizeof(path), "/proc/%d/maps", pid);
	return count_lines(path, text);
}

unsigned long proc_field(pid_t pid, const char *file, const char *name)
{
	char line[LINE_SIZE];
	FILE *status;

	snprintf(line, sizeof(line), "/proc/%d/%s", pid, file);
	status = created(fopen(line, "re"));
	do {
		require(fgets(line, sizeof(line), status), "there is no field %s", name);
	} while (strncmp(line, name, strlen(name)) != 0);
	fclose(status);
	return strtoul(line + strlen(name), NULL, 10);
}

unsigned long status_field(pid_t pid, const char *name)
{
	return proc_field(pid, "status", name);
}

/* Leaves the line empty if the process has gone. */
static void read_first_line(pid_t pid, const char *name, char line[LINE_SIZE])
{
	FILE *file;

	snprintf(line, LINE_SIZE, "/proc/%d/%s", pid, name);
	file = fopen(line, "re");
	if (!file || !fgets(line, LINE_SIZE, file))
		line[0] = '\0';
	if (file)
		fclose(file);
}

bool has_ended(pid_t pid)
{
	char line[LINE_SIZE];

	read_first_line(pid, "stat", line);
	return !line[0] || strstr(line, ") Z ");
}

bool is_blocked_in(pid_t thread, long call)
{
	char line[LINE_SIZE], *end;

	read_first_line(thread, "syscall", line);
	return strtol(line, &end, 10) == call && end != line;
}
