// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Queues get what mlx5 would grant. The figures were worked out from its provider's source. */
#include "tests/support/harness.h"

static void cq_and_srq_get_the_same(void **state)
{
	static const struct {
		uint32_t asked, granted;
	} sizes[] = { { 1, 1 },	      { 2, 3 },	      { 15, 15 },     { 16, 31 },
		      { 17, 31 },     { 1000, 1023 }, { 1008, 1023 }, { 1009, 1023 },
		      { 1024, 2047 }, { 4095, 4095 }, { 4096, 8191 }, { 32767, 32767 } };
	struct endpoint *self = ep_open();

	for (EACH(size, sizes)) {
		struct ibv_cq *cq =
			created(ibv_create_cq(self->context, size->asked, NULL, NULL, 0));
		struct ibv_srq_init_attr init = { .attr = { size->asked, 2, 0 } };
		struct ibv_srq *srq = created(ibv_create_srq(self->pd, &init));

		assert_int_equal(cq->cqe, size->granted);
		assert_int_equal(init.attr.max_wr, size->granted);
		assert_int_equal(init.attr.max_sge, 3);
		assert_ok(ibv_resize_cq(self->cq, size->asked));
		assert_int_equal(self->cq->cqe, size->granted);
		assert_ok(ibv_destroy_srq(srq));
		assert_ok(ibv_destroy_cq(cq));
	}
}

static void whole_srq_fits_a_cq_of_its_size(void **state)
{
	struct endpoint *sender = ep_open(), *self = ep_open(.srq_depth = 1000, .cqe = 1000);
	int receives = 0;

	ep_connect(self, sender);
	while (!try_post_recv(self, ep_span(self, 0, 0), receives))
		receives++;
	for (int i = 0; i < receives; i++)
		perform(sender, IBV_WR_SEND);
	for (int i = 0; i < receives; i++)
		expect_success(self, i);
	expect_no_event(self);
}

static void qp_is_rounded_by_the_size_of_its_entries(void **state)
{
	static const struct {
		enum ibv_qp_type type;
		uint64_t ops;
		struct ibv_qp_cap asked, granted;
	} qps[] = {
		{ IBV_QPT_RC, 0, { 1, 1, 1, 1, 0 }, { 1, 4, 1, 1, 60 } },
		{ IBV_QPT_RC, 0, { 100, 100, 1, 3, 61 }, { 102, 128, 1, 4, 124 } },
		{ IBV_QPT_UC, 0, { 128, 1, 5, 2, 0 }, { 204, 2, 5, 2, 124 } },
		{ IBV_QPT_UD, 0, { 100, 128, 1, 1, 0 }, { 128, 128, 1, 1, 60 } },
		{ IBV_QPT_UD, 0, { 100, 129, 1, 1, 64 }, { 170, 256, 1, 1, 124 } },
		{ IBV_QPT_XRC_SEND, 0, { 100, 0, 1, 0, 0 }, { 128, 0, 1, 0, 44 } },
		{ IBV_QPT_RC, IBV_QP_EX_WITH_SEND, { 100, 8, 1, 1, 0 }, { 128, 8, 1, 1, 44 } },
		{ IBV_QPT_RC,
		  IBV_QP_EX_WITH_RDMA_READ,
		  { 100, 8, 1, 1, 256 },
		  { 102, 8, 1, 1, 284 } },
		{ IBV_QPT_RC,
		  IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD,
		  { 3, 8, 1, 1, 0 },
		  { 4, 8, 1, 1, 12 } },
		{ IBV_QPT_RC, IBV_QP_EX_WITH_LOCAL_INV, { 3, 8, 1, 1, 0 }, { 4, 8, 1, 1, 60 } },
	};
	struct endpoint *self = ep_open();

	for (EACH(qp, qps)) {
		struct ibv_qp_init_attr_ex init = {
			.send_cq = self->cq,
			.recv_cq = self->cq,
			.cap = qp->asked,
			.qp_type = qp->type,
			.comp_mask = IBV_QP_INIT_ATTR_PD |
				     (qp->ops ? IBV_QP_INIT_ATTR_SEND_OPS_FLAGS : 0),
			.pd = self->pd,
			.send_ops_flags = qp->ops,
		};

		/* Programs use one structure for many QPs, so a grant must not grow again. */
		for (int i = 0; i < 2; i++) {
			assert_ok(ibv_destroy_qp(created(ibv_create_qp_ex(self->context, &init))));
			assert_memory_equal(&init.cap, &qp->granted, sizeof(init.cap));
		}
	}
}

static void inline_bytes_that_were_not_asked_for_are_sent(void **state)
{
	struct pair p = connected_pair();
	struct span local = ep_span(p.self, 0, 60), remote = ep_span(p.peer, KIB, 60);

	fill(local, 1);
	perform(p.self, IBV_WR_RDMA_WRITE, local, remote, .flags = IBV_SEND_INLINE);
	expect_guarded(remote, 1);
	assert_int_equal(try_post(p.self, IBV_WR_RDMA_WRITE, ep_span(p.self, 0, 61), remote,
				  .flags = IBV_SEND_INLINE),
			 EINVAL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(cq_and_srq_get_the_same),
		TEST(whole_srq_fits_a_cq_of_its_size),
		TEST(qp_is_rounded_by_the_size_of_its_entries),
		TEST(inline_bytes_that_were_not_asked_for_are_sent),
	};

	return RUN_TESTS(tests);
}
