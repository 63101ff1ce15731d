// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What only the hosted driver's descriptors have to get right; see also verbs/descriptors.c. */
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/harness.h"

#define HIGH_FD 200
#define MAX_FD 2048
#define MORE_EVENTS_THAN_A_PIPE_HOLDS 20000
#define MORE_EVENTS_THAN_A_SOCKET_HOLDS 1000

static int query(struct ibv_context *context)
{
	struct ibv_device_attr attr;

	return ibv_query_device(context, &attr);
}

static bool hangs_up(int fd)
{
	return poll(&(struct pollfd){ .fd = fd }, 1, WAIT_LIMIT_MS) == 1;
}

static void a_number_reused_unseen_is_the_programs(void **state)
{
	int fd = open("/dev/infiniband/uverbs0", O_RDWR);
	int ends[2];
	char text[4];

	assert_true(fd >= 0);
	assert_int_equal(write(fd, "abc", 4), -1);
	assert_int_equal(pipe(ends), 0);
	assert_int_equal(syscall(SYS_dup3, ends[1], fd, 0), fd);
	assert_int_equal(write(fd, "abc", 4), 4);
	assert_int_equal(read(ends[0], text, sizeof(text)), 4);
	assert_string_equal(text, "abc");
	assert_int_equal(close(fd) | close(ends[0]) | close(ends[1]), 0);
}

static void a_channels_number_reused_unseen_is_the_programs(void **state)
{
	static const char sent[] = "longer than an event";
	struct ibv_context *context = open_device();
	struct ibv_comp_channel *channel = created(ibv_create_comp_channel(context));
	char text[sizeof(sent)];
	int ends[2];

	assert_ok(pipe2(ends, O_NONBLOCK));
	assert_int_equal(syscall(SYS_dup3, ends[0], channel->fd, 0), channel->fd);
	assert_int_equal(write(ends[1], sent, sizeof(sent)), sizeof(sent));
	assert_int_equal(read(channel->fd, text, sizeof(text)), sizeof(sent));
	assert_string_equal(text, sent);
	assert_ok(close(ends[0]) | close(ends[1]));
	assert_ok(ibv_destroy_comp_channel(channel));
	assert_ok(ibv_close_device(context));
}

static void a_child_cannot_use_or_end_the_context(void **state)
{
	struct ibv_context *context = open_device();
	pid_t child = fork();
	int status;

	if (!child) {
		bool refused = query(context) == EACCES;

		close(context->cmd_fd);
		_exit(!refused || query(open_device()));
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
	assert_int_equal(query(context), 0);
	assert_int_equal(ibv_close_device(context), 0);
}

static void a_child_does_not_keep_the_context_alive(void **state)
{
	int lifeline[2], status;
	pid_t parent;

	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, lifeline), 0);
	parent = fork();
	if (!parent) {
		struct ibv_context *context = open_device();

		if (fork())
			_exit(0);
		/* The daemon closes its end of this when it destroys the context. */
		_exit(!hangs_up(context->async_fd) || write(lifeline[1], "", 1) != 1);
	}
	close(lifeline[1]);
	assert_int_equal(waitpid(parent, &status, 0), parent);
	assert_int_equal(read(lifeline[0], &status, 1), 1);
	close(lifeline[0]);
}

static void events_outgrow_the_pipe(void **state)
{
	struct pair p = connected_pair(.channel = true);

	for (int i = 0; i < MORE_EVENTS_THAN_A_PIPE_HOLDS; i++) {
		assert_ok(ibv_req_notify_cq(p.self->cq, 0));
		perform(p.self, IBV_WR_RDMA_WRITE);
	}
	for (int i = 0; i < MORE_EVENTS_THAN_A_PIPE_HOLDS; i++)
		expect_cq_event(p.self);
	assert_false(is_readable(p.self->channel->fd, 0));
}

static void async_events_outgrow_the_socket(void **state)
{
	struct endpoint *ep = ep_open(.srq_depth = 1), *other = ep_sibling(ep);

	for (int i = 0; i < MORE_EVENTS_THAN_A_SOCKET_HOLDS; i++) {
		struct endpoint *next = i % 2 ? ep : other;

		ep_bring_up(next, link_attr(next, next), IBV_QPS_INIT);
		ep_set_state(next, IBV_QPS_ERR);
		ep_set_state(next, IBV_QPS_RESET);
	}
	ep_close(other);
	for (int i = 0; i < MORE_EVENTS_THAN_A_SOCKET_HOLDS / 2; i++)
		expect_event(ep, IBV_EVENT_QP_LAST_WQE_REACHED);
	expect_no_event(ep);
}

static void exchange_and_wake(struct pair p)
{
	struct span near = ep_span(p.self, 0, 60000), far = ep_span(p.peer, 0, 60000);

	assert_ok(ibv_req_notify_cq(p.self->cq, 0));
	transfer(p.self, IBV_WR_RDMA_WRITE, near, far);
	transfer(p.self, IBV_WR_RDMA_READ, near, far);
	expect_cq_event(p.self);
}

static void traffic_needs_no_free_descriptor(void **state)
{
	struct pair p = connected_pair(.channel = true);
	struct rlimit limit, lowered;

	exchange_and_wake(p);
	/* Destroying a CQ empties the library's cache of descriptors. */
	assert_ok(ibv_destroy_cq(created(ibv_create_cq(p.self->context, 1, NULL, NULL, 0))));
	assert_ok(getrlimit(RLIMIT_NOFILE, &limit));
	lowered = (struct rlimit){ .rlim_cur = dup(p.peer->socket), .rlim_max = limit.rlim_max };
	assert_ok(close((int)lowered.rlim_cur));
	assert_ok(setrlimit(RLIMIT_NOFILE, &lowered));
	exchange_and_wake(p);
	assert_ok(setrlimit(RLIMIT_NOFILE, &limit));
}

static void the_librarys_numbers_can_be_taken_over(void **state)
{
	struct pair p = connected_pair(.channel = true);
	int file = memfd_create("the program's", 0);
	int taken[MAX_FD], count = 0;
	struct stat st;

	exchange_and_wake(p);
	for (int fd = HIGH_FD; fd < MAX_FD; fd++)
		if (fcntl(fd, F_GETFD) >= 0)
			taken[count++] = dup2(file, fd);
	assert_int_not_equal(count, 0);
	exchange_and_wake(p);
	ep_close_all();

	assert_ok(fstat(file, &st));
	assert_int_equal(st.st_size, 0);
	while (count)
		assert_ok(close(taken[--count]));
	assert_ok(close(file));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_number_reused_unseen_is_the_programs),
		TEST(a_channels_number_reused_unseen_is_the_programs),
		TEST(a_child_cannot_use_or_end_the_context),
		TEST(a_child_does_not_keep_the_context_alive),
		TEST(events_outgrow_the_pipe),
		TEST(async_events_outgrow_the_socket),
		TEST(traffic_needs_no_free_descriptor),
		TEST(the_librarys_numbers_can_be_taken_over),
	};

	return RUN_TESTS(tests);
}
