// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Finds the command's other parts from its own place, so that the tree can be moved. */
#include "tools/command.h"

#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* From the command's directory. A build tree has this shape whatever the installed one's is. */
#define BUILT_LIBRARIES "../lib/softhca"

char *shca_find_command(void)
{
	char *command = realpath("/proc/self/exe", NULL);

	if (!command)
		shca_die("cannot find myself through /proc/self/exe: %s", strerror(errno));
	return command;
}

static char *resolve(const char *directory, const char *relative)
{
	char *path = shca_format("%s/%s", directory, relative);
	char *resolved = realpath(path, NULL);

	free(path);
	return resolved;
}

char *shca_find_libraries(void)
{
	char *command = shca_find_command();
	const char *directory = dirname(command);
	char *libraries = resolve(directory, SHCA_INSTALLED_LIBRARIES);
	char *preload;

	if (!libraries)
		libraries = resolve(directory, BUILT_LIBRARIES);
	if (!libraries)
		shca_die("cannot read %s/%s/" SHCA_PRELOAD ": %s", directory,
			 SHCA_INSTALLED_LIBRARIES, strerror(errno));
	preload = shca_format("%s/" SHCA_PRELOAD, libraries);
	if (access(preload, R_OK))
		shca_die("cannot read %s: %s", preload, strerror(errno));
	if (strpbrk(libraries, ":;"))
		shca_die("the loader cannot take a path with ':' or ';', so move %s", libraries);
	free(preload);
	free(command);
	return libraries;
}

char *shca_find_program_path(const char *name)
{
	char *libraries = shca_find_libraries();
	char *program = shca_format("%s/%s", libraries, name);

	free(libraries);
	return program;
}

int shca_find_own_program(const char *name, char path[PATH_MAX])
{
	char *program = shca_find_program_path(name);
	int length = snprintf(path, PATH_MAX, "%s", program);

	free(program);
	return length < PATH_MAX ? 0 : -ENAMETOOLONG;
}
