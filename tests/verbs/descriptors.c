// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The device's descriptors under dup, close_range, fork, exec, signals and cancellation. Under the
 * module they are the kernel's own, so this holds the hosted driver to what Linux does.
 */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/harness.h"
#include "tests/support/process.h"

#define HIGH_FD 200
#define SIGNALS 10

enum events {
	COMPLETIONS,
	ASYNC_EVENTS
};
#define TEST_BOTH_FILES(function) \
	TEST_WITH(function, COMPLETIONS), TEST_WITH(function, ASYNC_EVENTS)

/* A descriptor from which events are read, and a way to make one. */
struct source {
	struct endpoint *ep;
	enum events kind;
	int *fd;
	size_t record_size;
};

static struct source open_source(void **state)
{
	struct endpoint *ep = ep_open(.channel = true, .srq_depth = 1);

	ep_connect(ep, ep);
	if (TEST_PARAMETER(state) == COMPLETIONS)
		return (struct source){ ep, COMPLETIONS, &ep->channel->fd, 8 };
	return (struct source){ ep, ASYNC_EVENTS, &ep->context->async_fd, 16 };
}

static void raise_event(const struct source *source)
{
	if (source->kind == ASYNC_EVENTS) {
		ep_reconnect(source->ep, source->ep);
		ep_set_state(source->ep, IBV_QPS_ERR);
	} else {
		assert_ok(ibv_req_notify_cq(source->ep->cq, 0));
		perform(source->ep, IBV_WR_RDMA_WRITE);
	}
}

/* Returns 0 or an errno, and asserts nothing, since it runs in threads. */
static int take_event(const struct source *source)
{
	struct ibv_async_event event;
	struct ibv_cq *cq;
	void *owner;

	if (source->kind == ASYNC_EVENTS) {
		if (ibv_get_async_event(source->ep->context, &event))
			return errno;
		ibv_ack_async_event(&event);
		return event.element.qp == source->ep->qp ? 0 : EBADMSG;
	}
	if (ibv_get_cq_event(source->ep->channel, &cq, &owner))
		return errno;
	ibv_ack_cq_events(cq, 1);
	return cq == source->ep->cq ? 0 : EBADMSG;
}

static void expect_to_work(const struct source *source)
{
	raise_event(source);
	wait_readable(*source->fd);
	assert_ok(take_event(source));
}

/* ---- Duplicating and closing ---- */

/* Through each way to duplicate, and each way to close. */
static void move_descriptor(int *fd)
{
	int first = dup(*fd), second = fcntl(first, F_DUPFD_CLOEXEC, 0);

	assert_int_equal(dup3(second, HIGH_FD + 1, O_CLOEXEC), HIGH_FD + 1);
	assert_int_equal(dup2(HIGH_FD + 1, HIGH_FD), HIGH_FD);
	assert_ok(close(*fd));
	assert_int_equal(dup2(STDERR_FILENO, first), first);
	assert_ok(close(first));
	assert_ok(close_range(second, second, 0));
	assert_ok(close(HIGH_FD + 1));
	*fd = HIGH_FD;
}

static void a_duplicate_keeps_the_context(void **state)
{
	struct pair p = connected_pair();
	struct stat st;

	move_descriptor(&p.self->context->cmd_fd);
	assert_ok(fstat(p.self->context->cmd_fd, &st));
	assert_true(S_ISCHR(st.st_mode));
	assert_int_equal(ep_query(p.self).qp_state, IBV_QPS_RTS);
	expect_delivery(p.self, p.peer);
}

static void a_duplicate_gives_the_events(void **state)
{
	struct source source = open_source(state);

	raise_event(&source);
	set_nonblocking(*source.fd);
	move_descriptor(source.fd);
	wait_readable(*source.fd);
	assert_ok(take_event(&source));
	assert_int_equal(take_event(&source), EAGAIN);
	expect_to_work(&source);
	assert_ok(ibv_destroy_cq(
		created(ibv_create_cq(source.ep->context, 1, NULL, source.ep->channel, 0))));
}

static void close_range_can_just_mark(void **state)
{
	struct source source = open_source(state);

	assert_ok(fcntl(*source.fd, F_SETFD, 0));
	assert_ok(close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC));
	assert_int_equal(fcntl(*source.fd, F_GETFD), FD_CLOEXEC);
	expect_to_work(&source);
}

static void close_everything_and_start_again(struct endpoint *old, void *unused)
{
	struct ibv_device_attr attr;
	struct endpoint *ep;

	if (old->socket > STDERR_FILENO + 1)
		assert_ok(close_range(STDERR_FILENO + 1, old->socket - 1, 0));
	closefrom(old->socket + 1);
	assert_int_equal(ibv_query_device(old->context, &attr), EBADF);
	expect_pattern(ep_span(old, 0, KIB), 1);

	ep = ep_open(.channel = true);
	ep_connect(ep, ep);
	assert_ok(ibv_req_notify_cq(ep->cq, 0));
	transfer(ep, IBV_WR_RDMA_WRITE, ep_span(ep, 0, KIB), ep_span(ep, 4 * KIB, KIB));
	expect_cq_event(ep);
}

