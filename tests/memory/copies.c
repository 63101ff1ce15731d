// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Traffic between threaded programs: what it costs in system calls, and what happens where the
 * cheapest call is forbidden or would reach the wrong memory.
 *
 * With "--forbid FILTER COMMAND...", it runs the command under one of its seccomp filters instead.
 */
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "tests/memory/fixture.h"
#include "tests/verbs/tracer.h"

#define ROUNDS 100
#define LIST 16
#define STRIDE 256
#define UNPOLLED 32

static void register_anew(struct endpoint *ep, void *info)
{
	/* Yama would keep a sibling out. A kernel without it refuses this. */
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	start_idle_thread();
	ep->mr = created(ibv_reg_mr(ep->pd, ep->buffer, ep->config.size, FULL_ACCESS));
	expect_moved(ep->buffer, ep->config.size, false);
	ep->info.lkey = ep->mr->lkey;
	ep->info.rkey = ep->mr->rkey;
	*(struct ep_info *)info = ep->info;
}

static struct endpoint *spawn_threaded(enum ibv_qp_type type)
{
	struct endpoint *ep = ep_spawn(.type = type, .max_sge = 2, .max_inline = 64);

	ep_dereg_buffer(ep);
	ep_call(ep, register_anew, &ep->info, sizeof(ep->info));
	return ep;
}

/* "self" is in a process of its own too, and has reached the peer once. */
static struct pair threaded_pair(void)
{
	struct pair p = { spawn_threaded(IBV_QPT_RC), spawn_threaded(IBV_QPT_RC) };

	ep_connect(p.self, p.peer);
	transfer(p.self, IBV_WR_RDMA_WRITE, ep_span(p.self, 0, 8), ep_span(p.peer, 0, 8));
	fill(ep_span(p.peer, 0, 8), BLANK);
	return p;
}

static void expect_free_sends(struct endpoint *sender, struct endpoint *receiver)
{
	static const uint32_t lengths[] = { 1, 33, 4 * KIB };

	for (EACH(length, lengths)) {
		count_send_calls(sender, receiver, *length, UNPOLLED, UNPOLLED);
		assert_int_equal(count_send_calls(sender, receiver, *length, 600, UNPOLLED), 0);
	}
}

static void sends_make_no_call(void **state)
{
	struct endpoint *sender = spawn_threaded(TEST_PARAMETER(state));
	struct endpoint *receiver = spawn_threaded(TEST_PARAMETER(state));

	ep_connect(sender, receiver);
	expect_free_sends(sender, receiver);
}

static void nor_do_datagrams_with_a_grh(void **state)
{
	struct endpoint *sender = spawn_threaded(IBV_QPT_UD),
			*receiver = spawn_threaded(IBV_QPT_UD);
	struct ibv_qp_attr attr = link_attr(sender, receiver);

	ep_connect(sender, receiver);
	attr.ah_attr.is_global = 1;
	attr.ah_attr.grh.dgid = receiver->info.gid;
	ep_address(sender, attr);
	expect_free_sends(sender, receiver);
}

static void a_transfer_is_one_call(void **state)
{
	static const uint32_t lengths[] = { 1, 8, 64 * KIB };
	struct pair p = threaded_pair();

	for (EACH(length, lengths)) {
		struct request request = { TEST_PARAMETER(state), ep_span(p.self, 0, *length),
					   .remote = ep_span(p.peer, 0, *length) };

		assert_int_equal(
			count_calls(p.self, (struct workload){ perform_step, request, ROUNDS }),
			ROUNDS);
	}
}

/* ---- Each filter forbids both calls that copy by process id, or else two harmless ones ---- */

static void install_filter(uint32_t action, uint32_t first, uint32_t second, bool through_libc)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, first, 1, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, second, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, action),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { COUNT_OF(code), code };

	assert_ok(through_libc ? prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) :
				 syscall(SYS_prctl, PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L));
	assert_ok(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0L, &program));
}

static void forbid_pid_copies(uint32_t action, bool through_libc)
{
	install_filter(action, SYS_process_vm_readv, SYS_process_vm_writev, through_libc);
}

static void kill_as_libseccomp_does(struct endpoint *ep, void *unused)
{
	forbid_pid_copies(SECCOMP_RET_KILL_PROCESS, true);
}

static void kill_unseen(struct endpoint *ep, void *unused)
{
	forbid_pid_copies(SECCOMP_RET_KILL_PROCESS, false);
}

