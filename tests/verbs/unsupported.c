// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What the device lacks is not advertised, and fails with EOPNOTSUPP so that programs fall back. */
#include <fcntl.h>

#include "tests/support/harness.h"

static void nothing_missing_is_advertised(void **state)
{
	const unsigned int missing = IBV_DEVICE_MEM_WINDOW | IBV_DEVICE_MEM_WINDOW_TYPE_2A |
				     IBV_DEVICE_MEM_WINDOW_TYPE_2B | IBV_DEVICE_XRC |
				     IBV_DEVICE_MEM_MGT_EXTENSIONS | IBV_DEVICE_AUTO_PATH_MIG |
				     IBV_DEVICE_SRQ_RESIZE | IBV_DEVICE_RESIZE_MAX_WR |
				     IBV_DEVICE_MANAGED_FLOW_STEERING;
	struct ibv_device_attr_ex attr;

	assert_ok(ibv_query_device_ex(ep_open()->context, NULL, &attr));
	assert_int_equal(attr.orig_attr.device_cap_flags & missing, 0);
	assert_int_equal(attr.orig_attr.max_mw, 0);
	assert_int_equal(attr.orig_attr.max_mcast_grp, 0);
	assert_int_equal(attr.orig_attr.max_mcast_qp_attach, 0);
	assert_int_equal(attr.odp_caps.general_caps, 0);
	assert_int_equal(attr.max_dm_size, 0);
}

static void memory_extensions(void **state)
{
	struct endpoint *self = ep_open();

	assert_refused(ibv_alloc_mw(self->pd, IBV_MW_TYPE_1), EOPNOTSUPP);
	assert_refused(ibv_alloc_mw(self->pd, IBV_MW_TYPE_2), EOPNOTSUPP);
	assert_refused(ibv_reg_mr(self->pd, self->buffer, 64, IBV_ACCESS_ON_DEMAND), EOPNOTSUPP);
	assert_refused(ibv_reg_dmabuf_mr(self->pd, 0, 4096, 0, -1, 0), EOPNOTSUPP);
	assert_refused(ibv_alloc_dm(self->context, &(struct ibv_alloc_dm_attr){ .length = 64 }),
		       EOPNOTSUPP);
}

static void reregistration(void **state)
{
	struct pair p = connected_pair();

	errno = 0;
	assert_int_equal(ibv_rereg_mr(p.self->mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0,
				      IBV_ACCESS_LOCAL_WRITE),
			 IBV_REREG_MR_ERR_CMD);
	assert_int_equal(errno, EOPNOTSUPP);
	transfer(p.peer, IBV_WR_RDMA_WRITE, ep_span(p.peer, 0, 64), ep_span(p.self, 0, 64));
}

static void other_transports(void **state)
{
	struct endpoint *self = ep_open();
	struct ibv_xrcd_init_attr xrcd = {
		.comp_mask = IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS,
		.fd = -1,
		.oflags = O_CREAT,
	};
	struct ibv_qp_init_attr init = {
		.send_cq = self->cq,
		.recv_cq = self->cq,
		.cap = { 1, 1, 1, 1, 0 },
		.qp_type = IBV_QPT_XRC_SEND,
	};

	assert_refused(ibv_open_xrcd(self->context, &xrcd), EOPNOTSUPP);
	assert_refused(ibv_create_qp(self->pd, &init), EOPNOTSUPP);
}

static void multicast(void **state)
{
	const union ibv_gid group = { .raw = { 0xff, 0x12, [15] = 1 } };
	struct endpoint *self = ep_open(.type = IBV_QPT_UD);

	ep_connect(self, self);
	assert_int_equal(ibv_attach_mcast(self->qp, &group, 0xc001), EOPNOTSUPP);
}

static void resizing(void **state)
{
	struct endpoint *self = ep_open(.srq_depth = 16);
	struct ibv_srq_attr larger = { .max_wr = 1024 };

	assert_int_equal(ibv_resize_cq(self->cq, 2 * self->cq->cqe), EOPNOTSUPP);
	assert_int_equal(ibv_modify_srq(self->srq, &larger, IBV_SRQ_MAX_WR), EOPNOTSUPP);
}

static void extended_interfaces(void **state)
{
	struct endpoint *self = ep_open();
	struct ibv_cq_init_attr_ex cq = { .cqe = 16 };
	struct ibv_td_init_attr td = { 0 };
	struct ibv_parent_domain_init_attr parent = { .pd = self->pd };
	struct ibv_qp_init_attr_ex qp = {
		.send_cq = self->cq,
		.recv_cq = self->cq,
		.cap = { 1, 1, 1, 1, 0 },
		.qp_type = IBV_QPT_RC,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = self->pd,
		.send_ops_flags = IBV_QP_EX_WITH_SEND,
	};

	assert_refused(ibv_create_cq_ex(self->context, &cq), EOPNOTSUPP);
	assert_refused(ibv_create_qp_ex(self->context, &qp), EOPNOTSUPP);
	assert_null(ibv_qp_to_qp_ex(self->qp));
	assert_refused(ibv_alloc_td(self->context, &td), EOPNOTSUPP);
	assert_refused(ibv_alloc_parent_domain(self->context, &parent), EOPNOTSUPP);
}

static void draining_and_alternate_paths(void **state)
{
	struct pair p = connected_pair();
	struct ibv_qp_attr attr = link_attr(p.self, p.peer);

	attr.qp_state = IBV_QPS_SQD;
	assert_int_equal(ep_try_modify(p.self, attr, IBV_QP_STATE), EOPNOTSUPP);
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
		TEST(reregistration),
		TEST(other_transports),
		TEST(multicast),
		TEST(resizing),
		TEST(extended_interfaces),
		TEST(draining_and_alternate_paths),
	};

	return RUN_TESTS(tests);
}
