// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tests/property/sequence.h"

#include <stdio.h>

static uint32_t current_seed;
static FILE *journal;
static char *journal_text;
static size_t journal_size;

void sequence_begin(uint32_t seed)
{
	current_seed = seed;
	seed_choices(seed);
	journal = created(open_memstream(&journal_text, &journal_size));
}

void sequence_end(void)
{
	fclose(journal);
	free(journal_text);
	journal = NULL;
}

void sequence_report(void)
{
	if (!journal)
		return;
	fflush(journal);
	fprintf(stderr, "%sThe last of these steps failed. TEST_SEED=%u repeats them.\n",
		journal_text, current_seed);
	sequence_end();
}

void note(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vfprintf(journal, format, arguments);
	va_end(arguments);
	fputc('\n', journal);
}

const char *side_name(const struct side *side)
{
	return side == world.sides ? "A" : "B";
}

const char *object_name(const struct side *side, ptrdiff_t index)
{
	static char names[8][8];
	static unsigned int next;
	char *name = names[next++ % COUNT_OF(names)];

	snprintf(name, sizeof(*names), "%s%d", side_name(side), (uint8_t)index);
	return name;
}
