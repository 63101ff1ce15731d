/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Why a check has failed. The check says so itself, and the driver puts that in its log. */
#ifndef SHCA_TRANSPORT_EXPLAIN_CAUSE_H
#define SHCA_TRANSPORT_EXPLAIN_CAUSE_H

#include "util/text.h"

struct shca_cause {
	const char *text; /* a constant, which any user may read; NULL while nothing has failed */
	const void *owner; /* the context whose user alone may read the numbers, or NULL for any */
	char numbers[160];
};

/*
 * Both return false, for a check to return in its turn. "cause" is NULL if the caller does not
 * care, as on the direct path, which leaves every failure to the driver.
 */
shca_inline bool shca_cause_set(struct shca_cause *cause, const char *text)
{
	if (cause) {
		cause->text = text;
		cause->owner = NULL;
		cause->numbers[0] = '\0';
	}
	return false;
}

#define shca_cause_format(cause, whose, text, ...)                                          \
	({                                                                                  \
		struct shca_cause *formatted = (cause);                                     \
                                                                                            \
		if (formatted) {                                                            \
			struct shca_text formatted_numbers = SHCA_TEXT(formatted->numbers); \
                                                                                            \
			shca_cause_set(formatted, text);                                    \
			formatted->owner = (whose);                                         \
			shca_text_add(&formatted_numbers, __VA_ARGS__);                     \
		}                                                                           \
		false;                                                                      \
	})

#endif
