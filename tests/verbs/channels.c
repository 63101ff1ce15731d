// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Completion channels: arming, solicited events, and the descriptor's behaviour. */
#include <pthread.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "tests/support/harness.h"

#define PING_PONG_ROUNDS scaled(10000)

enum {
	ANY,
	SOLICITED_ONLY
};

static void arm(struct endpoint *ep, int which)
{
	assert_ok(ibv_req_notify_cq(ep->cq, which));
}

/* Delivers one message, and polls it so that the CQ is empty when it is next armed. */
static void deliver(struct pair p, enum ibv_wr_opcode opcode, unsigned int flags)
{
	post_recv(p.self, ep_span(p.self, 0, 64), 1);
	perform(p.peer, opcode, .flags = flags);
	expect_success(p.self, 1);
}

static void expect_silence(struct endpoint *ep)
{
	assert_false(is_readable(ep->channel->fd, 0));
}

static void one_event_however_often_armed(void **state)
{
	struct pair p = connected_pair(.type = TEST_PARAMETER(state), .channel = true);

	for (int arms = 1; arms <= 3; arms++) {
		deliver(p, IBV_WR_SEND, IBV_SEND_SOLICITED);
		for (int i = 0; i < arms; i++)
			arm(p.self, ANY);
		expect_silence(p.self);
		deliver(p, IBV_WR_SEND, 0);
		deliver(p, IBV_WR_SEND, 0);
		expect_cq_event(p.self);
		expect_silence(p.self);
	}
}

static void unread_events_queue_up(void **state)
{
	struct pair p = connected_pair(.channel = true);

	for (int i = 0; i < 3; i++) {
		arm(p.self, ANY);
		deliver(p, IBV_WR_SEND, 0);
	}
	for (int i = 0; i < 3; i++)
		expect_cq_event(p.self);
	expect_silence(p.self);
}

static void send_completion_raises_an_event(void **state)
{
	struct pair p = connected_pair(.channel = true);

	arm(p.self, ANY);
	post(p.self, IBV_WR_RDMA_WRITE, .unsignaled = true);
	perform(p.peer, IBV_WR_RDMA_WRITE);
	expect_silence(p.self);
	post(p.self, IBV_WR_RDMA_WRITE, .id = 1);
	expect_cq_event(p.self);
	expect_success(p.self, 1);
}

static void solicited_only_ignores_the_rest(void **state)
{
	struct pair p = connected_pair(.type = TEST_PARAMETER(state), .channel = true);
	const enum ibv_wr_opcode opcodes[] = {
		IBV_WR_SEND,
		p.self->config.type == IBV_QPT_UD ? IBV_WR_SEND_WITH_IMM :
						    IBV_WR_RDMA_WRITE_WITH_IMM,
	};

	for (EACH(opcode, opcodes)) {
		arm(p.self, SOLICITED_ONLY);
		deliver(p, *opcode, 0);
		post_recv(p.peer, ep_span(p.peer, 0, 64), 1);
		perform(p.self, *opcode, .flags = IBV_SEND_SOLICITED);
		expect_success(p.peer, 1);
		expect_silence(p.self);
		deliver(p, *opcode, IBV_SEND_SOLICITED);
		expect_cq_event(p.self);
	}
}

static void any_outranks_solicited(void **state)
{
	struct pair p = connected_pair(.channel = true);

	for (int first = ANY; first <= SOLICITED_ONLY; first++) {
		arm(p.self, first);
		arm(p.self, !first);
		deliver(p, IBV_WR_SEND, 0);
		expect_cq_event(p.self);
		deliver(p, IBV_WR_SEND, IBV_SEND_SOLICITED);
		expect_silence(p.self);
	}
}

static void errors_count_as_solicited(void **state)
{
	struct pair p = connected_pair(.channel = true);

	arm(p.self, SOLICITED_ONLY);
	post(p.self, IBV_WR_SEND, ep_span(p.self, -1, 8), .id = 1);
	expect_cq_event(p.self);
	expect_completion(p.self, 1, IBV_WC_LOC_PROT_ERR);

	arm(p.self, SOLICITED_ONLY);
	post_recv(p.self, ep_span(p.self, 0, 8), 2);
	expect_cq_event(p.self);
	expect_completion(p.self, 2, IBV_WC_WR_FLUSH_ERR);
}

/* Returns the errno of an attempt that must fail. */
static int failure_to_get_event(struct endpoint *ep)
{
	struct ibv_cq *cq;
	void *context;

	return ibv_get_cq_event(ep->channel, &cq, &context) ? errno : 0;
}

static void nonblocking_channel_gives_eagain(void **state)
{
	struct pair p = connected_pair(.channel = true);

	set_nonblocking(p.self->channel->fd);
	arm(p.self, ANY);
	assert_int_equal(failure_to_get_event(p.self), EAGAIN);
	deliver(p, IBV_WR_SEND, 0);
	expect_cq_event(p.self);
	assert_int_equal(failure_to_get_event(p.self), EAGAIN);
}

static void signal_interrupts_the_wait(void **state)
{
	struct pair p = connected_pair(.channel = true);
	int error;

	arm(p.self, ANY);
	set_interruptions(true);
	error = failure_to_get_event(p.self);
	set_interruptions(false);
	assert_int_equal(error, EINTR);
	deliver(p, IBV_WR_SEND, 0);
	expect_cq_event(p.self);
}

