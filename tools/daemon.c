// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* softhca daemon. It becomes softhcad, so that a supervisor's signals reach that. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "drivers/common/core/receive_map.h"
#include "tools/command.h"
#include "tools/options.h"
#include "tools/quantity.h"

#define KEY_LINK_LAYER 0x200
#define KEY_RECEIVE_CONTEXTS 0x201

/* Its name, the fabric, the link layer, and the word for the foreground. */
#define FIXED_WORDS 4

struct daemon_arguments {
	const char *fabric;
	const char *link_layer;
	const char *words[FIXED_WORDS + SHCA_DATA_LANES + 1]; /* for softhcad */
};

/* Takes numbers with commas or spaces between them. */
static void parse_contexts(const char *list, const char **words)
{
	char *rest = shca_format("%s", list), *text = rest;
	int count = 0;

	for (char *item; (item = strsep(&rest, ","));) {
		char *position, *word = strtok_r(item, " \t", &position);

		if (!word)
			shca_die(
				"--receive-contexts lacks a number: it takes one for each of up to %d lanes, as in 4,2,1",
				SHCA_DATA_LANES);
		for (; word; word = strtok_r(NULL, " \t", &position)) {
			if (count == SHCA_DATA_LANES)
				shca_die("--receive-contexts has more numbers than the %d lanes",
					 SHCA_DATA_LANES);
			words[count++] = shca_format(
				"%u", (u32)shca_parse_number("--receive-contexts", word, 1,
							     SHCA_MAX_LANE_CONTEXTS));
		}
	}
	words[count] = NULL;
	free(text);
}

static error_t parse(int key, char *arg, struct argp_state *state)
{
	struct daemon_arguments *arguments = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &arguments->fabric;
		return 0;
	case KEY_LINK_LAYER:
		arguments->link_layer = arg;
		return 0;
	case KEY_RECEIVE_CONTEXTS:
		parse_contexts(arg, arguments->words + FIXED_WORDS);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp argp = {
	.options =
		(const struct argp_option[]){
			{ .name = "link-layer",
			  .key = KEY_LINK_LAYER,
			  .arg = "LAYER",
			  .doc = "infiniband (the default), or ethernet for a RoCE fabric" },
			{ .name = "receive-contexts",
			  .key = KEY_RECEIVE_CONTEXTS,
			  .arg = "N[,N...]",
			  .doc = "Receive contexts for each virtual lane, from 1 to 64; the last number "
				 "holds for the lanes that follow (default 4)" },
			{},
		},
	.parser = parse,
	.doc = "Run a fabric in the foreground, so that it outlives its nodes."
	       "\vIt prints a line once it is ready, and ends on SIGTERM or SIGINT.\n\n"
	       "Example:\n"
	       "  softhca daemon --fabric /shared/fabric",
	.children = (const struct argp_child[]){ { .argp = &shca_fabric_argp }, {} },
};

int shca_daemon_main(int argc, char **argv)
{
	struct shca_identity identity = {};
	struct daemon_arguments arguments = {};
	char *fabric, *program;
	json_t *result;

	shca_parse_arguments(&argp, argc, argv, 0, &arguments);
	shca_choose_property(&identity, SHCA_PROPERTY_LINK_LAYER, arguments.link_layer);
	fabric = shca_choose_fabric(arguments.fabric);
	program = shca_find_program_path(SHCA_DAEMON);
	arguments.words[0] = program;
	arguments.words[1] = fabric;
	arguments.words[2] = identity.link_layer;
	arguments.words[3] = SHCA_FOREGROUND;

	while ((result = shca_control_try(fabric, "make-way", NULL)))
		json_decref(result);
	/* With no environment, as that may have the preload library. */
	execve(program, (char **)arguments.words, (char *[]){ NULL });
	shca_die("cannot run %s: %s", program, strerror(errno));
}
