// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * softhca-standby FABRIC
 *
 * drivers/hosted/ipc/spawn.h says what it is for. Its standard input is the listening socket.
 */
#include "drivers/hosted/ipc/spawn.h"

#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "drivers/hosted/ipc/fabric.h"
#include "drivers/hosted/ipc/message.h"
#include "drivers/hosted/ipc/sys.h"

#define LISTENER SHCA_FIRST_INPUT
/* In an event's data, above the descriptor. */
#define IS_PROCESS (1ULL << 32)

static const char *own_path, *fabric;
static int poller;
/* Connections and processes. */
static unsigned int watched;

static int find_beside(const char *name, char path[PATH_MAX])
{
	return shca_path_beside(own_path, name, path);
}

static void watch(int fd, uint64_t kind)
{
	struct epoll_event event = { .events = EPOLLIN, .data.u64 = kind | (unsigned int)fd };

	if (fd >= 0 && !epoll_ctl(poller, EPOLL_CTL_ADD, fd, &event))
		watched++;
	else
		shca_sys_close(fd);
}

/* Closing would not do, since a daemon may have the connection too. */
static void forget(int fd)
{
	epoll_ctl(poller, EPOLL_CTL_DEL, fd, NULL);
	close(fd);
	watched--;
}

static int admit(void)
{
	int connection = accept4(LISTENER, NULL, NULL, SOCK_CLOEXEC);
	pid_t pid;

	if (connection < 0)
		return -errno;
	if (shca_fabric_check_peer(connection, &pid))
		return close(connection);
	watch(shca_fabric_watch_peer(connection), IS_PROCESS);
	watch(connection, 0);
	return 0;
}

static void start_daemon(int connection, const char *link_layer, int errors)
{
	const struct shca_launch launch = {
		find_beside, SHCA_DAEMON, { fabric, link_layer }, connection, errors
	};
	struct shca_hello answer = {};
	const struct shca_message refusal =
		shca_message_of(shca_launch(&launch), &answer, sizeof(answer));

	if (!refusal.code)
		return;
	shca_explain_no_daemon(refusal.code, &answer);
	shca_message_send(connection, &refusal);
}

static void serve(int connection)
{
	char link_layer[sizeof(((struct shca_identity *)0)->link_layer)] = "";
	struct shca_message request = { .parts = { { link_layer, sizeof(link_layer) - 1 } } };
	ssize_t length = shca_message_receive(connection, &request);

	if (length >= 0 && !shca_message_send(connection, &(struct shca_message){ .fd = -1 }) &&
	    length)
		start_daemon(connection, link_layer, request.fd);
	shca_sys_close(request.fd);
}

/* Those who find no standby start the daemon themselves, so any trouble simply ends it. */
static int stand_by(int argc, char **argv)
{
	struct epoll_event event = { .events = EPOLLIN, .data.u64 = LISTENER };
	struct stat input;

	if (argc != 2 || fstat(STDIN_FILENO, &input) || !S_ISSOCK(input.st_mode)) {
		fputs(SHCA_STANDBY " starts by itself when needed: see 'softhca --help'\n", stderr);
		return EXIT_FAILURE;
	}
	own_path = argv[0];
	fabric = argv[1];
	if (shca_disown_starter() || fcntl(LISTENER, F_SETFD, FD_CLOEXEC))
		return EXIT_FAILURE;
	poller = epoll_create1(EPOLL_CLOEXEC);
	if (epoll_ctl(poller, EPOLL_CTL_ADD, LISTENER, &event) || admit())
		return EXIT_FAILURE;

	while (watched) {
		if (epoll_wait(poller, &event, 1, -1) < 0) {
			if (errno != EINTR)
				return EXIT_FAILURE;
		} else if (event.data.u64 == LISTENER) {
			if (admit())
				return EXIT_FAILURE;
		} else {
			if (!(event.data.u64 & IS_PROCESS))
				serve((int)event.data.u64);
			forget((int)event.data.u64);
		}
	}
	return EXIT_SUCCESS;
}

/* It allocates nothing, and a sanitizer's leak check would hang with no descriptor to spare. */
int main(int argc, char **argv)
{
	_exit(stand_by(argc, argv));
}