static void refuse_unseen(struct endpoint *ep, void *unused)
{
	forbid_pid_copies(SECCOMP_RET_ERRNO | EPERM, false);
}

static void expect_transfers(struct pair p)
{
	struct span local = ep_span(p.self, 1, 10000), remote = ep_span(p.peer, 3, 10000);

	transfer(p.self, IBV_WR_RDMA_WRITE, local, remote);
	transfer(p.self, IBV_WR_RDMA_READ, local, remote);
}

static void a_filter_may_come_at_any_time(void **state)
{
	struct pair p = threaded_pair();

	ep_call(p.self, (ep_function)*state, NULL, 0);
	expect_transfers(p);
}

static void a_filter_is_found_before_the_first_copy(void **state)
{
	struct pair p = { spawn_threaded(IBV_QPT_RC), spawn_threaded(IBV_QPT_RC) };

	ep_connect(p.self, p.peer);
	ep_call(p.self, kill_unseen, NULL, 0);
	expect_transfers(p);
}

static int run_under_filter(const char *filter, char **command)
{
	if (!strcmp(filter, "others"))
		install_filter(SECCOMP_RET_KILL_PROCESS, SYS_swapon, SYS_swapoff, true);
	else
		forbid_pid_copies(SECCOMP_RET_KILL_PROCESS, true);
	execv(command[0], command);
	perror(command[0]);
	return EXIT_FAILURE;
}

/* ---- A process id that has come to mean other memory ---- */

