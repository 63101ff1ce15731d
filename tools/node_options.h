/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The options that choose a program's node, and shape its adapters. */
#ifndef SHCA_TOOLS_NODE_OPTIONS_H
#define SHCA_TOOLS_NODE_OPTIONS_H

#include <argp.h>

#include "drivers/hosted/identity.h"

struct shca_node_options {
	/* By property. NULL if the option was not given. */
	const char *given[SHCA_PROPERTIES];
	/* Each --address so far. */
	char addresses[SHCA_MAX_ADAPTERS * 64];
};

/* Its input is a struct shca_node_options. */
extern const struct argp shca_node_argp;

/* Sets a property from its option, or else from its variable, and gives that text. May die. */
const char *shca_choose_property(struct shca_identity *identity, int property, const char *given);

/*
 * Gives a new string for the variable of each property, or NULL if it needs none. Dies if the
 * fabric cannot have such a node.
 */
void shca_choose_node(const struct shca_node_options *options, const char *fabric,
		      char *values[SHCA_PROPERTIES]);

#endif
