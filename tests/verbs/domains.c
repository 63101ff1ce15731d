// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Parent domains, with and without a thread domain. */
#include "tests/support/harness.h"

#define TEST_BOTH_DOMAINS(function) \
	TEST_WITH(function, PARENT_DOMAIN), TEST_WITH(function, THREAD_DOMAIN)

static void traffic_flows(void **state)
{
	static const struct ep_config configs[] = {
		{ .type = IBV_QPT_RC },
		{ .type = IBV_QPT_UC },
		{ .type = IBV_QPT_UD },
		{ .srq_depth = 16, .wc_flags = IBV_WC_STANDARD_FLAGS },
	};

	for (EACH(base, configs)) {
		struct ep_config config = *base;
		struct pair p;

		config.domain = TEST_PARAMETER(state);
		p = connected_pair_config(config);
		expect_delivery(p.self, p.peer);
		expect_delivery(p.peer, p.self);
		ep_close_all();
	}
}

static void parent_protects_as_its_pd_does(void **state)
{
	struct pair p = connected_pair(.domain = TEST_PARAMETER(state), .window = IBV_MW_TYPE_2);
	struct ibv_pd *other = created(ibv_alloc_pd(p.self->context));
	struct ibv_mr *inner =
		created(ibv_reg_mr(p.self->inner_pd, p.self->buffer, 64, FULL_ACCESS));
	struct ibv_mr *foreign = created(ibv_reg_mr(other, p.self->buffer, 64, FULL_ACCESS));
	struct span theirs = ep_span(p.peer, 0, 64);

	transfer(p.self, IBV_WR_RDMA_READ, mr_span(inner, 0, 64), theirs);
	transfer(p.peer, IBV_WR_RDMA_WRITE, theirs, mr_span(inner, 0, 64));
	transfer(p.peer, IBV_WR_RDMA_WRITE, theirs,
		 bind_window(p.self, ep_span(p.self, 0, 64), REMOTE_ACCESS));
	perform_expecting(p.peer, IBV_WC_REM_ACCESS_ERR, IBV_WR_RDMA_WRITE, theirs,
			  mr_span(foreign, 0, 64));
	assert_ok(ibv_dereg_mr(inner));
	assert_ok(ibv_dereg_mr(foreign));
	assert_ok(ibv_dealloc_pd(other));
}

static void parent_holds_its_pd_and_td(void **state)
{
	struct ibv_context *context = ep_open()->context;
	struct ibv_parent_domain_init_attr init = {
		.pd = created(ibv_alloc_pd(context)),
		.td = created(ibv_alloc_td(context, &(struct ibv_td_init_attr){ 0 })),
	};
	struct ibv_pd *const parents[] = { created(ibv_alloc_parent_domain(context, &init)),
					   created(ibv_alloc_parent_domain(context, &init)) };

	for (EACH(parent, parents)) {
		assert_int_equal(ibv_dealloc_pd(init.pd), EBUSY);
		assert_int_equal(ibv_dealloc_td(init.td), EBUSY);
		assert_ok(ibv_dealloc_pd(*parent));
	}
	assert_ok(ibv_dealloc_pd(init.pd));
	assert_ok(ibv_dealloc_td(init.td));
}

static void qp_holds_its_parent(void **state)
{
	struct endpoint *self = ep_open(.domain = TEST_PARAMETER(state));

	ep_dereg_buffer(self);
	assert_int_equal(ibv_dealloc_pd(self->pd), EBUSY);
	ep_connect(self, self);
	perform(self, IBV_WR_RDMA_WRITE);
}

static void cq_holds_its_parent(void **state)
{
	struct endpoint *self =
		ep_open(.domain = TEST_PARAMETER(state), .wc_flags = IBV_WC_STANDARD_FLAGS);

	ep_dereg_buffer(self);
	ep_destroy_qp(self);
	assert_int_equal(ibv_dealloc_pd(self->pd), EBUSY);
}

static void srq_holds_its_parent(void **state)
{
	struct endpoint *self = ep_open(.domain = TEST_PARAMETER(state), .srq_depth = 16);

	ep_dereg_buffer(self);
	ep_destroy_qp(self);
	assert_int_equal(ibv_dealloc_pd(self->pd), EBUSY);
}

static void bad_attributes_are_refused(void **state)
{
	struct endpoint *self = ep_open();
	struct ibv_parent_domain_init_attr no_pd = { 0 };
	struct ibv_cq_init_attr_ex not_a_parent = { .cqe = 16,
						    .comp_mask = IBV_CQ_INIT_ATTR_MASK_PD,
						    .parent_domain = self->pd };

	assert_refused(ibv_alloc_parent_domain(self->context, &no_pd), EINVAL);
	assert_refused(ibv_create_cq_ex(self->context, &not_a_parent), EINVAL);
	assert_null(ibv_alloc_td(self->context, &(struct ibv_td_init_attr){ .comp_mask = 1 }));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST_BOTH_DOMAINS(traffic_flows),
		TEST_BOTH_DOMAINS(parent_protects_as_its_pd_does),
		TEST(parent_holds_its_pd_and_td),
		TEST_BOTH_DOMAINS(qp_holds_its_parent),
		TEST_BOTH_DOMAINS(cq_holds_its_parent),
		TEST_BOTH_DOMAINS(srq_holds_its_parent),
		TEST(bad_attributes_are_refused),
	};

	return RUN_TESTS(tests);
}