static void a_process_can_close_everything(void **state)
{
	struct pair p = connected_pair(.channel = true);

	expect_delivery(p.peer, p.self);
	fill(ep_span(p.peer, 0, KIB), 1);
	ep_call(p.peer, close_everything_and_start_again, NULL, 0);
	peer_kill(p.peer);
}

/* ---- Other calls ---- */

static void event_files_refuse_what_linux_refuses(void **state)
{
	struct source source = open_source(state);
	char record[16] = "";

	raise_event(&source);
	wait_readable(*source.fd);
	assert_fails(read(*source.fd, record, source.record_size - 1), EINVAL);
	assert_fails(write(*source.fd, record, source.record_size), EBADF);
	assert_fails(writev(*source.fd, &(struct iovec){ record, source.record_size }, 1), EBADF);
	assert_fails(lseek(*source.fd, 0, SEEK_SET), ESPIPE);
	assert_ptr_equal(mmap(NULL, 1, PROT_READ, MAP_SHARED, *source.fd, 0), MAP_FAILED);
	assert_int_equal(errno, ENODEV);
	assert_ok(take_event(&source));
}

static void the_device_refuses_what_linux_refuses(void **state)
{
	struct endpoint *ep = ep_open();
	const int fd = ep->context->cmd_fd;
	char text[] = "abc";

	assert_fails(read(fd, text, sizeof(text)), EINVAL);
	assert_fails(write(fd, text, sizeof(text)), EINVAL);
	assert_fails(writev(fd, &(struct iovec){ text, sizeof(text) }, 1), EINVAL);
	assert_fails(lseek(fd, 0, SEEK_SET), ESPIPE);
	assert_int_equal(ep_query(ep).qp_state, IBV_QPS_RESET);
}

static void readv_takes_an_event_for_each_part(void **state)
{
	struct source source = open_source(state);
	struct ibv_cq *cqs[2] = { NULL };
	const struct iovec parts[] = { { &cqs[0], sizeof(uint64_t) },
				       { &cqs[1], sizeof(uint64_t) } };

	raise_event(&source);
	raise_event(&source);
	assert_int_equal(readv(*source.fd, parts, COUNT_OF(parts)), sizeof(cqs));
	ibv_ack_cq_events(source.ep->cq, COUNT_OF(cqs));
	for (EACH(cq, cqs))
		assert_ptr_equal(*cq, source.ep->cq);
}

/* ---- fork and exec ---- */

static void expect_success_of(pid_t child)
{
	int status;

	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
}

static void what_a_child_closes_stays_open(void **state)
{
	struct source source = open_source(state);
	pid_t child;

	raise_event(&source);
	child = fork();
	if (!child) {
		const bool failed = close(*source.fd) || close(source.ep->context->cmd_fd);

		closefrom(STDERR_FILENO + 1);
		_exit(failed);
	}
	expect_success_of(child);
	assert_ok(take_event(&source));
	expect_to_work(&source);
}

static void a_spawned_program_inherits_nothing(void **state)
{
	struct source source = open_source(state);
	const struct ibv_context *context = source.ep->context;
	char *argv[] = { "sh", "-c", NULL, NULL };
	pid_t child;

	assert_return_code(asprintf(&argv[2], "cd /proc/$$/fd && ! [ -e %d -o -e %d -o -e %d ]",
				    context->cmd_fd, context->async_fd, source.ep->channel->fd),
			   errno);
	assert_ok(posix_spawnp(&child, argv[0], NULL, NULL, argv, environ));
	free(argv[2]);
	expect_success_of(child);
	expect_to_work(&source);
}

static void become_another_program(struct endpoint *ep, void *unused)
{
	assert_ok(execlp("sleep", "sleep", "infinity", NULL));
}

static void exec_ends_the_connections(void **state)
{
	struct endpoint *peer = ep_spawn(), *self = ep_open();
	struct ibv_qp_attr impatient = link_attr(self, peer);
	struct ibv_wc wc;

	impatient.timeout = 1;
	ep_bring_up(self, impatient, IBV_QPS_RTS);
	ep_bring_up(peer, link_attr(peer, self), IBV_QPS_RTS);
	transfer(self, IBV_WR_RDMA_WRITE, ep_span(self, 0, KIB), ep_span(peer, 0, KIB));
	peer_start(peer, become_another_program, NULL, 0);
	wait_until(({
		post(self, IBV_WR_RDMA_WRITE, ep_span(self, 0, KIB), ep_span(peer, 0, KIB));
		wc = wait_completion(self);
		wc.status;
	}));
	assert_int_equal(wc.status, IBV_WC_RETRY_EXC_ERR);
	assert_false(has_ended(peer->pid));
}

/* ---- Signals and cancellation ---- */

struct reader {
	const struct source *source;
	pthread_t thread;
	_Atomic pid_t tid;
	int result;
};

