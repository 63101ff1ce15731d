// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The QP state machine and its attributes. */
#include "tests/support/harness.h"

#define ALL_ATTRIBUTES ((IBV_QP_DEST_QPN << 1) - 1)
/* These have no place in the device, and may be refused for that reason instead. */
#define UNSUPPORTED_ATTRIBUTES (IBV_QP_ALT_PATH | IBV_QP_PATH_MIG_STATE)

static const enum ibv_qp_state way_up[] = { IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS };

/* Puts the QP, which addresses itself, in the given state. */
static void enter(struct endpoint *ep, enum ibv_qp_state state)
{
	ep_set_state(ep, IBV_QPS_RESET);
	ep_bring_up(ep, link_attr(ep, ep), state == IBV_QPS_ERR ? IBV_QPS_RTS : state);
	if (state == IBV_QPS_ERR)
		ep_set_state(ep, state);
}

static struct ibv_qp_attr attr_for(struct endpoint *ep, enum ibv_qp_state state)
{
	struct ibv_qp_attr attr = link_attr(ep, ep);

	attr.qp_state = state;
	attr.cur_qp_state = ep->qp->state;
	return attr;
}

static void expect_refusal(struct endpoint *ep, struct ibv_qp_attr attr, int mask)
{
	enum ibv_qp_state before = ep_query(ep).qp_state;
	int error = ep_try_modify(ep, attr, mask);

	require(error == EINVAL, "state %d to %d with mask %#x gave error %d", before,
		attr.qp_state, mask, error);
	assert_int_equal(ep_query(ep).qp_state, before);
}

static int optional_mask(enum ibv_qp_type type, enum ibv_qp_state state)
{
	int rights = type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS;

	if (state == IBV_QPS_RTR)
		return rights | IBV_QP_PKEY_INDEX;
	if (state == IBV_QPS_RTS)
		return rights | IBV_QP_CUR_STATE | (type == IBV_QPT_RC ? IBV_QP_MIN_RNR_TIMER : 0);
	return 0;
}

static void each_step_takes_exactly_its_attributes(void **state)
{
	const enum ibv_qp_type type = TEST_PARAMETER(state);
	struct endpoint *self = ep_open(.type = type);

	expect_state(self, IBV_QPS_RESET);
	for (EACH(next, way_up)) {
		const int required = required_mask(type, *next);
		const int allowed = required | optional_mask(type, *next);
		struct ibv_qp_attr attr = attr_for(self, *next);

		for (int bit = IBV_QP_STATE << 1; bit & ALL_ATTRIBUTES; bit <<= 1) {
			if (bit & required)
				expect_refusal(self, attr, required & ~bit);
			else if (!(bit & (allowed | UNSUPPORTED_ATTRIBUTES)))
				expect_refusal(self, attr, required | bit);
		}
		assert_ok(ep_try_modify(self, attr, allowed));
		expect_state(self, *next);
	}
}

static void states_cannot_be_skipped_or_revisited(void **state)
{
	static const enum ibv_qp_state moves[][2] = {
		{ IBV_QPS_RESET, IBV_QPS_RTR }, { IBV_QPS_RESET, IBV_QPS_RTS },
		{ IBV_QPS_INIT, IBV_QPS_RTS },	{ IBV_QPS_RTR, IBV_QPS_INIT },
		{ IBV_QPS_RTR, IBV_QPS_RTR },	{ IBV_QPS_RTS, IBV_QPS_INIT },
		{ IBV_QPS_RTS, IBV_QPS_RTR },	{ IBV_QPS_RTS, IBV_QPS_SQE },
		{ IBV_QPS_ERR, IBV_QPS_INIT },	{ IBV_QPS_ERR, IBV_QPS_RTR },
		{ IBV_QPS_ERR, IBV_QPS_RTS },	{ IBV_QPS_RTS, IBV_QPS_UNKNOWN },
	};
	struct endpoint *self = ep_open(.type = TEST_PARAMETER(state));

	for (EACH(move, moves)) {
		enter(self, (*move)[0]);
		expect_refusal(self, attr_for(self, (*move)[1]),
			       required_mask(self->config.type, (*move)[1]));
	}
}

