// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* QPs, CQs, SRQs and devices that are put in their error states. */
#include <unistd.h>

#include "tests/faults/fixture.h"

#define SIZE 64

static struct pair impatient_pair(struct ep_config config)
{
	struct endpoint *peer = ep_spawn_config(config);
	struct pair pair = { ep_open_config(config), peer };

	connect_impatiently(pair.self, pair.peer);
	expect_delivery(pair.self, pair.peer);
	expect_delivery(pair.peer, pair.self);
	return pair;
}

static void expect_no_answer(struct pair pair)
{
	assert_int_equal(ep_query(pair.peer).qp_state, IBV_QPS_RTS);
	expect_no_event(pair.peer);
	fill(ep_span(pair.self, 0, SIZE), BLANK);
	fill(ep_span(pair.peer, 0, SIZE), fresh_seed());
	perform_expecting(pair.peer, IBV_WC_RETRY_EXC_ERR, IBV_WR_RDMA_WRITE,
			  ep_span(pair.peer, 0, SIZE), ep_span(pair.self, 0, SIZE));
	expect_pattern(ep_span(pair.self, 0, SIZE), BLANK);
}

static void a_qp_is_flushed_when_the_command_returns(void **state)
{
	struct pair pair = impatient_pair((struct ep_config){});
	struct endpoint *other = ep_neighbour(pair.self);
	struct ibv_wc wc;

	ep_connect(other, other);
	post_recv(pair.self, ep_span(pair.self, 0, SIZE), 1);
	post(pair.self, IBV_WR_SEND, .id = 2);
	fault("qp error --qp %u", pair.self->info.qpn);
	assert_true(is_readable(pair.self->context->async_fd, 0));
	for (int i = 0; i < 2; i++) {
		assert_true(poll_once(pair.self, &wc));
		assert_int_equal(wc.status, IBV_WC_WR_FLUSH_ERR);
	}
	expect_event(pair.self, IBV_EVENT_QP_FATAL);
	assert_int_equal(ep_query(pair.self).qp_state, IBV_QPS_ERR);
	assert_int_equal(ep_query(other).qp_state, IBV_QPS_RTS);
	expect_no_answer(pair);

	ep_reconnect(pair.self, pair.peer);
	expect_delivery(pair.peer, pair.self);
}

static void a_cq_takes_its_qps_along(void **state)
{
	struct pair pair = impatient_pair((struct ep_config){});
	struct endpoint *sibling = ep_sibling(pair.self), *other = ep_neighbour(pair.self);

	ep_connect(sibling, sibling);
	ep_connect(other, other);
	fault("cq error --qp %u", pair.self->info.qpn);
	expect_event(pair.self, IBV_EVENT_CQ_ERR);
	expect_event(pair.self, IBV_EVENT_QP_FATAL);
	expect_event(sibling, IBV_EVENT_QP_FATAL);
	expect_no_event(pair.self);
	assert_int_equal(ep_query(sibling).qp_state, IBV_QPS_ERR);
	assert_int_equal(ep_query(other).qp_state, IBV_QPS_RTS);
	expect_no_answer(pair);
}

static void an_srq_stays_in_error(void **state)
{
	struct pair pair = impatient_pair((struct ep_config){ .srq_depth = WITH_SRQ });
	struct ibv_srq_attr attr = {};

	post_recv(pair.self, ep_span(pair.self, 0, SIZE), 1);
	fault("srq error --pid %d", getpid());
	expect_event(pair.self, IBV_EVENT_SRQ_ERR);
	expect_event(pair.self, IBV_EVENT_QP_FATAL);
	expect_event(pair.self, IBV_EVENT_QP_LAST_WQE_REACHED);
	assert_int_equal(ibv_query_srq(pair.self->srq, &attr), EINVAL);
	assert_int_equal(ibv_modify_srq(pair.self->srq, &attr, IBV_SRQ_LIMIT), EINVAL);
	expect_no_answer(pair);

	ep_reconnect(pair.self, pair.peer);
	perform_expecting(pair.peer, IBV_WC_REM_OP_ERR, IBV_WR_SEND);
	expect_event(pair.self, IBV_EVENT_QP_FATAL);
	expect_no_completion(pair.self);
}

static void expect_dead_device(struct endpoint *ep, void *unused)
{
	struct ibv_async_event event;
	struct ibv_port_attr port;

	wait_readable(ep->context->async_fd);
	assert_ok(ibv_get_async_event(ep->context, &event));
	assert_int_equal(event.event_type, IBV_EVENT_DEVICE_FATAL);
	ibv_ack_async_event(&event);
	assert_refused(ibv_alloc_pd(ep->context), EIO);
	assert_int_equal(ibv_query_port(ep->context, PORT, &port), EIO);
	expect_no_event(ep);
	expect_no_completion(ep);
}

/* The test's end shows that its objects can still be destroyed. */
static void a_dead_device_falls_silent(void **state)
{
	struct pair pair = impatient_pair((struct ep_config){});
	struct endpoint *reopened;

	post_recv(pair.peer, ep_span(pair.peer, 0, SIZE), 1);
	post_recv(pair.self, ep_span(pair.self, 0, SIZE), 2);
	fault("device fatal --pid %d", getpid());
	post(pair.self, IBV_WR_SEND, .id = 3);
	expect_dead_device(pair.self, NULL);
	expect_no_completion(pair.peer);
	expect_no_answer(pair);

	reopened = ep_open();
	ep_reconnect(reopened, pair.peer);
	expect_delivery(reopened, pair.peer);
}

static void a_device_dies_for_all_its_programs(void **state)
{
	struct pair pair = connected_pair();

	fault("device --nth 3");
	expect_delivery(pair.self, pair.peer);
	post(pair.self, IBV_WR_RDMA_WRITE);
	expect_dead_device(pair.self, NULL);
	ep_call(pair.peer, expect_dead_device, NULL, 0);
}

static void a_qp_fails_at_a_request(void **state)
{
	struct pair pair = connected_pair();

	fault("qp --nth 2 --pid %d", getpid());
	perform(pair.self, IBV_WR_RDMA_WRITE);
	perform_expecting(pair.self, IBV_WC_WR_FLUSH_ERR, IBV_WR_RDMA_WRITE);
	expect_event(pair.self, IBV_EVENT_QP_FATAL);
	expect_counts(1, 2);
}

static void an_srq_fails_after_a_receive(void **state)
{
	struct pair pair = connected_pair(.srq_depth = WITH_SRQ);

	fault("srq --nth 2 --pid %d", pair.peer->pid);
	expect_delivery(pair.self, pair.peer);
	expect_no_event(pair.peer);
	expect_delivery(pair.self, pair.peer);
	expect_event(pair.peer, IBV_EVENT_SRQ_ERR);
	expect_state(pair.peer, IBV_QPS_ERR);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FAULT_TEST(a_qp_is_flushed_when_the_command_returns),
		FAULT_TEST(a_cq_takes_its_qps_along),
		FAULT_TEST(an_srq_stays_in_error),
		FAULT_TEST(a_dead_device_falls_silent),
		FAULT_TEST(a_device_dies_for_all_its_programs),
		FAULT_TEST(a_qp_fails_at_a_request),
		FAULT_TEST(an_srq_fails_after_a_receive),
	};

	return RUN_TESTS(tests);
}
