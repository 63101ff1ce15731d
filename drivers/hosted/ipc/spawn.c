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

static int say_hello(int connection, const struct shca_identity *identity, int namespace_fd,
		     struct shca_hello *answer, const char **why)
{
	static const struct shca_hello hello = { .text = SHCA_PROTOCOL };
	const struct shca_message request = {
		.code = SHCA_REQ_HELLO,
		.parts = { { (void *)&hello, sizeof(hello) },
			   { (void *)identity, identity ? sizeof(*identity) : 0 } },
		.fd = namespace_fd,
	};
	struct shca_message reply = { .parts = { { answer, sizeof(*answer) } } };
	int err;

	*answer = (struct shca_hello){};
	err = shca_message_ask(connection, &request, &reply, why);
	if (err)
		return err;
	answer->text[sizeof(answer->text) - 1] = '\0';
	*why = answer->text;
	return reply.code;
}

int shca_greet_daemon(int connection, const struct shca_identity *identity,
		      struct shca_hello *answer, const char **why)
{
	int err = say_hello(connection, identity, -1, answer, why);
	int namespace_fd;

	if (err != -ENONET)
		return err;
	namespace_fd = shca_namespace_pack();
	if (namespace_fd < 0) {
		*why = strerror(-namespace_fd);
		return namespace_fd;
	}
	err = say_hello(connection, identity, namespace_fd, answer, why);
	shca_sys_close(namespace_fd);
	return err;
}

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
	err = shca_greet_daemon(connection, spawn->identity, answer, why);
	if (!err)
		return connection;
	shca_sys_close(connection);
	/*
	 * A daemon that loses a race, or makes way, says so. Another try would end as this one did.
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
