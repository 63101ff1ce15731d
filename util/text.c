// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "util/text.h"

void shca_text_add_list(struct shca_text *text, const char *format, va_list arguments)
{
	size_t room = text->size - text->length;
	int wanted = vsnprintf(text->start + text->length, room, format, arguments);

	if (wanted > 0)
		text->length += min_t(size_t, wanted, room - 1);
}

void shca_text_add(struct shca_text *text, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	shca_text_add_list(text, format, arguments);
	va_end(arguments);
}

/*
 * The C1 controls are 0x80 to 0x9f. In UTF-8 they follow 0xc2, and are parts of letters otherwise.
 */
static bool is_c1(u8 byte)
{
	return byte >= 0x80 && byte <= 0x9f;
}

void shca_text_add_printable(struct shca_text *text, const char *string)
{
	u8 previous = 0;

	for (const u8 *c = (const u8 *)string; *c; c++) {
		if (c[0] == 0xc2 && is_c1(c[1])) {
			shca_text_add(text, "\\u%04x", *++c);
			previous = 0;
		} else if (*c < ' ' || *c == 0x7f || (is_c1(*c) && previous < 0x80)) {
			shca_text_add(text, "\\x%02x", *c);
			previous = 0;
		} else {
			shca_text_add(text, "%c", *c);
			previous = *c;
		}
	}
}
