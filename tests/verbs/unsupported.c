// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What the device lacks is not advertised, and fails with EOPNOTSUPP so that programs fall back. */
#include "tests/support/harness.h"

static void nothing_missing_is_advertised(void **state)
{
	const unsigned int missing = IBV_DEVICE_AUTO_PATH_MIG | IBV_DEVICE_SRQ_RESIZE |
				     IBV_DEVICE_RESIZE_MAX_WR | IBV_DEVICE_MANAGED_FLOW_STEERING;
	struct ibv_device_attr_ex attr;

	assert_ok(ibv_query_device_ex(ep_open()->context, NULL, &attr));
	assert_int_equal(attr.orig_attr.device_cap_flags & missing, 0);
	assert_int_equal(attr.odp_caps.general_caps, 0);
	assert_int_equal(attr.max_dm_size, 0);
	assert_int_equal(attr.tm_caps.max_num_tags, 0);
}

static void memory_extensions(void **state)
{
	struct endpoint *self = ep_open();

	assert_refused(ibv_reg_mr(self->pd, self->buffer, 64, IBV_ACCESS_ON_DEMAND), EOPNOTSUPP);
	assert_refused(ibv_reg_dmabuf_mr(self->pd, 0, 4096, 0, -1, 0), EOPNOTSUPP);
	assert_refused(ibv_alloc_dm(self->context, &(struct ibv_alloc_dm_attr){ .length = 64 }),
		       EOPNOTSUPP);
}

static void raw_packets(void **state)
{
	struct endpoint *self = ep_open();
	struct ibv_qp_init_attr init = {
		.send_cq = self->cq,
		.recv_cq = self->cq,
		.cap = { 1, 1, 1, 1, 0 },
		.qp_type = IBV_QPT_RAW_PACKET,
	};

	assert_refused(ibv_create_qp(self->pd, &init), EOPNOTSUPP);
}

static void resizing_an_srq(void **state)
{
	struct endpoint *self = ep_open(.srq_depth = 16);
	struct ibv_srq_attr larger = { .max_wr = 1024 };

	assert_int_equal(ibv_modify_srq(self->srq, &larger, IBV_SRQ_MAX_WR), EOPNOTSUPP);
}

static void completion_extensions(void **state)
{
	static const uint64_t fields[] = { IBV_WC_EX_WITH_CVLAN, IBV_WC_EX_WITH_FLOW_TAG,
					   IBV_WC_EX_WITH_TM_INFO };
	struct endpoint *self = ep_open();
	struct ibv_cq_init_attr_ex overrun = { .cqe = 16,
					       .comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS,
					       .flags = IBV_CREATE_CQ_ATTR_IGNORE_OVERRUN };

	assert_refused(ibv_create_cq_ex(self->context, &overrun), EOPNOTSUPP);
	for (EACH(field, fields)) {
		struct ibv_cq_init_attr_ex init = { .cqe = 16, .wc_flags = *field };

		assert_refused(ibv_create_cq_ex(self->context, &init), EOPNOTSUPP);
	}
}

static void alternate_paths(void **state)
{
	struct pair p = connected_pair();
	struct ibv_qp_attr attr = link_attr(p.self, p.peer);

	attr.qp_state = IBV_QPS_RTS;
	attr.alt_ah_attr = attr.ah_attr;
	attr.alt_port_num = PORT;
	assert_int_equal(ep_try_modify(p.self, attr, IBV_QP_STATE | IBV_QP_ALT_PATH), EOPNOTSUPP);
	expect_delivery(p.self, p.peer);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(nothing_missing_is_advertised),
		TEST(memory_extensions),
		TEST(raw_packets),
		TEST(resizing_an_srq),
		TEST(completion_extensions),
		TEST(alternate_paths),
	};

	return RUN_TESTS(tests);
}
