// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Work requests that are made to fail, with what follows on both sides. */
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/faults/fixture.h"

#define LAST_STATUS IBV_WC_TM_RNDV_INCOMPLETE
#define LONG_MESSAGE (300 * KIB)
#define SIZE 64

static void post_write(struct pair pair, uint64_t id)
{
	post(pair.self, IBV_WR_RDMA_WRITE, ep_span(pair.self, 0, SIZE), ep_span(pair.peer, 0, SIZE),
	     .id = id);
}

static void write_once(struct pair pair)
{
	post_write(pair, 0);
	expect_success(pair.self, 0);
}

static void expect_direct_path(struct pair pair)
{
	uint64_t before = sent_directly();

	/* The driver returns the queue a moment after its last completion. */
	wait_until((write_once(pair), sent_directly() > before));
}

static void expect_peer_after_write(struct endpoint *peer, enum ibv_wc_status status)
{
	if (status == IBV_WC_REM_ACCESS_ERR) {
		expect_event(peer, IBV_EVENT_QP_ACCESS_ERR);
	} else if (status == IBV_WC_REM_INV_REQ_ERR) {
		expect_event(peer, IBV_EVENT_QP_REQ_ERR);
	} else if (status == IBV_WC_REM_OP_ERR) {
		expect_event(peer, IBV_EVENT_QP_FATAL);
	} else {
		assert_int_equal(ep_query(peer).qp_state, IBV_QPS_RTS);
		expect_no_completion(peer);
		return;
	}
	expect_state(peer, IBV_QPS_ERR);
	expect_completion(peer, 9, IBV_WC_WR_FLUSH_ERR);
}

static void a_send_fails_with_each_status(void **state)
{
	struct pair pair = connected_pair();

	fill(ep_span(pair.self, 0, SIZE), fresh_seed());
	for (enum ibv_wc_status status = 1; status <= LAST_STATUS; status++) {
		write_once(pair);
		fill(ep_span(pair.peer, 0, SIZE), BLANK);
		post_recv(pair.peer, ep_span(pair.peer, 0, SIZE), 9);
		fault("send %d --nth 1", status);
		post_write(pair, 1);
		post_write(pair, 2);
		expect_completion(pair.self, 1, status);
		assert_int_equal(ep_query(pair.self).qp_state, IBV_QPS_ERR);
		expect_completion(pair.self, 2, IBV_WC_WR_FLUSH_ERR);
		if (status == IBV_WC_WR_FLUSH_ERR)
			expect_event(pair.self, IBV_EVENT_QP_FATAL);
		expect_peer_after_write(pair.peer, status);
		expect_pattern(ep_span(pair.peer, 0, SIZE), BLANK);
		expect_no_event(pair.self);
		expect_no_event(pair.peer);
		ep_reconnect(pair.self, pair.peer);
	}
}

static void a_refused_send_fails_its_receive(void **state)
{
	enum ibv_wc_status status = TEST_PARAMETER(state);
	struct pair pair = connected_pair();

	fault("send %d", status);
	post(pair.self, IBV_WR_SEND, ep_span(pair.self, 0, SIZE), .id = 1);
	post_recv(pair.peer, ep_span(pair.peer, 0, SIZE), 2);
	expect_completion(pair.self, 1, status);
	expect_completion(pair.peer, 2,
			  status == IBV_WC_REM_OP_ERR ? IBV_WC_LOC_PROT_ERR : IBV_WC_LOC_LEN_ERR);
	expect_state(pair.peer, IBV_QPS_ERR);
	expect_no_event(pair.peer);
	expect_counts(1, 1);
}

static void an_unreliable_send_queue_recovers(void **state)
{
	struct pair pair = connected_pair(.type = TEST_PARAMETER(state));

	fault("send retry_exc_err");
	expect_delivery(pair.self, pair.peer);
	expect_counts(0, 0);

	fault("send loc_prot_err --nth 1 --pid %d", getpid());
	perform_expecting(pair.self, IBV_WC_LOC_PROT_ERR, IBV_WR_SEND, .unsignaled = true);
	assert_int_equal(ep_query(pair.self).qp_state, IBV_QPS_SQE);
	expect_delivery(pair.peer, pair.self);
	ep_set_state(pair.self, IBV_QPS_RTS);
	expect_delivery(pair.self, pair.peer);
}

static enum ibv_wc_status status_at_sender(enum ibv_wc_status status)
{
	if (status == IBV_WC_LOC_LEN_ERR || status == IBV_WC_REM_INV_REQ_ERR)
		return IBV_WC_REM_INV_REQ_ERR;
	if (status == IBV_WC_LOC_ACCESS_ERR || status == IBV_WC_REM_ACCESS_ERR)
		return IBV_WC_REM_ACCESS_ERR;
	return status == IBV_WC_WR_FLUSH_ERR ? IBV_WC_RETRY_EXC_ERR : IBV_WC_REM_OP_ERR;
}

