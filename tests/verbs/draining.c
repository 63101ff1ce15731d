// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The SQD state: the send queue finishes what it has begun, and begins nothing more. */
#include "tests/support/harness.h"

static void drain(struct endpoint *ep)
{
	const struct ibv_qp_attr attr = { .qp_state = IBV_QPS_SQD, .en_sqd_async_notify = 1 };

	assert_ok(ep_try_modify(ep, attr, IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY));
}

static void expect_drained(struct endpoint *ep)
{
	expect_event(ep, IBV_EVENT_SQ_DRAINED);
	assert_int_equal(ep_query(ep).qp_state, IBV_QPS_SQD);
	assert_false(ep_query(ep).sq_draining);
}

static void event_comes_only_when_asked_for(void **state)
{
	struct pair p = connected_pair(.type = TEST_PARAMETER(state));

	drain(p.self);
	expect_drained(p.self);
	ep_set_state(p.self, IBV_QPS_RTS);
	ep_set_state(p.self, IBV_QPS_SQD);
	wait_until(!ep_query(p.self).sq_draining);
	ep_set_state(p.self, IBV_QPS_RTS);
	expect_delivery(p.self, p.peer);
	expect_no_event(p.self);
}

static void posts_wait_while_receives_go_on(void **state)
{
	struct pair p = connected_pair(.type = TEST_PARAMETER(state));
	struct span message = ep_span(p.self, KIB, 64);
	const uint32_t header = payload_offset(p.peer);

	expect_delivery(p.self, p.peer);
	drain(p.self);
	expect_drained(p.self);
	fill(message, 1);
	post_recv(p.peer, ep_span(p.peer, KIB, header + 64), 1);
	post(p.self, IBV_WR_SEND, message, .id = 2);
	expect_delivery(p.peer, p.self);
	expect_no_completion(p.self);
	expect_no_completion(p.peer);

	ep_set_state(p.self, IBV_QPS_RTS);
	expect_success(p.self, 2);
	expect_success(p.peer, 1);
	expect_pattern(ep_span(p.peer, KIB + header, 64), 1);
}

static void request_under_way_finishes_first(void **state)
{
	struct pair p = connected_pair();
	struct span local = ep_span(p.self, KIB, 64), remote = ep_span(p.peer, KIB, 64);

	/* It stays under way for as long as the peer has no receive. */
	post(p.self, IBV_WR_SEND, .id = 1);
	drain(p.self);
	fill(local, 1);
	post(p.self, IBV_WR_RDMA_WRITE, local, remote, .id = 2);
	expect_delivery(p.peer, p.self);
	assert_true(ep_query(p.self).sq_draining);
	expect_no_event(p.self);

	post_recv(p.peer, ep_span(p.peer, 0, 0), 3);
	expect_drained(p.self);
	expect_success(p.self, 1);
	expect_success(p.peer, 3);
	expect_no_completion(p.self);
	expect_pattern(remote, BLANK);

	ep_set_state(p.self, IBV_QPS_RTS);
	expect_success(p.self, 2);
	expect_pattern(remote, 1);
	expect_no_event(p.self);
}

static void drained_qp_still_responds(void **state)
{
	struct pair p = connected_pair();

	drain(p.self);
	expect_drained(p.self);
	transfer(p.peer, IBV_WR_RDMA_WRITE, ep_span(p.peer, 0, 64), ep_span(p.self, 0, 64));
	transfer(p.peer, IBV_WR_RDMA_READ, ep_span(p.peer, 0, 64), ep_span(p.self, 0, 64));
}

static void attributes_change_while_drained(void **state)
{
	struct pair p = connected_pair();
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_SQD, .timeout = 19, .retry_cnt = 3, .rnr_retry = 0
	};

	drain(p.self);
	expect_drained(p.self);
	assert_int_equal(ep_try_modify(p.self, attr, IBV_QP_STATE | IBV_QP_SQ_PSN), EINVAL);
	assert_ok(ep_try_modify(
		p.self, attr, IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY));
	attr = ep_query(p.self);
	assert_int_equal(attr.qp_state, IBV_QPS_SQD);
	assert_int_equal(attr.timeout, 19);
	assert_int_equal(attr.retry_cnt, 3);
	expect_no_event(p.self);
	ep_set_state(p.self, IBV_QPS_RTS);
	perform_expecting(p.self, IBV_WC_RNR_RETRY_EXC_ERR, IBV_WR_SEND);
}

static void error_flushes_what_waits(void **state)
{
	struct pair p = connected_pair();

	ep_set_state(p.self, IBV_QPS_SQD);
	post(p.self, IBV_WR_RDMA_WRITE, .id = 1);
	post(p.self, IBV_WR_RDMA_WRITE, .id = 2, .unsignaled = true);
	ep_set_state(p.self, IBV_QPS_ERR);
	expect_completion(p.self, 1, IBV_WC_WR_FLUSH_ERR);
	expect_completion(p.self, 2, IBV_WC_WR_FLUSH_ERR);
}

static void only_rts_leads_there(void **state)
{
	struct endpoint *self = ep_open();
	const struct ibv_qp_attr attr = { .qp_state = IBV_QPS_SQD };

	for (enum ibv_qp_state from = IBV_QPS_RESET; from < IBV_QPS_RTS; from++) {
		ep_bring_up(self, link_attr(self, self), from);
		assert_int_equal(ep_try_modify(self, attr, IBV_QP_STATE), EINVAL);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST_EACH_TYPE(event_comes_only_when_asked_for),
		TEST_EACH_TYPE(posts_wait_while_receives_go_on),
		TEST(request_under_way_finishes_first),
		TEST(drained_qp_still_responds),
		TEST(attributes_change_while_drained),
		TEST(error_flushes_what_waits),
		TEST(only_rts_leads_there),
	};

	return RUN_TESTS(tests);
}
