// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The program is a grandchild. The child in between has no exit signal, so the caller gets no
 * SIGCHLD and its wait() does not see it. Both borrow the caller's memory, as after vfork(): no
 * fork handler runs and no page table is copied.
 */
#include "drivers/hosted/ipc/spawn.h"

#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "drivers/hosted/ipc/sys.h"

#define STACK_SIZE 65536

struct workspace {
	char child_stack[STACK_SIZE];
	char program_stack[STACK_SIZE];
	char path[PATH_MAX];
	const struct shca_launch *launch;
	int err;
};

int shca_path_beside(const char *neighbour, const char *name, char path[PATH_MAX])
{
	const char *slash = strrchr(neighbour, '/');
	int directory = slash ? (int)(slash + 1 - neighbour) : 0;

	return snprintf(path, PATH_MAX, "%.*s%s", directory, neighbour, name) < PATH_MAX ?
		       0 :
		       -ENAMETOOLONG;
}

SHCA_UNSANITIZED static void pass_as(int fd, int number)
{
	if (fd != number)
		shca_sys(dup3, fd, number, 0);
	shca_sys(fcntl, number, F_SETFD, 0L);
}

SHCA_UNSANITIZED static int run_program(void *arg)
{
	struct workspace *space = arg;
	const struct shca_launch *launch = space->launch;
	const char *argv[] = { space->path, launch->arguments[0], launch->arguments[1], NULL };
	const char *envp[] = { NULL };

	pass_as(launch->input, STDIN_FILENO);
	if (launch->errors >= 0)
		pass_as(launch->errors, STDERR_FILENO);
	else
		shca_sys(close_range, STDIN_FILENO + 1, ~0U, 0);
	space->err = (int)shca_sys(execve, space->path, argv, envp);
	return 1;
}

SHCA_UNSANITIZED static int run_child(void *arg)
{
	struct workspace *space = arg;
	char *stack = space->program_stack + STACK_SIZE;

	shca_sys(setsid);
	if (shca_clone(run_program, stack, CLONE_VM | CLONE_VFORK, arg) < 0)
		space->err = -errno;
	/* Valgrind would answer an exit, or a kill(), with a leak report on this child. */
	return sigqueue(getpid(), SIGKILL, (union sigval){});
}

static int start(struct workspace *space)
{
	int err = space->launch->find(space->launch->name, space->path);
	pid_t child;

	if (err)
		return err;
	child = shca_clone(run_child, space->child_stack + STACK_SIZE, CLONE_VM | CLONE_VFORK,
			   space);
	if (child < 0)
		return -errno;
	while (shca_sys(wait4, child, NULL, __WALL, NULL) == -EINTR)
		;
	return space->err;
}

int shca_launch(const struct shca_launch *launch)
{
	long memory = shca_sys(mmap, NULL, sizeof(struct workspace), PROT_READ | PROT_WRITE,
			       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0L);
	struct workspace *space = (struct workspace *)memory;
	int err;

	if (memory < 0)
		return (int)memory;
	space->launch = launch;
	err = start(space);
	shca_sys(munmap, space, sizeof(*space));
	return err;
}
