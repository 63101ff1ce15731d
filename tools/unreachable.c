// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/run.h"

#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tools/command.h"

static bool is_program(const char *path)
{
	struct stat st;

	return !stat(path, &st) && S_ISREG(st.st_mode) && !eaccess(path, X_OK);
}

/* The file that execvp() will run, or a negative number. */
static int open_command(const char *command)
{
	char *rest = strdupa(getenv("PATH") ?: "/bin:/usr/bin"), *directory;

	if (strchr(command, '/'))
		return is_program(command) ? open(command, O_RDONLY | O_CLOEXEC) : -1;
	while ((directory = strsep(&rest, ":"))) {
		char *path = shca_format("%s/%s", *directory ? directory : ".", command);
		bool found = is_program(path);
		int fd = found ? open(path, O_RDONLY | O_CLOEXEC) : -1;

		free(path);
		if (found)
			return fd;
	}
	return -1;
}

static bool has_interpreter(int fd, const ElfW(Ehdr) * header)
{
	ElfW(Phdr) segment;

	for (size_t i = 0; i < header->e_phnum; i++)
		if (pread(fd, &segment, sizeof(segment),
			  (off_t)(header->e_phoff + i * sizeof(segment))) == sizeof(segment) &&
		    segment.p_type == PT_INTERP)
			return true;
	return false;
}

/* A 32-bit program's loader has its own complaint. */
static const char *obstacle_in(int fd)
{
	ElfW(Ehdr) header;
	struct stat st;

	if (read(fd, &header, sizeof(header)) != sizeof(header) || fstat(fd, &st) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64)
		return NULL;
	if (!has_interpreter(fd, &header))
		return "it is linked statically";
	if ((st.st_mode & S_ISUID) && st.st_uid != getuid())
		return "it is set-user-ID";
	if ((st.st_mode & S_ISGID) && st.st_gid != getgid())
		return "it is set-group-ID";
	return NULL;
}

void shca_warn_if_unreachable(const char *command)
{
	int fd = open_command(command);
	const char *why;

	if (fd < 0)
		return;
	why = obstacle_in(fd);
	if (why && shca_file_mentions_rdma(fd))
		shca_warn("%s cannot see the device: %s", command, why);
	close(fd);
}
