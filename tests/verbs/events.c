// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Asynchronous events. Those that report errors are tested with their errors. */
#include "tests/support/harness.h"

static void first_message_in_rtr_establishes(void **state)
{
	struct endpoint *peer = ep_spawn(.type = TEST_PARAMETER(state));
	struct endpoint *self = ep_open(.type = TEST_PARAMETER(state));

	ep_bring_up(peer, link_attr(peer, self), IBV_QPS_RTS);
	for (int round = 0; round < 2; round++) {
		ep_bring_up(self, link_attr(self, peer), IBV_QPS_RTR);
		expect_no_event(self);
		expect_delivery(peer, self);
		if (self->config.type != IBV_QPT_UD)
			expect_event(self, IBV_EVENT_COMM_EST);
		expect_delivery(peer, self);
		expect_no_event(self);
		expect_state(self, IBV_QPS_RTR);

		ep_reconnect(self, peer);
		ep_set_state(self, IBV_QPS_RESET);
	}
}

static void a_request_with_a_wrong_psn_establishes_nothing(void **state)
{
	struct endpoint *peer = ep_spawn(.type = IBV_QPT_RC), *self = ep_open(.type = IBV_QPT_RC);
	struct ibv_qp_attr out = link_attr(peer, self);

	out.sq_psn = (out.sq_psn + 1000) % (1U << 24);
	out.timeout = out.retry_cnt = 1;
	ep_bring_up(self, link_attr(self, peer), IBV_QPS_RTR);
	ep_bring_up(peer, out, IBV_QPS_RTS);
	post_recv(self, ep_span(self, 0, 8), 1);
	perform_expecting(peer, IBV_WC_RETRY_EXC_ERR, IBV_WR_SEND, ep_span(peer, 0, 8));
	expect_no_event(self);
	expect_state(self, IBV_QPS_RTR);
}

static void ordinary_traffic_raises_nothing(void **state)
{
	struct pair p = connected_pair(.srq_depth = 16);

	expect_delivery(p.self, p.peer);
	expect_delivery(p.peer, p.self);
	expect_no_event(p.self);
	expect_no_event(p.peer);
}

static int set_srq_limit(struct endpoint *ep, uint32_t limit)
{
	return ibv_modify_srq(ep->srq, &(struct ibv_srq_attr){ .srq_limit = limit }, IBV_SRQ_LIMIT);
}

static struct ibv_srq_attr query_srq(struct endpoint *ep)
{
	struct ibv_srq_attr attr;

	assert_ok(ibv_query_srq(ep->srq, &attr));
	return attr;
}

static void srq_limit_fires_once(void **state)
{
	enum {
		POSTED = 10,
		LIMIT = 4
	};
	struct pair p = connected_pair(.type = TEST_PARAMETER(state), .srq_depth = 16);

	assert_int_equal(set_srq_limit(p.self, query_srq(p.self).max_wr + 1), EINVAL);
	for (int round = 0; round < 2; round++) {
		for (int i = 0; i < POSTED; i++)
			post_recv(p.self, ep_span(p.self, 0, 64), 0);
		assert_ok(set_srq_limit(p.self, LIMIT));
		for (int left = POSTED - 1; left >= 0; left--) {
			perform(p.peer, IBV_WR_SEND);
			expect_success(p.self, 0);
			if (left == LIMIT - 1)
				expect_event(p.self, IBV_EVENT_SRQ_LIMIT_REACHED);
			expect_no_event(p.self);
			assert_int_equal(query_srq(p.self).srq_limit, left < LIMIT ? 0 : LIMIT);
		}
	}
}

static void last_wqe_is_reached_once(void **state)
{
	struct pair p = connected_pair(.srq_depth = 16);

	ep_set_state(p.self, IBV_QPS_ERR);
	expect_event(p.self, IBV_EVENT_QP_LAST_WQE_REACHED);
	ep_set_state(p.self, IBV_QPS_ERR);
	perform_expecting(p.self, IBV_WC_WR_FLUSH_ERR, IBV_WR_SEND);
	expect_no_event(p.self);

	ep_reconnect(p.self, p.peer);
	perform_expecting(p.self, IBV_WC_LOC_PROT_ERR, IBV_WR_SEND, ep_span(p.self, -1, 8));
	expect_event(p.self, IBV_EVENT_QP_LAST_WQE_REACHED);
	expect_no_event(p.self);
	expect_no_event(p.peer);
}

static void destroyed_qp_takes_its_events_along(void **state)
{
	struct endpoint *self = ep_open(.srq_depth = 16), *other = ep_sibling(self);

	ep_connect(self, other);
	ep_set_state(other, IBV_QPS_ERR);
	wait_readable(self->context->async_fd);
	ep_set_state(self, IBV_QPS_ERR);
	ep_destroy_qp(other);
	expect_event(self, IBV_EVENT_QP_LAST_WQE_REACHED);

	ep_reconnect(self, self);
	ep_set_state(self, IBV_QPS_ERR);
	wait_readable(self->context->async_fd);
	ep_destroy_qp(self);
	assert_false(is_readable(self->context->async_fd, 0));
}

static void wait_can_be_interrupted_or_skipped(void **state)
{
	struct endpoint *self = ep_open();
	struct ibv_async_event event;
	int error;

	set_interruptions(true);
	error = ibv_get_async_event(self->context, &event) ? errno : 0;
	set_interruptions(false);
	assert_int_equal(error, EINTR);

	set_nonblocking(self->context->async_fd);
	assert_int_equal(ibv_get_async_event(self->context, &event), -1);
	assert_int_equal(errno, EAGAIN);
}

static void block_for_access_error(struct endpoint *ep, void *unused)
{
	struct ibv_async_event event;

	assert_ok(ibv_get_async_event(ep->context, &event));
	ibv_ack_async_event(&event);
	assert_int_equal(event.event_type, IBV_EVENT_QP_ACCESS_ERR);
}

static void event_wakes_a_blocked_reader(void **state)
{
	struct pair p = connected_pair();

	peer_start(p.peer, block_for_access_error, NULL, 0);
	perform_expecting(p.self, IBV_WC_REM_ACCESS_ERR, IBV_WR_RDMA_READ, ep_span(p.self, 0, 8),
			  ep_span(p.peer, -8, 8));
	peer_join(p.peer, NULL, 0);
	expect_no_event(p.self);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST_EACH_TYPE(first_message_in_rtr_establishes),
		TEST(a_request_with_a_wrong_psn_establishes_nothing),
		TEST(ordinary_traffic_raises_nothing),
		TEST_WITH(srq_limit_fires_once, IBV_QPT_RC),
		TEST_WITH(srq_limit_fires_once, IBV_QPT_UD),
		TEST(last_wqe_is_reached_once),
		TEST(destroyed_qp_takes_its_events_along),
		TEST(wait_can_be_interrupted_or_skipped),
		TEST(event_wakes_a_blocked_reader),
	};

	return RUN_TESTS(tests);
}
