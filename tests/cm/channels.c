// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* An event channel's descriptor: readiness, blocking, threads, migration and closing. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/cm/fixture.h"

#define READERS 4
#define MANY_EVENTS 1000

/* A thread that waits for one event. */
struct reader {
	pthread_t thread;
	struct rdma_cm_event *event;
	_Atomic pid_t tid;
	int error;
};

static atomic_int signals_handled;

static struct rdma_cm_id *cause_event(void)
{
	union address to = address_of("127.0.0.1", 7471);
	struct rdma_cm_id *id = new_id(RDMA_PS_TCP);

	assert_ok(rdma_resolve_addr(id, NULL, &to.any, RESOLVE_MS));
	return id;
}

static void *read_one(void *arg)
{
	struct reader *reader = arg;

	reader->tid = gettid();
	reader->error = rdma_get_cm_event(side.channel, &reader->event) ? errno : 0;
	return NULL;
}

static bool is_blocked(const struct reader *reader)
{
	return is_blocked_in(reader->tid, SYS_recvfrom);
}

static void start_reader(struct reader *reader)
{
	own_channel();
	reader->tid = 0;
	assert_ok(pthread_create(&reader->thread, NULL, read_one, reader));
	wait_until(reader->tid && is_blocked(reader));
}

static void readable_exactly_while_events_wait(uintptr_t unused)
{
	struct rdma_cm_id *first, *second;

	expect_silence();
	first = cause_event();
	second = cause_event();
	assert_true(is_readable(side.channel->fd, 0));
	assert_ptr_equal(expect(HERE, RDMA_CM_EVENT_ADDR_RESOLVED).id, first);
	assert_true(is_readable(side.channel->fd, 0));
	assert_ptr_equal(expect(HERE, RDMA_CM_EVENT_ADDR_RESOLVED).id, second);
	expect_silence();
}

static void epoll_sees_each_event_and_no_command(uintptr_t trigger)
{
	struct epoll_event watch = { .events = EPOLLIN | trigger };
	int epoll = epoll_create1(0);

	assert_ok(epoll_ctl(epoll, EPOLL_CTL_ADD, own_channel()->fd, &watch));
	listen_on(HERE, "127.0.0.1", OPTIONS());
	assert_int_equal(epoll_wait(epoll, &watch, 1, 0), 0);
	for (int i = 0; i < 2; i++) {
		cause_event();
		assert_int_equal(epoll_wait(epoll, &watch, 1, 0), 1);
		assert_int_equal(epoll_wait(epoll, &watch, 1, 0), trigger != EPOLLET);
	}
}

static void blocking_follows_the_flag(uintptr_t unused)
{
	int flags = fcntl(own_channel()->fd, F_GETFL);
	struct rdma_cm_event *event;

	set_nonblocking(side.channel->fd);
	assert_fails(rdma_get_cm_event(side.channel, &event), EAGAIN);
	cause_event();
	expect(HERE, RDMA_CM_EVENT_ADDR_RESOLVED);
	assert_fails(rdma_get_cm_event(side.channel, &event), EAGAIN);

	assert_ok(fcntl(side.channel->fd, F_SETFL, flags));
	set_interruptions(true);
	assert_fails(rdma_get_cm_event(side.channel, &event), EINTR);
	set_interruptions(false);
}

static void count_signal(int number)
{
	signals_handled++;
}

static void wait_restarts_after_a_signal(uintptr_t unused)
{
	const struct sigaction action = { .sa_handler = count_signal, .sa_flags = SA_RESTART };
	struct reader reader;

	assert_ok(sigaction(SIGUSR1, &action, NULL));
	start_reader(&reader);
	assert_ok(pthread_kill(reader.thread, SIGUSR1));
	wait_until(signals_handled);
	cause_event();
	assert_ok(pthread_join(reader.thread, NULL));
	assert_ok(reader.error);
}

static void wait_can_be_cancelled(uintptr_t unused)
{
	struct reader reader;
	void *result;

	start_reader(&reader);
	assert_ok(pthread_cancel(reader.thread));
	assert_ok(pthread_join(reader.thread, &result));
	assert_ptr_equal(result, PTHREAD_CANCELED);
	cause_event();
	expect(HERE, RDMA_CM_EVENT_ADDR_RESOLVED);
}

