// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The order of one QP's requests in chaos. A round returns whether it saw them out of order. Chaos
 * must bring that about where InfiniBand allows it, and nowhere else. TEST_SHAPE shapes the link.
 */
#include <stdlib.h>

#include "tests/faults/fixture.h"

#define ROUNDS 200
#define WORD 8
#define LONG (192 * 1024)
#define FAR (LONG + MTU)
#define NOTHING (-1)

struct round {
	struct endpoint *self, *peer;
	struct ibv_mr *relaxed; /* the same memory as their buffer's region */
	uint64_t number;

	bool xrc;
	enum ibv_wr_opcode opcode;
	unsigned int flags;
	bool relaxed_data, relaxed_flag;
	int between;
};

static void open_pair(struct round *round)
{
	round->self = ep_open(.type = round->xrc ? IBV_QPT_XRC_SEND : IBV_QPT_RC, .size = 2 * FAR);
	round->peer = round->xrc ? ep_open(.type = IBV_QPT_XRC_RECV, .size = 2 * FAR,
					   .xrc_file = -1, .srq_depth = 1) :
				   ep_neighbour(round->self);
	ep_connect(round->self, round->peer);
	round->relaxed = created(ibv_reg_mr(round->self->pd, round->self->buffer, 2 * FAR,
					    FULL_ACCESS | IBV_ACCESS_RELAXED_ORDERING));
}

static void play(bool (*is_disturbed)(struct round *), struct round round, bool allowed)
{
	open_pair(&round);
	if (allowed)
		wait_until((round.number++, is_disturbed(&round)));
	else
		while (round.number++ < (uint64_t)scaled(ROUNDS))
			assert_false(is_disturbed(&round));
	assert_ok(ibv_dereg_mr(round.relaxed));
}

#define sometimes(function, ...) play(function, (struct round){ __VA_ARGS__ }, true)
#define never(function, ...) play(function, (struct round){ __VA_ARGS__ }, false)

static struct span near_word(const struct round *round, int index)
{
	return ep_span(round->self, LONG + index * WORD, WORD);
}

static struct span far_word(const struct round *round, int index)
{
	return ep_span(round->peer, FAR + LONG + index * WORD, WORD);
}

static struct span relax(const struct round *round, struct span span, bool relaxed)
{
	span.rkey = relaxed ? round->relaxed->rkey : span.rkey;
	return span;
}

static uint64_t watch(struct span word)
{
	return __atomic_load_n((uint64_t *)(uintptr_t)word.addr, __ATOMIC_ACQUIRE);
}

static bool forwards_stale_data(struct round *round)
{
	struct span via = near_word(round, 0), from = far_word(round, 0), to = far_word(round, 1);
	bool sends = round->opcode == IBV_WR_SEND;

	store_word(from, round->number);
	if (sends)
		post_recv(round->peer, to, 0);
	post(round->self, IBV_WR_RDMA_READ, via, from, .unsignaled = true);
	perform(round->self, round->opcode, via, to, .flags = round->flags);
	if (sends)
		expect_success(round->peer, 0);
	assert_int_equal(load_word(via), round->number);
	return load_word(to) != round->number;
}

static void only_a_fence_awaits_the_result_of_a_read(void **state)
{
	sometimes(forwards_stale_data, .opcode = TEST_PARAMETER(state));
	never(forwards_stale_data, .opcode = TEST_PARAMETER(state), .flags = IBV_SEND_FENCE);
}

static bool reads_a_later_write(struct round *round)
{
	struct span result = near_word(round, 0), news = near_word(round, 1);
	struct span word = far_word(round, 0);
	uint32_t srqn = round->peer->info.srqn;

	store_word(word, 0);
	store_word(news, round->number);
	post(round->self, IBV_WR_RDMA_READ, result, word, .unsignaled = true, .srqn = srqn);
	perform(round->self, IBV_WR_RDMA_WRITE, news, word, .flags = round->flags, .srqn = srqn);
	assert_int_equal(load_word(word), round->number);
	return load_word(result);
}

static void only_a_fence_guards_the_source_of_a_read(void **state)
{
	sometimes(reads_a_later_write, .xrc = TEST_PARAMETER(state) == IBV_QPT_XRC_SEND);
	never(reads_a_later_write, .xrc = TEST_PARAMETER(state) == IBV_QPT_XRC_SEND,
	      .flags = IBV_SEND_FENCE);
}

static bool polls_the_reply_first(struct round *round)
{
	uint64_t first;

	post_recv(round->self, near_word(round, 0), 1);
	post_recv(round->peer, far_word(round, 0), 1);
	post(round->self, IBV_WR_SEND, .id = 0);
	expect_success(round->peer, 1);
	perform(round->peer, IBV_WR_SEND);
	first = wait_completion(round->self).wr_id;
	expect_success(round->self, !first);
	return first;
}

static bool polls_the_request_first(struct round *round)
{
	return !polls_the_reply_first(round);
}

