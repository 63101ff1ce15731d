// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* softhca daemon. It becomes softhcad, so that a supervisor's signals reach that. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "drivers/hosted/fabric.h"
#include "tools/command.h"
#include "tools/control.h"
#include "tools/fabric_option.h"
#include "tools/node_options.h"
#include "tools/output.h"
#include "tools/tree.h"

#define KEY_LINK_LAYER 0x200

struct arguments {
	const char *fabric;
	const char *link_layer;
};

static error_t parse(int key, char *arg, struct argp_state *state)
{
	struct arguments *arguments = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &arguments->fabric;
		return 0;
	case KEY_LINK_LAYER:
		arguments->link_layer = arg;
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
	struct arguments arguments = {};
	char *fabric, *program;
	json_t *result;

	argp_parse(&argp, argc, argv, 0, NULL, &arguments);
	shca_choose_property(&identity, SHCA_PROPERTY_LINK_LAYER, arguments.link_layer);
	fabric = shca_choose_fabric(arguments.fabric);
	program = shca_find_daemon();

	while ((result = shca_control_try(fabric, "make-way", NULL)))
		json_decref(result);
	/* With no environment, as that may have the preload library. */
	execle(program, program, fabric, identity.link_layer, SHCA_FOREGROUND, NULL,
	       (char *[]){ NULL });
	shca_die("cannot run %s: %s", program, strerror(errno));
}