static void every_state_leads_to_error_and_reset(void **state)
{
	struct endpoint *self = ep_open(.type = TEST_PARAMETER(state));

	for (EACH(from, way_up)) {
		enter(self, *from);
		ep_set_state(self, IBV_QPS_RESET);
		expect_state(self, IBV_QPS_RESET);
		enter(self, *from);
		ep_set_state(self, IBV_QPS_ERR);
		expect_state(self, IBV_QPS_ERR);
	}
}

#define expect_bad_value(ep, state, field, value)                          \
	do {                                                               \
		struct ibv_qp_attr bad = attr_for(ep, state);              \
		bad.field = (value);                                       \
		expect_refusal(ep, bad, required_mask(IBV_QPT_RC, state)); \
	} while (0)

static void values_are_checked(void **state)
{
	struct endpoint *self = ep_open();
	struct ibv_ah_attr path = link_attr(self, self).ah_attr;
	struct ibv_port_attr port;

	assert_ok(ibv_query_port(self->context, PORT, &port));
	expect_bad_value(self, IBV_QPS_INIT, port_num, 0);
	expect_bad_value(self, IBV_QPS_INIT, port_num, PORT + 1);
	expect_bad_value(self, IBV_QPS_INIT, pkey_index, port.pkey_tbl_len);

	enter(self, IBV_QPS_INIT);
	path.is_global = 1;
	path.grh.sgid_index = port.gid_tbl_len;
	expect_bad_value(self, IBV_QPS_RTR, ah_attr, path);
	expect_bad_value(self, IBV_QPS_RTR, ah_attr.port_num, PORT + 1);
	expect_bad_value(self, IBV_QPS_RTR, path_mtu, 0);
	expect_bad_value(self, IBV_QPS_RTR, path_mtu, IBV_MTU_4096 + 1);
	expect_bad_value(self, IBV_QPS_RTR, max_dest_rd_atomic, 17);

	enter(self, IBV_QPS_RTR);
	expect_bad_value(self, IBV_QPS_RTS, max_rd_atomic, 17);
}

#define assert_same(field) assert_int_equal(got.field, set.field)

static void connection_attributes_read_back(void **state)
{
	struct endpoint *self = ep_open();
	struct ibv_qp_attr got, set = {
		.port_num = PORT,
		.qp_access_flags = IBV_ACCESS_REMOTE_READ,
		.path_mtu = IBV_MTU_1024,
		.dest_qp_num = 0x123456,
		.rq_psn = 0xabcdef,
		.sq_psn = 0x654321,
		.max_rd_atomic = 4,
		.max_dest_rd_atomic = 8,
		.min_rnr_timer = 9,
		.timeout = 19,
		.retry_cnt = 5,
		.rnr_retry = 6,
		.ah_attr = { .dlid = 0x77,
			     .sl = 3,
			     .is_global = 1,
			     .port_num = PORT,
			     .static_rate = IBV_RATE_10_GBPS },
		.ah_attr.grh = { .dgid.raw = { 0xfe, 0x80, [15] = 9 },
				 .flow_label = 0xfedcb,
				 .hop_limit = 33,
				 .traffic_class = 0xa4 },
	};

	ep_bring_up(self, set, IBV_QPS_RTS);
	got = ep_query(self);
	assert_same(port_num);
	assert_same(pkey_index);
	assert_same(qp_access_flags);
	assert_same(path_mtu);
	assert_same(dest_qp_num);
	assert_same(rq_psn);
	assert_same(sq_psn);
	assert_same(max_rd_atomic);
	assert_same(max_dest_rd_atomic);
	assert_same(min_rnr_timer);
	assert_same(timeout);
	assert_same(retry_cnt);
	assert_same(rnr_retry);
	assert_same(ah_attr.dlid);
	assert_same(ah_attr.sl);
	assert_same(ah_attr.static_rate);
	assert_same(ah_attr.is_global);
	assert_same(ah_attr.port_num);
	assert_same(ah_attr.grh.flow_label);
	assert_same(ah_attr.grh.hop_limit);
	assert_same(ah_attr.grh.traffic_class);
	assert_memory_equal(&got.ah_attr.grh.dgid, &set.ah_attr.grh.dgid, sizeof(union ibv_gid));
}

