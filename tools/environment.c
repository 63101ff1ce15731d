// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The variables that give a program the device, and the options that shape them. */
#include "tools/options.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/command.h"
#include "util/user/log.h"

enum {
	KEY_PRIVATE = 0x100,
	KEY_MEMORY,
	KEY_MEMLOCK,
};

static error_t parse_setting(int key, char *arg, struct argp_state *state)
{
	struct shca_settings *settings = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &settings->fabric;
		state->child_inputs[1] = &settings->node;
		state->child_inputs[2] = &settings->explain;
		state->child_inputs[3] = &settings->scenario;
		state->child_inputs[4] = &settings->check;
		return 0;
	case KEY_PRIVATE:
		settings->private = true;
		return 0;
	case KEY_MEMORY:
		settings->memory = arg;
		return 0;
	case KEY_MEMLOCK:
		settings->memlock = arg;
		return 0;
	case ARGP_KEY_END:
		if (settings->private && settings->fabric)
			argp_error(state, "--private and --fabric exclude each other");
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

const struct argp shca_settings_argp = {
	.options =
		(const struct argp_option[]){
			{ .name = "private",
			  .key = KEY_PRIVATE,
			  .doc = "Use a new, throwaway fabric" },
			{ .name = "memory",
			  .key = KEY_MEMORY,
			  .arg = "MODE",
			  .doc = "How peers reach registered memory: auto (the default), map or copy" },
			{ .name = "memlock",
			  .key = KEY_MEMLOCK,
			  .arg = "SIZE",
			  .doc = "Hold each process to SIZE (64M, say) of regions and queues, as ulimit -l does on hardware; unlimited by default" },
			{},
		},
	.parser = parse_setting,
	.children = (const struct argp_child[]){ { .argp = &shca_fabric_argp },
						 { .argp = &shca_node_argp },
						 { .argp = &shca_explain_argp },
						 { .argp = &shca_scenario_argp },
						 { .argp = &shca_check_argp },
						 {} },
};

static const char *choose_memory(const char *option)
{
	const char *mode = option ? option : getenv(SHCA_ENV_MEMORY);

	if (!option && (!mode || !*mode))
		return "auto";
	if (strcmp(mode, "auto") != 0 && strcmp(mode, "map") != 0 && strcmp(mode, "copy") != 0)
		shca_die("%s must be auto, map or copy, not '%s'",
			 option ? "--memory" : SHCA_ENV_MEMORY, mode);
	return mode;
}

/* Frees the value, which is NULL if there is none to set. */
static void set(json_t *environment, const char *name, char *value)
{
	if (value && json_object_set_new(environment, name, json_string_nocheck(value)))
		shca_die("out of memory");
	free(value);
}

/* Returns the list with "entry" at its end, in place of any other file of the same name. */
static char *with_file(const char *list, const char *separators, const char *entry)
{
	char *rest = strdupa(list ? list : "");
	char *result = shca_format("%s", "");
	char *item, *longer;

	while ((item = strsep(&rest, separators))) {
		if (!*item || !strcmp(basename(item), basename(entry)))
			continue;
		longer = shca_format("%s%s:", result, item);
		free(result);
		result = longer;
	}
	longer = shca_format("%s%s", result, entry);
	free(result);
	return longer;
}

/* An empty entry means the working directory, so the list is otherwise left as it is. */
static char *with_directory_first(const char *list, const char *directory)
{
	size_t length = strlen(directory);

	if (!list || !*list)
		return shca_format("%s", directory);
	if (!strncmp(list, directory, length) && (!list[length] || list[length] == ':'))
		return shca_format("%s", list);
	return shca_format("%s:%s", directory, list);
}

static void set_preload(json_t *environment, const char *libraries)
{
	/* The loader splits LD_PRELOAD at spaces, but not its search path. */
	bool by_search = strchr(libraries, ' ');
	char *preload = shca_format("%s/" SHCA_FILTER, libraries);

	set(environment, "LD_PRELOAD",
	    with_file(getenv("LD_PRELOAD"), ": ", by_search ? SHCA_FILTER : preload));
	if (by_search)
		set(environment, "LD_LIBRARY_PATH",
		    with_directory_first(getenv("LD_LIBRARY_PATH"), libraries));
	free(preload);
}

static void set_provider(json_t *environment, const char *libraries)
{
	char *provider = shca_format("%s/" SHCA_PROVIDER, libraries);
	const char *list = getenv("RDMAV_DRIVERS");

	/* libibverbs reads the older name only while the newer one is not set. */
	set(environment, "RDMAV_DRIVERS",
	    with_file(list ? list : getenv("IBV_DRIVERS"), ":;", provider));
	free(provider);
}

static void set_identity(json_t *environment, const struct shca_settings *settings,
			 const char *fabric)
{
	char *values[SHCA_PROPERTIES];

	shca_choose_node(&settings->node, fabric, values);
	for (int i = 0; i < SHCA_PROPERTIES; i++)
		set(environment, shca_properties[i].variable, values[i]);
}

static void set_check(json_t *environment, const struct shca_check_options *options)
{
	static const char *const values[] = {
		[SHCA_CHECK_OFF] = "0", [SHCA_CHECK_ERRORS] = "1", [SHCA_CHECK_STRICT] = "strict"
	};
	enum shca_check_mode mode = shca_choose_check(options);

	if (mode || options->mode)
		set(environment, SHCA_ENV_CHECK, shca_format("%s", values[mode]));
	if (mode)
		set(environment, SHCA_ENV_SUPPRESSIONS, shca_choose_suppressions(options));
}

static void set_explanations(json_t *environment, const struct shca_settings *settings)
{
	if (!shca_choose_explain(&settings->explain) && !shca_choose_check(&settings->check))
		return;
	set(environment, SHCA_ENV_EXPLAIN, shca_format("1"));
	set(environment, SHCA_ENV_LOG, shca_choose_log(&settings->explain));
}

json_t *shca_choose_environment(const struct shca_settings *settings)
{
	char *libraries = shca_find_libraries();
	char *fabric = settings->private ? shca_choose_private_fabric() :
					   shca_choose_fabric(settings->fabric);
	json_t *environment = json_object();

	set(environment, SHCA_ENV_FABRIC, shca_format("%s", fabric));
	set(environment, SHCA_ENV_MEMORY, shca_format("%s", choose_memory(settings->memory)));
	set(environment, SHCA_ENV_MEMLOCK, shca_choose_memlock(settings->memlock));
	set_identity(environment, settings, fabric);
	set_explanations(environment, settings);
	set_check(environment, &settings->check);
	set(environment, SHCA_ENV_FAULTS, shca_choose_faults(&settings->scenario));
	set(environment, SHCA_ENV_CHAOS, shca_choose_chaos(&settings->scenario));
	set_preload(environment, libraries);
	set_provider(environment, libraries);
	free(libraries);
	free(fabric);
	return environment;
}
