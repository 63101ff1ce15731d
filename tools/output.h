/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the command prints. */
#ifndef SHCA_TOOLS_OUTPUT_H
#define SHCA_TOOLS_OUTPUT_H

#include <argp.h>
#include <jansson.h>

/* The --json option. Its input is a bool. */
extern const struct argp shca_json_argp;

/* Prints one line on the standard error, in which control characters are spelled out. */
__attribute__((format(printf, 1, 2))) void shca_warn(const char *format, ...);

/* The same, and exits with SHCA_EXIT_FAILURE. */
__attribute__((noreturn, format(printf, 1, 2))) void shca_die(const char *format, ...);

/* Returns a new string. */
__attribute__((format(printf, 1, 2))) char *shca_format(const char *format, ...);

/* Returns a new string, in which control characters are spelled out for a terminal. */
char *shca_printable(const char *string);

/* Dies unless the text is UTF-8. */
json_t *shca_json_text(const char *text);
void shca_json_print(const json_t *value);

/* Members of an object. One that is missing is 0, or empty. */
long long shca_member_number(const json_t *object, const char *key);
const char *shca_member_text(const json_t *object, const char *key);

#endif
