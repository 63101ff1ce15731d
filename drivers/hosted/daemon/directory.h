/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The daemon's claim on a fabric directory. */
#ifndef SHCA_DAEMON_DIRECTORY_H
#define SHCA_DAEMON_DIRECTORY_H

struct shca_directory {
	const char *path;
	/* Whoever holds the lock on it is the fabric's daemon. */
	int fabric;
	/* SHCA_STATE_DIR */
	int state;
};

/*
 * Creates the fabric if need be, and clears what a crashed daemon left. Returns 0, -EEXIST if
 * another daemon serves the fabric, or another negative errno and the reason.
 */
int shca_directory_claim(struct shca_directory *directory, const char *path, const char **why);

/* Returns the listening socket or a negative errno. */
int shca_directory_listen(const struct shca_directory *directory);

/* Removes a node's trees. */
void shca_directory_clear_node(const struct shca_directory *directory, const char *node);

/* Removes everything that a daemon made. */
void shca_directory_release(struct shca_directory *directory);

#endif
