/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Builds a string in a fixed buffer. What does not fit is cut off. */
#ifndef SHCA_UTIL_TEXT_H
#define SHCA_UTIL_TEXT_H

#include "util/base.h"

#ifndef __KERNEL__
#include <stdarg.h>
#include <stdio.h>
#endif

/* Explaining is rare, and the compiler should keep it away from the code that calls it. */
#define shca_formats(position) \
	__cold __attribute__((__format__(__printf__, position, position + 1)))

struct shca_text {
	char *start;
	size_t size, length;
};

static inline struct shca_text shca_text_in(char *buffer, size_t size)
{
	buffer[0] = '\0';
	return (struct shca_text){ buffer, size, 0 };
}

#define SHCA_TEXT(array) shca_text_in(array, sizeof(array))

__attribute__((__format__(__printf__, 2, 0))) void
shca_text_add_list(struct shca_text *text, const char *format, va_list arguments);
shca_formats(2) void shca_text_add(struct shca_text *text, const char *format, ...);

/* Spells control characters out, for a terminal. Each takes up to four bytes. */
void shca_text_add_printable(struct shca_text *text, const char *string);

#endif