static void creation_attributes_read_back(void **state)
{
	struct endpoint *self = ep_open(.type = IBV_QPT_UD, .srq_depth = 8, .signal_all = true);
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	enter(self, IBV_QPS_RTS);
	assert_ok(ibv_query_qp(self->qp, &attr, IBV_QP_QKEY, &init));
	assert_int_equal(attr.qkey, QKEY);
	assert_int_equal(init.qp_type, IBV_QPT_UD);
	assert_int_equal(init.sq_sig_all, 1);
	assert_ptr_equal(init.send_cq, self->cq);
	assert_ptr_equal(init.srq, self->srq);
}

static void running_qp_can_be_tuned(void **state)
{
	struct pair p = connected_pair();
	struct span local = ep_span(p.self, 0, 64), remote = ep_span(p.peer, 0, 64);
	struct ibv_qp_attr attr = { .min_rnr_timer = 3, .qp_access_flags = IBV_ACCESS_REMOTE_READ };

	transfer(p.self, IBV_WR_RDMA_WRITE, local, remote);
	assert_ok(ep_try_modify(p.peer, attr, IBV_QP_MIN_RNR_TIMER));
	assert_int_equal(ep_query(p.peer).min_rnr_timer, 3);
	expect_refusal(p.peer, attr, IBV_QP_MIN_RNR_TIMER | IBV_QP_SQ_PSN);
	transfer(p.self, IBV_WR_RDMA_WRITE, local, remote);

	assert_ok(ep_try_modify(p.peer, attr, IBV_QP_ACCESS_FLAGS));
	transfer(p.self, IBV_WR_RDMA_READ, local, remote);
	perform_expecting(p.self, IBV_WC_REM_ACCESS_ERR, IBV_WR_RDMA_WRITE, local, remote);
}

static void posting_depends_on_the_state(void **state)
{
	struct endpoint *peer = ep_spawn(.type = TEST_PARAMETER(state));
	struct endpoint *self = ep_open(.type = TEST_PARAMETER(state));

	assert_int_equal(try_post_recv(self, ep_span(self, 0, 64), 0), EINVAL);
	for (enum ibv_qp_state next = IBV_QPS_RESET; next < IBV_QPS_RTS; next++) {
		ep_bring_up(self, link_attr(self, peer), next);
		assert_int_equal(try_post(self, IBV_WR_SEND), EINVAL);
		if (next != IBV_QPS_RESET)
			post_recv(self, ep_span(self, 0, 64), next);
	}
	ep_connect(self, peer);
	for (int id = IBV_QPS_INIT; id <= IBV_QPS_RTR; id++) {
		perform(peer, IBV_WR_SEND);
		expect_success(self, id);
	}
	expect_delivery(self, peer);
}

static void reset_qp_can_take_another_partner(void **state)
{
	struct endpoint *other = ep_spawn(.type = TEST_PARAMETER(state));
	struct pair p = connected_pair(.type = TEST_PARAMETER(state));

	expect_delivery(p.self, p.peer);
	post_recv(p.peer, ep_span(p.peer, 0, KIB), 0);
	ep_reconnect(p.self, other);
	expect_delivery(p.self, other);
	expect_delivery(other, p.self);
	expect_no_completion(p.peer);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST_EACH_TYPE(each_step_takes_exactly_its_attributes),
		TEST_EACH_TYPE(states_cannot_be_skipped_or_revisited),
		TEST_EACH_TYPE(every_state_leads_to_error_and_reset),
		TEST(values_are_checked),
		TEST(connection_attributes_read_back),
		TEST(creation_attributes_read_back),
		TEST(running_qp_can_be_tuned),
		TEST_EACH_TYPE(posting_depends_on_the_state),
		TEST_EACH_TYPE(reset_qp_can_take_another_partner),
	};

	return RUN_TESTS(tests);
}