static void a_reply_and_its_request_complete_in_either_order(void **state)
{
	sometimes(polls_the_reply_first);
	sometimes(polls_the_request_first);
}

/* The data takes several bursts. The flag is reset as soon as it is seen, and must stay so. */
static bool sees_the_flag_first(struct round *round)
{
	struct span source = ep_span(round->self, 0, LONG), data = ep_span(round->peer, FAR, LONG);
	struct span flag = far_word(round, 0);
	bool early;

	store_word(subspan(source, LONG - WORD, WORD), round->number);
	store_word(near_word(round, 0), round->number);
	store_word(flag, 0);
	if (round->between == IBV_WR_SEND)
		post_recv(round->peer, far_word(round, 1), 0);

	post(round->self, IBV_WR_RDMA_WRITE, source, relax(round, data, round->relaxed_data),
	     .unsignaled = true);
	if (round->between != NOTHING)
		post(round->self, round->between, near_word(round, 1),
		     relax(round, far_word(round, 1), true), .unsignaled = true);
	post(round->self, IBV_WR_RDMA_WRITE, near_word(round, 0),
	     relax(round, flag, round->relaxed_flag));

	wait_until(watch(flag));
	early = watch(subspan(data, LONG - WORD, WORD)) != round->number;
	store_word(flag, 0);
	expect_success(round->self, 0);
	assert_memory_equal(round->self->buffer + FAR, round->self->buffer, LONG);
	assert_int_equal(load_word(flag), 0);
	if (round->between == IBV_WR_SEND)
		expect_success(round->peer, 0);
	return early;
}

static void only_relaxed_writes_change_places(void **state)
{
	sometimes(sees_the_flag_first, .relaxed_data = true, .relaxed_flag = true,
		  .between = NOTHING);
	never(sees_the_flag_first, .relaxed_data = true, .between = NOTHING);
	never(sees_the_flag_first, .relaxed_flag = true, .between = NOTHING);
}

static void relaxed_writes_keep_their_order_across(void **state)
{
	never(sees_the_flag_first, .relaxed_data = true, .relaxed_flag = true,
	      .between = TEST_PARAMETER(state));
}

static bool keeps_the_earlier_write(struct round *round)
{
	struct span word = relax(round, far_word(round, 0), true);

	store_word(near_word(round, 0), 0);
	store_word(near_word(round, 1), round->number);
	post(round->self, IBV_WR_RDMA_WRITE, near_word(round, 0), word, .unsignaled = true);
	perform(round->self, IBV_WR_RDMA_WRITE, near_word(round, 1), word);
	return load_word(word) != round->number;
}

static void the_last_relaxed_write_of_a_word_stays(void **state)
{
	never(keeps_the_earlier_write);
}

static bool runs_after_a_failure(struct round *round)
{
	struct span word = far_word(round, 0), refused = word;

	refused.rkey = JUNK_KEY;
	store_word(word, 0);
	store_word(near_word(round, 1), round->number);
	post(round->self, IBV_WR_RDMA_READ, near_word(round, 0), word, .id = 0);
	post(round->self, IBV_WR_RDMA_READ, near_word(round, 0), refused, .id = 1);
	post(round->self, IBV_WR_RDMA_WRITE, near_word(round, 1), word, .id = 2);
	expect_success(round->self, 0);
	expect_completion(round->self, 1, IBV_WC_REM_ACCESS_ERR);
	expect_completion(round->self, 2, IBV_WC_WR_FLUSH_ERR);
	expect_event(round->peer, IBV_EVENT_QP_ACCESS_ERR);
	ep_reconnect(round->self, round->peer);
	return load_word(word);
}

static void nothing_overtakes_a_request_that_fails(void **state)
{
	never(runs_after_a_failure);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST_WITH(only_a_fence_awaits_the_result_of_a_read, IBV_WR_RDMA_WRITE),
		TEST_WITH(only_a_fence_awaits_the_result_of_a_read, IBV_WR_SEND),
		TEST_WITH(only_a_fence_guards_the_source_of_a_read, IBV_QPT_RC),
		TEST_WITH(only_a_fence_guards_the_source_of_a_read, IBV_QPT_XRC_SEND),
		TEST(a_reply_and_its_request_complete_in_either_order),
		TEST(only_relaxed_writes_change_places),
		TEST_WITH(relaxed_writes_keep_their_order_across, IBV_WR_SEND),
		TEST_WITH(relaxed_writes_keep_their_order_across, IBV_WR_RDMA_READ),
		TEST_WITH(relaxed_writes_keep_their_order_across, IBV_WR_ATOMIC_FETCH_AND_ADD),
		TEST(the_last_relaxed_write_of_a_word_stays),
		TEST(nothing_overtakes_a_request_that_fails),
	};
	/* It keeps the daemon, and with that the link's shape. */
	struct ibv_context *context = open_device();
	const char *shape = getenv("TEST_SHAPE");
	int failures;

	if (shape)
		free(finish_softhca(start_softhca("link", "default", shape)));
	failures = RUN_TESTS(tests);
	ibv_close_device(context);
	return failures;
}
