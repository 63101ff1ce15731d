// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What becomes of queued requests and old completions when a QP fails, is reset or is destroyed. */
#include "tests/support/harness.h"

static void expect_flushes(struct endpoint *ep, int first, int last)
{
	for (int id = first; id <= last; id++)
		assert_int_equal(expect_completion(ep, id, IBV_WC_WR_FLUSH_ERR).qp_num,
				 ep->info.qpn);
}

static void post_receives(struct endpoint *ep, int first, int last)
{
	for (int id = first; id <= last; id++)
		post_recv(ep, ep_span(ep, 0, 64), id);
}

static void requests_behind_a_failure_are_flushed(void **state)
{
	struct pair p = connected_pair();
	struct span local = ep_span(p.self, 0, 64), remote = ep_span(p.peer, 0, 64);
	struct span forbidden = ep_span(p.peer, -64, 64);

	/* The SEND waits for a receive, so that all are queued when the failure comes. */
	fill(local, 1);
	post(p.self, IBV_WR_SEND, .id = 1);
	post(p.self, IBV_WR_RDMA_WRITE, .id = 2, .unsignaled = true);
	post(p.self, IBV_WR_RDMA_WRITE, local, forbidden, .id = 3, .unsignaled = true);
	for (int id = 4; id <= 9; id++)
		post(p.self, IBV_WR_RDMA_WRITE, local, remote, .id = id, .unsignaled = id % 2);
	post_receives(p.peer, 1, 3);

	expect_success(p.self, 1);
	expect_completion(p.self, 3, IBV_WC_REM_ACCESS_ERR);
	expect_flushes(p.self, 4, 9);
	expect_no_completion(p.self);
	expect_success(p.peer, 1);
	expect_flushes(p.peer, 2, 3);
	expect_pattern(remote, BLANK);
}

static void send_failure_flushes_receives(void **state)
{
	struct pair p = connected_pair();

	post_receives(p.self, 1, 5);
	perform_expecting(p.self, IBV_WC_LOC_PROT_ERR, IBV_WR_SEND, ep_span(p.self, -1, 8));
	expect_flushes(p.self, 1, 5);
}

static void error_state_flushes_receives(void **state)
{
	struct pair p = connected_pair(.type = TEST_PARAMETER(state));

	post_receives(p.self, 1, 10);
	perform(p.peer, IBV_WR_SEND);
	ep_set_state(p.self, IBV_QPS_ERR);
	post_receives(p.self, 11, 12);
	expect_success(p.self, 1);
	expect_flushes(p.self, 2, 12);
	post_receives(p.self, 13, 13);
	expect_flushes(p.self, 13, 13);
	expect_no_completion(p.self);
	expect_no_event(p.self);
}

static void error_state_flushes_sends_in_order(void **state)
{
	struct pair p = connected_pair();

	for (int id = 1; id <= 10; id++) {
		if (id == 6)
			ep_set_state(p.self, IBV_QPS_ERR);
		post(p.self, IBV_WR_SEND, .id = id, .unsignaled = id % 2);
	}
	expect_flushes(p.self, 1, 10);
	expect_no_completion(p.self);
}

static void flushes_free_their_slots(void **state)
{
	struct pair p = connected_pair(.type = TEST_PARAMETER(state), .depth = 4);

	ep_set_state(p.self, IBV_QPS_ERR);
	for (int id = 0; id < 100; id++) {
		perform_expecting(p.self, IBV_WC_WR_FLUSH_ERR, IBV_WR_SEND, .id = id);
		post_receives(p.self, id, id);
		expect_flushes(p.self, id, id);
	}
}

static void srq_keeps_its_receives_when_a_qp_fails(void **state)
{
	struct endpoint *other = ep_spawn();
	struct pair p = connected_pair(.srq_depth = 16);
	struct endpoint *survivor = ep_sibling(p.self);

	ep_connect(other, survivor);
	post_receives(p.self, 1, 2);
	ep_set_state(p.self, IBV_QPS_ERR);
	expect_event(p.self, IBV_EVENT_QP_LAST_WQE_REACHED);
	expect_no_completion(p.self);
	perform(other, IBV_WR_SEND);
	assert_int_equal(expect_success(survivor, 1).qp_num, survivor->info.qpn);
}

static void reset_qp_starts_afresh(void **state)
{
	struct pair p = connected_pair(.type = TEST_PARAMETER(state), .depth = 8);

	for (int round = 0; round < 20; round++) {
		post_receives(p.self, 1, 5);
		post_receives(p.peer, 1, 5);
		perform(p.peer, IBV_WR_SEND);
		for (int id = 0; id < 3; id++)
			post(p.self, IBV_WR_SEND, .id = id, .unsignaled = id % 2);
		if (round % 2)
			ep_set_state(p.self, IBV_QPS_ERR);

		ep_reconnect(p.self, p.peer);
		expect_no_completion(p.self);
		expect_no_completion(p.peer);
		expect_delivery(p.self, p.peer);
		expect_delivery(p.peer, p.self);
	}
}

static void reset_drops_waiting_sends(void **state)
{
	struct pair p = connected_pair();

	post(p.self, IBV_WR_SEND, ep_span(p.self, 0, 1), .id = 1);
	ep_reconnect(p.self, p.peer);
	expect_delivery(p.self, p.peer);
	expect_no_completion(p.self);
}

static void reset(struct endpoint *ep)
{
	ep_set_state(ep, IBV_QPS_RESET);
}

/* Two QPs take turns on one CQ; only the second one's completions may remain, in their order. */
static void expect_completions_to_vanish(uint32_t srq_depth, void (*end)(struct endpoint *ep))
{
	struct endpoint *other = ep_spawn();
	struct pair p = connected_pair(.srq_depth = srq_depth);
	struct endpoint *survivor = ep_sibling(p.self);

	ep_connect(other, survivor);
	for (int id = 1; id <= 5; id++) {
		post(p.self, IBV_WR_RDMA_WRITE, .id = 100);
		post_receives(p.self, 100, 100);
		perform(p.peer, IBV_WR_SEND);
		post_recv(survivor, ep_span(survivor, id * KIB, 20), id);
		fill(ep_span(other, 0, 20), id);
		perform(other, IBV_WR_SEND, ep_span(other, 0, 20));
	}
	end(p.self);
	for (int id = 1; id <= 5; id++) {
		expect_success(survivor, id);
		expect_guarded(ep_span(survivor, id * KIB, 20), id);
	}
	expect_no_completion(survivor);

	/* The receives whose completions vanished must not stay charged to the SRQ. */
	for (uint32_t i = 0; i < srq_depth; i++)
		post_receives(survivor, 0, 0);
}

static void reset_removes_completions(void **state)
{
	expect_completions_to_vanish(TEST_PARAMETER(state), reset);
}

static void destruction_removes_completions(void **state)
{
	expect_completions_to_vanish(TEST_PARAMETER(state), ep_destroy_qp);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(requests_behind_a_failure_are_flushed),
		TEST(send_failure_flushes_receives),
		TEST_EACH_TYPE(error_state_flushes_receives),
		TEST(error_state_flushes_sends_in_order),
		TEST_EACH_TYPE(flushes_free_their_slots),
		TEST(srq_keeps_its_receives_when_a_qp_fails),
		TEST_EACH_TYPE(reset_qp_starts_afresh),
		TEST(reset_drops_waiting_sends),
		TEST_WITH_AND_WITHOUT_SRQ(reset_removes_completions),
		TEST_WITH_AND_WITHOUT_SRQ(destruction_removes_completions),
	};

	return RUN_TESTS(tests);
}
