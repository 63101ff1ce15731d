// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The daemon is a grandchild. The child in between has no exit signal, so the program gets no
 * SIGCHLD and its wait() does not see it. Both borrow the caller's memory, as after vfork(): no
 * fork handler runs and no page table is copied.
 */
#include "drivers/hosted/preload/spawn.h"

#include <dlfcn.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "drivers/hosted/sys.h"

#define STACK_SIZE 65536
#define DAEMON_NAME "softhcad"

struct launch {
	char child_stack[STACK_SIZE];
	char daemon_stack[STACK_SIZE];
	char program[PATH_MAX];
	const char *fabric;
	const struct shca_identity *identity;
	int connection;
	int err;
};

static int run_daemon(void *arg)
{
	struct launch *launch = arg;
	const char *argv[] = { launch->program, launch->fabric, launch->identity->link_layer,
			       NULL };
	const char *envp[] = { NULL };

	if (launch->connection != STDIN_FILENO)
		shca_sys(dup3, launch->connection, STDIN_FILENO, 0);
	shca_sys(fcntl, STDIN_FILENO, F_SETFD, 0L);
	launch->err = (int)shca_sys(execve, launch->program, argv, envp);
	return 1;
}

static int run_child(void *arg)
{
	struct launch *launch = arg;

	shca_sys(setsid);
	if (clone(run_daemon, launch->daemon_stack + STACK_SIZE, CLONE_VM | CLONE_VFORK, arg) < 0)
		launch->err = -errno;
	/* Valgrind would answer an exit, or a kill(), with a leak report on this child. */
	return sigqueue(getpid(), SIGKILL, (union sigval){});
}

/* The daemon lies beside this library. */
static int find_program(char program[PATH_MAX])
{
	const char *slash;
	Dl_info self;
	int length;

	if (!dladdr((void *)find_program, &self))
		return -ENOENT;
	slash = strrchr(self.dli_fname, '/');
	length = snprintf(program, PATH_MAX, "%.*s" DAEMON_NAME,
			  slash ? (int)(slash + 1 - self.dli_fname) : 0, self.dli_fname);
	return length < PATH_MAX ? 0 : -ENAMETOOLONG;
}

static int start(struct launch *launch)
{
	int err = find_program(launch->program);
	pid_t child;

	if (err)
		return err;
	child = clone(run_child, launch->child_stack + STACK_SIZE, CLONE_VM | CLONE_VFORK, launch);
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

int shca_spawn_daemon(const char *fabric, const struct shca_identity *identity)
{
	long memory = shca_sys(mmap, NULL, sizeof(struct launch), PROT_READ | PROT_WRITE,
			       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0L);
	struct launch *launch = (struct launch *)memory;
	int connection;

	if (memory < 0)
		return (int)memory;
	launch->fabric = fabric;
	launch->identity = identity;
	connection = start_connected(launch);
	shca_sys(munmap, launch, sizeof(*launch));
	return connection;
}