/* Has blank pages where its predecessor had the region, until told to check them. */
static int impersonate(uintptr_t addr, int link)
{
	uint8_t *pages = mmap((void *)(addr - addr % PAGE), 2 * PAGE, READ_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
	char byte = 0;

	assert_ptr_not_equal(pages, MAP_FAILED);
	assert_int_equal(send(link, &byte, 1, 0), 1);
	assert_int_equal(recv(link, &byte, 1, 0), 1);
	expect_zeroes(pages, 2 * PAGE);
	assert_int_equal(send(link, &byte, 1, 0), 1);
	return pause();
}

static void become_impostor(struct endpoint *ep, void *addr)
{
	char address[32], link[32];

	snprintf(address, sizeof(address), "%lu", *(uint64_t *)addr);
	snprintf(link, sizeof(link), "%d", ep->socket);
	assert_ok(fcntl(ep->socket, F_SETFD, 0));
	/* So the daemon does not notice, and the grant lasts. */
	assert_ok(fcntl(ep->context->cmd_fd, F_SETFD, 0));
	execl("/proc/self/exe", "copies", "--impersonate", address, link, NULL);
	fail_msg("cannot run myself: %s", strerror(errno));
}

/* Where nothing else is in a new process, with or without a sanitizer. */
static void register_fixed_page(struct endpoint *ep, void *span)
{
	void *page = mmap((void *)(1UL << 30), PAGE, READ_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);

	*(struct span *)span = mr_span(created(ibv_reg_mr(ep->pd, page, PAGE, FULL_ACCESS)), 0, 8);
}

static void await_call(struct endpoint *ep)
{
	char byte;

	wait_readable(ep->socket);
	assert_int_equal(recv(ep->socket, &byte, 1, 0), 1);
}

static void a_successor_gets_no_write(void **state)
{
	struct pair p = threaded_pair();
	struct span local = ep_span(p.self, 0, 8), remote = {};

	ep_call(p.peer, register_fixed_page, &remote, sizeof(remote));
	remote.owner = p.peer;
	transfer(p.self, IBV_WR_RDMA_WRITE, local, remote);

	peer_start(p.peer, become_impostor, &remote.addr, sizeof(remote.addr));
	await_call(p.peer);
	post(p.self, IBV_WR_RDMA_WRITE, local, remote);
	assert_int_equal(send(p.peer->socket, "", 1, MSG_NOSIGNAL), 1);
	await_call(p.peer);
	peer_kill(p.peer);
}

/* ---- Lists. Request i writes a length of its own at i * STRIDE ---- */

static struct span slot(struct span whole, int i)
{
	return subspan(whole, GUARD_SIZE + i * STRIDE, 2 + 3 * i);
}

/* Some requests are inline, and some have two entries. "id" is the one with a bad key, or -1. */
static void post_list(struct endpoint *ep, const struct request *whole)
{
	struct ibv_send_wr list[LIST], *bad;
	struct ibv_sge sges[LIST][2];

	for (int i = 0; i < LIST; i++) {
		struct request request = {
			IBV_WR_RDMA_WRITE,
			slot(whole->local, i),
			slot(whole->remote, i),
			.id = i,
			.flags = i % 3 ? 0 : IBV_SEND_INLINE,
			.unsignaled = i % (LIST / 2) != LIST / 2 - 1,
		};

		if ((uint64_t)i == whole->id)
			request.remote.rkey = JUNK_KEY;
		list[i] = build_send_wr(ep, &request, sges[i]);
		list[i].next = i + 1 < LIST ? &list[i + 1] : NULL;
		if (i % 2) {
			sges[i][0].length = 1;
			sges[i][1] = span_sge(subspan(request.local, 1, request.local.length - 1));
			list[i].num_sge = 2;
		}
	}
	assert_ok(ibv_post_send(ep->qp, list, &bad));
}

static void post_list_call(struct endpoint *ep, void *whole)
{
	post_list(ep, whole);
}

static void list_step(struct endpoint *ep, const struct request *whole)
{
	post_list(ep, whole);
	expect_success(ep, LIST / 2 - 1);
	expect_success(ep, LIST - 1);
}

static struct request prepare_list(struct pair p, uint64_t bad)
{
	struct request whole = { .local = ep_span(p.self, 0, 0),
				 .remote = ep_span(p.peer, (int64_t)PAGE - 4 * STRIDE, 0),
				 .id = bad };

	for (int i = 0; i < LIST; i++)
		fill(slot(whole.local, i), i + 1);
	return whole;
}

static void expect_landed(const struct request *whole, int count)
{
	for (int i = 0; i < LIST; i++)
		expect_guarded(slot(whole->remote, i), i < count ? i + 1 : BLANK);
}

static void a_list_is_one_call(void **state)
{
	struct pair p = threaded_pair();
	struct request whole = prepare_list(p, -1);

	assert_int_equal(count_calls(p.self, (struct workload){ list_step, whole, ROUNDS }),
			 ROUNDS);
	expect_landed(&whole, LIST);
	expect_transfers(p);
}

static void a_list_ends_at_a_bad_key(void **state)
{
	struct pair p = threaded_pair();
	struct request whole = prepare_list(p, 10);

	ep_call(p.self, post_list_call, &whole, sizeof(whole));
	expect_success(p.self, LIST / 2 - 1);
	expect_completion(p.self, 10, IBV_WC_REM_ACCESS_ERR);
	expect_landed(&whole, 10);
}

static void protect_second_page(struct endpoint *ep, void *protection)
{
	assert_ok(mprotect(ep->buffer + PAGE, PAGE, *(int *)protection));
}

/* An adapter does not see a protection that came after the registration. */
static void a_list_passes_a_protected_page(void **state)
{
	struct pair p = threaded_pair();
	struct request whole = prepare_list(p, -1);

	ep_call(p.peer, protect_second_page, &(int){ PROT_READ }, sizeof(int));
	count_calls(p.self, (struct workload){ list_step, whole, 1 });
	expect_landed(&whole, LIST);
	ep_call(p.peer, protect_second_page, &(int){ READ_WRITE }, sizeof(int));
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST_EACH_TYPE(sends_make_no_call),
		TEST(nor_do_datagrams_with_a_grh),
		TEST_WITH(a_transfer_is_one_call, IBV_WR_RDMA_WRITE),
		TEST_WITH(a_transfer_is_one_call, IBV_WR_RDMA_READ),
		TEST_WITH(a_filter_may_come_at_any_time, kill_as_libseccomp_does),
		TEST_WITH(a_filter_may_come_at_any_time, refuse_unseen),
		TEST(a_filter_is_found_before_the_first_copy),
		TEST(a_successor_gets_no_write),
		TEST(a_list_is_one_call),
		TEST(a_list_ends_at_a_bad_key),
		TEST(a_list_passes_a_protected_page),
	};

	if (argc > 3 && !strcmp(argv[1], "--forbid"))
		return run_under_filter(argv[2], argv + 3);
	if (argc == 4 && !strcmp(argv[1], "--impersonate"))
		return impersonate(strtoul(argv[2], NULL, 10), (int)strtol(argv[3], NULL, 10));
	return RUN_TESTS(tests);
}
