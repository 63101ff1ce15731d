// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <limits.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/verbs/tracer.h"

/* A call that nothing else has a use for brackets the traced part. */
#define MARKER SYS_getpgid
#define SYSCALL_STOP (SIGTRAP | 0x80)

/* For a tracer that single-steps, and so sees no system call. */
static volatile long is_in_traced_part;

void begin_traced_part(void)
{
	is_in_traced_part = true;
	syscall(MARKER, 0);
}

void end_traced_part(void)
{
	is_in_traced_part = false;
	syscall(MARKER, 0);
}

static void run_workload(struct endpoint *ep, void *arg)
{
	const struct workload *workload = arg;

	begin_traced_part();
	for (unsigned int i = 0; i < workload->count; i++)
		workload->step(ep, &workload->request);
	end_traced_part();
}

static int wait_for_stop(struct endpoint *peer)
{
	int status;

	assert_int_equal(waitpid(peer->pid, &status, 0), peer->pid);
	peer->dead = !WIFSTOPPED(status);
	require(!peer->dead, "peer %d ended with status %#x", peer->pid, status);
	return WSTOPSIG(status);
}

/* Lets the peer run until it enters a system call, and returns that call's number. */
static uint64_t next_call(struct endpoint *peer)
{
	struct __ptrace_syscall_info info = { 0 };
	long pending = 0;

	while (info.op != PTRACE_SYSCALL_INFO_ENTRY) {
		assert_ok(ptrace(PTRACE_SYSCALL, peer->pid, NULL, pending));
		pending = wait_for_stop(peer);
		if (pending != SYSCALL_STOP)
			continue;
		pending = 0;
		assert_true(ptrace(PTRACE_GET_SYSCALL_INFO, peer->pid, sizeof(info), &info) > 0);
	}
	return info.entry.nr;
}

void trace_peer(struct endpoint *peer, ep_function function, const void *arg, size_t size)
{
	assert_ok(ptrace(PTRACE_SEIZE, peer->pid, NULL, (long)PTRACE_O_TRACESYSGOOD));
	assert_ok(ptrace(PTRACE_INTERRUPT, peer->pid, NULL, NULL));
	wait_for_stop(peer);
	peer_start(peer, function, arg, size);
	while (next_call(peer) != MARKER)
		continue;
}

unsigned int run_to_call(struct endpoint *peer, unsigned int limit)
{
	unsigned int calls = 0;

	while (calls < limit && next_call(peer) != MARKER)
		calls++;
	return calls;
}

static bool is_copy(uint64_t call)
{
	return call == SYS_process_vm_readv || call == SYS_process_vm_writev ||
	       call == SYS_preadv || call == SYS_pwritev;
}

void run_to_copy(struct endpoint *peer)
{
	wait_until(is_copy(next_call(peer)));
}

unsigned int run_instructions(struct endpoint *peer, unsigned int limit)
{
	unsigned int steps = 0;

	for (; steps < limit && ptrace(PTRACE_PEEKDATA, peer->pid, &is_in_traced_part, NULL);
	     steps++) {
		assert_ok(ptrace(PTRACE_SINGLESTEP, peer->pid, NULL, NULL));
		assert_int_equal(wait_for_stop(peer), SIGTRAP);
	}
	return steps;
}

#ifdef __x86_64__
/* Enables the first debug register, for stores to 8 bytes. */
#define WATCH_STORES 0x90001L

static void set_debug_register(struct endpoint *peer, int number, long value)
{
	assert_ok(ptrace(PTRACE_POKEUSER, peer->pid,
			 offsetof(struct user, u_debugreg) + number * sizeof(long), value));
}

void run_past_store_and_undo(struct endpoint *peer, uint64_t addr, uint64_t less)
{
	set_debug_register(peer, 0, (long)addr);
	set_debug_register(peer, 7, WATCH_STORES);
	assert_ok(ptrace(PTRACE_CONT, peer->pid, NULL, NULL));
	assert_int_equal(wait_for_stop(peer), SIGTRAP);
	set_debug_register(peer, 7, 0);
	assert_ok(ptrace(PTRACE_POKEDATA, peer->pid, addr,
			 ptrace(PTRACE_PEEKDATA, peer->pid, addr, NULL) - less));
}
#endif

void release_peer(struct endpoint *peer)
{
	assert_ok(ptrace(PTRACE_DETACH, peer->pid, NULL, NULL));
}

unsigned int count_calls(struct endpoint *peer, struct workload workload)
{
	unsigned int calls;

	trace_peer(peer, run_workload, &workload, sizeof(workload));
	calls = run_to_call(peer, UINT_MAX);
	release_peer(peer);
	peer_join(peer, NULL, 0);
	return calls;
}

void perform_step(struct endpoint *ep, const struct request *request)
{
	assert_ok(try_post_request(ep, *request));
	expect_success(ep, request->id);
}

static void post_recv_step(struct endpoint *ep, const struct request *request)
{
	post_recv(ep, request->remote, 0);
}

static void take_recv_step(struct endpoint *ep, const struct request *request)
{
	assert_int_equal(expect_success(ep, 0).byte_len, request->remote.length);
}

unsigned int count_send_calls(struct endpoint *sender, struct endpoint *receiver, uint32_t length,
			      unsigned int count, unsigned int window)
{
	const uint32_t header = payload_offset(receiver), seed = fresh_seed();
	const struct request send = { .opcode = IBV_WR_SEND,
				      .local = ep_span(sender, 0, length),
				      .remote = ep_span(receiver, 0, header + length),
				      .srqn = receiver->info.srqn };
	unsigned int calls = 0;

	fill(send.local, seed);
	for (unsigned int done = 0; done < count; done += window) {
		const unsigned int turn = MIN(window, count - done);

		calls += count_calls(receiver, (struct workload){ post_recv_step, send, turn });
		calls += count_calls(sender, (struct workload){ perform_step, send, turn });
		calls += count_calls(receiver, (struct workload){ take_recv_step, send, turn });
	}
	expect_pattern(ep_span(receiver, header, length), seed);
	return calls;
}
