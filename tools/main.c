// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <argp.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/command.h"

/*
 * "softhca capture" is a program of its own. libpcap brings D-Bus and systemd's libraries with it,
 * which the other commands should neither need nor wait for.
 */
static int run_capture(int argc, char **argv)
{
	char *program = shca_find_program_path("softhca-capture");

	execv(program, argv);
	shca_die("cannot run %s: %s", program, strerror(errno));
}

static const struct subcommand {
	const char *name;
	int (*main)(int argc, char **argv);
} commands[] = {
	{ "run", shca_run_main },	{ "env", shca_env_main },
	{ "status", shca_status_main }, { "link", shca_link_main },
	{ "capture", run_capture },	{ "daemon", shca_daemon_main },
	{ "fault", shca_fault_main },	{ "doctor", shca_doctor_main },
};

static int dispatch(int argc, char **argv, struct argp_state *state)
{
	for (size_t i = 0; i < sizeof(commands) / sizeof(*commands); i++) {
		int status;

		if (strcmp(argv[0], commands[i].name) != 0)
			continue;
		/* argp puts this name in its messages. */
		argv[0] = shca_format("softhca %s", commands[i].name);
		status = commands[i].main(argc, argv);
		free(argv[0]);
		return status;
	}
	argp_error(state, "unknown command '%s'", shca_printable(argv[0]));
	return SHCA_EXIT_FAILURE;
}

static error_t parse(int key, char *arg, struct argp_state *state)
{
	int *status = state->input;

	switch (key) {
	case ARGP_KEY_ARGS:
		*status = dispatch(state->argc - state->next, state->argv + state->next, state);
		return 0;
	case ARGP_KEY_NO_ARGS:
		argp_state_help(state, stderr, ARGP_HELP_STD_HELP ^ ARGP_HELP_EXIT_OK);
		*status = SHCA_EXIT_FAILURE;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp argp = {
	.parser = parse,
	.args_doc = "COMMAND [ARG...]",
	.doc = "An InfiniBand adapter made of software.\v"
	       "Commands:\n"
	       "  run      Run a command with the device softhca0\n"
	       "  env      Print the variables that do the same without a wrapper\n"
	       "  status   Show who uses a fabric\n"
	       "  link     Pull, shape or show a node's links\n"
	       "  capture  Write a fabric's packets to a file for Wireshark\n"
	       "  daemon   Run a fabric in the foreground\n"
	       "  fault    Make verbs, work requests or connections fail\n"
	       "  doctor   Say what this machine allows\n\n"
	       "Examples:\n"
	       "  softhca run -- ibv_devinfo\n"
	       "  softhca run --private -- ctest\n"
	       "  eval \"$(softhca env)\"\n\n"
	       "'softhca COMMAND --help' lists a command's options.",
};

int main(int argc, char **argv)
{
	int status = 0;

	argp_program_version = "softhca " SHCA_VERSION;
	argp_err_exit_status = SHCA_EXIT_FAILURE;
	shca_parse_arguments(&argp, argc, argv, ARGP_IN_ORDER, &status);
	if (fflush(stdout) || ferror(stdout))
		shca_die("cannot write the output: %s", strerror(errno));
	return status;
}
