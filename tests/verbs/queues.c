// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Signalling, and the capacity of work queues and completion queues. */
#include "tests/support/harness.h"

static void only_signaled_requests_complete(void **state)
{
	struct pair p = connected_pair(.type = TEST_PARAMETER(state));

	for (int i = 1; i <= 20; i++) {
		post_recv(p.peer, ep_span(p.peer, 0, 64), i);
		post(p.self, IBV_WR_SEND, .id = i, .unsignaled = i % 5 != 0);
	}
	for (int i = 1; i <= 20; i++)
		expect_success(p.peer, i);
	for (int i = 5; i <= 20; i += 5)
		expect_success(p.self, i);
	expect_no_completion(p.self);
}

static void signal_all_overrides_the_flag(void **state)
{
	struct pair p = connected_pair(.signal_all = true);

	for (int i = 0; i < 10; i++)
		post(p.self, IBV_WR_RDMA_WRITE, .id = i, .unsignaled = true);
	for (int i = 0; i < 10; i++)
		expect_success(p.self, i);
}

/* Posts a WRITE and waits for its effect, without polling. */
static void write_without_polling(struct pair p, uint64_t id, bool signaled)
{
	struct span local = ep_span(p.self, 0, 8), remote = ep_span(p.peer, 0, 8);
	uint64_t value = fresh_seed();

	store_word(local, value);
	post(p.self, IBV_WR_RDMA_WRITE, local, remote, .id = id, .unsignaled = !signaled);
	wait_until(load_word(remote) == value);
}

static void expect_send_queue_full(struct endpoint *ep)
{
	assert_int_equal(try_post(ep, IBV_WR_RDMA_WRITE), ENOMEM);
}

static void send_slots_are_freed_by_polling(void **state)
{
	struct pair p = connected_pair(.type = TEST_PARAMETER(state), .depth = 10);
	const uint32_t depth = p.self->info.cap.max_send_wr;

	for (uint32_t i = 1; i <= depth; i++)
		write_without_polling(p, i, i == 3 || i == depth);
	expect_send_queue_full(p.self);

	expect_success(p.self, 3);
	for (int i = 0; i < 3; i++)
		write_without_polling(p, 0, false);
	expect_send_queue_full(p.self);

	expect_success(p.self, depth);
	for (uint32_t i = 3; i < depth; i++)
		write_without_polling(p, 0, false);
	expect_no_completion(p.self);
	expect_send_queue_full(p.self);
}

static uint32_t receive_capacity(struct endpoint *ep)
{
	struct ibv_srq_attr attr;

	if (!ep->srq)
		return ep->info.cap.max_recv_wr;
	assert_ok(ibv_query_srq(ep->srq, &attr));
	return attr.max_wr;
}

static void receive_queue_holds_its_capacity(void **state)
{
	struct pair p = connected_pair(.depth = 10, .srq_depth = TEST_PARAMETER(state));
	const uint32_t depth = receive_capacity(p.self);
	struct span room = ep_span(p.self, 0, 64);

	for (uint32_t i = 0; i < depth; i++)
		post_recv(p.self, room, i);
	for (uint32_t i = 0; i < 3 * depth; i++) {
		assert_int_equal(try_post_recv(p.self, room, 0), ENOMEM);
		perform(p.peer, IBV_WR_SEND);
		expect_success(p.self, i);
		post_recv(p.self, room, depth + i);
	}
}

static void send_list_stands_up_to_the_bad_request(void **state)
{
	struct pair p = connected_pair();
	struct ibv_send_wr wr[4], *bad = NULL;
	struct ibv_sge sge;

	for (int i = 0; i < 4; i++) {
		wr[i] = build_send_wr(p.self, &(struct request){ IBV_WR_RDMA_WRITE, .id = i },
				      &sge);
		wr[i].next = i < 3 ? &wr[i + 1] : NULL;
	}
	wr[2].num_sge = 1000;
	assert_int_equal(ibv_post_send(p.self->qp, wr, &bad), EINVAL);
	assert_ptr_equal(bad, &wr[2]);
	expect_success(p.self, 0);
	expect_success(p.self, 1);
	perform(p.self, IBV_WR_RDMA_WRITE, .id = 9);
}

static void receive_list_stands_up_to_the_bad_request(void **state)
{
	struct pair p = connected_pair(.srq_depth = TEST_PARAMETER(state));
	struct ibv_recv_wr wr[] = { { 0, &wr[1], NULL, 0 },
				    { 1, &wr[2], NULL, 0 },
				    { 2, &wr[3], NULL, 1000 },
				    { 3, NULL, NULL, 0 } };
	struct ibv_recv_wr *bad = NULL;

	assert_int_equal(p.self->srq ? ibv_post_srq_recv(p.self->srq, wr, &bad) :
				       ibv_post_recv(p.self->qp, wr, &bad),
			 EINVAL);
	assert_ptr_equal(bad, &wr[2]);
	for (int i = 0; i < 2; i++) {
		perform(p.peer, IBV_WR_SEND);
		expect_success(p.self, i);
	}
	send_marker(p.peer, p.self);
}

