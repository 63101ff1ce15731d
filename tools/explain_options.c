// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The --explain and --log options. */
#include "tools/options.h"

#include <unistd.h>

#include "tools/command.h"
#include "util/user/log.h"

enum {
	KEY_EXPLAIN = 0x100,
	KEY_LOG
};

static error_t parse(int key, char *arg, struct argp_state *state)
{
	struct shca_explain_options *options = state->input;

	if (key == KEY_LOG && (!*arg || !strcmp(arg, "-")))
		argp_error(state,
			   "--log needs the name of a file; --explain writes to standard error");
	if (key == KEY_LOG)
		options->log = arg;
	else if (key != KEY_EXPLAIN)
		return ARGP_ERR_UNKNOWN;
	options->explain = true;
	return 0;
}

const struct argp shca_explain_argp = {
	.options =
		(const struct argp_option[]){
			{ .name = "explain",
			  .key = KEY_EXPLAIN,
			  .doc = "Print the cause of each refused verb, error completion and dropped message" },
			{ .name = "log",
			  .key = KEY_LOG,
			  .arg = "FILE",
			  .doc = "Append those lines, and the daemon's own, to FILE with time and pid" },
			{},
		},
	.parser = parse,
};

static const char *log_name(const struct shca_explain_options *options)
{
	const char *name = options->log ? options->log : getenv(SHCA_ENV_LOG);

	return name && *name ? name : NULL;
}

bool shca_choose_explain(const struct shca_explain_options *options)
{
	const char *value = getenv(SHCA_ENV_EXPLAIN);
	int on;

	if (options->explain)
		return true;
	if (!value || !*value)
		return log_name(options);
	on = shca_parse_switch(value);
	if (on < 0)
		shca_die(SHCA_ENV_EXPLAIN " must be 1 or 0, not '%s'", value);
	return on;
}

char *shca_absolute_path(const char *name, const char *complaint)
{
	char *directory, *path;

	if (*name == '/')
		return shca_format("%s", name);
	directory = getcwd(NULL, 0);
	if (!directory)
		shca_die("%s %s: the working directory: %s", complaint, name, strerror(errno));
	path = shca_format("%s/%s", directory, name);
	free(directory);
	return path;
}

char *shca_choose_log(const struct shca_explain_options *options)
{
	const char *name = log_name(options);
	char *path = name ? shca_absolute_path(name, "cannot write the log") : NULL;
	int file = path ? shca_log_open(path) : 0;

	if (file < 0)
		shca_die("cannot write the log %s: %s", path,
			 file == -ENXIO ? "it is a socket, or a pipe that nobody reads" :
					  strerror(-file));
	if (path)
		close(file);
	return path;
}
