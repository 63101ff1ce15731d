/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* From the words that describe a fault to the object of drivers/hosted/fault.h. */
#ifndef SHCA_TOOLS_FAULT_SPEC_H
#define SHCA_TOOLS_FAULT_SPEC_H

#include <argp.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#define SHCA_FAULT_OPTIONS 10

/* As they were typed. All zeroes is none. */
struct shca_fault_words {
	const char *operation, *error;
	const char *options[SHCA_FAULT_OPTIONS];
};

/* Its input is a struct shca_fault_words. An argument with spaces is split, and must last. */
extern const struct argp shca_fault_argp;

/* argp_parse(), for which "-ENOMEM" is no cluster of options. */
void shca_fault_parse_arguments(const struct argp *argp, int argc, char **argv, unsigned int flags,
				void *input);

/* The rest die if anything is wrong. */
json_t *shca_fault_describe(const struct shca_fault_words *words);

/* The same for the value of --fault. */
json_t *shca_fault_describe_for_run(const char *text);

#endif
