/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The daemon as a whole, and its connections. */
#ifndef SHCA_DAEMON_SERVER_H
#define SHCA_DAEMON_SERVER_H

#include <sys/types.h>

#include "drivers/common/management/management.h"
#include "drivers/hosted/daemon/core/call.h"

/* ---- daemon.c ---- */

int shca_daemon_init(struct shca_daemon *daemon, struct event_base *base,
		     const struct shca_identity *identity, const struct shca_directory *directory);
void shca_daemon_uninit(struct shca_daemon *daemon);

/* ---- client.c ---- */

struct shca_clients {
	struct shca_daemon *daemon;
	uid_t uid; /* the fabric's */
	struct list_head list;
	void (*on_empty)(struct shca_clients *clients);
};

void shca_clients_init(struct shca_clients *clients, struct shca_daemon *daemon,
		       void (*on_empty)(struct shca_clients *clients));
void shca_clients_uninit(struct shca_clients *clients);

/* Takes over the connection if it succeeds. */
int shca_client_create(struct shca_clients *clients, int connection, pid_t pid);

/* Answers the greeting with an error, and closes the connection. */
void shca_client_refuse(int connection, int err, const char *why);

/* ---- server.c ---- */

/*
 * Serves "first", which it takes over, and whoever connects to "listener", until nobody is left or
 * a signal ends it. It fails, with a negative errno, only before it has taken "first". In the
 * foreground there is no "first", and only a signal ends it.
 */
int shca_server_run(struct shca_daemon *daemon, int listener, int first);

/* Keeps the signals that end the daemon waiting until it serves, so that it can clean up. */
void shca_server_hold_signals(void);

#endif