static void readiness_lasts_until_the_event_is_read(void **state)
{
	struct pair p = connected_pair(.channel = true);
	struct epoll_event event = { .events = EPOLLIN };
	int epoll = epoll_create1(EPOLL_CLOEXEC);

	assert_ok(epoll_ctl(epoll, EPOLL_CTL_ADD, p.self->channel->fd, &event));
	arm(p.self, ANY);
	assert_int_equal(epoll_wait(epoll, &event, 1, 0), 0);
	deliver(p, IBV_WR_SEND, 0);
	assert_int_equal(epoll_wait(epoll, &event, 1, WAIT_LIMIT_MS), 1);
	assert_int_equal(epoll_wait(epoll, &event, 1, 0), 1);
	assert_int_equal(event.events, EPOLLIN);
	expect_cq_event(p.self);
	assert_int_equal(epoll_wait(epoll, &event, 1, 0), 0);
	close(epoll);
}

static void destroy_cq(struct endpoint *ep)
{
	ep_destroy_qp(ep);
	assert_ok(ibv_destroy_cq(ep->cq));
	ep->cq = NULL;
}

static void destroyed_cq_leaves_no_event(void **state)
{
	struct pair p = connected_pair(.channel = true);

	for (int i = 0; i < 3; i++) {
		arm(p.self, ANY);
		deliver(p, IBV_WR_SEND, 0);
	}
	expect_cq_event(p.self);
	wait_readable(p.self->channel->fd);
	destroy_cq(p.self);
	expect_silence(p.self);
	set_nonblocking(p.self->channel->fd);
	assert_int_equal(failure_to_get_event(p.self), EAGAIN);
}

static void destroyed_cq_spares_the_events_of_another(void **state)
{
	struct endpoint *self = ep_open(.channel = true), *other = ep_sibling(self);
	struct endpoint *both[] = { other, self, other };

	other->cq = created(ibv_create_cq(self->context, 16, other, self->channel, 0));
	ep_renew_qp(other);
	ep_connect(self, other);
	for (EACH(ep, both)) {
		arm(*ep, ANY);
		perform(*ep, IBV_WR_RDMA_WRITE);
	}
	destroy_cq(other);
	expect_cq_event(self);
	expect_silence(self);
}

static void *destroy_in_thread(void *cq)
{
	assert_ok(ibv_destroy_cq(cq));
	return NULL;
}

/* The second event leaves the channel with the CQ, which shows that the destroyer is waiting. */
static void a_destroy_that_awaits_an_event_blocks_no_verb(void **state)
{
	struct pair p = connected_pair(.channel = true);
	pthread_t destroyer;
	struct ibv_cq *cq;
	void *unused;

	for (int i = 0; i < 2; i++) {
		arm(p.self, ANY);
		deliver(p, IBV_WR_SEND, 0);
	}
	assert_ok(ibv_get_cq_event(p.self->channel, &cq, &unused));
	wait_readable(p.self->channel->fd);
	ep_destroy_qp(p.self);
	assert_ok(pthread_create(&destroyer, NULL, destroy_in_thread, cq));
	wait_until(!is_readable(p.self->channel->fd, 0));
	assert_ok(ibv_dereg_mr(created(ibv_reg_mr(p.self->pd, p.self->buffer, KIB, 0))));
	ibv_ack_cq_events(cq, 1);
	assert_ok(pthread_join(destroyer, NULL));
	p.self->cq = NULL;
}

/* The usual loop: poll, arm, poll again, and only then sleep. A lost wake-up leaves it asleep. */
static struct ibv_wc sleep_for_completion(struct endpoint *ep)
{
	struct ibv_wc wc;

	while (!poll_once(ep, &wc)) {
		arm(ep, ANY);
		if (poll_once(ep, &wc))
			break;
		expect_cq_event(ep);
	}
	assert_int_equal(wc.status, IBV_WC_SUCCESS);
	return wc;
}

static void ping_pong(struct endpoint *ep, void *arg)
{
	const bool serves = *(bool *)arg;
	struct span message = ep_span(ep, KIB, 8);

	for (int round = 0; round < PING_PONG_ROUNDS; round++) {
		struct ibv_wc wc;

		if (serves)
			post(ep, IBV_WR_SEND, message, .unsignaled = round % 16 != 0);
		/* A varying delay sweeps the arming across the reply's arrival. */
		for (volatile int spin = 0; spin < round % 101 * 40; spin++)
			continue;
		do
			wc = sleep_for_completion(ep);
		while (wc.opcode != IBV_WC_RECV);
		assert_int_equal(wc.wr_id, round);
		post_recv(ep, ep_span(ep, 0, 64), round + 1);
		if (!serves)
			post(ep, IBV_WR_SEND, message, .unsignaled = round % 16 != 0);
	}
}

static void no_wake_up_is_lost(void **state)
{
	struct pair p = connected_pair(.type = TEST_PARAMETER(state), .channel = true);

	post_recv(p.self, ep_span(p.self, 0, 64), 0);
	post_recv(p.peer, ep_span(p.peer, 0, 64), 0);
	peer_start(p.peer, ping_pong, &(bool){ false }, sizeof(bool));
	ping_pong(p.self, &(bool){ true });
	peer_join(p.peer, NULL, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST_EACH_TYPE(one_event_however_often_armed),
		TEST(unread_events_queue_up),
		TEST(send_completion_raises_an_event),
		TEST_EACH_TYPE(solicited_only_ignores_the_rest),
		TEST(any_outranks_solicited),
		TEST(errors_count_as_solicited),
		TEST(nonblocking_channel_gives_eagain),
		TEST(signal_interrupts_the_wait),
		TEST(readiness_lasts_until_the_event_is_read),
		TEST(destroyed_cq_leaves_no_event),
		TEST(destroyed_cq_spares_the_events_of_another),
		TEST(a_destroy_that_awaits_an_event_blocks_no_verb),
		TEST_WITH(no_wake_up_is_lost, IBV_QPT_RC),
		TEST_WITH(no_wake_up_is_lost, IBV_QPT_UD),
	};

	return RUN_TESTS(tests);
}
