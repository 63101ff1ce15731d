// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* softhca env */
#include <stdio.h>

#include "tools/command.h"
#include "tools/options.h"

struct env_arguments {
	struct shca_settings settings;
	bool json;
};

static error_t parse(int key, char *arg, struct argp_state *state)
{
	struct env_arguments *arguments = state->input;

	if (key != ARGP_KEY_INIT)
		return ARGP_ERR_UNKNOWN;
	state->child_inputs[0] = &arguments->settings;
	state->child_inputs[1] = &arguments->json;
	return 0;
}

static const struct argp argp = {
	.parser = parse,
	.doc = "Print the variables that give programs the device softhca0."
	       "\vExamples:\n"
	       "  eval \"$(softhca env)\"\n"
	       "  softhca env --private --json",
	.children = (const struct argp_child[]){ { .argp = &shca_settings_argp },
						 { .argp = &shca_json_argp },
						 {} },
};

static void print_export(const char *name, const char *value)
{
	printf("export %s='", name);
	for (const char *c = value; *c; c++) {
		if (*c == '\'')
			fputs("'\\''", stdout);
		else
			putchar(*c);
	}
	puts("'");
}

int shca_env_main(int argc, char **argv)
{
	struct env_arguments arguments = {};
	struct shca_suppressions suppressions = {};
	json_t *environment, *value;
	const char *name;

	shca_parse_arguments(&argp, argc, argv, 0, &arguments);
	shca_prepare_check(&arguments.settings.check, &suppressions);
	shca_suppressions_free(&suppressions);
	environment = shca_choose_environment(&arguments.settings);
	json_object_foreach(environment, name, value) {
		if (arguments.json)
			json_decref(shca_json_text(json_string_value(value))); /* or it dies */
		else
			print_export(name, json_string_value(value));
	}
	if (arguments.json)
		shca_json_print(environment);
	json_decref(environment);
	return 0;
}
