// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The daemon's death is a fatal error of the device: programs learn of it, and can tear down. */
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/support/harness.h"
#include "tests/support/process.h"

#define REQUESTS 8
#define DEATHS 16
#define LONG_WRITE (256 * KIB)

static void kill_daemon(const struct endpoint *ep)
{
	pid_t daemon = serving_process(ep->context->cmd_fd);

	assert_int_not_equal(daemon, 0);
	assert_ok(kill(daemon, SIGKILL));
	wait_until(has_ended(daemon));
}

static void expect_fatal_event(struct endpoint *ep, void *unused)
{
	struct pollfd events = { .fd = ep->context->async_fd, .events = POLLIN };
	struct ibv_async_event event;

	assert_int_equal(poll(&events, 1, WAIT_LIMIT_MS), 1);
	assert_true(events.revents & POLLIN);
	assert_ok(ibv_get_async_event(ep->context, &event));
	assert_int_equal(event.event_type, IBV_EVENT_DEVICE_FATAL);
	ibv_ack_async_event(&event);
	assert_int_equal(ibv_get_async_event(ep->context, &event), -1);
	assert_int_equal(errno, EIO);
}

static void each_context_gets_one_fatal_event_after_its_others(void **state)
{
	struct pair p = connected_pair(.srq_depth = 1);

	ep_set_state(p.self, IBV_QPS_ERR);
	kill_daemon(p.self);
	expect_event(p.self, IBV_EVENT_QP_LAST_WQE_REACHED);
	ep_call(p.self, expect_fatal_event, NULL, 0);
	ep_call(p.peer, expect_fatal_event, NULL, 0);
}

static void other_commands_fail_and_a_new_context_works(void **state)
{
	struct endpoint *old = ep_open(), *fresh;

	kill_daemon(old);
	assert_refused(ibv_alloc_pd(old->context), EIO);
	assert_int_equal(
		ep_try_modify(old, (struct ibv_qp_attr){ .qp_state = IBV_QPS_ERR }, IBV_QP_STATE),
		EIO);
	fresh = ep_open();
	ep_connect(fresh, fresh);
	transfer(fresh, IBV_WR_RDMA_WRITE, ep_span(fresh, 0, KIB), ep_span(fresh, 4 * KIB, KIB));
}

/* Closing an endpoint asserts that each call succeeds. */
static void everything_can_be_destroyed(void **state)
{
	const union ibv_gid group = { .raw = { 0xff, 0x12, 0x40, 0x1b } };
	const int xrc_file = memfd_create("domain", MFD_CLOEXEC);
	struct pair p = connected_pair(.channel = true, .srq_depth = 4, .window = IBV_MW_TYPE_2);
	struct endpoint *member = ep_open(.type = IBV_QPT_UD);

	ep_open(.type = IBV_QPT_XRC_RECV, .srq_depth = 4, .xrc_file = xrc_file);
	ep_connect(member, member);
	assert_ok(ibv_attach_mcast(member->qp, &group, 0xc001));
	assert_ok(ibv_req_notify_cq(p.self->cq, 0));
	expect_delivery(p.peer, p.self);
	expect_cq_event(p.self);
	bind_window(p.self, ep_span(p.self, 0, KIB), IBV_ACCESS_REMOTE_WRITE);

	kill_daemon(p.self);
	assert_ok(ibv_detach_mcast(member->qp, &group, 0xc001));
	dealloc_window(p.self);
	ep_close_all();
	assert_ok(close(xrc_file));
}

static void memory_stays_and_becomes_private_again(void **state)
{
	struct pair p = connected_pair(.size = MIB);
	struct span all = ep_span(p.self, 0, MIB);
	uint32_t seed = transfer(p.peer, IBV_WR_RDMA_WRITE, ep_span(p.peer, 0, MIB), all);

	kill_daemon(p.self);
	expect_pattern(all, seed);
	ep_close(p.peer);
	ep_destroy_qp(p.self);
	ep_dereg_buffer(p.self);
	expect_pattern(all, seed);
	assert_int_equal(count_mappings(getpid(), "/memfd:softhca-pages"), 0);
}

struct target {
	struct span span;
	uint32_t srqn;
};

