// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Receiver-not-ready waits and transport retries, which run while the program sleeps. */
#include "tests/support/harness.h"

#define RNR_TIMER_10_MS 20
#define RNR_WAIT_NS 10240000ULL
#define TIMEOUT_17_MS 12
#define TIMEOUT_NS (4096ULL << TIMEOUT_17_MS)
#define RETRIES 2

/* Both QPs in RESET, and the attributes with which a test may then bring them up. */
struct link {
	struct endpoint *self;
	struct endpoint *peer;
	struct ibv_qp_attr out;
	struct ibv_qp_attr back;
};

static struct link impatient_link(void)
{
	struct link link = { .peer = ep_spawn() };

	link.self = ep_open(.channel = true);
	link.out = link_attr(link.self, link.peer);
	link.out.timeout = TIMEOUT_17_MS;
	link.out.retry_cnt = RETRIES;
	link.back = link_attr(link.peer, link.self);
	link.back.min_rnr_timer = RNR_TIMER_10_MS;
	return link;
}

static void bring_up(const struct link *link)
{
	ep_bring_up(link->self, link->out, IBV_QPS_RTS);
	ep_bring_up(link->peer, link->back, IBV_QPS_RTS);
}

static void post_armed(struct endpoint *ep, enum ibv_wr_opcode opcode)
{
	assert_ok(ibv_req_notify_cq(ep->cq, 0));
	post(ep, opcode, .id = 1);
}

static void sleep_for(struct endpoint *ep, enum ibv_wc_status status)
{
	expect_cq_event(ep);
	expect_completion(ep, 1, status);
}

static void expect_to_keep_trying(struct endpoint *ep, uint64_t duration_ns)
{
	assert_false(is_readable(ep->channel->fd, duration_ns / NS_PER_MS));
}

static void expect_failure_after(struct endpoint *ep, enum ibv_wc_status status, uint64_t least_ns)
{
	uint64_t start = now_ns();

	post_armed(ep, IBV_WR_SEND);
	sleep_for(ep, status);
	assert_in_range(now_ns() - start, least_ns, UINT64_MAX);
	expect_state(ep, IBV_QPS_ERR);
}

static void rnr_wait_spends_no_retries(void **state)
{
	struct link link = impatient_link();

	link.out.retry_cnt = 0;
	bring_up(&link);
	post_armed(link.self, TEST_PARAMETER(state));
	expect_to_keep_trying(link.self, 2 * RETRY_FOREVER * RNR_WAIT_NS);
	post_recv(link.peer, ep_span(link.peer, 0, 0), 2);
	sleep_for(link.self, IBV_WC_SUCCESS);
	expect_success(link.peer, 2);
	expect_delivery(link.self, link.peer);
}

static void rnr_retries_run_out(void **state)
{
	struct link link = impatient_link();

	link.out.rnr_retry = TEST_PARAMETER(state);
	bring_up(&link);
	expect_failure_after(link.self, IBV_WC_RNR_RETRY_EXC_ERR, link.out.rnr_retry * RNR_WAIT_NS);
	expect_state(link.peer, IBV_QPS_RTS);
}

static void endless_rnr_wait_ends_with_the_qp(void **state)
{
	struct pair p = connected_pair(.srq_depth = TEST_PARAMETER(state), .channel = true);

	post_armed(p.self, IBV_WR_SEND);
	expect_to_keep_trying(p.self, RNR_WAIT_NS);
	ep_renew_qp(p.self);
	post_recv(p.peer, ep_span(p.peer, 0, 0), 2);
	expect_to_keep_trying(p.self, RNR_WAIT_NS);
	expect_no_completion(p.peer);
}

static void uc_does_not_wait_for_a_receive(void **state)
{
	struct pair p = connected_pair(.type = IBV_QPT_UC);

	perform(p.self, IBV_WR_SEND, ep_span(p.self, 0, 3 * MTU));
	expect_delivery(p.self, p.peer);
	expect_no_completion(p.peer);
}

static void expect_retries_to_run_out(struct endpoint *ep)
{
	expect_failure_after(ep, IBV_WC_RETRY_EXC_ERR, (RETRIES + 1) * TIMEOUT_NS);
}

enum mistake {
	WRONG_PSN,
	WRONG_LID,
	WRONG_QPN,
	WRONG_GID,
	TAKEN_BY_ANOTHER
};

static void misaddressed_request_times_out(void **state)
{
	struct link link = impatient_link();

	switch ((enum mistake)TEST_PARAMETER(state)) {
	case WRONG_PSN:
		link.out.sq_psn = 1000;
		break;
	case WRONG_LID:
		link.out.ah_attr.dlid += 100;
		break;
	case WRONG_QPN:
		link.out.dest_qp_num ^= 0x400000;
		break;
	case WRONG_GID:
		link.out.ah_attr.is_global = 1;
		link.out.ah_attr.grh.dgid = link.peer->info.gid;
		link.out.ah_attr.grh.dgid.raw[12] ^= 0xff;
		break;
	case TAKEN_BY_ANOTHER:
		link.back.dest_qp_num = ep_sibling(link.self)->info.qpn;
		break;
	}
	bring_up(&link);
	post_recv(link.peer, ep_span(link.peer, 0, 0), 2);
	expect_retries_to_run_out(link.self);
	expect_no_completion(link.peer);
}

