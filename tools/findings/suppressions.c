// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A line is KIND:PATTERN. A rule is a pair of patterns for fnmatch(). */
#include "tools/findings/findings.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>

#include "tools/command.h"
#include "util/base.h"

#define LARGEST_FILE (1 << 20)

/* With a no-break space, a zero-width space and a byte order mark, which editors do not show. */
static const char *const blanks[] = { " ",    "\t",	  "\f",		  "\v",
				      "\x1a", "\xc2\xa0", "\xe2\x80\x8b", "\xef\xbb\xbf" };

static char *trim(char *text)
{
	size_t length = strlen(text), before;

	do {
		before = length;
		for (size_t i = 0; i < ARRAY_SIZE(blanks); i++) {
			size_t size = strlen(blanks[i]);

			if (length >= size && !memcmp(text + length - size, blanks[i], size))
				length -= size;
			if (length >= size && !memcmp(text, blanks[i], size)) {
				text += size;
				length -= size;
			}
		}
	} while (length < before);
	text[length] = '\0';
	return text;
}

/* The name of a lambda has a '#' too, but not after a space. */
static char *without_comment(char *line)
{
	line = trim(line);
	for (char *mark = line; (mark = strchr(mark, '#')); mark++)
		if (mark == line || isblank((unsigned char)mark[-1]))
			*mark-- = '\0';
	return trim(line);
}

static char *without_quotes(char *text)
{
	size_t length = strlen(text);

	if (length < 2 || !strchr("\"'`", *text) || text[length - 1] != *text)
		return text;
	text[length - 1] = '\0';
	return text + 1;
}

/* As for the sanitizers, any part of a name may match, unless '^' or '$' ties it to an end. */
static json_t *glob_of(const char *pattern)
{
	char *printable = shca_printable(pattern);
	char *glob = malloc(2 * strlen(printable) + sizeof("**")), *end = glob;
	const char *c = printable;
	json_t *string;

	if (!glob)
		shca_die("out of memory");
	if (*c == '^')
		c++;
	else
		*end++ = '*';
	for (; *c && strcmp(c, "$") != 0; c++) {
		if (strchr("?[\\", *c))
			*end++ = '\\';
		*end++ = *c;
	}
	if (!*c)
		*end++ = '*';
	string = json_stringn(glob, end - glob);
	free(glob);
	free(printable);
	return string;
}

static bool names_a_kind(char *glob)
{
	for (char *c = glob; *c; c++)
		if (*c == '_' || *c == ' ')
			*c = '-';
	for (const struct shca_kind_info *kind = shca_kinds; kind->name; kind++)
		if (!fnmatch(glob, kind->name, FNM_CASEFOLD))
			return true;
	return false;
}

static char *complain_of_kind(const char *name)
{
	char *text = shca_format("'%s' is no kind of finding; the kinds are *", name), *longer;

	for (const struct shca_kind_info *kind = shca_kinds; kind->name; kind++) {
		longer = shca_format("%s, %s", text, kind->name);
		free(text);
		text = longer;
	}
	return text;
}

static char *add_rule(json_t *rules, char *line)
{
	char *pattern = without_quotes(without_comment(line)), *name, *kind, *why = NULL;

	if (!*pattern)
		return NULL;
	name = trim(strsep(&pattern, ":"));
	kind = shca_printable(name);
	pattern = pattern ? without_quotes(trim(pattern)) : NULL;
	if (!names_a_kind(kind))
		why = pattern ? complain_of_kind(name) :
				shca_format("'%s' is not KIND:PATTERN", name);
	else if (!pattern || !*pattern)
		why = shca_format("'%s' has no pattern; to suppress them all, write %s:*", name,
				  kind);
	else
		json_array_append_new(rules, json_pack("[so]", kind, glob_of(pattern)));
	free(kind);
	return why;
}

static char *add_rules(json_t *rules, const char *text, const char *path)
{
	for (unsigned int number = 1; *text; number++) {
		size_t length = strcspn(text, "\r\n");
		char *line = shca_format("%.*s", (int)length, text), *why = add_rule(rules, line);

		free(line);
		if (why) {
			line = shca_format("%s:%u: %s", path, number, why);
			free(why);
			return line;
		}
		text += length;
		text += *text == '\r';
		text += *text == '\n';
	}
	return NULL;
}

/* Windows writes UTF-16 with a byte order mark. Other bytes stay, since a path may have any. */
static char *decode(char *bytes, size_t size)
{
	size_t room = 2 * size;
	char *text = calloc(room + 1, 1), *end = text;

	if (!text)
		shca_die("out of memory");
	if (size >= 2 && (!memcmp(bytes, "\xff\xfe", 2) || !memcmp(bytes, "\xfe\xff", 2))) {
		iconv_t utf16 = iconv_open("UTF-8", "UTF-16");

		if ((intptr_t)utf16 != -1) {
			iconv(utf16, &bytes, &size, &end, &room);
			iconv_close(utf16);
		}
	} else {
		end = mempcpy(text, bytes, size);
		size = 0;
	}
	if (!size && text + strlen(text) == end)
		return text;
	free(text);
	return NULL;
}

/* Returns why it cannot, or NULL. */
static const char *read_text(const char *path, char **text)
{
	static char bytes[LARGEST_FILE + 1];
	FILE *file = fopen(path, "re");
	size_t size = file ? fread(bytes, 1, sizeof(bytes), file) : 0;
	const char *why = !file || ferror(file) ? strerror(errno) : NULL;

	if (file)
		fclose(file);
	if (why)
		return why;
	if (size > LARGEST_FILE)
		return "it is larger than 1 MiB";
	*text = decode(bytes, size);
	return *text ? NULL : "it is not text; save it as UTF-8";
}

char *shca_suppressions_read(struct shca_suppressions *suppressions, const char *path)
{
	const char *unread = read_text(path, &suppressions->text);
	char *why;

	if (unread)
		return shca_format("cannot read the suppressions %s: %s", path, unread);
	suppressions->rules = json_array();
	why = add_rules(suppressions->rules, suppressions->text, path);
	if (why)
		shca_suppressions_free(suppressions);
	return why;
}

void shca_suppressions_free(struct shca_suppressions *suppressions)
{
	free(suppressions->text);
	json_decref(suppressions->rules);
	*suppressions = (struct shca_suppressions){};
}

static bool matches_a_frame(const char *glob, const json_t *finding)
{
	static const char *const names[] = { "function", "file", "object" };
	const json_t *stack, *frame;
	size_t i, j;

	json_array_foreach(json_object_get(finding, "stacks"), i, stack)
		json_array_foreach(json_object_get(stack, "frames"), j, frame)
			for (size_t k = 0; k < ARRAY_SIZE(names); k++)
				if (!fnmatch(glob, shca_member_text(frame, names[k]), 0))
					return true;
	/* '*' needs no frame. */
	return !fnmatch(glob, "", 0);
}

bool shca_suppressions_match(const struct shca_suppressions *suppressions, const json_t *finding)
{
	const json_t *rule;
	size_t i;

	json_array_foreach(suppressions->rules, i, rule)
		if (!fnmatch(json_string_value(json_array_get(rule, 0)),
			     shca_member_text(finding, "kind"), FNM_CASEFOLD) &&
		    matches_a_frame(json_string_value(json_array_get(rule, 1)), finding))
			return true;
	return false;
}