static void write_until_it_fails(struct endpoint *ep, void *arg)
{
	const struct target *target = arg;
	struct ibv_wc wc;

	fill(ep_span(ep, 0, LONG_WRITE), 1);
	do {
		post(ep, IBV_WR_RDMA_WRITE, ep_span(ep, 0, LONG_WRITE), target->span,
		     .srqn = target->srqn);
		wc = wait_completion(ep);
	} while (!wc.status);
	assert_int_equal(wc.status, IBV_WC_WR_FLUSH_ERR);
}

static struct pair xrc_pair(void)
{
	struct pair p = { .peer = ep_spawn(.type = IBV_QPT_XRC_SEND, .size = LONG_WRITE) };

	p.self = ep_open(.type = IBV_QPT_XRC_RECV, .size = LONG_WRITE, .srq_depth = 4,
			 .xrc_file = -1);
	ep_connect(p.peer, p.self);
	return p;
}

enum revoked {
	THE_REGION,
	THE_QP,
	THE_XRC_SRQ
};

static void revocation_still_stops_a_writer(void **state)
{
	const enum revoked revoked = TEST_PARAMETER(state);
	struct pair p = revoked == THE_XRC_SRQ ? xrc_pair() : connected_pair(.size = LONG_WRITE);
	struct span target = ep_span(p.self, 0, LONG_WRITE);

	transfer(p.peer, IBV_WR_RDMA_WRITE, ep_span(p.peer, 0, LONG_WRITE), target);
	fill(target, BLANK);
	peer_start(p.peer, write_until_it_fails, &(struct target){ target, p.self->info.srqn },
		   sizeof(struct target));
	wait_until(*(volatile uint8_t *)p.self->buffer != BLANK_BYTE);
	kill_daemon(p.self);
	if (revoked == THE_REGION) {
		ep_dereg_buffer(p.self);
	} else if (revoked == THE_QP) {
		ep_destroy_qp(p.self);
	} else {
		assert_ok(ibv_destroy_srq(p.self->srq));
		p.self->srq = NULL;
	}
	fill(target, BLANK);
	peer_join(p.peer, NULL, 0);
	expect_pattern(target, BLANK);
}

struct tally {
	struct span target;
	uint64_t succeeded;
};

static void count_until_it_fails(struct endpoint *ep, void *arg)
{
	struct span word = ep_span(ep, 0, sizeof(uint64_t));
	struct tally *tally = arg;

	for (;; tally->succeeded++) {
		store_word(word, tally->succeeded + 1);
		post(ep, IBV_WR_RDMA_WRITE, word, tally->target);
		if (wait_completion(ep).status)
			return;
	}
}

/* Deregistering moves the pages, which takes long enough for the writer to get its turn. */
static void no_write_succeeds_in_pages_that_were_left_behind(void **state)
{
	struct pair p = connected_pair(.size = 16 * MIB);
	struct tally tally = { .target = ep_span(p.self, 0, sizeof(uint64_t)) };

	transfer(p.peer, IBV_WR_RDMA_WRITE, ep_span(p.peer, 0, sizeof(uint64_t)), tally.target);
	store_word(tally.target, 0);
	peer_start(p.peer, count_until_it_fails, &tally, sizeof(tally));
	wait_until(load_word(tally.target));
	kill_daemon(p.self);
	ep_dereg_buffer(p.self);
	peer_join(p.peer, &tally, sizeof(tally));
	assert_in_range(load_word(tally.target), tally.succeeded, tally.succeeded + 1);
}

static void a_poll_after_deregistration_has_the_data(void **state)
{
	struct pair p = connected_pair();
	struct span from = ep_span(p.peer, 0, 16), to = ep_span(p.self, KIB, 16);

	expect_delivery(p.peer, p.self);
	post_recv(p.self, to, 1);
	fill(from, 5);
	perform(p.peer, IBV_WR_SEND, from);
	kill_daemon(p.self);
	ep_dereg_buffer(p.self);
	expect_success(p.self, 1);
	expect_pattern(to, 5);
}

static void expect_flushes(struct endpoint *ep, uint64_t first)
{
	for (uint64_t id = first; id < first + REQUESTS; id++)
		expect_completion(ep, id, IBV_WC_WR_FLUSH_ERR);
	expect_no_completion(ep);
}

