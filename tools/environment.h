/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The variables that give a program the device, and the options that shape them. */
#ifndef SHCA_TOOLS_ENVIRONMENT_H
#define SHCA_TOOLS_ENVIRONMENT_H

#include <argp.h>
#include <stdbool.h>
#include <stddef.h>

#include "tools/explain_options.h"
#include "tools/node_options.h"
#include "tools/scenario_options.h"

#define SHCA_MAX_VARIABLES 20

struct shca_settings {
	const char *fabric;
	bool private;
	const char *memory;
	const char *memlock;
	struct shca_node_options node;
	struct shca_explain_options explain;
	struct shca_scenario_options scenario;
};

struct shca_environment {
	size_t count;
	struct shca_variable {
		const char *name;
		char *value;
	} variables[SHCA_MAX_VARIABLES];
};

/* Its input is a struct shca_settings. */
extern const struct argp shca_settings_argp;

/* Builds on the caller's environment, so applying the result twice changes nothing. May die. */
void shca_environment_init(struct shca_environment *environment,
			   const struct shca_settings *settings);
void shca_environment_uninit(struct shca_environment *environment);

#endif
