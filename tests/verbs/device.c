// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What the device says about itself, and that it keeps to its limits. */
#include <endian.h>

#include "tests/support/harness.h"

#define MAX_INLINE 512

static struct ibv_device_attr query_device(struct endpoint *ep)
{
	struct ibv_device_attr attr;

	assert_ok(ibv_query_device(ep->context, &attr));
	return attr;
}

static void there_is_one_adapter(void **state)
{
	int count;
	struct ibv_device **devices = created(ibv_get_device_list(&count));

	assert_int_equal(count, 1);
	assert_string_equal(ibv_get_device_name(devices[0]), "softhca0");
	assert_int_equal(devices[0]->node_type, IBV_NODE_CA);
	assert_int_equal(devices[0]->transport_type, IBV_TRANSPORT_IB);
	assert_true(ibv_get_device_guid(devices[0]));
	ibv_free_device_list(devices);
}

static void device_meets_the_needs_of_stock_programs(void **state)
{
	struct endpoint *self = ep_open();
	struct ibv_device_attr attr = query_device(self);

	assert_true(attr.node_guid == ibv_get_device_guid(self->context->device));
	assert_int_equal(attr.phys_port_cnt, 1);
	assert_int_equal(attr.max_sge, 30);
	assert_int_equal(attr.max_qp_rd_atom, 16);
	assert_int_equal(attr.max_qp_init_rd_atom, 16);
	assert_int_equal(attr.atomic_cap, IBV_ATOMIC_HCA);
	assert_true(attr.max_qp_wr >= 4096 && attr.max_cqe >= 4096 && attr.max_srq_wr >= 4095);
	assert_true(attr.max_qp > 0 && attr.max_cq > 0 && attr.max_srq > 0);
	assert_true(attr.max_pd > 0 && attr.max_mr > 0 && attr.max_ah > 0);
	assert_true(self->context->num_comp_vectors >= 1);
}

static void optional_verbs_are_advertised(void **state)
{
	const unsigned int flags = IBV_DEVICE_XRC | IBV_DEVICE_MEM_WINDOW;
	struct ibv_device_attr attr = query_device(ep_open());

	assert_int_equal(attr.device_cap_flags & flags, flags);
	assert_true(attr.device_cap_flags &
		    (IBV_DEVICE_MEM_WINDOW_TYPE_2A | IBV_DEVICE_MEM_WINDOW_TYPE_2B));
	assert_true(attr.max_mw > 0 && attr.max_mcast_grp > 0 && attr.max_mcast_qp_attach > 0);
	assert_true(attr.max_total_mcast_qp_attach >= attr.max_mcast_qp_attach);
}

static void extended_query_agrees(void **state)
{
	struct endpoint *self = ep_open();
	struct ibv_device_attr plain = query_device(self);
	struct ibv_device_attr_ex extended;

	assert_ok(ibv_query_device_ex(self->context, NULL, &extended));
	assert_string_equal(extended.orig_attr.fw_ver, plain.fw_ver);
	assert_true(extended.orig_attr.node_guid == plain.node_guid);
	assert_int_equal(extended.orig_attr.max_qp_wr, plain.max_qp_wr);
	assert_int_equal(extended.orig_attr.device_cap_flags, plain.device_cap_flags);
	assert_int_equal(extended.phys_port_cnt_ex, plain.phys_port_cnt);
}

static void port_is_active(void **state)
{
	struct endpoint *self = ep_open();
	struct ibv_port_attr port;

	assert_ok(ibv_query_port(self->context, PORT, &port));
	assert_int_equal(port.state, IBV_PORT_ACTIVE);
	assert_int_equal(port.link_layer, IBV_LINK_LAYER_INFINIBAND);
	assert_in_range(port.lid, 1, 0xbfff);
	assert_int_equal(port.lmc, 0);
	assert_int_equal(port.max_mtu, IBV_MTU_4096);
	assert_int_equal(port.active_mtu, IBV_MTU_4096);
	assert_true(port.max_msg_sz >= 1024 * MIB);
	assert_true(port.active_width && port.active_speed);
	assert_int_equal(ibv_query_port(self->context, 0, &port), EINVAL);
	assert_int_equal(ibv_query_port(self->context, PORT + 1, &port), EINVAL);
}

static void tables_start_with_the_default_entries(void **state)
{
	struct endpoint *self = ep_open();
	struct ibv_port_attr port;
	union ibv_gid gid;
	__be16 pkey;

	assert_ok(ibv_query_gid(self->context, PORT, 0, &gid));
	assert_int_equal(be64toh(gid.global.subnet_prefix), 0xfe80ULL << 48);
	assert_true(gid.global.interface_id);
	assert_ok(ibv_query_pkey(self->context, PORT, 0, &pkey));
	assert_int_equal(be16toh(pkey), 0xffff);
	assert_int_equal(ibv_get_pkey_index(self->context, PORT, pkey), 0);

	assert_ok(ibv_query_port(self->context, PORT, &port));
	assert_ok(ibv_query_pkey(self->context, PORT, port.pkey_tbl_len - 1, &pkey));
	assert_int_not_equal(ibv_query_pkey(self->context, PORT, port.pkey_tbl_len, &pkey), 0);
	assert_int_not_equal(ibv_query_gid(self->context, PORT + 1, 0, &gid), 0);
}

static void processes_share_the_port(void **state)
{
	struct endpoint *peer = ep_spawn(), *self = ep_open();

	assert_int_equal(peer->info.lid, self->info.lid);
	assert_memory_equal(&peer->info.gid, &self->info.gid, sizeof(union ibv_gid));
	assert_int_not_equal(peer->info.qpn, self->info.qpn);
	assert_in_range(self->info.qpn, 2, 0xfffffe);
}

