// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What a correct program can still count on in chaos. */
#include <endian.h>
#include <pthread.h>

#include "tests/support/harness.h"

#define SIZE 64
#define QPS 4
#define DEPTH 32
#define ROUNDS 200
#define IMMEDIATE 0x1234

static void each_qp_keeps_its_order(void **state)
{
	struct endpoint *qps[QPS] = { ep_open() };
	uint64_t done[QPS] = {}, previous = 0, switches = 0;

	for (uint64_t i = 0; i < QPS; i++) {
		qps[i] = qps[i] ?: ep_sibling(qps[0]);
		ep_connect(qps[i], qps[i]);
	}
	for (int round = 0; round < ROUNDS / QPS; round++) {
		for (uint64_t i = 0; i < QPS; i++)
			for (uint64_t n = 0; n < DEPTH; n++)
				post(qps[i], IBV_WR_RDMA_WRITE, .id = (done[i] + n) * QPS + i);
		for (int n = 0; n < QPS * DEPTH; n++) {
			uint64_t id = wait_completion(qps[0]).wr_id;

			assert_int_equal(id / QPS, done[id % QPS]++);
			switches += id % QPS != previous;
			previous = id % QPS;
		}
	}
	/* Queues that ran one after the other would make ROUNDS of them at most. */
	assert_true(switches > ROUNDS);
}

static void requests_leave_before_their_qp_ends(void **state)
{
	struct pair pair = connected_pair();

	for (uint64_t id = 0; id < DEPTH; id++) {
		post_recv(pair.peer, ep_span(pair.peer, 0, SIZE), id);
		post(pair.self, IBV_WR_SEND, ep_span(pair.self, 0, SIZE), .unsignaled = true);
	}
	if (TEST_PARAMETER(state))
		ep_destroy_qp(pair.self);
	else
		ep_set_state(pair.self, IBV_QPS_ERR);
	for (uint64_t id = 0; id < DEPTH; id++)
		expect_success(pair.peer, id);
}

static void answers_arrive_before_their_qp_ends(void **state)
{
	struct pair pair = connected_pair();

	for (uint64_t id = 0; id < DEPTH; id++)
		post(pair.self, IBV_WR_RDMA_READ, ep_span(pair.self, 0, SIZE),
		     ep_span(pair.peer, 0, SIZE), .id = id, .flags = id % 2 ? IBV_SEND_FENCE : 0);
	ep_set_state(pair.self, IBV_QPS_ERR);
	for (uint64_t id = 0; id < DEPTH; id++)
		expect_success(pair.self, id);
}

static void no_wait_counts_towards_a_timeout(void **state)
{
	struct endpoint *ep = ep_open();
	struct ibv_qp_attr attr = link_attr(ep, ep);

	attr.timeout = 1;
	attr.retry_cnt = 0;
	ep_bring_up(ep, attr, IBV_QPS_RTS);
	for (int round = 0; round < ROUNDS; round++) {
		post(ep, IBV_WR_RDMA_READ, ep_span(ep, 0, SIZE), ep_span(ep, SIZE, SIZE),
		     .unsignaled = true);
		perform(ep, IBV_WR_RDMA_WRITE, ep_span(ep, MTU, SIZE), ep_span(ep, 2 * MTU, SIZE));
	}
}

static void inline_data_is_taken_at_once(void **state)
{
	struct pair pair = connected_pair(.max_inline = SIZE);
	struct span buffer = ep_span(pair.self, 0, SIZE), target = ep_span(pair.peer, 0, SIZE);
	uint32_t seed = fresh_seed();

	fill(buffer, seed);
	post(pair.self, IBV_WR_RDMA_WRITE, buffer, target, .flags = IBV_SEND_INLINE);
	fill(buffer, BLANK);
	expect_success(pair.self, 0);
	expect_pattern(target, seed);
}

