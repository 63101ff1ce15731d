/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Numbers, rates, durations, sizes and shares, as people type and read them. */
#ifndef SHCA_TOOLS_QUANTITY_H
#define SHCA_TOOLS_QUANTITY_H

#include <stdint.h>

#include "util/base.h"

enum shca_quantity {
	SHCA_RATE, /* bits a second: 10Gb, 10 Gbit/s, 1.25GB/s */
	SHCA_DURATION, /* nanoseconds: 50us, 1.5 ms, 2min */
	SHCA_TIMEOUT, /* the same, but as for timeout(1), 30 is seconds and 2m is minutes */
	SHCA_SIZE, /* bytes: 4096, 64M, 64 KiB */
	SHCA_SHARE, /* parts of SHCA_WHOLE_SHARE: 1%, 1/100 */
};

/* Returns NULL, or a new string for a terminal that names the text and what is wrong with it. */
char *shca_quantity_parse(enum shca_quantity kind, const char *text, uint64_t *value);

/* The same for the value of an option such as "--rate". It dies if the text is wrong. */
uint64_t shca_quantity_option(enum shca_quantity kind, const char *option, const char *text);

/* Returns a new string with up to six digits, which shca_quantity_parse() accepts. */
char *shca_quantity_text(enum shca_quantity kind, uint64_t value);

/* A whole number from "least" to "most", in decimal or with 0x in hexadecimal; or it dies. */
uint64_t shca_parse_number(const char *what, const char *text, uint64_t least, uint64_t most);

#endif
