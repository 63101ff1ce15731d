/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Starts softhca's own programs. */
#ifndef SHCA_IPC_SPAWN_H
#define SHCA_IPC_SPAWN_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#include "drivers/hosted/ipc/identity.h"
#include "drivers/hosted/ipc/protocol.h"

/* ---- launch.c ---- */

/* glibc's other name for clone(), which newer ThreadSanitizers would take for a fork(). */
int shca_clone(int (*function)(void *), void *stack, int flags, void *arg, ...) __asm__("__clone");

/* For what such a child runs. A sanitizer would keep its marks on the child's stack for ever. */
#define SHCA_UNSANITIZED __attribute__((no_sanitize("address", "thread")))

/* Gives the path of one of our programs, or returns a negative errno. */
typedef int shca_find_program(const char *name, char path[PATH_MAX]);

/* The same, in the directory of the file "neighbour". */
int shca_path_beside(const char *neighbour, const char *name, char path[PATH_MAX]);

struct shca_launch {
	shca_find_program *find;
	const char *name;
	const char *arguments[2];
	/* Its standard input and error. Without the latter, it gets no other descriptor either. */
	int input, errors;
};

/* Starts it in a session of its own, unnoticed by the program. Fails with a negative errno. */
int shca_launch(const struct shca_launch *launch);

/* ---- spawn.c ---- */

/*
 * The first exchange on a connection, which returns what shca_message_ask() does. With an identity,
 * it joins that node. The reason may point into "answer".
 */
int shca_greet_daemon(int connection, const struct shca_identity *identity,
		      struct shca_hello *answer, const char **why);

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

/* ---- standby.c ---- */

/*
 * A standby is a small process that starts a fabric's daemon for others. It comes from before they
 * took on limits or seccomp filters, so they need not be able to spawn, and the daemon inherits
 * nothing of theirs. It holds nothing of the fabric, and ends after the last process that has
 * connected to it.
 *
 * A request has a link layer and the caller's standard error, or nothing. The reply is empty. After
 * the former, the connection is the new daemon's first.
 */

#define SHCA_STANDBY "softhca-standby"
/* A standby's random number. Only descendants know it, so its limits are always an ancestor's. */
#define SHCA_ENV_STANDBY "SOFTHCA_STANDBY"

/* The value of SHCA_ENV_STANDBY, or 0. */
uint64_t shca_inherited_standby(void);

/* Keeps that standby as long as the caller lives, or starts another. Returns its number, or 0. */
uint64_t shca_standby_retain(uint64_t number, const char *fabric, shca_find_program *find);

/* Returns a connection that has yet to be greeted, or a negative errno if there is no standby. */
int shca_standby_start_daemon(uint64_t number, const char *fabric, const char *link_layer);

/* ---- inheritance.c ---- */

/* Raises each soft limit that could stop it to the hard one. */
void shca_raise_soft_limits(void);

/*
 * Leaves its directory, signal handling and affinity and, where the process has the privilege, its
 * hard limits and low priority. The standard streams become /dev/null. The input moves to
 * SHCA_FIRST_INPUT, and other descriptors close. Returns a negative errno on failure.
 */
int shca_disown_starter(void);

#define SHCA_FIRST_INPUT 3

/* ---- executable.c ---- */

/* Whether it names rdma-core's libraries or the device's paths. It calls only what musl has too. */
bool shca_file_mentions_rdma(int fd);

#endif