static void a_poller_gets_its_receives_flushed(void **state)
{
	struct pair p = connected_pair(.type = TEST_PARAMETER(state));
	struct span buffer = ep_span(p.self, 0, KIB);

	for (uint64_t id = 0; id <= REQUESTS; id++)
		post_recv(p.self, buffer, id);
	perform(p.peer, IBV_WR_SEND);
	kill_daemon(p.self);
	expect_success(p.self, 0);
	expect_flushes(p.self, 1);

	for (uint64_t id = 100; id < 100 + REQUESTS; id++)
		post_recv(p.self, buffer, id);
	expect_flushes(p.self, 100);
}

static void a_poller_gets_its_sends_flushed(void **state)
{
	struct pair p = connected_pair();

	/* This one has succeeded, and must not be heard of again. */
	post(p.self, IBV_WR_RDMA_WRITE, .id = 99, .unsignaled = true);
	/* With no receive posted, these wait in the daemon. */
	for (uint64_t id = 0; id < REQUESTS; id++)
		post(p.self, IBV_WR_SEND, .id = id, .unsignaled = id % 2);
	kill_daemon(p.self);
	expect_flushes(p.self, 0);

	for (uint64_t id = 100; id < 100 + REQUESTS; id++)
		post(p.self, IBV_WR_RDMA_WRITE, .id = id);
	expect_flushes(p.self, 100);
}

struct poller {
	struct ibv_cq *cq;
	bool flushing, done;
};

static void *poll_until_done(void *arg)
{
	struct poller *poller = arg;
	struct ibv_wc wc;

	while (!__atomic_load_n(&poller->done, __ATOMIC_ACQUIRE))
		if (ibv_poll_cq(poller->cq, 1, &wc))
			__atomic_store_n(&poller->flushing, true, __ATOMIC_RELEASE);
	return NULL;
}

/* The CQ is small, so each QP that goes still has receives that are yet to be flushed. */
static void qps_can_be_destroyed_while_a_thread_polls(void **state)
{
	struct endpoint *first = ep_open(.depth = 1024, .cqe = 8), *eps[64];
	struct poller poller = { .cq = first->cq };
	pthread_t thread;

	for (size_t i = 0; i < COUNT_OF(eps); i++) {
		eps[i] = ep_sibling(first);
		ep_connect(eps[i], eps[i]);
		for (uint32_t id = 0; id < first->config.depth; id++)
			post_recv(eps[i], ep_span(first, 0, 0), id);
	}
	kill_daemon(first);
	assert_ok(pthread_create(&thread, NULL, poll_until_done, &poller));
	wait_until(__atomic_load_n(&poller.flushing, __ATOMIC_ACQUIRE));
	for (size_t i = 0; i < COUNT_OF(eps); i++)
		ep_destroy_qp(eps[i]);
	__atomic_store_n(&poller.done, true, __ATOMIC_RELEASE);
	assert_ok(pthread_join(thread, NULL));
	expect_no_completion(first);
}

struct stream {
	uint64_t posted, completed, succeeded;
	bool sends;
};

/* Receives are few, so the daemon has the send queue for much of the time. */
static void run_stream(struct endpoint *ep, void *arg)
{
	struct stream *stream = arg;
	const unsigned int window = stream->sends ? ep->config.depth : 2;
	struct ibv_wc wc = { 0 };

	do {
		while (!wc.status && stream->posted < stream->completed + window) {
			if (stream->sends)
				post(ep, IBV_WR_SEND, ep_span(ep, 0, 8 * KIB),
				     .id = stream->posted);
			else
				post_recv(ep, ep_span(ep, 8 * KIB, 8 * KIB), stream->posted);
			stream->posted++;
		}
		wc = wait_completion(ep);
		assert_int_equal(wc.wr_id, stream->completed);
		if (wc.status)
			assert_int_equal(wc.status, IBV_WC_WR_FLUSH_ERR);
		else
			assert_int_equal(stream->succeeded++, stream->completed);
		stream->completed++;
	} while (!wc.status || stream->completed < stream->posted);
	expect_no_completion(ep);
}

static void in_mid_stream_each_request_completes_once(void **state)
{
	for (int i = 0; i < DEATHS; i++) {
		struct endpoint *sender = ep_spawn(), *receiver = ep_spawn(), *self = ep_open();
		struct stream sent = { .sends = true }, received = { 0 };

		ep_connect(sender, receiver);
		peer_start(sender, run_stream, &sent, sizeof(sent));
		peer_start(receiver, run_stream, &received, sizeof(received));
		/* Only to vary the moment. */
		for (int j = 0; j < i * i; j++)
			ep_query(self);
		kill_daemon(self);
		peer_join(sender, &sent, sizeof(sent));
		peer_join(receiver, &received, sizeof(received));
		assert_in_range(received.succeeded, sent.succeeded, sent.posted);
		ep_close_all();
	}
}

