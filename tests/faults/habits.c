// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Programs with bad habits, one to a test. Each passes on the plain device, and chaos must make it
 * fail.
 */
#include "tests/support/harness.h"

#define ROUNDS 50
#define SIZE 64
#define QPS 4

static void reuses_a_send_buffer(void **state)
{
	struct pair pair = connected_pair();
	struct span buffer = ep_span(pair.self, 0, SIZE), room = ep_span(pair.peer, 0, SIZE);

	for (uint64_t round = 0; round < ROUNDS; round++) {
		post_recv(pair.peer, room, round);
		store_word(buffer, round);
		post(pair.self, IBV_WR_SEND, buffer, .id = round);
		store_word(buffer, UINT64_MAX);
		expect_success(pair.self, round);
		expect_success(pair.peer, round);
		require(load_word(room) == round, "%s", "the message was overwritten");
	}
}

static void expects_qps_to_complete_in_order(void **state)
{
	struct endpoint *qps[QPS] = { ep_open() };

	for (int i = 0; i < QPS; i++) {
		qps[i] = qps[i] ?: ep_sibling(qps[0]);
		ep_connect(qps[i], qps[i]);
	}
	for (int round = 0; round < ROUNDS; round++) {
		for (int i = 0; i < QPS; i++)
			post(qps[i], IBV_WR_RDMA_WRITE, .id = i);
		for (uint64_t i = 0; i < QPS; i++)
			require(wait_completion(qps[0]).wr_id == i, "%s", "another QP came first");
	}
}

static void reads_the_opcode_of_a_failure(void **state)
{
	struct endpoint *ep = ep_open();

	ep_connect(ep, ep);
	post_recv(ep, ep_span(ep, 0, SIZE), 0);
	ep_set_state(ep, IBV_QPS_ERR);
	require(wait_completion(ep).opcode == IBV_WC_RECV, "%s", "the opcode is garbage");
}

static void reads_the_length_of_a_send(void **state)
{
	struct endpoint *ep = ep_open();

	ep_connect(ep, ep);
	require(perform(ep, IBV_WR_RDMA_WRITE, ep_span(ep, 0, SIZE), ep_span(ep, SIZE, SIZE))
				.byte_len == SIZE,
		"%s", "the length is garbage");
}

static void takes_qp_numbers_for_unique(void **state)
{
	struct endpoint *ep = ep_open();
	uint32_t first = ep->info.qpn;

	ep_renew_qp(ep);
	require(ep->info.qpn != first, "%s", "the QP number came again");
}

static void takes_keys_for_unique(void **state)
{
	struct endpoint *ep = ep_open();

	ep_dereg_buffer(ep);
	ep->mr = created(ibv_reg_mr(ep->pd, ep->buffer, SIZE, FULL_ACCESS));
	require(ep->mr->rkey != ep->info.rkey, "%s", "the key came again");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(reuses_a_send_buffer),	     TEST(expects_qps_to_complete_in_order),
		TEST(reads_the_opcode_of_a_failure), TEST(reads_the_length_of_a_send),
		TEST(takes_qp_numbers_for_unique),   TEST(takes_keys_for_unique),
	};

	return RUN_TESTS(tests);
}
