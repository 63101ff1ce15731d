// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* For each path: its real name, and then its first line or its sorted entries. */
#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

static int is_visible(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

static int show(const char *path)
{
	char text[PATH_MAX];
	struct dirent **entries;
	int count = scandir(path, &entries, is_visible, alphasort);
	FILE *file;

	if (!realpath(path, text))
		return -1;
	puts(text);
	if (count >= 0) {
		for (int i = 0; i < count; i++) {
			puts(entries[i]->d_name);
			free(entries[i]);
		}
		free(entries);
		return 0;
	}
	file = fopen(path, "r");
	if (!file)
		return -1;
	if (fgets(text, sizeof(text), file))
		fputs(text, stdout);
	return fclose(file);
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		if (show(argv[i])) {
			perror(argv[i]);
			return EXIT_FAILURE;
		}
	}
	return EXIT_SUCCESS;
}