static struct ibv_qp *create_qp(struct endpoint *ep, struct ibv_qp_cap *cap)
{
	struct ibv_qp_init_attr init = {
		.send_cq = ep->cq, .recv_cq = ep->cq, .cap = *cap, .qp_type = ep->config.type
	};
	struct ibv_qp *qp = ibv_create_qp(ep->pd, &init);

	*cap = init.cap;
	return qp;
}

static void qp_gets_at_least_what_it_asks_for(void **state)
{
	struct endpoint *self = ep_open(.type = TEST_PARAMETER(state));
	const struct ibv_device_attr max = query_device(self);
	const struct ibv_qp_cap wishes[] = {
		{ 1, 0, 1, 0, 0 },
		{ 0, 1, 0, 1, 0 },
		{ 100, 37, 5, 3, 65 },
		{ max.max_qp_wr, max.max_qp_wr, 1, 1, 0 },
		{ 256, 256, max.max_sge, max.max_sge, MAX_INLINE },
	};

	for (EACH(wish, wishes)) {
		struct ibv_qp_cap cap = *wish;
		struct ibv_qp *qp = created(create_qp(self, &cap));
		struct ibv_qp_init_attr init;
		struct ibv_qp_attr attr;

		assert_in_range(cap.max_send_wr, wish->max_send_wr, max.max_qp_wr);
		assert_in_range(cap.max_recv_wr, wish->max_recv_wr, max.max_qp_wr);
		assert_in_range(cap.max_send_sge, wish->max_send_sge, max.max_sge);
		assert_in_range(cap.max_recv_sge, wish->max_recv_sge, max.max_sge);
		assert_in_range(cap.max_inline_data, wish->max_inline_data, MAX_INLINE);
		assert_ok(ibv_query_qp(qp, &attr, IBV_QP_CAP, &init));
		assert_memory_equal(&attr.cap, &cap, sizeof(cap));
		assert_memory_equal(&init.cap, &cap, sizeof(cap));
		assert_ok(ibv_destroy_qp(qp));
	}
}

static void qp_beyond_the_limits_is_refused(void **state)
{
	struct endpoint *self = ep_open();
	const struct ibv_device_attr max = query_device(self);
	struct ibv_qp_cap wishes[] = {
		{ max.max_qp_wr + 1, 1, 1, 1, 0 }, { 1, max.max_qp_wr + 1, 1, 1, 0 },
		{ 1, 1, max.max_sge + 1, 1, 0 },   { 1, 1, 1, max.max_sge + 1, 0 },
		{ 1, 1, 1, 1, MAX_INLINE + 1 },	   { UINT32_MAX, 1, 1, 1, 0 },
		{ 1, UINT32_MAX, 1, 1, 0 },	   { 1, 1, UINT32_MAX, 1, 0 },
		{ 1, 1, 1, 1, UINT32_MAX },
	};

	for (EACH(wish, wishes))
		assert_refused(create_qp(self, wish), EINVAL);
}

static void cq_size_is_limited(void **state)
{
	struct endpoint *self = ep_open();
	const int max = query_device(self).max_cqe;
	const int good[] = { 1, 100, 4096, max }, bad[] = { 0, -1, max + 1 };

	for (EACH(size, good)) {
		struct ibv_cq *cq = created(ibv_create_cq(self->context, *size, NULL, NULL, 0));

		assert_in_range(cq->cqe, *size, max);
		assert_ok(ibv_destroy_cq(cq));
	}
	for (EACH(size, bad))
		assert_refused(ibv_create_cq(self->context, *size, NULL, NULL, 0), EINVAL);
}

static void srq_size_is_limited(void **state)
{
	struct endpoint *self = ep_open();
	const struct ibv_device_attr max = query_device(self);
	const struct ibv_srq_attr good[] = { { max.max_srq_wr, 1, 0 }, { 5, max.max_srq_sge, 0 } };
	const struct ibv_srq_attr bad[] = { { max.max_srq_wr + 1, 1, 0 },
					    { 1, max.max_srq_sge + 1, 0 } };

	for (EACH(wish, good)) {
		struct ibv_srq_init_attr init = { .attr = *wish };
		struct ibv_srq *srq = created(ibv_create_srq(self->pd, &init));
		struct ibv_srq_attr attr;

		assert_true(init.attr.max_wr >= wish->max_wr && init.attr.max_sge >= wish->max_sge);
		assert_ok(ibv_query_srq(srq, &attr));
		assert_memory_equal(&attr, &init.attr, sizeof(attr));
		assert_ok(ibv_destroy_srq(srq));
	}
	for (EACH(wish, bad)) {
		struct ibv_srq_init_attr init = { .attr = *wish };

		assert_refused(ibv_create_srq(self->pd, &init), EINVAL);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(there_is_one_adapter),
		TEST(device_meets_the_needs_of_stock_programs),
		TEST(optional_verbs_are_advertised),
		TEST(extended_query_agrees),
		TEST(port_is_active),
		TEST(tables_start_with_the_default_entries),
		TEST(processes_share_the_port),
		TEST_EACH_TYPE(qp_gets_at_least_what_it_asks_for),
		TEST(qp_beyond_the_limits_is_refused),
		TEST(cq_size_is_limited),
		TEST(srq_size_is_limited),
	};

	return RUN_TESTS(tests);
}
