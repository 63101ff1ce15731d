// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The --check and --suppressions options. */
#include "tools/options.h"

#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include "tools/command.h"
#include "util/base.h"

enum {
	KEY_CHECK = 0x100,
	KEY_SUPPRESSIONS
};

static int parse_mode(const char *name, const char *value)
{
	int mode = shca_parse_check_mode(value);

	if (mode < 0)
		shca_die("%s must be strict, 1 or 0, not '%s'", name, value);
	return mode;
}

static error_t parse(int key, char *arg, struct argp_state *state)
{
	struct shca_check_options *options = state->input;

	switch (key) {
	case KEY_CHECK:
		options->mode = arg && *arg ? arg : "1";
		return 0;
	case KEY_SUPPRESSIONS:
		if (!*arg)
			argp_error(state, "--suppressions needs the name of a file");
		if (options->suppressions)
			argp_error(state, "--suppressions takes one file; join them with cat");
		options->suppressions = arg;
		options->implied = true;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

const struct argp shca_check_argp = {
	.options =
		(const struct argp_option[]){
			{ .name = "check",
			  .key = KEY_CHECK,
			  .arg = "strict",
			  .flags = OPTION_ARG_OPTIONAL,
			  .doc = "Report misuse of the verbs, with its line, and fail on an error; if strict, on a warning too" },
			{ .name = "suppressions",
			  .key = KEY_SUPPRESSIONS,
			  .arg = "FILE",
			  .doc = "Check, but pass over the findings that match a KIND:PATTERN in FILE" },
			{},
		},
	.parser = parse,
};

enum shca_check_mode shca_choose_check(const struct shca_check_options *options)
{
	int mode = options->mode ? parse_mode("--check", options->mode) :
				   parse_mode(SHCA_ENV_CHECK, getenv(SHCA_ENV_CHECK) ?: "");

	return !mode && !options->mode && options->implied ? SHCA_CHECK_ERRORS : mode;
}

char *shca_choose_suppressions(const struct shca_check_options *options)
{
	const char *name = options->suppressions ?: getenv(SHCA_ENV_SUPPRESSIONS);

	return name && *name ? shca_absolute_path(name, "cannot read the suppressions") : NULL;
}

/* If it lacked a library, no finding would be counted. The provider gives it no search path. */
static void try_finding_program(void)
{
	char *words[] = { shca_find_program_path(SHCA_FINDING_PROGRAM), NULL };
	void (*on_child)(int) = signal(SIGCHLD, SIG_DFL);
	int status = 0;
	pid_t child;
	int err = posix_spawn(&child, words[0], NULL, NULL, words, (char *[]){ NULL });

	if (err || waitpid(child, &status, 0) < 0 || status)
		shca_die("--check needs %s: %s", words[0],
			 err ? strerror(err) : "it does not start");
	signal(SIGCHLD, on_child);
	free(words[0]);
}

void shca_prepare_check(const struct shca_check_options *options,
			struct shca_suppressions *suppressions)
{
	char *path, *why;

	if (!shca_choose_check(options))
		return;
	try_finding_program();
	path = shca_choose_suppressions(options);
	why = path ? shca_suppressions_read(suppressions, path) : NULL;
	free(path);
	if (why)
		shca_die("%s", why);
}