static void waiting_threads_get_one_event_each(uintptr_t unused)
{
	struct reader readers[READERS];

	for (EACH(reader, readers))
		start_reader(reader);
	for (EACH(reader, readers))
		cause_event();
	for (EACH(reader, readers)) {
		assert_ok(pthread_join(reader->thread, NULL));
		assert_ok(reader->error);
		for (struct reader *earlier = readers; earlier < reader; earlier++)
			assert_ptr_not_equal(earlier->event->id, reader->event->id);
	}
	expect_silence();
}

/* rping closes its channel under such a thread, which would end the program if it woke. */
static void closing_leaves_a_waiter_asleep(uintptr_t unused)
{
	struct reader reader;

	start_reader(&reader);
	rdma_destroy_event_channel(side.channel);
	side.channel = NULL;
	cause_event();
	assert_true(is_blocked(&reader));
	assert_ok(pthread_cancel(reader.thread));
	assert_ok(pthread_join(reader.thread, NULL));
}

static void *close_channel(void *arg)
{
	struct reader *closer = arg;

	closer->tid = gettid();
	closer->error = close(side.channel->fd);
	return NULL;
}

/* The daemon is stopped, so that the reader comes in the middle of the close. */
static void closing_leaves_a_newcomer_asleep(uintptr_t unused)
{
	struct reader closer = {}, reader;
	pid_t daemon;

	own_channel();
	daemon = daemon_pid();
	assert_ok(kill(daemon, SIGSTOP));
	assert_ok(pthread_create(&closer.thread, NULL, close_channel, &closer));
	wait_until(closer.tid && is_blocked_in(closer.tid, SYS_ppoll));
	start_reader(&reader);
	assert_ok(kill(daemon, SIGCONT));
	assert_ok(pthread_join(closer.thread, NULL));
	assert_ok(closer.error);
	assert_true(is_blocked(&reader));
	assert_ok(pthread_cancel(reader.thread));
	assert_ok(pthread_join(reader.thread, NULL));
	free(side.channel);
	side.channel = NULL;
}

static void events_keep_their_order(uintptr_t unused)
{
	static struct rdma_cm_id *ids[MANY_EVENTS];

	for (int i = 0; i < MANY_EVENTS; i++)
		ids[i] = cause_event();
	for (int i = 0; i < MANY_EVENTS; i++)
		assert_ptr_equal(expect(HERE, RDMA_CM_EVENT_ADDR_RESOLVED).id, ids[i]);
	expect_silence();
}

static void destroy_drops_unread_events(uintptr_t unused)
{
	struct rdma_cm_id *first = cause_event(), *second = cause_event();

	assert_ok(rdma_destroy_id(first));
	assert_ptr_equal(expect(HERE, RDMA_CM_EVENT_ADDR_RESOLVED).id, second);
	assert_ok(rdma_resolve_route(second, RESOLVE_MS));
	assert_ok(rdma_destroy_id(second));
	expect_silence();
}

static void *acknowledge_once_destroyed(void *event)
{
	/* The unread event goes with the id, and only then does the destroyer start to wait. */
	wait_until(!is_readable(side.channel->fd, 0));
	side.id = NULL;
	assert_ok(rdma_ack_cm_event(event));
	return NULL;
}

static void destroy_waits_for_events_that_were_read(uintptr_t unused)
{
	struct rdma_cm_id *id = side.id = cause_event();
	struct rdma_cm_event *event;
	pthread_t thread;

	assert_ok(rdma_get_cm_event(side.channel, &event));
	assert_ok(rdma_resolve_route(id, RESOLVE_MS));
	assert_ok(pthread_create(&thread, NULL, acknowledge_once_destroyed, event));
	assert_ok(rdma_destroy_id(id));
	assert_null(side.id);
	assert_ok(pthread_join(thread, NULL));
}

static void migration_takes_unread_events_along(uintptr_t unused)
{
	struct rdma_cm_id *moved = cause_event(), *left = cause_event();
	struct rdma_event_channel *other = created(rdma_create_event_channel());

	assert_ok(rdma_migrate_id(moved, other));
	assert_ptr_equal(expect(HERE, RDMA_CM_EVENT_ADDR_RESOLVED).id, left);
	expect_silence();
	rdma_destroy_event_channel(side.channel);
	assert_ptr_equal(expect_on(other, RDMA_CM_EVENT_ADDR_RESOLVED).id, moved);
	assert_ok(rdma_resolve_route(moved, RESOLVE_MS));
	expect_on(other, RDMA_CM_EVENT_ROUTE_RESOLVED);
	assert_ok(rdma_destroy_id(moved));
}

