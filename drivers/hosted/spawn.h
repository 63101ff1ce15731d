/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SHCA_HOSTED_SPAWN_H
#define SHCA_HOSTED_SPAWN_H

#include "drivers/hosted/identity.h"
#include "drivers/hosted/launch.h"
#include "drivers/hosted/protocol.h"

struct shca_spawn {
	const char *fabric;
	/* For a new daemon. */
	const char *link_layer;
	shca_find_program *find;
	/* The number of the standby to ask for one, or 0. */
	uint64_t standby;
	/* The node to join, or NULL. */
	const struct shca_identity *identity;
};

/*
 * Greets the fabric's daemon, which it starts, unnoticed by the program, if none is running.
 * Returns the connection, or a negative errno and the reason, which may point into "answer".
 */
int shca_connect_or_spawn(const struct shca_spawn *spawn, struct shca_hello *answer,
			  const char **why);

void shca_explain_no_daemon(int err, struct shca_hello *answer);

#endif
