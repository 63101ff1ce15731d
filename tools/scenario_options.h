/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The options --fault and --chaos of run and env. */
#ifndef SHCA_TOOLS_SCENARIO_OPTIONS_H
#define SHCA_TOOLS_SCENARIO_OPTIONS_H

#include <argp.h>

#include "drivers/hosted/fault.h"

struct shca_scenario_options {
	char *faults[SHCA_MAX_RUN_FAULTS];
	size_t fault_count;
	const char *chaos;
};

/* Its input is a struct shca_scenario_options. */
extern const struct argp shca_scenario_argp;

/* Each gives its variable's value in a new string, or NULL if there is none to set. May die. */
char *shca_choose_faults(const struct shca_scenario_options *options);
char *shca_choose_chaos(const struct shca_scenario_options *options);

#endif