static void connection_may_be_addressed_by_gid(void **state)
{
	struct link link = impatient_link();

	link.out.ah_attr.is_global = link.back.ah_attr.is_global = 1;
	link.out.ah_attr.grh.dgid = link.peer->info.gid;
	link.back.ah_attr.grh.dgid = link.self->info.gid;
	bring_up(&link);
	expect_delivery(link.self, link.peer);
	expect_delivery(link.peer, link.self);
}

static void responder_in_the_wrong_state_is_silent(void **state)
{
	const enum ibv_qp_state peer_state = TEST_PARAMETER(state);
	struct link link = impatient_link();

	bring_up(&link);
	expect_delivery(link.self, link.peer);
	ep_set_state(link.peer, peer_state == IBV_QPS_ERR ? IBV_QPS_ERR : IBV_QPS_RESET);
	if (peer_state == IBV_QPS_INIT)
		ep_bring_up(link.peer, link.back, IBV_QPS_INIT);
	expect_retries_to_run_out(link.self);
}

static void destroyed_responder_is_silent(void **state)
{
	struct link link = impatient_link();

	bring_up(&link);
	expect_delivery(link.self, link.peer);
	ep_destroy_qp(link.peer);
	expect_retries_to_run_out(link.self);
}

static void retry_count_seven_is_finite(void **state)
{
	struct link link = impatient_link();

	link.out.retry_cnt = 7;
	ep_bring_up(link.self, link.out, IBV_QPS_RTS);
	expect_failure_after(link.self, IBV_WC_RETRY_EXC_ERR, 8 * TIMEOUT_NS);
}

static void late_responder_is_reached(void **state)
{
	struct link link = impatient_link();

	link.out.timeout = 17;
	link.out.retry_cnt = 7;
	ep_bring_up(link.self, link.out, IBV_QPS_RTS);
	ep_bring_up(link.peer, link.back, IBV_QPS_INIT);
	post_recv(link.peer, ep_span(link.peer, 0, 0), 2);
	post_armed(link.self, IBV_WR_SEND);
	expect_to_keep_trying(link.self, TIMEOUT_NS);
	expect_no_completion(link.peer);
	ep_bring_up(link.peer, link.back, IBV_QPS_RTR);
	sleep_for(link.self, IBV_WC_SUCCESS);
	expect_success(link.peer, 2);
}

static enum ibv_wc_status access_status(const struct link *link, enum ibv_wr_opcode opcode)
{
	post(link->self, opcode, ep_span(link->self, 0, 8), ep_span(link->peer, 0, 8));
	return wait_completion(link->self).status;
}

static void dead_peer_is_silent(void **state)
{
	struct link link = impatient_link();
	enum ibv_wc_status status;

	bring_up(&link);
	assert_int_equal(access_status(&link, TEST_PARAMETER(state)), IBV_WC_SUCCESS);
	peer_kill(link.peer);
	/* The device may go on answering until it learns of the death. */
	wait_until((status = access_status(&link, TEST_PARAMETER(state))) != IBV_WC_SUCCESS);
	assert_int_equal(status, IBV_WC_RETRY_EXC_ERR);
}

static void peer_death_ends_an_rnr_wait(void **state)
{
	struct link link = impatient_link();

	bring_up(&link);
	post_armed(link.self, IBV_WR_SEND);
	expect_to_keep_trying(link.self, RNR_WAIT_NS);
	peer_kill(link.peer);
	sleep_for(link.self, IBV_WC_RETRY_EXC_ERR);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST_WITH(rnr_wait_spends_no_retries, IBV_WR_SEND),
		TEST_WITH(rnr_wait_spends_no_retries, IBV_WR_RDMA_WRITE_WITH_IMM),
		TEST_WITH(rnr_retries_run_out, 0),
		TEST_WITH(rnr_retries_run_out, 6),
		TEST_WITH_AND_WITHOUT_SRQ(endless_rnr_wait_ends_with_the_qp),
		TEST(uc_does_not_wait_for_a_receive),
		TEST_WITH(misaddressed_request_times_out, WRONG_PSN),
		TEST_WITH(misaddressed_request_times_out, WRONG_LID),
		TEST_WITH(misaddressed_request_times_out, WRONG_QPN),
		TEST_WITH(misaddressed_request_times_out, WRONG_GID),
		TEST_WITH(misaddressed_request_times_out, TAKEN_BY_ANOTHER),
		TEST(connection_may_be_addressed_by_gid),
		TEST_WITH(responder_in_the_wrong_state_is_silent, IBV_QPS_RESET),
		TEST_WITH(responder_in_the_wrong_state_is_silent, IBV_QPS_INIT),
		TEST_WITH(responder_in_the_wrong_state_is_silent, IBV_QPS_ERR),
		TEST(destroyed_responder_is_silent),
		TEST(retry_count_seven_is_finite),
		TEST(late_responder_is_reached),
		TEST_WITH(dead_peer_is_silent, IBV_WR_RDMA_WRITE),
		TEST_WITH(dead_peer_is_silent, IBV_WR_RDMA_READ),
		TEST_WITH(dead_peer_is_silent, IBV_WR_ATOMIC_FETCH_AND_ADD),
		TEST(peer_death_ends_an_rnr_wait),
	};

	return RUN_TESTS(tests);
}
