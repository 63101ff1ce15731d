// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A copier has no exit signal, so the program's wait() does not see it. It has no thread-local
 * storage of its own either, and so calls nothing of libc's.
 */
#include "drivers/hosted/preload/copy/copy.h"

#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "drivers/hosted/ipc/spawn.h"
#include "drivers/hosted/preload/memory/divert.h"
#include "drivers/hosted/preload/memory/sys.h"

#define STACK_SIZE 16384

/* It has a mapping of its own, which no region shares. */
struct copier {
	_Alignas(16) char stack[STACK_SIZE];
	struct copier *next;
	pid_t pid;
	long socket, open_max, result;
	struct shca_copier_request request;
};

static struct copier *copiers;

#define call(name, a, b, c) shca_kernel(SYS_##name, (long)(a), (long)(b), (long)(c), 0, 0, 0)

SHCA_UNSANITIZED static void leave_program(const struct copier *copier)
{
	call(setsid, 0, 0, 0);
	call(prctl, PR_SET_NAME, "softhca-copier", 0);
	call(dup3, copier->socket, STDIN_FILENO, 0);
	if (call(close_range, STDIN_FILENO + 1, ~0U, 0))
		for (long fd = STDIN_FILENO + 1; fd < copier->open_max; fd++)
			call(close, fd, 0, 0);
	/* The program can write to our stack, and must not escape a later filter that way. */
	call(prctl, PR_SET_SECCOMP, SECCOMP_MODE_STRICT, 0);
}

SHCA_UNSANITIZED static int serve(void *arg)
{
	struct copier *copier = arg;
	const struct shca_copier_request *request = &copier->request;

	leave_program(copier);
	while (call(read, STDIN_FILENO, request, sizeof(*request)) == sizeof(*request)) {
		if (request->reads)
			copier->result = call(write, STDIN_FILENO, request->addr, request->length);
		else
			copier->result = call(read, STDIN_FILENO, request->addr, request->length);
		if (request->reads && copier->result < 0)
			call(write, STDIN_FILENO, "", 1);
		call(write, STDIN_FILENO, &copier->result, sizeof(copier->result));
	}
	return 0;
}

/* One that has ended, or that is a parent's, leaves its stack to the next. */
static struct copier *find_room(void)
{
	struct copier *copier;

	for (copier = copiers; copier; copier = copier->next)
		if (copier->pid <= 0 ||
		    shca_sys(wait4, copier->pid, NULL, __WCLONE | WNOHANG, NULL))
			return copier;
	copier = (struct copier *)shca_sys_anonymous(0, sizeof(*copier), SHCA_PROT_RW, 0);
	if (copier) {
		copier->next = copiers;
		copiers = copier;
	}
	return copier;
}

int shca_copier_start(void)
{
	struct copier *copier = find_room();
	sigset_t all, usual;
	int ends[2], err;

	if (!copier)
		return -ENOMEM;
	copier->pid = 0;
	err = (int)shca_sys(socketpair, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends);
	if (err)
		return err;
	copier->socket = ends[1];
	copier->open_max = sysconf(_SC_OPEN_MAX);

	/* It must never run one of the program's handlers. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &usual);
	copier->pid =
		shca_clone(serve, copier->stack + STACK_SIZE, CLONE_VM | CLONE_UNTRACED, copier);
	err = copier->pid < 0 ? -errno : 0;
	pthread_sigmask(SIG_SETMASK, &usual, NULL);

	shca_sys_close(ends[1]);
	if (err)
		shca_sys_close(ends[0]);
	return err ?: ends[0];
}
