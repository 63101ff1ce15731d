// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The daemon is a grandchild. The child in between has no exit signal, so the program gets no
 * SIGCHLD and its wait() does not see it. Both borrow the caller's memory, as after vfork(): no
 * fork handler runs and no page table is copied.
 */
#include "drivers/hosted/spawn.h"

#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "drivers/hosted/fabric.h"
#include "drivers/hosted/message.h"
#include "drivers/hosted/sys.h"

#define STACK_SIZE 65536
/* Each attempt that fails met a daemon that was leaving, or lost a race to start one. */
#define MAX_ATTEMPTS 32

struct launch {
	char child_stack[STACK_SIZE];
	char daemon_stack[STACK_SIZE];
	char program[PATH_MAX];
	const struct shca_spawn *spawn;
	int connection;
	int err;
};

/* glibc's other name for clone(), which newer ThreadSanitizers would take for a fork(). */
int shca_clone(int (*function)(void *), void *stack, int flags, void *arg, ...) __asm__("__clone");

/* The two never return, so a sanitizer would keep its marks on their stacks for ever. */
#define UNSANITIZED __attribute__((no_sanitize("address", "thread")))

UNSANITIZED static int run_daemon(void *arg)
{
	struct launch *launch = arg;
	const char *argv[] = { launch->program, launch->spawn->fabric, launch->spawn->link_layer,
			       NULL };
	const char *envp[] = { NULL };

	if (launch->connection != STDIN_FILENO)
		shca_sys(dup3, launch->connection, STDIN_FILENO, 0);
	shca_sys(fcntl, STDIN_FILENO, F_SETFD, 0L);
	launch->err = (int)shca_sys(execve, launch->program, argv, envp);
	return 1;
}

UNSANITIZED static int run_child(void *arg)
{
	struct launch *launch = arg;

	shca_sys(setsid);
	if (shca_clone(run_daemon, launch->daemon_stack + STACK_SIZE, CLONE_VM | CLONE_VFORK, arg) <
	    0)
		launch->err = -errno;
	/* Valgrind would answer an exit, or a kill(), with a leak report on this child. */
	return sigqueue(getpid(), SIGKILL, (union sigval){});
}

static int start(struct launch *launch)
{
	int err = launch->spawn->find_daemon(launch->program);
	pid_t child;

	if (err)
		return err;
	child = shca_clone(run_child, launch->child_stack + STACK_SIZE, CLONE_VM | CLONE_VFORK,
			   launch);
	if (child < 0)
		return -errno;
	while (shca_sys(wait4, child, NULL, __WALL, NULL) == -EINTR)
		;
	return launch->err;
}

static int start_connected(struct launch *launch)
{
	int ends[2];
	int err = (int)shca_sys(socketpair, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends);

	if (err)
		return err;
	launch->connection = ends[1];
	err = start(launch);
	shca_sys_close(ends[1]);
	if (!err)
		return ends[0];
	shca_sys_close(ends[0]);
	return err;
}

/* Greeting the connection gives -EPIPE if another daemon serves the fabric already. */
static int spawn_daemon(const struct shca_spawn *spawn)
{
	long memory = shca_sys(mmap, NULL, sizeof(struct launch), PROT_READ | PROT_WRITE,
			       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0L);
	struct launch *launch = (struct launch *)memory;
	int connection;

	if (memory < 0)
		return (int)memory;
	launch->spawn = spawn;
	connection = start_connected(launch);
	shca_sys(munmap, launch, sizeof(*launch));
	return connection;
}

static int attempt(const struct shca_spawn *spawn, struct shca_hello *answer, const char **why)
{
	int connection = shca_fabric_connect(spawn->fabric, why), err;
	bool starts = connection == -ENOENT;

	if (starts) {
		connection = spawn_daemon(spawn);
		if (connection < 0) {
			snprintf(answer->text, sizeof(answer->text),
				 "cannot run " SHCA_DAEMON ": %s", strerror(-connection));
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
