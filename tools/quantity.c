// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/quantity.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "tools/command.h"

#define DIGITS "0123456789"
#define SPACES " \t\n"
#define MAX_TEXT 64
#define UNKNOWN_UNIT "its unit is unknown"
#define NO_UNIT "it has no unit"

struct unit {
	const char *names; /* between spaces; the first is the one to print */
	uint64_t scale;
};

/* Micro has two code points: the sign, and the Greek letter. */
static const struct unit time_units[] = {
	{ "ns nsec nsecs nanosecond nanoseconds", 1 },
	/* The micro sign and the Greek letter look alike. */
	{ "us µs μs usec usecs µsec μsec microsecond microseconds", 1000 },
	{ "ms msec msecs millisecond milliseconds", SHCA_MILLISECOND },
	{ "s sec secs second seconds", SHCA_SECOND },
	{ "min mins minute minutes", 60000000000 },
	{ "h hr hrs hour hours", 3600000000000 },
	{},
};

static const struct unit rate_units[] = {
	{ "b/s", 1 },		{ "kb/s", 1000 },	   { "Mb/s", 1000000 },
	{ "Gb/s", 1000000000 }, { "Tb/s", 1000000000000 }, {},
};

static const struct unit size_units[] = {
	{ "B", 1 },	    { "KiB", 1 << 10 },	   { "MiB", 1 << 20 },
	{ "GiB", 1 << 30 }, { "TiB", 1ULL << 40 }, {},
};

static const struct unit share_units[] = { { "%", SHCA_WHOLE_SHARE / 100 }, {} };

/* Whether the word is one of the names, in any case. */
static bool is_among(const char *word, const char *names)
{
	while (*names) {
		size_t length = strcspn(names, " ");

		if (strlen(word) == length && !strncasecmp(word, names, length))
			return true;
		names += length + !!names[length];
	}
	return false;
}

struct prefix {
	unsigned int power;
	bool binary;
};

/* Takes k, M, G or T, in any case and perhaps with an i, from the front of the unit. */
static struct prefix take_prefix(char **unit)
{
	static const char letters[] = "kmgt";
	const char *letter = **unit ? strchr(letters, tolower((unsigned char)**unit)) : NULL;
	struct prefix prefix = {};

	if (!letter)
		return prefix;
	prefix.power = letter - letters + 1;
	prefix.binary = tolower((unsigned char)(*unit)[1]) == 'i';
	*unit += 1 + prefix.binary;
	return prefix;
}

static void apply_prefix(struct prefix prefix, long double *number)
{
	for (unsigned int i = 0; i < prefix.power; i++)
		*number *= prefix.binary ? 1024 : 1000;
}

/* Each of these scales the number by its unit, and returns NULL or what is wrong. */

static const char *scale_rate(char *unit, long double *number)
{
	char *per = strchr(unit, '/');

	if (!*unit)
		return NO_UNIT;
	if (per && !is_among(per + 1, "s sec second"))
		return UNKNOWN_UNIT;
	if (per)
		*per = '\0';
	apply_prefix(take_prefix(&unit), number);
	if (!*unit || !strcmp(unit, "BPS"))
		return "it could be bits or bytes";
	if (!is_among(unit, "b bps bit bits bitps byte bytes"))
		return UNKNOWN_UNIT;
	if (is_among(unit, "byte bytes") || (*unit == 'B' && is_among(unit, "b bps")))
		*number *= 8;
	return NULL;
}

static const char *scale_duration(char *unit, long double *number)
{
	if (!*unit)
		return NO_UNIT;
	if (is_among(unit, "m"))
		return "it could be minutes or milliseconds";
	for (const struct unit *known = time_units; known->names; known++) {
		if (is_among(unit, known->names)) {
			*number *= known->scale;
			return NULL;
		}
	}
	return UNKNOWN_UNIT;
}

static const char *scale_timeout(char *unit, long double *number)
{
	return scale_duration(!*unit ? "s" : !strcmp(unit, "m") ? "min" : unit, number);
}

static const char *scale_size(char *unit, long double *number)
{
	struct prefix prefix = take_prefix(&unit);

	if (*unit && !is_among(unit, "b byte bytes"))
		return UNKNOWN_UNIT;
	if (*unit && prefix.power && !prefix.binary)
		return "it could count in 1000s or in 1024s";
	prefix.binary = true;
	apply_prefix(prefix, number);
	return NULL;
}

