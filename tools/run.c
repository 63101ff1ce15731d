// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* softhca run. Unless it supervises, it becomes the command, and has nothing to pass on. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "drivers/hosted/ipc/transfer.h"
#include "tools/command.h"
#include "tools/options.h"
#include "tools/run.h"

struct run_arguments {
	struct shca_settings settings;
	struct shca_supervision supervision;
	char **command;
};

static error_t parse(int key, char *arg, struct argp_state *state)
{
	struct run_arguments *arguments = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &arguments->settings;
		state->child_inputs[1] = &arguments->supervision;
		return 0;
	case ARGP_KEY_ARGS:
		arguments->command = state->argv + state->next;
		return 0;
	case ARGP_KEY_NO_ARGS:
		argp_error(state, "no command to run");
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp argp = {
	.parser = parse,
	.args_doc = "[--] COMMAND [ARG...]",
	.doc = "Run a command, and its children, with the device softhca0.\v"
	       "Examples:\n"
	       "  softhca run -- ibv_devinfo\n"
	       "  softhca run --private --explain -- ./my-test\n"
	       "  softhca run --private --check --report findings.sarif -- ./my-test\n"
	       "  softhca run --device-name mlx5_0 --link-layer ethernet -- ./my-test",
	.children = (const struct argp_child[]){ { .argp = &shca_settings_argp },
						 { .argp = &shca_supervision_argp },
						 {} },
};

static void set_variable(const char *name, const char *value)
{
	if (setenv(name, value, 1))
		shca_die("cannot set the environment: %s", strerror(errno));
}

/* The command cannot try its filters: the trial takes a fork, which may itself be forbidden. */
static void vouch_for_filters(void)
{
	long filters = shca_seccomp_filters();
	char *count;

	unsetenv(SHCA_ENV_HARMLESS_FILTERS);
	if (filters <= 0 || !shca_seccomp_is_harmless())
		return;
	count = shca_format("%ld", filters);
	set_variable(SHCA_ENV_HARMLESS_FILTERS, count);
	free(count);
}

/* Process 1 and subreapers would get it as a child, and might wait for it to end first. */
static void retain_standby(void)
{
	uint64_t standby = shca_inherited_standby();
	int reaps = 0;
	char *number;

	prctl(PR_GET_CHILD_SUBREAPER, &reaps);
	if (reaps || getpid() == 1)
		return;
	standby = shca_standby_retain(standby, getenv(SHCA_ENV_FABRIC), shca_find_own_program);
	number = shca_format("%" PRIu64, standby);
	set_variable(SHCA_ENV_STANDBY, number);
	free(number);
}

int shca_run_main(int argc, char **argv)
{
	struct run_arguments arguments = {};
	struct shca_check_options *check = &arguments.settings.check;
	json_t *environment, *value;
	const char *name;
	int err;

	shca_parse_arguments(&argp, argc, argv, ARGP_IN_ORDER, &arguments);
	check->implied |= arguments.supervision.report != NULL;
	arguments.supervision.check = shca_choose_check(check);
	if (arguments.supervision.report && !arguments.supervision.check)
		shca_die("--report and --check=%s exclude each other", check->mode);
	shca_prepare_check(check, &arguments.supervision.suppressions);
	environment = shca_choose_environment(&arguments.settings);
	json_object_foreach(environment, name, value)
		set_variable(name, json_string_value(value));
	json_decref(environment);
	vouch_for_filters();
	retain_standby();
	shca_warn_if_unreachable(arguments.command[0]);

	shca_supervise(&arguments.supervision);
	execvp(arguments.command[0], arguments.command);
	err = errno;
	shca_warn("cannot run %s: %s", arguments.command[0], strerror(err));
	return err == ENOENT ? SHCA_EXIT_NOT_FOUND : SHCA_EXIT_CANNOT_RUN;
}
