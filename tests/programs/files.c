// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* FILEs, which lie on the heap beside registered blocks, and which fork() walks in the child. */
#include "tests/programs/steps.h"

#define FILES 4

static FILE *files[FILES];

static void use_file(FILE *file)
{
	char expected[32], found[32];

	snprintf(expected, sizeof(expected), "%lx\n", (unsigned long)file);
	rewind(file);
	assert_non_null(fgets(found, sizeof(found), file));
	assert_string_equal(found, expected);
}

void use_open_files(void)
{
	for (EACH(file, files))
		if (*file)
			use_file(*file);
}

static void open_here(struct endpoint *ep, void *arg)
{
	FILE *file = created(fmemopen(NULL, 64, "w+"));

	assert_true(fprintf(file, "%lx\n", (unsigned long)file) > 0);
	files[*(unsigned int *)arg] = file;
}

static void close_here(struct endpoint *ep, void *arg)
{
	FILE **file = &files[*(unsigned int *)arg];

	use_file(*file);
	assert_ok(fclose(*file));
	*file = NULL;
}

bool step_fopen(struct side *side)
{
	if (side->file_count == FILES)
		return false;
	note(side, "open a FILE");
	run_in(side, open_here, side->file_count);
	side->file_count++;
	return true;
}

bool step_fclose(struct side *side)
{
	if (!side->file_count)
		return false;
	note(side, "close a FILE");
	side->file_count--;
	run_in(side, close_here, side->file_count);
	return true;
}