static void expect_channel_to_fail(struct endpoint *ep, void *unused)
{
	struct ibv_cq *cq;
	void *owner;

	for (int i = 0; i < 2; i++) {
		wait_readable(ep->channel->fd);
		assert_int_equal(ibv_get_cq_event(ep->channel, &cq, &owner), -1);
		assert_int_equal(errno, EIO);
	}
}

static void a_channel_that_nobody_has_woken_fails_at_once(void **state)
{
	struct endpoint *ep = ep_open(.channel = true);

	kill_daemon(ep);
	expect_channel_to_fail(ep, NULL);
}

static void wake_through(struct endpoint *ep, void *arm)
{
	if (*(bool *)arm)
		assert_ok(ibv_req_notify_cq(ep->cq, 0));
	else
		expect_cq_event(ep);
}

static void wake(struct endpoint *waker, struct endpoint *sleeper)
{
	ep_call(sleeper, wake_through, &(bool){ true }, sizeof(bool));
	if (waker == sleeper)
		perform(sleeper, IBV_WR_RDMA_WRITE);
	else
		expect_delivery(waker, sleeper);
	ep_call(sleeper, wake_through, &(bool){ false }, sizeof(bool));
}

static void sleep_in_read(struct endpoint *ep, void *unused)
{
	struct ibv_cq *cq;
	void *owner;

	assert_int_equal(ibv_get_cq_event(ep->channel, &cq, &owner), -1);
	assert_int_equal(errno, EIO);
}

static void sleep_in_epoll(struct endpoint *ep, void *unused)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };
	int set = epoll_create1(EPOLL_CLOEXEC);

	assert_ok(epoll_ctl(set, EPOLL_CTL_ADD, ep->channel->fd, &event));
	assert_int_equal(epoll_wait(set, &event, 1, WAIT_LIMIT_MS), 1);
	expect_channel_to_fail(ep, NULL);
	assert_ok(close(set));
}

/* The waker is stopped, and so cannot pass the news on. */
static void sleepers_wake_whoever_has_woken_them_before(void **state)
{
	static const ep_function ways[] = { sleep_in_read, expect_channel_to_fail, sleep_in_epoll };

	for (EACH(way, ways)) {
		struct endpoint *sleeper = ep_spawn(.channel = true), *waker = ep_spawn();
		struct endpoint *self = ep_open();

		ep_connect(sleeper, waker);
		wake(waker, sleeper);
		wake(sleeper, sleeper);
		peer_stop(waker);
		peer_start(sleeper, *way, NULL, 0);
		kill_daemon(self);
		peer_join(sleeper, NULL, 0);
		peer_continue(waker);
		ep_close_all();
	}
}

static void queues_in_use_are_still_busy(void **state)
{
	struct endpoint *ep = ep_open(.srq_depth = 4);

	kill_daemon(ep);
	assert_int_equal(ibv_destroy_cq(ep->cq), EBUSY);
	assert_int_equal(ibv_destroy_srq(ep->srq), EBUSY);
	assert_int_equal(ibv_dealloc_pd(ep->pd), EBUSY);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(each_context_gets_one_fatal_event_after_its_others),
		TEST(other_commands_fail_and_a_new_context_works),
		TEST(everything_can_be_destroyed),
		TEST(memory_stays_and_becomes_private_again),
		TEST_WITH(revocation_still_stops_a_writer, THE_REGION),
		TEST_WITH(revocation_still_stops_a_writer, THE_QP),
		TEST_WITH(revocation_still_stops_a_writer, THE_XRC_SRQ),
		TEST(no_write_succeeds_in_pages_that_were_left_behind),
		TEST(a_poll_after_deregistration_has_the_data),
		TEST_EACH_TYPE(a_poller_gets_its_receives_flushed),
		TEST(a_poller_gets_its_sends_flushed),
		TEST(qps_can_be_destroyed_while_a_thread_polls),
		TEST(in_mid_stream_each_request_completes_once),
		TEST(a_channel_that_nobody_has_woken_fails_at_once),
		TEST(sleepers_wake_whoever_has_woken_them_before),
		TEST(queues_in_use_are_still_busy),
	};

	return RUN_TESTS(tests);
}
