// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Accepts connections, and decides when the daemon ends. */
#include "drivers/hosted/daemon/server/server.h"

#include <signal.h>
#include <sys/socket.h>

#include "drivers/hosted/ipc/fabric.h"
#include "drivers/hosted/ipc/sys.h"

/* Bridges the gap while a shell that went into the sysfs tree runs its last command. */
#define IDLE_US 100000

enum {
	ON_CONNECTION,
	ON_IDLE,
	ON_SIGTERM,
	ON_SIGINT,
	EVENTS
};

struct server {
	struct shca_clients clients;
	struct event *events[EVENTS];
	/* Given up for a moment to tell a client that the descriptors have run out. */
	int spare;
};

static void on_empty(struct shca_clients *clients)
{
	struct server *server = container_of(clients, struct server, clients);

	if (!clients->daemon->foreground)
		evtimer_add(server->events[ON_IDLE], (&(struct timeval){ .tv_usec = IDLE_US }));
}

static void admit(struct server *server, int connection)
{
	pid_t pid;
	int err = shca_fabric_check_peer(connection, &pid);

	if (!err)
		err = shca_client_create(&server->clients, connection, pid);
	if (!err) {
		evtimer_del(server->events[ON_IDLE]);
		return;
	}
	shca_client_refuse(connection, err,
			   err == -EPERM ? "it belongs to another user" : strerror(-err));
}

static void on_connection(evutil_socket_t listener, short what, void *arg)
{
	struct server *server = arg;
	int connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

	if (connection >= 0) {
		admit(server, connection);
	} else if (errno == EMFILE || errno == ENFILE) {
		shca_sys_close(server->spare);
		shca_client_refuse(accept4(listener, NULL, NULL, SOCK_CLOEXEC), -ENFILE,
				   "its daemon has run out of file descriptors");
		server->spare = fcntl(listener, F_DUPFD_CLOEXEC, 0);
	}
}

static void on_end(evutil_socket_t fd, short what, void *base)
{
	event_base_loopbreak(base);
}

static void on_signal(evutil_socket_t number, short what, void *base)
{
	shca_daemon_log("ends on signal %d", number);
	event_base_loopbreak(base);
}

static void on_libevent_message(int severity, const char *message)
{
	shca_daemon_log("libevent: %s", message);
}

static int watch(struct server *server, struct event_base *base, int listener)
{
	struct event **events = server->events;

	event_set_log_callback(on_libevent_message);
	events[ON_CONNECTION] =
		event_new(base, listener, EV_READ | EV_PERSIST, on_connection, server);
	events[ON_IDLE] = evtimer_new(base, on_end, base);
	events[ON_SIGTERM] = evsignal_new(base, SIGTERM, on_signal, base);
	events[ON_SIGINT] = evsignal_new(base, SIGINT, on_signal, base);
	for (int i = 0; i < EVENTS; i++)
		if (!events[i] || (i != ON_IDLE && event_add(events[i], NULL)))
			return -ENOMEM;
	return 0;
}

static void mask_signals(int how)
{
	sigset_t ending;

	sigemptyset(&ending);
	sigaddset(&ending, SIGTERM);
	sigaddset(&ending, SIGINT);
	sigprocmask(how, &ending, NULL);
}

void shca_server_hold_signals(void)
{
	mask_signals(SIG_BLOCK);
}

int shca_server_run(struct shca_daemon *daemon, int listener, int first)
{
	struct server server = { .spare = fcntl(listener, F_DUPFD_CLOEXEC, 0) };
	int err = watch(&server, daemon->base, listener);

	if (!err) {
		shca_clients_init(&server.clients, daemon, on_empty);
		on_empty(&server.clients);
		if (daemon->foreground)
			dprintf(STDOUT_FILENO, "softhca: the fabric is ready\n");
		else
			admit(&server, first);
		mask_signals(SIG_UNBLOCK);
		shca_daemon_loop(daemon);
		mask_signals(SIG_BLOCK);
		shca_clients_uninit(&server.clients);
	}
	for (int i = 0; i < EVENTS; i++)
		if (server.events[i])
			event_free(server.events[i]);
	shca_sys_close(server.spare);
	return err;
}
