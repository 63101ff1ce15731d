// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The options --fault and --chaos of run and env. */
#include "tools/options.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "tools/command.h"
#include "tools/fault.h"
#include "tools/quantity.h"

enum {
	KEY_FAULT = 0x100,
	KEY_CHAOS,
};

static error_t parse(int key, char *arg, struct argp_state *state)
{
	struct shca_scenario_options *options = state->input;

	switch (key) {
	case KEY_FAULT:
		if (options->fault_count == SHCA_MAX_RUN_FAULTS)
			shca_die("a command takes at most %d faults", SHCA_MAX_RUN_FAULTS);
		options->faults[options->fault_count++] = arg;
		return 0;
	case KEY_CHAOS:
		options->chaos = arg;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

const struct argp shca_scenario_argp = {
	.options =
		(const struct argp_option[]){
			{ .name = "fault",
			  .key = KEY_FAULT,
			  .arg = "WORDS",
			  .doc = "Give each process a fault, in the words of 'softhca fault'" },
			{ .name = "chaos",
			  .key = KEY_CHAOS,
			  .arg = "SEED",
			  .doc = "Be as awkward as InfiniBand allows" },
			{},
		},
	.parser = parse,
};

char *shca_choose_faults(const struct shca_scenario_options *options)
{
	json_t *faults;
	char *value;

	if (!options->fault_count)
		return NULL;
	faults = json_array();
	for (size_t i = 0; i < options->fault_count; i++)
		json_array_append_new(faults, shca_fault_describe_for_run(options->faults[i]));
	value = json_dumps(faults, JSON_COMPACT);
	json_decref(faults);
	if (!value || strlen(value) >= SHCA_MAX_FAULTS_TEXT)
		shca_die("the descriptions of the faults are too long");
	return value;
}

char *shca_choose_chaos(const struct shca_scenario_options *options)
{
	const char *seed = options->chaos ?: getenv(SHCA_ENV_CHAOS);

	if (!options->chaos && (!seed || !*seed))
		return NULL;
	return shca_format("%" PRIu64,
			   shca_parse_number(options->chaos ? "--chaos" : SHCA_ENV_CHAOS, seed, 0,
					     UINT64_MAX));
}
