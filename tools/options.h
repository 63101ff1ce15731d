/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The options that subcommands share, and the variables that they become. */
#ifndef SHCA_TOOLS_OPTIONS_H
#define SHCA_TOOLS_OPTIONS_H

#include <argp.h>
#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "drivers/hosted/ipc/fault.h"
#include "drivers/hosted/ipc/identity.h"
#include "tools/findings/findings.h"

/* ---- fabric_option.c ---- */

/* The --fabric option. Its input is a "const char *". */
extern const struct argp shca_fabric_argp;

/*
 * Each returns the absolute path of a usable fabric in a new string, or dies. The directory need
 * not exist: the daemon makes it. Without a name, the fabric is the inherited or the default one.
 */
char *shca_choose_fabric(const char *name);
char *shca_choose_private_fabric(void);

/* For a name that nobody else has. May die. */
uint64_t shca_random_token(void);

/* ---- node_options.c ---- */

struct shca_node_options {
	/* By property. NULL if the option was not given. */
	const char *given[SHCA_PROPERTIES];
	/* Each --address so far. */
	char addresses[SHCA_MAX_ADAPTERS * 64];
};

/* Its input is a struct shca_node_options. */
extern const struct argp shca_node_argp;

/* Sets a property from its option, or else from its variable, and gives that text. May die. */
const char *shca_choose_property(struct shca_identity *identity, int property, const char *given);

/*
 * Gives a new string for the variable of each property, or NULL if it needs none. Dies if the
 * fabric cannot have such a node.
 */
void shca_choose_node(const struct shca_node_options *options, const char *fabric,
		      char *values[SHCA_PROPERTIES]);

/* ---- explain_options.c ---- */

struct shca_explain_options {
	bool explain;
	const char *log;
};

/* Its input is a struct shca_explain_options. */
extern const struct argp shca_explain_argp;

/* These two take what the options leave open from the environment, and die if it is wrong. */
bool shca_choose_explain(const struct shca_explain_options *options);

/* Returns a new string, or dies with the complaint and the name. */
char *shca_absolute_path(const char *name, const char *complaint);

/* Returns a new absolute path, whose file now exists and can be written, or NULL for no log. */
char *shca_choose_log(const struct shca_explain_options *options);

/* ---- check_options.c ---- */

struct shca_check_options {
	const char *mode, *suppressions;
	/* By an option that needs it. */
	bool implied;
};

/* Its input is a struct shca_check_options. */
extern const struct argp shca_check_argp;

/* These three take what the options leave open from the environment, and die if it is wrong. */
enum shca_check_mode shca_choose_check(const struct shca_check_options *options);

/* Returns a new absolute path, or NULL if there are none. */
char *shca_choose_suppressions(const struct shca_check_options *options);

/* If there is to be a check, makes sure that it can report, and reads any suppressions. */
void shca_prepare_check(const struct shca_check_options *options,
			struct shca_suppressions *suppressions);

/* ---- scenario_options.c ---- */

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

/* ---- memlock_option.c ---- */

/* Returns a new string for the variable: the option's value, or else the inherited one. May die. */
char *shca_choose_memlock(const char *option);

/* ---- environment.c ---- */

struct shca_settings {
	const char *fabric;
	bool private;
	const char *memory;
	const char *memlock;
	struct shca_node_options node;
	struct shca_explain_options explain;
	struct shca_check_options check;
	struct shca_scenario_options scenario;
};

/* Its input is a struct shca_settings. */
extern const struct argp shca_settings_argp;

/*
 * Returns an object with the variables, whose values need not be UTF-8. It builds on the caller's
 * environment, so applying the result twice changes nothing. May die.
 */
json_t *shca_choose_environment(const struct shca_settings *settings);

#endif
