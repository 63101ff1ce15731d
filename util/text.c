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