static const char *scale_share(char *unit, long double *number)
{
	if (!*unit)
		return "it could be a percentage or a fraction";
	if (is_among(unit, "% percent")) {
		*number /= 100;
	} else if (*unit == '/' && !unit[1 + strspn(unit + 1, DIGITS)]) {
		long double whole = strtold(unit + 1, NULL);

		if (whole == 0)
			return "it needs a number above zero after the slash";
		*number /= whole;
	} else {
		return UNKNOWN_UNIT;
	}
	if (*number > 1)
		return "it is more than 100%";
	*number *= SHCA_WHOLE_SHARE;
	return NULL;
}

static const struct kind {
	const char *name, *examples;
	const char *(*scale)(char *unit, long double *number);
	const struct unit *units;
} kinds[] = {
	[SHCA_RATE] = { "rate", "10Gb, 10 Gbit/s or 1.25GB/s", scale_rate, rate_units },
	[SHCA_DURATION] = { "duration", "50us, 20ms or 2min", scale_duration, time_units },
	[SHCA_TIMEOUT] = { "duration", "500ms, 30s or 2min", scale_timeout, time_units },
	[SHCA_SIZE] = { "size", "4096, 64K or 64 MiB", scale_size, size_units },
	[SHCA_SHARE] = { "share", "1%, 0.5% or 1/100", scale_share, share_units },
};

/* Text pasted from a document may have a no-break or a thin space. */
static size_t space_length(const char *text)
{
	/* With the no-break, thin and narrow spaces of UTF-8. */
	static const char *const spaces[] = { " ",	  "\t",		  "\n",
					      "\xc2\xa0", "\xe2\x80\x89", "\xe2\x80\xaf" };

	for (size_t i = 0; i < sizeof(spaces) / sizeof(*spaces); i++)
		if (!strncmp(text, spaces[i], strlen(spaces[i])))
			return strlen(spaces[i]);
	return 0;
}

static void remove_spaces(char *text)
{
	for (const char *from = text; (*text = *from);) {
		size_t space = space_length(from);

		from += space ?: 1;
		text += !space;
	}
}

static const char *convert(const struct kind *kind, const char *text, uint64_t *value)
{
	char copy[MAX_TEXT + 1], *start = copy, *unit;
	long double number;
	const char *why;

	if (strlen(text) > MAX_TEXT)
		return "it is too long";
	memcpy(copy, text, strlen(text) + 1);
	while (space_length(start))
		start += space_length(start);
	if (*start == '-')
		return "it is negative";
	number = strtold(start, &unit);
	if (unit == start || start + strspn(start, DIGITS "+-.eE") < unit)
		return "it does not start with a decimal number";
	if (*unit == ',')
		return "a comma could mark decimals or thousands";
	remove_spaces(unit);
	why = number == 0 && !*unit ? NULL : kind->scale(unit, &number);
	if (why)
		return why;
	if (number >= 0x1p63L)
		return "it is too large";
	*value = (uint64_t)(number + 0.5L);
	return number > 0 && !*value ? "it is too small" : NULL;
}

char *shca_quantity_parse(enum shca_quantity kind, const char *text, uint64_t *value)
{
	const char *why = convert(&kinds[kind], text, value);
	char *name, *message;

	if (!why)
		return NULL;
	name = shca_printable(text);
	message = shca_format("'%s' is not a %s: %s; write, for example, %s", name,
			      kinds[kind].name, why, kinds[kind].examples);
	free(name);
	return message;
}

uint64_t shca_quantity_option(enum shca_quantity kind, const char *option, const char *text)
{
	uint64_t value = 0;
	char *message = shca_quantity_parse(kind, text, &value);

	if (message)
		shca_die("%s: %s", option, message);
	return value;
}

char *shca_quantity_text(enum shca_quantity kind, uint64_t value)
{
	const struct unit *unit = kinds[kind].units;

	while (unit[1].names && unit[1].scale <= value)
		unit++;
	return shca_format("%g%s%.*s", (double)value / (double)unit->scale,
			   kind == SHCA_SHARE ? "" : " ", (int)strcspn(unit->names, " "),
			   unit->names);
}

uint64_t shca_parse_number(const char *what, const char *text, uint64_t least, uint64_t most)
{
	const char *start = text + strspn(text, SPACES);
	uint64_t number;
	char *end;

	errno = 0;
	/* A leading zero does not mean octal. */
	number = strtoull(start, &end, strncasecmp(start, "0x", 2) ? 10 : 16);
	if (!isdigit((unsigned char)*start) || end[strspn(end, SPACES)] || errno ||
	    number < least || number > most)
		shca_die("%s must be a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'",
			 what, least, most, text);
	return number;
}