static void a_receive_fails_with_each_status(void **state)
{
	struct endpoint *peer = ep_spawn(), *self = ep_open();

	for (enum ibv_wc_status status = 1; status <= LAST_STATUS; status++) {
		connect_impatiently(self, peer);
		expect_delivery(self, peer);
		post_recv(peer, ep_span(peer, 0, SIZE), 1);
		post_recv(peer, ep_span(peer, 0, SIZE), 2);
		fault("recv %d --nth 1", status);
		perform_expecting(self, status_at_sender(status), IBV_WR_SEND,
				  ep_span(self, 0, SIZE));
		expect_completion(peer, 1, status);
		expect_completion(peer, 2, IBV_WC_WR_FLUSH_ERR);
		expect_state(peer, IBV_QPS_ERR);
		if (status == IBV_WC_WR_FLUSH_ERR)
			expect_event(peer, IBV_EVENT_QP_FATAL);
		expect_no_event(peer);
	}
}

static void a_datagram_receive_fails_alone(void **state)
{
	struct pair pair = connected_pair(.type = IBV_QPT_UD);

	fault("recv loc_len_err --every 2 --qp %u", pair.peer->info.qpn);
	expect_delivery(pair.self, pair.peer);
	/* Neither of these two takes a receive. */
	perform(pair.self, IBV_WR_SEND);
	post_recv(pair.peer, ep_span(pair.peer, 0, SIZE), 1);
	perform(pair.self, IBV_WR_SEND, .qkey = QKEY + 1);
	expect_no_completion(pair.peer);

	perform(pair.self, IBV_WR_SEND);
	expect_completion(pair.peer, 1, IBV_WC_LOC_LEN_ERR);
	expect_delivery(pair.self, pair.peer);
	expect_counts(1, 3);
}

/* Neither its packets nor its waits for a receive count. */
static void a_message_counts_once(void **state)
{
	struct pair pair = connected_pair(.size = LONG_MESSAGE, .srq_depth = WITH_SRQ);
	struct span from = ep_span(pair.self, 0, LONG_MESSAGE),
		    to = ep_span(pair.peer, 0, LONG_MESSAGE);
	bool is_receive = TEST_PARAMETER(state);

	fault("%s general_err --nth 2", is_receive ? "recv" : "send");
	post(pair.self, IBV_WR_SEND, from, .id = 1);
	expect_counts(0, !is_receive);
	post_recv(pair.peer, to, 2);
	expect_success(pair.self, 1);
	expect_success(pair.peer, 2);
	expect_counts(0, 1);

	post_recv(pair.peer, to, 3);
	perform_expecting(pair.self, is_receive ? IBV_WC_REM_OP_ERR : IBV_WC_GENERAL_ERR,
			  IBV_WR_RDMA_WRITE_WITH_IMM, from, to);
	if (is_receive)
		expect_completion(pair.peer, 3, IBV_WC_GENERAL_ERR);
	expect_counts(1, 2);
}

static void a_fault_keeps_to_its_opcodes(void **state)
{
	struct pair pair = connected_pair();

	fault("send bad_resp_err --opcode read,fetch_and_add");
	write_once(pair);
	expect_delivery(pair.self, pair.peer);
	perform_expecting(pair.self, IBV_WC_BAD_RESP_ERR, IBV_WR_RDMA_READ,
			  ep_span(pair.self, 0, SIZE), ep_span(pair.peer, 0, SIZE));
	expect_counts(1, 1);
}

/* A bind sends nothing, so no grant stands in its way. */
static void a_bind_fails(void **state)
{
	struct pair pair = connected_pair(.window = IBV_MW_TYPE_2);

	fault("send mw_bind_err --opcode bind_mw");
	post_bind(pair.self, pair.self->mr, ep_span(pair.self, 0, SIZE), IBV_ACCESS_REMOTE_READ);
	expect_completion(pair.self, 0, IBV_WC_MW_BIND_ERR);
}

static void an_xrc_receive_belongs_to_the_srq_owner(void **state)
{
	struct endpoint *target =
		ep_spawn(.type = IBV_QPT_XRC_RECV, .xrc_file = -1, .srq_depth = 4);
	struct endpoint *self = ep_open(.type = IBV_QPT_XRC_SEND);

	ep_connect(self, target);
	fault("recv loc_prot_err --pid %d", target->pid);
	post_recv(target, ep_span(target, 0, SIZE), 1);
	perform_expecting(self, IBV_WC_REM_OP_ERR, IBV_WR_SEND, .srqn = target->info.srqn);
	expect_completion(target, 1, IBV_WC_LOC_PROT_ERR);
}

static void write_until_failure(struct endpoint *ep, void *arg)
{
	const struct span *remote = arg;
	struct ibv_wc wc = {};

	for (uint64_t count = 1; !wc.status; count++) {
		store_word(ep_span(ep, 0, sizeof(count)), count);
		post(ep, IBV_WR_RDMA_WRITE, ep_span(ep, 0, sizeof(count)), *remote);
		wc = wait_completion(ep);
	}
	assert_int_equal(wc.status, IBV_WC_RETRY_EXC_ERR);
}