static void listener_migrates_with_its_requests(uintptr_t unused)
{
	struct endpoint *client = spawn_peer();
	struct rdma_event_channel *old = own_channel();

	connect_to(client, listen_on(HERE, "127.0.0.1", OPTIONS()), OPTIONS());
	side.channel = created(rdma_create_event_channel());
	assert_ok(rdma_migrate_id(side.listener, side.channel));
	assert_false(is_readable(old->fd, 0));
	rdma_destroy_event_channel(old);
	expect(HERE, RDMA_CM_EVENT_CONNECT_REQUEST);
	accept_request(HERE, OPTIONS());
	expect(client, RDMA_CM_EVENT_ESTABLISHED);
	expect(HERE, RDMA_CM_EVENT_ESTABLISHED);
	check_transfer(client, HERE);
}

static void last_close_destroys_the_ids(uintptr_t unused)
{
	union address address = listen_on(HERE, "127.0.0.1", OPTIONS());
	int copy = dup(side.channel->fd);

	rdma_destroy_event_channel(side.channel);
	side.channel = NULL;
	assert_fails(rdma_bind_addr(new_id(RDMA_PS_TCP), &address.any), EADDRNOTAVAIL);
	assert_ok(close(copy));
	assert_ok(rdma_bind_addr(new_id(RDMA_PS_TCP), &address.any));
}

static void forked_child_needs_its_own_channel(uintptr_t unused)
{
	struct rdma_cm_id *id;
	int status;

	cause_event();
	if (!fork()) {
		assert_fails(rdma_create_id(side.channel, &id, NULL, RDMA_PS_TCP), EACCES);
		rdma_destroy_event_channel(side.channel);
		side.channel = NULL;
		listen_on(HERE, "127.0.0.1", OPTIONS());
		_exit(0);
	}
	assert_return_code(wait(&status), errno);
	assert_ok(status);
	expect(HERE, RDMA_CM_EVENT_ADDR_RESOLVED);
}

static void descriptor_is_a_character_device(uintptr_t unused)
{
	struct stat by_name, by_descriptor;

	assert_ok(fstat(own_channel()->fd, &by_descriptor));
	assert_ok(stat("/dev/infiniband/rdma_cm", &by_name));
	assert_true(S_ISCHR(by_name.st_mode));
	assert_int_equal(by_name.st_rdev, by_descriptor.st_rdev);
	assert_int_equal(fcntl(side.channel->fd, F_GETFD), FD_CLOEXEC);
}

static void full_descriptor_table_leaks_no_channel(uintptr_t unused)
{
	pid_t daemon = daemon_pid();
	unsigned int before = count_descriptors(daemon);
	int lowest_free = dup(STDERR_FILENO);
	struct rlimit limit, tight;

	close(lowest_free);
	assert_ok(getrlimit(RLIMIT_NOFILE, &limit));
	tight = (struct rlimit){ lowest_free, limit.rlim_max };
	assert_ok(setrlimit(RLIMIT_NOFILE, &tight));
	for (int i = 0; i < 100; i++)
		assert_refused(rdma_create_event_channel(), EMFILE);
	assert_ok(setrlimit(RLIMIT_NOFILE, &limit));
	wait_until(count_descriptors(daemon) <= before);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		CM_TEST(readable_exactly_while_events_wait),
		CM_TEST_WITH(epoll_sees_each_event_and_no_command, 0),
		CM_TEST_WITH(epoll_sees_each_event_and_no_command, EPOLLET),
		CM_TEST(blocking_follows_the_flag),
		CM_TEST(wait_restarts_after_a_signal),
		CM_TEST(wait_can_be_cancelled),
		CM_TEST(waiting_threads_get_one_event_each),
		CM_TEST(closing_leaves_a_waiter_asleep),
		CM_TEST(closing_leaves_a_newcomer_asleep),
		CM_TEST(events_keep_their_order),
		CM_TEST(destroy_drops_unread_events),
		CM_TEST(destroy_waits_for_events_that_were_read),
		CM_TEST(migration_takes_unread_events_along),
		CM_TEST(listener_migrates_with_its_requests),
		CM_TEST(last_close_destroys_the_ids),
		CM_TEST(forked_child_needs_its_own_channel),
		CM_TEST(descriptor_is_a_character_device),
		CM_TEST(full_descriptor_table_leaks_no_channel),
	};

	return RUN_TESTS(tests);
}
