/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* From the words that describe a fault to the object of drivers/hosted/ipc/fault.h. */
#ifndef SHCA_TOOLS_FAULT_H
#define SHCA_TOOLS_FAULT_H

#include <argp.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "drivers/hosted/ipc/fault.h"

/* ---- fault_names.c ---- */

/*
 * The names in a fault's description. Case, a library's prefix, a final "_ERR" or "()" and the
 * choice between '-' and '_' make no difference. Each function dies if it does not know the name.
 */

enum shca_operation_traits {
	SHCA_NAMES_QP = 1 << 0,
	SHCA_TAKES_STATE = 1 << 1,
	/* EAGAIN means that a peer is still in the way, and the provider tries again. */
	SHCA_REPEATED = 1 << 2,
};

struct shca_fault_operation {
	const char *name;
	/* Separated by spaces. */
	const char *aliases;
	enum shca_fault_site site;
	uint64_t commands;
	unsigned int traits;
	/* What it does if no error is named, or SHCA_EFFECT_ERRNO if one must be. */
	enum shca_fault_effect effect;
};

struct shca_outcome {
	const char *name;
	enum shca_fault_effect effect;
	int code;
};

const struct shca_fault_operation *shca_find_operation(const char *typed);

/* "typed" is NULL if no error was named. */
struct shca_outcome shca_find_outcome(const struct shca_fault_operation *operation,
				      const char *typed);

/* These two give a number below 32, and its name. */
unsigned int shca_find_opcode(const char *typed, const char **name);
unsigned int shca_find_qp_state(const char *typed, const char **name);

/* ---- fault_spec.c ---- */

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
