// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The hosted driver's descriptors behave as the kernel's do, and outlive the daemon safely. */
#include <errno.h>
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <poll.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#define TIMEOUT_MS 60000
#define HIGH_FD 200
#define REGION_SIZE (1 << 20)

static struct ibv_context *open_device(void)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *context;

	assert_true(devices && devices[0]);
	context = ibv_open_device(devices[0]);
	assert_non_null(context);
	ibv_free_device_list(devices);
	return context;
}

static int query(struct ibv_context *context)
{
	struct ibv_device_attr attr;

	return ibv_query_device(context, &attr);
}

static void wait_for(int fd, short events)
{
	assert_int_equal(poll(&(struct pollfd){ .fd = fd, .events = events }, 1, TIMEOUT_MS), 1);
}

static void duplicates_keep_the_context(void **state)
{
	struct ibv_context *context = open_device();
	int first = dup(context->cmd_fd);
	int second = fcntl(first, F_DUPFD_CLOEXEC, 0);
	struct stat st;

	assert_int_equal(dup2(second, HIGH_FD), HIGH_FD);
	assert_int_equal(close(context->cmd_fd), 0);
	assert_int_equal(close(first), 0);
	assert_int_equal(close_range(second, second, 0), 0);
	context->cmd_fd = HIGH_FD;
	assert_int_equal(query(context), 0);
	assert_int_equal(fstat(HIGH_FD, &st), 0);
	assert_true(S_ISCHR(st.st_mode));
	assert_int_equal(ibv_close_device(context), 0);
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
		/* The daemon closes its end of this pipe when it destroys the context. */
		wait_for(context->async_fd, POLLHUP);
		_exit(write(lifeline[1], "", 1) != 1);
	}
	close(lifeline[1]);
	assert_int_equal(waitpid(parent, &status, 0), parent);
	assert_int_equal(read(lifeline[0], &status, 1), 1);
	close(lifeline[0]);
}

static void kill_daemon(struct ibv_context *context)
{
	socklen_t size = sizeof(struct ucred);
	struct ucred daemon;

	assert_int_equal(getsockopt(context->cmd_fd, SOL_SOCKET, SO_PEERCRED, &daemon, &size), 0);
	assert_true(daemon.pid > 0 && daemon.pid != getpid());
	assert_int_equal(kill(daemon.pid, SIGKILL), 0);
	wait_for(context->cmd_fd, POLLHUP);
}

static void the_daemons_death_is_fatal_once(void **state)
{
	char *memory =
		mmap(NULL, REGION_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct ibv_context *context = open_device();
	struct ibv_mr *mr =
		ibv_reg_mr(ibv_alloc_pd(context), memory, REGION_SIZE, IBV_ACCESS_LOCAL_WRITE);
	struct ibv_async_event event;

	assert_non_null(mr);
	memset(memory, 'x', REGION_SIZE);
	kill_daemon(context);

	assert_int_equal(ibv_get_async_event(context, &event), 0);
	assert_int_equal(event.event_type, IBV_EVENT_DEVICE_FATAL);
	assert_int_equal(ibv_get_async_event(context, &event), -1);
	assert_int_equal(errno, EIO);
	assert_int_equal(ibv_dereg_mr(mr), EIO);
	assert_int_equal(ibv_close_device(context), 0);
	for (size_t i = 0; i < REGION_SIZE; i++)
		assert_int_equal(memory[i], 'x');

	context = open_device();
	assert_int_equal(query(context), 0);
	assert_int_equal(ibv_close_device(context), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(duplicates_keep_the_context),
		cmocka_unit_test(a_number_reused_unseen_is_the_programs),
		cmocka_unit_test(a_child_cannot_use_or_end_the_context),
		cmocka_unit_test(a_child_does_not_keep_the_context_alive),
		cmocka_unit_test(the_daemons_death_is_fatal_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