static void a_fault_is_in_effect_when_its_command_returns(void **state)
{
	struct pair pair = connected_pair();
	struct span word = ep_span(pair.self, 0, sizeof(uint64_t));
	uint64_t last;

	store_word(word, 0);
	peer_start(pair.peer, write_until_failure, &word, sizeof(word));
	wait_until(load_word(word) > 1000);
	fault("send retry_exc_err");
	last = load_word(word);
	peer_join(pair.peer, &word, sizeof(word));
	assert_int_equal(load_word(word), last);
}

/* The posting thread reads a short message itself, in the middle of its critical section. */
static void stop_while_sending(struct endpoint *ep, void *unused)
{
	const struct span data = { .addr = (uintptr_t)stopping_page(), .length = sizeof(uint64_t) };

	post(ep, IBV_WR_SEND, data, .flags = IBV_SEND_INLINE);
	assert_int_not_equal(wait_completion(ep).status, IBV_WC_SUCCESS);
}

static void the_command_evicts_a_stopped_sender(void **state)
{
	struct pair pair = connected_pair();

	expect_delivery(pair.peer, pair.self);
	post_recv(pair.self, ep_span(pair.self, 0, SIZE), 1);
	peer_start(pair.peer, stop_while_sending, NULL, 0);
	peer_await_signal(pair.peer, SIGSTOP);
	fault("recv fatal_err");

	/* The driver repeats the message, and so the fault meets it. */
	peer_continue(pair.peer);
	peer_join(pair.peer, NULL, 0);
	expect_completion(pair.self, 1, IBV_WC_FATAL_ERR);
}

static void only_watched_traffic_leaves_the_direct_path(void **state)
{
	struct pair pair = connected_pair();
	uint64_t before;

	fault("reg_mr ENOMEM");
	fault("send fatal_err --pid %d", pair.peer->pid);
	expect_direct_path(pair);

	fault("send fatal_err --nth 1000");
	before = sent_directly();
	for (int i = 0; i < 10; i++)
		write_once(pair);
	assert_int_equal(sent_directly(), before);
	fault("clear");
	expect_direct_path(pair);
}

static void traffic_returns_when_a_fault_is_spent(void **state)
{
	struct pair pair = connected_pair();
	struct endpoint *victim = ep_neighbour(pair.self);

	ep_connect(victim, victim);
	fault("send fatal_err --nth 2");
	write_once(pair);
	perform_expecting(victim, IBV_WC_FATAL_ERR, IBV_WR_SEND);
	expect_direct_path(pair);
}

/* There, requests leave before those ahead of them have completed. */
static void a_fault_waits_its_turn_on_a_long_link(void **state)
{
	enum ibv_wc_status status = TEST_PARAMETER(state);
	struct pair pair = connected_pair();

	free(finish_softhca(start_softhca("link", "default", "--delay=2ms")));
	fault("send %d --nth 5", status);
	for (int id = 1; id <= 8; id++)
		post_write(pair, id);
	for (int id = 1; id <= 8; id++)
		expect_completion(pair.self, id,
				  id < 5  ? IBV_WC_SUCCESS :
				  id == 5 ? status :
					    IBV_WC_WR_FLUSH_ERR);
	expect_counts(1, 5);
	assert_int_equal(ep_query(pair.peer).qp_state,
			 status == IBV_WC_REM_ACCESS_ERR ? IBV_QPS_ERR : IBV_QPS_RTS);
	free(finish_softhca(start_softhca("link", "default", "clear")));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FAULT_TEST(a_send_fails_with_each_status),
		FAULT_TEST_WITH(a_refused_send_fails_its_receive, IBV_WC_REM_INV_REQ_ERR),
		FAULT_TEST_WITH(a_refused_send_fails_its_receive, IBV_WC_REM_OP_ERR),
		FAULT_TEST_WITH(an_unreliable_send_queue_recovers, IBV_QPT_UC),
		FAULT_TEST_WITH(an_unreliable_send_queue_recovers, IBV_QPT_UD),
		FAULT_TEST(a_receive_fails_with_each_status),
		FAULT_TEST(a_datagram_receive_fails_alone),
		FAULT_TEST_WITH(a_message_counts_once, false),
		FAULT_TEST_WITH(a_message_counts_once, true),
		FAULT_TEST(a_fault_keeps_to_its_opcodes),
		FAULT_TEST(a_bind_fails),
		FAULT_TEST(an_xrc_receive_belongs_to_the_srq_owner),
		FAULT_TEST(a_fault_is_in_effect_when_its_command_returns),
		FAULT_TEST(the_command_evicts_a_stopped_sender),
		FAULT_TEST(only_watched_traffic_leaves_the_direct_path),
		FAULT_TEST(traffic_returns_when_a_fault_is_spent),
		FAULT_TEST_WITH(a_fault_waits_its_turn_on_a_long_link, IBV_WC_LOC_PROT_ERR),
		FAULT_TEST_WITH(a_fault_waits_its_turn_on_a_long_link, IBV_WC_REM_ACCESS_ERR),
	};

	return RUN_TESTS(tests);
}