static atomic_int signals_handled;
static int descriptor_for_handler;

static void *read_event(void *arg)
{
	struct reader *reader = arg;

	reader->tid = gettid();
	reader->result = take_event(reader->source);
	return NULL;
}

static void start_reader(struct reader *reader, const struct source *source)
{
	*reader = (struct reader){ .source = source };
	assert_ok(pthread_create(&reader->thread, NULL, read_event, reader));
	wait_until(reader->tid && is_blocked_in(reader->tid, SYS_read));
}

/* A handler may use the descriptor that the interrupted call is using. */
static void on_signal(int number)
{
	const int saved = errno;

	signals_handled += !close(dup(descriptor_for_handler));
	errno = saved;
}

static void handle(int number, int flags, int fd)
{
	signals_handled = 0;
	descriptor_for_handler = fd;
	assert_ok(sigaction(
		number, &(struct sigaction){ .sa_handler = on_signal, .sa_flags = flags }, NULL));
}

static void a_wait_obeys_sa_restart(void **state)
{
	struct source source = open_source(state);
	struct reader reader;

	handle(SIGUSR1, 0, *source.fd);
	start_reader(&reader, &source);
	assert_ok(pthread_kill(reader.thread, SIGUSR1));
	assert_ok(pthread_join(reader.thread, NULL));
	assert_int_equal(reader.result, EINTR);

	handle(SIGUSR1, SA_RESTART, *source.fd);
	start_reader(&reader, &source);
	assert_ok(pthread_kill(reader.thread, SIGUSR1));
	wait_until(signals_handled);
	raise_event(&source);
	assert_ok(pthread_join(reader.thread, NULL));
	assert_ok(reader.result);
}

static void commands_are_never_interrupted(void **state)
{
	struct endpoint *ep = ep_open();

	set_interruptions(true);
	handle(SIGALRM, 0, ep->context->cmd_fd);
	wait_until((ep_renew_qp(ep), signals_handled >= SIGNALS));
	set_interruptions(false);
}

static void an_event_can_raise_sigio(void **state)
{
	struct source source = open_source(state);

	handle(SIGIO, SA_RESTART, *source.fd);
	assert_ok(fcntl(*source.fd, F_SETOWN, getpid()));
	assert_ok(fcntl(*source.fd, F_SETFL, O_ASYNC));
	raise_event(&source);
	wait_until(signals_handled);
	assert_ok(take_event(&source));
}

static void expect_cancellation(pthread_t thread)
{
	void *result;

	assert_ok(pthread_join(thread, &result));
	assert_ptr_equal(result, PTHREAD_CANCELED);
}

static void a_cancelled_wait_takes_no_event(void **state)
{
	struct source source = open_source(state);
	struct reader reader;

	start_reader(&reader, &source);
	assert_ok(pthread_cancel(reader.thread));
	expect_cancellation(reader.thread);
	expect_to_work(&source);
}

struct doomed_thread {
	const struct source *source;
	bool commands_worked;
};

static void *work_while_cancelled(void *arg)
{
	struct doomed_thread *doomed = arg;
	const struct endpoint *ep = doomed->source->ep;
	struct ibv_mr *mr;

	pthread_cancel(pthread_self());
	mr = ibv_reg_mr(ep->pd, ep->buffer, KIB, FULL_ACCESS);
	doomed->commands_worked = mr && !ibv_dereg_mr(mr);
	close(ep->context->cmd_fd);
	return NULL;
}

static void cancellation_spares_commands_and_comes_before_close(void **state)
{
	struct source source = open_source(state);
	struct doomed_thread doomed = { .source = &source };
	pthread_t thread;

	assert_ok(pthread_create(&thread, NULL, work_while_cancelled, &doomed));
	expect_cancellation(thread);
	assert_true(doomed.commands_worked);
	assert_int_equal(ep_query(source.ep).qp_state, IBV_QPS_RTS);
	expect_to_work(&source);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_duplicate_keeps_the_context),
		TEST_BOTH_FILES(a_duplicate_gives_the_events),
		TEST_BOTH_FILES(close_range_can_just_mark),
		TEST(a_process_can_close_everything),
		TEST_BOTH_FILES(event_files_refuse_what_linux_refuses),
		TEST(the_device_refuses_what_linux_refuses),
		TEST_WITH(readv_takes_an_event_for_each_part, COMPLETIONS),
		TEST_BOTH_FILES(what_a_child_closes_stays_open),
		TEST_WITH(a_spawned_program_inherits_nothing, COMPLETIONS),
		TEST(exec_ends_the_connections),
		TEST_BOTH_FILES(a_wait_obeys_sa_restart),
		TEST(commands_are_never_interrupted),
		TEST_BOTH_FILES(an_event_can_raise_sigio),
		TEST_BOTH_FILES(a_cancelled_wait_takes_no_event),
		TEST_WITH(cancellation_spares_commands_and_comes_before_close, COMPLETIONS),
	};

	return RUN_TESTS(tests);
}
