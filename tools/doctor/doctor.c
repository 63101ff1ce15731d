// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* softhca doctor */
#include <stdlib.h>

#include "tools/command.h"
#include "tools/doctor/doctor.h"

#define KEY_PROBE 0x100

struct doctor_arguments {
	bool json, probe;
};

static error_t parse(int key, char *arg, struct argp_state *state)
{
	struct doctor_arguments *arguments = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &arguments->json;
		return 0;
	case KEY_PROBE:
		arguments->probe = true;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp argp = {
	.options =
		(const struct argp_option[]){
			{ .name = "probe", .key = KEY_PROBE, .flags = OPTION_HIDDEN },
			{},
		},
	.parser = parse,
	.doc = "Say what this machine allows, and what to do about each problem.\v"
	       "The exit status is 1 if there is a problem.\n\n"
	       "Example:\n"
	       "  softhca doctor && softhca run -- ctest",
	.children = (const struct argp_child[]){ { .argp = &shca_json_argp }, {} },
};

static void print_line(const char *subject, const char *state, const char *text)
{
	char *printable = shca_printable(text);

	printf("%-11s %s: %s\n", subject, state, printable);
	free(printable);
}

int shca_doctor_main(int argc, char **argv)
{
	const char *subject, *state, *detail, *advice;
	struct doctor_arguments arguments = {};
	json_t *findings, *finding;
	int status = EXIT_SUCCESS;

	shca_parse_arguments(&argp, argc, argv, 0, &arguments);
	if (arguments.probe) {
		shca_probe();
		return status;
	}
	findings = shca_examine_machine();
	json_object_foreach(findings, subject, finding) {
		state = json_string_value(json_object_get(finding, "state"));
		detail = json_string_value(json_object_get(finding, "detail"));
		advice = json_string_value(json_object_get(finding, "advice"));
		if (advice)
			status = EXIT_FAILURE;
		if (!arguments.json)
			print_line(subject, state, detail);
		if (!arguments.json && advice)
			print_line("", "to do", advice);
	}
	if (arguments.json)
		shca_json_print(findings);
	json_decref(findings);
	return status;
}