static void qp_on_an_srq_takes_no_receives(void **state)
{
	struct pair p = connected_pair(.srq_depth = 16);
	struct ibv_recv_wr wr = { 0 }, *bad = NULL;

	assert_int_equal(ibv_post_recv(p.self->qp, &wr, &bad), EINVAL);
	assert_ptr_equal(bad, &wr);
}

static void queues_may_use_different_cqs(void **state)
{
	struct endpoint *peer = ep_spawn(), *self = ep_open();
	struct ibv_cq *send_cq = created(ibv_create_cq(self->context, 4, NULL, NULL, 0));
	struct ibv_qp_init_attr init = { .send_cq = send_cq,
					 .recv_cq = self->cq,
					 .cap = { 4, 4, 1, 1, 0 },
					 .qp_type = IBV_QPT_RC };
	struct ibv_wc wc;

	ep_destroy_qp(self);
	self->qp = created(ibv_create_qp(self->pd, &init));
	self->info.qpn = self->qp->qp_num;
	ep_connect(self, peer);
	post(self, IBV_WR_RDMA_WRITE, .id = 7);
	expect_delivery(peer, self);
	wait_until(ibv_poll_cq(send_cq, 1, &wc));
	assert_int_equal(wc.wr_id, 7);
	expect_no_completion(self);

	assert_int_equal(ibv_destroy_cq(send_cq), EBUSY);
	ep_destroy_qp(self);
	assert_ok(ibv_destroy_cq(send_cq));
}

static void poll_returns_no_more_than_asked(void **state)
{
	struct pair p = connected_pair();
	struct ibv_wc wc[8] = { [4].wr_id = 99 };

	for (int i = 0; i < 6; i++) {
		post_recv(p.self, ep_span(p.self, 0, 0), i);
		perform(p.peer, IBV_WR_SEND);
	}
	assert_int_equal(ibv_poll_cq(p.self->cq, 0, wc), 0);
	assert_int_equal(ibv_poll_cq(p.self->cq, 4, wc), 4);
	assert_int_equal(wc[4].wr_id, 99);
	assert_int_equal(ibv_poll_cq(p.self->cq, 4, wc + 4), 2);
	for (int i = 0; i < 6; i++)
		assert_int_equal(wc[i].wr_id, i);
}

enum filler {
	BY_SENDS,
	BY_RECEIVES
};

static void add_completion(struct pair p, enum filler filler, uint64_t id)
{
	if (filler == BY_SENDS) {
		post(p.self, IBV_WR_RDMA_WRITE, .id = id);
		return;
	}
	post_recv(p.self, ep_span(p.self, 0, 0), id);
	post(p.peer, IBV_WR_SEND, .unsignaled = true);
}

static void cq_holds_its_capacity_and_no_more(void **state)
{
	struct pair p = connected_pair(.cqe = 10, .depth = 1024);
	const enum filler filler = TEST_PARAMETER(state);
	const int capacity = p.self->cq->cqe;

	for (int lap = 0; lap < 3; lap++) {
		for (int i = 0; i < capacity; i++)
			add_completion(p, filler, i);
		perform(p.peer, IBV_WR_RDMA_READ);
		for (int i = 0; i < capacity; i++)
			expect_success(p.self, i);
	}
	expect_no_event(p.self);

	for (int i = 0; i <= capacity; i++)
		add_completion(p, filler, i);
	expect_event(p.self, IBV_EVENT_CQ_ERR);
	expect_event(p.self, IBV_EVENT_QP_FATAL);
	expect_state(p.self, IBV_QPS_ERR);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST_EACH_TYPE(only_signaled_requests_complete),
		TEST(signal_all_overrides_the_flag),
		TEST_CONNECTED_TYPES(send_slots_are_freed_by_polling),
		TEST_WITH_AND_WITHOUT_SRQ(receive_queue_holds_its_capacity),
		TEST(send_list_stands_up_to_the_bad_request),
		TEST_WITH_AND_WITHOUT_SRQ(receive_list_stands_up_to_the_bad_request),
		TEST(qp_on_an_srq_takes_no_receives),
		TEST(queues_may_use_different_cqs),
		TEST(poll_returns_no_more_than_asked),
		TEST_WITH(cq_holds_its_capacity_and_no_more, BY_SENDS),
		TEST_WITH(cq_holds_its_capacity_and_no_more, BY_RECEIVES),
	};

	return RUN_TESTS(tests);
}
