// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The module's explanations: the hosted driver's lines, and none of another user's numbers. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/explain/transcript.h"
#include "tests/module/identity.h"

#define LOG_SIZE 128

static void strangers_get_only_the_kind_of_cause(void **state)
{
	struct endpoint *a = spawn_as(USER), *b = spawn_as(OTHER_USER);
	struct ibv_qp_attr attr = link_attr(a, b);

	ep_connect(a, b);
	perform_expecting(a, IBV_WC_REM_ACCESS_ERR, IBV_WR_RDMA_READ, ep_span(a, 0, 8),
			  ep_span(b, -1, 8));
	expect_line(
		a,
		"QP *: RDMA_READ of 8 bytes from QP %u failed with IBV_WC_REM_ACCESS_ERR: the access is outside the region",
		b->info.qpn);
	expect_line(
		b,
		"QP %u: incoming RDMA_READ from QP %u was refused with IBV_EVENT_QP_ACCESS_ERR: the access is outside the region",
		b->info.qpn, a->info.qpn);

	ep_reconnect(a, b);
	post_recv(b, ep_span(b, 0, 4), 0);
	perform_expecting(a, IBV_WC_REM_INV_REQ_ERR, IBV_WR_SEND, ep_span(a, 0, 8));
	expect_line(a, "*: the receive is too short");

	ep_reconnect(a, b);
	ep_set_state(a, IBV_QPS_RESET);
	attr.sq_psn = attr.timeout = 1;
	ep_bring_up(a, attr, IBV_QPS_RTS);
	perform_expecting(a, IBV_WC_RETRY_EXC_ERR, IBV_WR_SEND);
	expect_line(a, "* was dropped: the PSNs differ");
	expect_line(a, "* retries: the PSNs differ");

	ep_reconnect(a, b);
	perform_expecting(a, IBV_WC_LOC_PROT_ERR, IBV_WR_SEND, ep_span(a, -1, 8));
	expect_line(a, "* start 1 bytes before lkey 0x%x, *", a->info.lkey);
}

static bool next_record_has(int kernel_log, const char *text)
{
	char record[1024] = "";

	return read(kernel_log, record, sizeof(record) - 1) > 0 && strstr(record, text);
}

/* Anyone may be able to read that log, so it has no numbers even between equals. */
static void a_sleepers_line_goes_to_the_kernel_log(void **state)
{
	int kernel_log = open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	struct pair pair = connected_pair(.type = IBV_QPT_UD);
	char line[256];

	assert_return_code(lseek(kernel_log, 0, SEEK_END), errno);
	snprintf(line, sizeof(line),
		 "softhca[%d]: QP %u: incoming SEND from QP %u was dropped: the Q_Keys differ\n",
		 pair.peer->pid, pair.peer->info.qpn, pair.self->info.qpn);
	perform(pair.self, IBV_WR_SEND, .qkey = 1);
	expect_line(NULL, "* the Q_Keys differ (*)");
	wait_until(next_record_has(kernel_log, line));
	expect_line(pair.peer, "* the Q_Keys differ (*)");
	close(kernel_log);
}

static void lines_that_find_no_room_are_counted(void **state)
{
	struct pair pair = connected_pair(.type = IBV_QPT_UD);

	for (uint32_t qkey = 1; qkey <= LOG_SIZE + 3; qkey++) {
		perform(pair.self, IBV_WR_SEND, .qkey = qkey);
		expect_line(NULL, "*(the datagram has 0x%x)", qkey);
	}
	for (uint32_t qkey = 1; qkey <= LOG_SIZE; qkey++)
		expect_line(pair.peer, "*(the datagram has 0x%x)", qkey);
	expect_line(pair.peer, "3 more explanations were lost *");
}

static void register_too_much(struct endpoint *ep, void *unused)
{
	const size_t size = 128UL * MIB;
	void *memory = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	assert_refused(ibv_reg_mr(ep->pd, memory, size, 0), ENOMEM);
}

static void the_limit_on_pinning_is_named(void **state)
{
	struct endpoint *ep = spawn_as(USER);

	ep_call(ep, register_too_much, NULL, 0);
	expect_line(
		ep,
		"ibv_reg_mr failed with ENOMEM: it needs 134217728 bytes of pages, 65536 are pinned already, and RLIMIT_MEMLOCK is 67108864");
}

static void make_mistakes(void)
{
	struct endpoint *ep = ep_open(.type = IBV_QPT_UD);

	ep_connect(ep, ep);
	assert_int_equal(ibv_destroy_cq(ep->cq), EBUSY);
	perform(ep, IBV_WR_SEND, .qkey = 1);
}

static size_t count_lines_with(const char *variables)
{
	char command[256], line[1024];
	size_t count = 0;
	FILE *output;

	snprintf(command, sizeof(command), "SOFTHCA_LOG= %s /proc/%d/exe mistakes 2>&1", variables,
		 getpid());
	output = created(popen(command, "r"));
	for (; fgets(line, sizeof(line), output); count++)
		assert_memory_equal(line, "softhca: ", strlen("softhca: "));
	assert_ok(pclose(output));
	return count;
}

static void the_variable_turns_it_on(void **state)
{
	assert_int_equal(count_lines_with(""), 0);
	assert_int_equal(count_lines_with("SOFTHCA_EXPLAIN=1"), 2);
}

int main(int argc, char **argv)
{
	/* First, while the kernel's log is not rate-limited. */
	const struct CMUnitTest module[] = {
		LINE_TEST(a_sleepers_line_goes_to_the_kernel_log),
		LINE_TEST(strangers_get_only_the_kind_of_cause),
		LINE_TEST(lines_that_find_no_room_are_counted),
		LINE_TEST(the_limit_on_pinning_is_named),
		LINE_TEST(the_variable_turns_it_on),
	};
	int failed;

	if (argc > 1) {
		make_mistakes();
		return 0;
	}
	start_transcript(argv);
	failed = RUN_TESTS(module);
	failed |= run_refusal_tests();
	return run_failure_tests() | failed;
}
