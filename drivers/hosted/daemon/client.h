/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Connections, and the requests that come over them. The daemon never waits for one. */
#ifndef SHCA_DAEMON_CLIENT_H
#define SHCA_DAEMON_CLIENT_H

#include <sys/types.h>

#include "drivers/hosted/daemon/engine.h"

struct shca_clients {
	struct shca_engine *engine;
	uid_t user; /* the fabric's */
	struct list_head list;
	void (*on_empty)(struct shca_clients *clients);
};

void shca_clients_init(struct shca_clients *clients, struct shca_engine *engine,
		       void (*on_empty)(struct shca_clients *clients));
void shca_clients_uninit(struct shca_clients *clients);

/* Takes over the connection if it succeeds. */
int shca_client_create(struct shca_clients *clients, int connection, pid_t pid);

/* Answers the greeting with an error, and closes the connection. */
void shca_client_refuse(int connection, int err, const char *why);

#endif
