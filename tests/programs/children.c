// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A child has a copy of its parent's memory, as that was at its birth. It waits while the parent
 * goes on, then shows its copy, and scribbles on it.
 */
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/programs/steps.h"

enum way {
	FORK,
	CLONE,
	RAW_CLONE
};

struct birth {
	enum way way;
	struct sight sight;
	bool is_writable[BLOCKS];
	pid_t pid;
	int sockets[2];
};

static int live(void *arg)
{
	struct birth *birth = arg;
	char byte;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	close(birth->sockets[0]);
	if (read(birth->sockets[1], &byte, 1) != 1)
		_exit(1);
	show_blocks(NULL, &birth->sight);
	/* Only fork() makes sure that no other thread has left a lock behind. */
	if (birth->way == FORK) {
		use_open_files();
		assert_ok(fclose(created(fmemopen(NULL, PAGE, "w"))));
	}
	for (int i = 0; i < BLOCKS; i++)
		if (birth->is_writable[i])
			memset(pointer(birth->sight.addr[i]), BLANK_BYTE, birth->sight.length[i]);
	_exit(0);
}

static void bear_here(struct endpoint *ep, void *arg)
{
	_Alignas(max_align_t) char stack[64 * KIB];
	struct birth *birth = arg;

	assert_ok(socketpair(AF_UNIX, SOCK_STREAM, 0, birth->sockets));
	if (birth->way == FORK)
		birth->pid = fork();
	else if (birth->way == CLONE)
		birth->pid = clone(live, stack + sizeof(stack), SIGCHLD, birth);
	else
		birth->pid = syscall(SYS_clone, SIGCHLD, NULL, NULL, NULL, NULL);
	assert_return_code(birth->pid, errno);
	if (!birth->pid)
		live(birth);
	close(birth->sockets[1]);
}

static void reap_here(struct endpoint *ep, void *arg)
{
	const struct birth *birth = arg;
	const bool is_told = send(birth->sockets[0], "", 1, MSG_NOSIGNAL) == 1;
	int status;

	assert_int_equal(TEMP_FAILURE_RETRY(waitpid(birth->pid, &status, 0)), birth->pid);
	require(is_told && !status, "the child ended with status %#x", status);
	close(birth->sockets[0]);
}

bool step_reap(struct side *side)
{
	struct birth birth = { .pid = side->child.pid, .sockets[0] = side->child.socket };

	if (!birth.pid)
		return false;
	note(side, "let its child use its memory, and end");
	run_in(side, reap_here, birth);
	compare_shown("the child", side->child.blocks, true);
	side->child.pid = 0;
	return true;
}

static bool bear(struct side *side, enum way way, const char *call)
{
	struct birth birth = { .way = way, .sight = readable_blocks(side->blocks) };

	step_reap(side);
	note(side, "%s", call);
	for (int i = 0; i < BLOCKS; i++) {
		const struct block *block = &side->blocks[i];

		birth.is_writable[i] = is_plain(block);
		side->child.blocks[i] = *block;
		side->child.blocks[i].view = duplicate(&block->view, block->view.addr);
	}
	run_in(side, bear_here, birth);
	side->child.pid = birth.pid;
	side->child.socket = birth.sockets[0];
	return true;
}

bool step_fork(struct side *side)
{
	return bear(side, FORK, "fork()");
}

bool step_clone(struct side *side)
{
	return bear(side, CLONE, "clone()");
}

bool step_raw_clone(struct side *side)
{
	return bear(side, RAW_CLONE, "syscall(SYS_clone)");
}
