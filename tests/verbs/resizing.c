// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Resizing a CQ loses nothing, whatever is in it or on its way. */
#include <endian.h>
#include <pthread.h>

#include "tests/support/harness.h"

#define DEPTH 32
#define RESIZES 40
#define SLOT KIB

static void resize(struct endpoint *ep, int size)
{
	assert_ok(ibv_resize_cq(ep->cq, size));
	assert_true(ep->cq->cqe >= size);
}

/* Message n has a pattern and a length of its own: some fit in a completion, and some do not. */
static struct span message(struct endpoint *ep, uint32_t n)
{
	static const uint32_t lengths[] = { 8, 0, 100, 24, SLOT };

	return ep_span(ep, (int64_t)(n % DEPTH) * SLOT, lengths[n % COUNT_OF(lengths)]);
}

static void send_message(struct endpoint *ep, uint32_t n)
{
	fill(message(ep, n), n + 1);
	perform(ep, IBV_WR_SEND_WITH_IMM, message(ep, n), .imm = n);
}

static void expect_message(struct endpoint *ep, uint32_t n)
{
	assert_int_equal(be32toh(expect_success(ep, n).imm_data), n);
	expect_pattern(message(ep, n), n + 1);
}

static void deliver(struct pair p, uint32_t from, uint32_t to)
{
	for (uint32_t n = from; n < to; n++) {
		post_recv(p.self, message(p.self, n), n);
		send_message(p.peer, n);
	}
}

static void expect_messages(struct endpoint *ep, uint32_t from, uint32_t to)
{
	for (uint32_t n = from; n < to; n++)
		expect_message(ep, n);
	expect_no_completion(ep);
}

static void growing_keeps_entries_and_makes_room(void **state)
{
	struct pair p = connected_pair(.cqe = 8, .wc_flags = TEST_PARAMETER(state));

	/* So that the unpolled entries wrap round the end of the ring. */
	deliver(p, 0, 5);
	expect_messages(p.self, 0, 5);
	deliver(p, 5, 13);
	resize(p.self, DEPTH);
	deliver(p, 13, 5 + DEPTH);
	expect_messages(p.self, 5, 5 + DEPTH);
	expect_no_event(p.self);
}

static void shrinking_keeps_entries(void **state)
{
	struct pair p = connected_pair();

	deliver(p, 0, 10);
	resize(p.self, 10);
	assert_true(p.self->cq->cqe < (int)p.self->config.cqe);
	expect_messages(p.self, 0, 10);
	for (uint32_t n = 10; n < 50; n += 10) {
		deliver(p, n, n + 10);
		expect_messages(p.self, n, n + 10);
	}
}

static void impossible_size_changes_nothing(void **state)
{
	struct pair p = connected_pair();
	const int size = p.self->cq->cqe;
	struct ibv_device_attr device;

	assert_ok(ibv_query_device(p.self->context, &device));
	deliver(p, 0, 10);
	assert_int_equal(ibv_resize_cq(p.self->cq, 9), EINVAL);
	assert_int_equal(ibv_resize_cq(p.self->cq, 0), EINVAL);
	assert_int_equal(ibv_resize_cq(p.self->cq, -1), EINVAL);
	assert_int_equal(ibv_resize_cq(p.self->cq, device.max_cqe + 1), EINVAL);
	assert_int_equal(p.self->cq->cqe, size);
	deliver(p, 10, 20);
	expect_messages(p.self, 0, 20);
}

static void arming_survives(void **state)
{
	struct pair p = connected_pair(.channel = true);

	assert_ok(ibv_req_notify_cq(p.self->cq, 0));
	resize(p.self, 4096);
	assert_false(is_readable(p.self->channel->fd, 0));
	deliver(p, 0, 1);
	expect_cq_event(p.self);
	resize(p.self, 16);
	deliver(p, 1, 2);
	assert_false(is_readable(p.self->channel->fd, 0));
	expect_messages(p.self, 0, 2);
}

static void resize_in_turn(struct endpoint *ep, uint32_t turn)
{
	resize(ep, turn % 2 ? DEPTH : 20 * DEPTH);
}

static void stream(struct endpoint *ep, void *unused)
{
	for (uint32_t n = 0; n < RESIZES * DEPTH; n++)
		send_message(ep, n);
}

static void under_a_peers_traffic(void **state)
{
	struct pair p = connected_pair();

	for (uint32_t n = 0; n < DEPTH; n++)
		post_recv(p.self, message(p.self, n), n);
	peer_start(p.peer, stream, NULL, 0);
	for (uint32_t n = 0; n < RESIZES * DEPTH; n++) {
		expect_message(p.self, n);
		post_recv(p.self, message(p.self, n + DEPTH), n + DEPTH);
		if (n % DEPTH == DEPTH - 1)
			resize_in_turn(p.self, n / DEPTH);
	}
	peer_join(p.peer, NULL, 0);
	expect_no_completion(p.self);
}

struct resizer {
	struct endpoint *ep;
	_Atomic bool finished;
};

static void *keep_resizing(void *arg)
{
	struct resizer *resizer = arg;

	for (uint32_t turn = 0; turn < RESIZES; turn++)
		resize_in_turn(resizer->ep, turn);
	resizer->finished = true;
	return NULL;
}

static void while_another_thread_posts_and_polls(void **state)
{
	struct pair p = connected_pair();
	struct resizer resizer = { .ep = p.self };
	pthread_t thread;
	uint32_t n = 0;

	assert_ok(pthread_create(&thread, NULL, keep_resizing, &resizer));
	do {
		for (uint32_t i = 0; i < DEPTH / 2; i++)
			post(p.self, IBV_WR_RDMA_WRITE, message(p.self, i), message(p.peer, i),
			     .id = i);
		for (uint32_t i = 0; i < DEPTH / 2; i++)
			expect_success(p.self, i);
		deliver(p, n, n + 1);
		expect_message(p.self, n++);
	} while (!resizer.finished);
	assert_ok(pthread_join(thread, NULL));
	expect_no_completion(p.self);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST_WITH(growing_keeps_entries_and_makes_room, 0),
		TEST_WITH(growing_keeps_entries_and_makes_room,
			  IBV_WC_EX_WITH_COMPLETION_TIMESTAMP),
		TEST(shrinking_keeps_entries),
		TEST(impossible_size_changes_nothing),
		TEST(arming_survives),
		TEST(under_a_peers_traffic),
		TEST(while_another_thread_posts_and_polls),
	};

	return RUN_TESTS(tests);
}