static void a_receive_keeps_its_defined_fields(void **state)
{
	struct pair pair = connected_pair(.type = TEST_PARAMETER(state));
	struct ibv_wc wc;

	post_recv(pair.self, ep_span(pair.self, 0, MTU), 1);
	wc = perform(pair.peer, IBV_WR_SEND_WITH_IMM, ep_span(pair.peer, 0, SIZE),
		     .imm = IMMEDIATE);
	assert_int_equal(wc.opcode, IBV_WC_SEND);
	assert_int_equal(wc.qp_num, pair.peer->info.qpn);

	wc = expect_success(pair.self, 1);
	assert_int_equal(wc.opcode, IBV_WC_RECV);
	assert_int_equal(wc.byte_len, payload_offset(pair.self) + SIZE);
	assert_int_equal(wc.wc_flags & ~IBV_WC_GRH, IBV_WC_WITH_IMM);
	assert_int_equal(be32toh(wc.imm_data), IMMEDIATE);
	assert_int_equal(wc.src_qp == pair.peer->info.qpn && wc.slid == pair.peer->info.lid,
			 TEST_PARAMETER(state) == IBV_QPT_UD);
}

static void the_extended_interface_has_garbage_too(void **state)
{
	struct endpoint *ep = ep_open(.wc_flags = IBV_WC_EX_WITH_BYTE_LEN | IBV_WC_EX_WITH_IMM);

	ep_connect(ep, ep);
	post(ep, IBV_WR_RDMA_READ, ep_span(ep, 0, SIZE), ep_span(ep, SIZE, SIZE), .id = 1);
	wait_until(!ibv_start_poll(ep->cq_ex, &(struct ibv_poll_cq_attr){}));
	assert_int_equal(ep->cq_ex->wr_id, 1);
	assert_int_equal(ibv_wc_read_byte_len(ep->cq_ex), SIZE);
	assert_int_not_equal(ibv_wc_read_imm_data(ep->cq_ex), 0);
	ibv_end_poll(ep->cq_ex);
}

static void a_reused_key_names_only_its_new_region(void **state)
{
	struct pair pair = connected_pair();
	struct span source = ep_span(pair.peer, 0, SIZE), former = ep_span(pair.self, 0, SIZE);

	transfer(pair.peer, IBV_WR_RDMA_WRITE, source, former);
	ep_dereg_buffer(pair.self);
	pair.self->mr =
		created(ibv_reg_mr(pair.self->pd, pair.self->buffer + MTU, MTU, FULL_ACCESS));
	assert_int_equal(pair.self->mr->rkey, former.rkey);
	transfer(pair.peer, IBV_WR_RDMA_WRITE, source, mr_span(pair.self->mr, 0, SIZE));
	perform_expecting(pair.peer, IBV_WC_REM_ACCESS_ERR, IBV_WR_RDMA_WRITE, source, former);
}

static void *renew_qps(void *ep)
{
	for (int round = 0; round < ROUNDS; round++) {
		ep_renew_qp(ep);
		ep_connect(ep, ep);
		perform(ep, IBV_WR_RDMA_WRITE, .id = round);
	}
	return NULL;
}

/* One thread may be given the number of a QP that another is still destroying. */
static void threads_take_over_each_others_qp_numbers(void **state)
{
	struct endpoint *first = ep_open();
	pthread_t threads[QPS];
	struct endpoint *eps[QPS];

	for (int i = 0; i < QPS; i++)
		eps[i] = ep_neighbour(first);
	for (int i = 0; i < QPS; i++)
		assert_ok(pthread_create(&threads[i], NULL, renew_qps, eps[i]));
	for (int i = 0; i < QPS; i++)
		assert_ok(pthread_join(threads[i], NULL));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(each_qp_keeps_its_order),
		TEST_WITH(requests_leave_before_their_qp_ends, true),
		TEST_WITH(requests_leave_before_their_qp_ends, false),
		TEST(answers_arrive_before_their_qp_ends),
		TEST(no_wait_counts_towards_a_timeout),
		TEST(inline_data_is_taken_at_once),
		TEST_EACH_TYPE(a_receive_keeps_its_defined_fields),
		TEST(the_extended_interface_has_garbage_too),
		TEST(a_reused_key_names_only_its_new_region),
		TEST(threads_take_over_each_others_qp_numbers),
	};

	return RUN_TESTS(tests);
}
