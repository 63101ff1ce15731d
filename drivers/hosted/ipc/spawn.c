// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/ipc/spawn.h"

#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>

#include "drivers/hosted/ipc/fabric.h"
#include "drivers/hosted/ipc/message.h"
#include "drivers/hosted/ipc/sys.h"

/* Each attempt that fails met a daemon that was leaving, or lost a race to start one. */
#define MAX_ATTEMPTS 32

static int launch_connected(const struct shca_spawn *spawn)
{
	struct shca_launch launch = { spawn->find,
				      SHCA_DAEMON,
				      { spawn->fabric, spawn->link_layer },
				      .errors = STDERR_FILENO };
	int ends[2];
	int err = (int)shca_sys(socketpair, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends);

	if (err)
		return err;
	launch.input = ends[1];
	err = shca_launch(&launch);
	shca_sys_close(ends[1]);
	if (!err)
		return ends[0];
	shca_sys_close(ends[0]);
	return err;
}

/* Greeting the connection gives -EPIPE if another daemon serves the fabric already. */
static int spawn_daemon(const struct shca_spawn *spawn)
{
	int connection =
		shca_standby_start_daemon(spawn->standby, spawn->fabric, spawn->link_layer);

	return connection < 0 ? launch_connected(spawn) : connection;
}

void shca_explain_no_daemon(int err, struct shca_hello *answer)
{
	snprintf(answer->text, sizeof(answer->text), "cannot run " SHCA_DAEMON ": %s",
		 strerror(-err));
}

static int attempt(const struct shca_spawn *spawn, struct shca_hello *answer, const char **why)
{
	int connection = shca_fabric_connect(spawn->fabric, why), err;
	bool starts = connection == -ENOENT;

	if (starts) {
		connection = spawn_daemon(spawn);
		if (connection < 0) {
			shca_explain_no_daemon(connection, answer);
			*why = answer->text;
		}
	}
	if (connection < 0)
		return connection;
	err = shca_message_greet(connection, spawn->identity, answer, why);
	if (!err)
		return connection;
	shca_sys_close(connection);
	/* A daemon that loses a race, or makes way, says so. Another try would end as this one did.
	 */
	if (starts && err == -EPIPE && !*answer->text) {
		*why = "its daemon ended as soon as it started; see 'softhca doctor'";
		return -ENOEXEC;
	}
	return err;
}

int shca_connect_or_spawn(const struct shca_spawn *spawn, struct shca_hello *answer,
			  const char **why)
{
	for (int i = 0; i < MAX_ATTEMPTS; i++) {
		int connection = attempt(spawn, answer, why);

		if (connection != -EPIPE)
			return connection;
	}
	*why = "its daemon keeps exiting";
	return -EPIPE;
}
