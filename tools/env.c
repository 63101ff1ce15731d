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

static void print_export(const struct shca_variable *variable)
{
	printf("export %s='", variable->name);
	for (const char *c = variable->value; *c; c++) {
		if (*c == '\'')
			fputs("'\\''", stdout);
		else
			putchar(*c);
	}
	puts("'");
}

static void print_json(const struct shca_environment *environment)
{
	json_t *object = json_object();

	for (size_t i = 0; i < environment->count; i++)
		json_object_set_new(object, environment->variables[i].name,
				    shca_json_text(environment->variables[i].value));
	shca_json_print(object);
	json_decref(object);
}

int shca_env_main(int argc, char **argv)
{
	struct shca_environment environment;
	struct env_arguments arguments = {};

	shca_parse_arguments(&argp, argc, argv, 0, &arguments);
	shca_environment_init(&environment, &arguments.settings);
	if (arguments.json)
		print_json(&environment);
	else
		for (size_t i = 0; i < environment.count; i++)
			print_export(&environment.variables[i]);
	shca_environment_uninit(&environment);
	return 0;
}
