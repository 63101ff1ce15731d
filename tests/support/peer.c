// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>
#include <valgrind/memcheck.h>

#include "tests/support/hosts.h"
#include "tests/support/peer.h"
#include "tests/support/wait.h"

/* Longer than the peer's own waits, which give the better message. */
#define CALL_LIMIT_MS (4 * WAIT_LIMIT_MS)

/* A call without a function tells a running one to halt, and gets no reply of its own. */
struct call {
	ep_function function;
	_Alignas(max_align_t) char arg[MAX_CALL_ARGUMENT];
};

static void serve(struct endpoint *ep)
{
	struct call call;
	ssize_t size;

	while ((size = TEMP_FAILURE_RETRY(recv(ep->socket, &call, sizeof(call), 0))) > 0) {
		if (!call.function)
			continue;
		call.function(ep, call.arg);
		assert_int_equal(send(ep->socket, &call, size, MSG_NOSIGNAL), size);
	}
}

/* Left alone, cmocka would catch a failure or a crash and go on to the next test in the peer. */
static void make_failures_fatal(void)
{
	static const int crashes[] = { SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS };

	setenv("CMOCKA_TEST_ABORT", "1", 1);
	for (EACH(crash, crashes))
		signal(*crash, SIG_DFL);
}

void peer_fork(struct endpoint *ep)
{
	pid_t parent = getpid();
	int sockets[2];
	pid_t pid;

	assert_ok(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets));
	fflush(NULL);
	pid = fork();
	assert_return_code(pid, errno);
	ep->pid = pid;
	ep->socket = sockets[!pid];
	close(sockets[!!pid]);
	if (pid)
		return;

	make_failures_fatal();
	enter_peers_host();
	assert_ok(prctl(PR_SET_PDEATHSIG, SIGKILL));
	if (getppid() == parent)
		serve(ep);
#ifdef SHCA_COVERAGE
	exit(0); /* which saves the counts */
#else
	_exit(0);
#endif
}

static void send_call(struct endpoint *ep, ep_function function, const void *arg, size_t size)
{
	struct call call = { .function = function };

	assert_in_range(size, 0, sizeof(call.arg));
	if (size)
		memcpy(call.arg, arg, size);
	VALGRIND_MAKE_MEM_DEFINED(call.arg, size); /* the argument's padding */
	require(send(ep->socket, &call, offsetof(struct call, arg) + size, MSG_NOSIGNAL) > 0,
		"peer %d has failed", ep->pid);
}

void peer_start(struct endpoint *ep, ep_function function, const void *arg, size_t size)
{
	assert_true(ep->pid && !ep->busy && !ep->stopped && !ep->dead);
	ep->busy = true;
	send_call(ep, function, arg, size);
}

void peer_join(struct endpoint *ep, void *arg, size_t size)
{
	struct call call;

	require(is_readable(ep->socket, CALL_LIMIT_MS), "peer %d does not answer", ep->pid);
	require(recv(ep->socket, &call, sizeof(call), 0) > 0, "peer %d has failed", ep->pid);
	if (size)
		memcpy(arg, call.arg, size);
	ep->busy = false;
}

void ep_call(struct endpoint *ep, ep_function function, void *arg, size_t size)
{
	if (!ep || !ep->pid) {
		function(ep, arg);
		return;
	}
	peer_start(ep, function, arg, size);
	peer_join(ep, arg, size);
}

void peer_halt(struct endpoint *ep, void *arg, size_t size)
{
	send_call(ep, NULL, NULL, 0);
	peer_join(ep, arg, size);
}

bool peer_should_halt(struct endpoint *ep)
{
	return is_readable(ep->socket, 0);
}

static void send_signal(struct endpoint *ep, int number)
{
	assert_true(ep->pid > 0 && !ep->dead);
	assert_ok(kill(ep->pid, number));
}

static int wait_status(struct endpoint *ep, int options)
{
	int status;

	assert_int_equal(TEMP_FAILURE_RETRY(waitpid(ep->pid, &status, options)), ep->pid);
	ep->stopped = WIFSTOPPED(status);
	ep->dead = !ep->stopped;
	return status;
}

void peer_await_signal(struct endpoint *ep, int number)
{
	int status = wait_status(ep, number == SIGSTOP ? WUNTRACED : 0);

	require(ep->stopped || (WIFSIGNALED(status) && WTERMSIG(status) == number),
		"peer %d ended with status %#x", ep->pid, status);
}

void peer_stop(struct endpoint *ep)
{
	send_signal(ep, SIGSTOP);
	peer_await_signal(ep, SIGSTOP);
}

void peer_continue(struct endpoint *ep)
{
	send_signal(ep, SIGCONT);
	ep->stopped = false;
}

void peer_kill(struct endpoint *ep)
{
	send_signal(ep, SIGKILL);
	peer_await_signal(ep, SIGKILL);
}

void peer_abandon_if_busy(struct endpoint *ep)
{
	if (ep->dead || !(ep->busy || ep->stopped))
		return;
	send_signal(ep, SIGKILL);
	wait_status(ep, 0);
}

void peer_finish(struct endpoint *ep, ep_function last)
{
	int status;

	if (!ep->dead) {
		ep_call(ep, last, NULL, 0);
		/* Closing would not do: peers spawned later hold copies of this descriptor. */
		assert_ok(shutdown(ep->socket, SHUT_WR));
		status = wait_status(ep, 0);
		require(status == 0, "peer %d ended with status %#x", ep->pid, status);
	}
	close(ep->socket);
}

static void *trap;

static void stop_then_allow_access(int number)
{
	raise(SIGSTOP);
	mprotect(trap, getpagesize(), PROT_READ | PROT_WRITE);
}

void *stopping_page(void)
{
	const struct sigaction action = { .sa_handler = stop_then_allow_access };

	trap = mmap(NULL, getpagesize(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	assert_ptr_not_equal(trap, MAP_FAILED);
	assert_ok(sigaction(SIGSEGV, &action, NULL));
	return trap;
}
