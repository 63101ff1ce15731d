// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What the command prints. */
#include "tools/command.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "util/text.h"

#define KEY_JSON 0x100
#define ESCAPE_LENGTH 4
#define LONGEST_CHARACTER 4

static error_t parse_json(int key, char *arg, struct argp_state *state)
{
	if (key != KEY_JSON)
		return ARGP_ERR_UNKNOWN;
	*(bool *)state->input = true;
	return 0;
}

const struct argp shca_json_argp = {
	.options =
		(const struct argp_option[]){
			{ .name = "json", .key = KEY_JSON, .doc = "Print one JSON object" },
			{},
		},
	.parser = parse_json,
};

static __attribute__((noreturn)) void out_of_memory(void)
{
	fputs("softhca: out of memory\n", stderr);
	exit(SHCA_EXIT_FAILURE);
}

static __attribute__((format(printf, 1, 0))) char *format_list(const char *format, va_list args)
{
	char *text;

	if (vasprintf(&text, format, args) < 0)
		out_of_memory();
	return text;
}

char *shca_format(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	text = format_list(format, args);
	va_end(args);
	return text;
}

/* Returns 0 if the string does not start with a character of UTF-8. Jansson is the judge. */
static size_t character_length(const char *string)
{
	for (size_t length = 1; length <= strnlen(string, LONGEST_CHARACTER); length++) {
		json_t *character = json_stringn(string, length);

		if (character) {
			json_decref(character);
			return length;
		}
	}
	return 0;
}

char *shca_printable(const char *string)
{
	size_t size = ESCAPE_LENGTH * strlen(string) + 1;
	char *printable = malloc(size);
	struct shca_text text;

	if (!printable)
		out_of_memory();
	text = shca_text_in(printable, size);
	while (*string) {
		char character[LONGEST_CHARACTER + 1] = "";
		size_t length = character_length(string);

		if (length)
			shca_text_add_printable(&text, memcpy(character, string, length));
		else
			shca_text_add(&text, "\\x%02x", (unsigned char)*string);
		string += length ?: 1;
	}
	return printable;
}

json_t *shca_json_printable(const char *string)
{
	char *printable = shca_printable(string);
	json_t *value = shca_json_text(printable);

	free(printable);
	return value;
}

static __attribute__((format(printf, 1, 0))) void warn_list(const char *format, va_list args)
{
	char *text = format_list(format, args), *printable = shca_printable(text);

	fprintf(stderr, "softhca: %s\n", printable);
	free(printable);
	free(text);
}

void shca_warn(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	warn_list(format, args);
	va_end(args);
}

void shca_die(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	warn_list(format, args);
	va_end(args);
	exit(SHCA_EXIT_FAILURE);
}

json_t *shca_json_text(const char *text)
{
	json_t *string = json_string(text);

	if (!string)
		shca_die("JSON cannot hold '%s', which is not UTF-8", text);
	return string;
}

void shca_json_print(const json_t *value)
{
	json_dumpf(value, stdout, JSON_INDENT(2));
	putchar('\n');
}

long long shca_member_number(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

const char *shca_member_text(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key)) ?: "";
}
