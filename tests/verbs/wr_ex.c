// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Posting with ibv_wr_start(), the builders and setters, and ibv_wr_complete(). */
#include <endian.h>

#include "tests/support/harness.h"

#define UD_OPS (IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM)
#define UC_OPS (UD_OPS | IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM)
#define ATOMIC_OPS (IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP | IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD)
#define WINDOW_OPS \
	(IBV_QP_EX_WITH_BIND_MW | IBV_QP_EX_WITH_LOCAL_INV | IBV_QP_EX_WITH_SEND_WITH_INV)
#define RC_OPS (UC_OPS | IBV_QP_EX_WITH_RDMA_READ | ATOMIC_OPS | WINDOW_OPS)
#define IMM 0x01020304
#define MAX_SGE 4

static struct pair building_pair(enum ibv_qp_type type)
{
	const uint64_t ops = type == IBV_QPT_RC ? RC_OPS : type == IBV_QPT_UC ? UC_OPS : UD_OPS;

	return connected_pair(.type = type, .send_ops = ops, .max_sge = MAX_SGE, .max_inline = 128,
			      .window = type == IBV_QPT_RC ? IBV_MW_TYPE_2 : 0);
}

static struct ibv_qp_ex *with_id(struct ibv_qp_ex *qp, uint64_t id)
{
	qp->wr_id = id;
	qp->wr_flags = IBV_SEND_SIGNALED;
	return qp;
}

static struct ibv_qp_ex *start(struct endpoint *ep)
{
	struct ibv_qp_ex *qp = created(ibv_qp_to_qp_ex(ep->qp));

	ibv_wr_start(qp);
	return with_id(qp, 0);
}

static void set_span(struct ibv_qp_ex *qp, struct span span)
{
	ibv_wr_set_sge(qp, span.lkey, span.addr, span.length);
}

static void set_destination(struct ibv_qp_ex *qp, struct endpoint *ep)
{
	if (ep->config.type == IBV_QPT_UD)
		ibv_wr_set_ud_addr(qp, ep->ah, ep->dest_qpn, QKEY);
}

static void add_write(struct ibv_qp_ex *qp, struct span local, struct span remote)
{
	ibv_wr_rdma_write(qp, remote.rkey, remote.addr);
	set_span(qp, local);
}

static void finish(struct ibv_qp_ex *qp, struct endpoint *ep, enum ibv_wc_opcode opcode)
{
	assert_ok(ibv_wr_complete(qp));
	assert_int_equal(expect_success(ep, 0).opcode, opcode);
}

/* Starts a SEND that lacks only its data, for which the peer has room. */
static struct ibv_qp_ex *start_send(struct pair p)
{
	struct ibv_qp_ex *qp;

	post_recv(p.peer, ep_span(p.peer, 0, 4 * KIB), 1);
	qp = start(p.self);
	ibv_wr_send(qp);
	set_destination(qp, p.self);
	return qp;
}

static struct ibv_wc expect_message(struct endpoint *ep, uint32_t length, uint32_t seed)
{
	struct ibv_wc wc = expect_success(ep, 1);

	assert_int_equal(wc.byte_len, payload_offset(ep) + length);
	expect_pattern(ep_span(ep, payload_offset(ep), length), seed);
	return wc;
}

static void expect_immediate(struct ibv_wc wc)
{
	assert_true(wc.wc_flags & IBV_WC_WITH_IMM);
	assert_int_equal(be32toh(wc.imm_data), IMM);
}

static void sends(void **state)
{
	struct pair p = building_pair(TEST_PARAMETER(state));
	struct span local = ep_span(p.self, 0, 1000);
	struct ibv_qp_ex *qp = start_send(p);

	fill(local, 1);
	set_span(qp, local);
	finish(qp, p.self, IBV_WC_SEND);
	assert_false(expect_message(p.peer, local.length, 1).wc_flags & IBV_WC_WITH_IMM);

	fill(local, 2);
	post_recv(p.peer, ep_span(p.peer, 0, 4 * KIB), 1);
	ibv_wr_send_imm(start(p.self), htobe32(IMM));
	/* Setters come in any order. */
	set_span(qp, local);
	set_destination(qp, p.self);
	finish(qp, p.self, IBV_WC_SEND);
	expect_immediate(expect_message(p.peer, local.length, 2));
}

static void writes(void **state)
{
	struct pair p = building_pair(TEST_PARAMETER(state));
	struct span local = ep_span(p.self, 0, 5000);
	struct span first = ep_span(p.peer, KIB, 5000), second = ep_span(p.peer, 8 * KIB, 5000);
	struct ibv_qp_ex *qp = start(p.self);
	struct ibv_wc wc;

	fill(local, 1);
	add_write(qp, local, first);
	finish(qp, p.self, IBV_WC_RDMA_WRITE);

	post_recv(p.peer, ep_span(p.peer, 0, 0), 1);
	ibv_wr_rdma_write_imm(start(p.self), second.rkey, second.addr, htobe32(IMM));
	set_span(qp, local);
	finish(qp, p.self, IBV_WC_RDMA_WRITE);
	wc = expect_success(p.peer, 1);
	assert_int_equal(wc.opcode, IBV_WC_RECV_RDMA_WITH_IMM);
	expect_immediate(wc);
	expect_guarded(first, 1);
	expect_guarded(second, 1);
}

static void reads_and_atomics(void **state)
{
	struct pair p = building_pair(IBV_QPT_RC);
	struct span local = ep_span(p.self, KIB, 5000), remote = ep_span(p.peer, KIB, 5000);
	struct ibv_qp_ex *qp = start(p.self);

	fill(remote, 1);
	ibv_wr_rdma_read(qp, remote.rkey, remote.addr);
	set_span(qp, local);
	finish(qp, p.self, IBV_WC_RDMA_READ);
	expect_guarded(local, 1);

	store_word(remote, 5);
	ibv_wr_atomic_fetch_add(start(p.self), remote.rkey, remote.addr, 2);
	set_span(qp, subspan(local, 0, 8));
	finish(qp, p.self, IBV_WC_FETCH_ADD);
	assert_int_equal(load_word(local), 5);

	ibv_wr_atomic_cmp_swp(start(p.self), remote.rkey, remote.addr, 7, 11);
	/* Of a longer buffer, the first word is used. */
	set_span(qp, local);
	finish(qp, p.self, IBV_WC_COMP_SWAP);
	assert_int_equal(load_word(local), 7);
	assert_int_equal(load_word(remote), 11);
}

static void bind_and_local_invalidation(void **state)
{
	struct pair p = building_pair(IBV_QPT_RC);
	struct span local = ep_span(p.peer, 0, 64), window = ep_span(p.self, KIB, 64);
	const struct ibv_mw_bind_info info = { p.self->mr, window.addr, window.length,
					       REMOTE_ACCESS };
	struct ibv_qp_ex *qp = start(p.self);

	window.rkey = ibv_inc_rkey(p.self->mw->rkey);
	ibv_wr_bind_mw(qp, p.self->mw, window.rkey, &info);
	finish(qp, p.self, IBV_WC_BIND_MW);
	transfer(p.peer, IBV_WR_RDMA_WRITE, local, window);
	ibv_wr_local_inv(start(p.self), window.rkey);
	finish(qp, p.self, IBV_WC_LOCAL_INV);
	perform_expecting(p.peer, IBV_WC_REM_ACCESS_ERR, IBV_WR_RDMA_WRITE, local, window);
}

static void send_with_invalidation(void **state)
{
	struct endpoint *sender = ep_open(.send_ops = RC_OPS),
			*owner = ep_open(.window = IBV_MW_TYPE_2);
	struct span local = ep_span(sender, 0, 64), window;
	struct ibv_qp_ex *qp;

	ep_connect(sender, owner);
	window = bind_window(owner, ep_span(owner, KIB, 64), REMOTE_ACCESS);
	post_recv(owner, ep_span(owner, 0, 64), 1);
	fill(local, 1);
	qp = start(sender);
	ibv_wr_send_inv(qp, window.rkey);
	set_span(qp, local);
	finish(qp, sender, IBV_WC_SEND);
	assert_int_equal(expect_message(owner, 64, 1).invalidated_rkey, window.rkey);
	perform_expecting(sender, IBV_WC_REM_ACCESS_ERR, IBV_WR_RDMA_WRITE, local, window);
}

static void sge_list_of_unequal_lengths(void **state)
{
	struct pair p = building_pair(TEST_PARAMETER(state));
	struct span whole = ep_span(p.self, 0, 1000);
	const struct ibv_sge list[] = { span_sge(subspan(whole, 0, 3)),
					span_sge(subspan(whole, 3, 900)),
					span_sge(subspan(whole, 903, 97)) };
	struct ibv_qp_ex *qp = start_send(p);

	fill(whole, 1);
	ibv_wr_set_sge_list(qp, COUNT_OF(list), list);
	finish(qp, p.self, IBV_WC_SEND);
	expect_message(p.peer, whole.length, 1);

	ibv_wr_set_sge_list(start_send(p), 0, NULL);
	finish(qp, p.self, IBV_WC_SEND);
	expect_message(p.peer, 0, 1);
}

static void inline_data_is_copied_by_the_setter(void **state)
{
	struct pair p = building_pair(TEST_PARAMETER(state));
	uint8_t bytes[100];
	const struct span whole = { .addr = (uintptr_t)bytes, .length = sizeof(bytes) };
	const struct ibv_data_buf list[] = { { bytes, 7 }, { bytes, 0 }, { bytes + 7, 93 } };
	struct ibv_qp_ex *qp = start_send(p);

	fill(whole, 1);
	ibv_wr_set_inline_data(qp, bytes, sizeof(bytes));
	fill(whole, 2);
	finish(qp, p.self, IBV_WC_SEND);
	expect_message(p.peer, sizeof(bytes), 1);

	ibv_wr_set_inline_data_list(start_send(p), COUNT_OF(list), list);
	fill(whole, 3);
	finish(qp, p.self, IBV_WC_SEND);
	expect_message(p.peer, sizeof(bytes), 2);
}

static void each_request_of_a_batch_has_its_own_id_and_flags(void **state)
{
	struct pair p = building_pair(IBV_QPT_RC);
	const unsigned int count = 10;
	struct ibv_qp_ex *qp = start(p.self);

	fill(ep_span(p.self, 0, 8), 1);
	for (unsigned int i = 0; i < count; i++) {
		with_id(qp, i)->wr_flags = i % 2 ? IBV_SEND_SIGNALED : 0;
		add_write(qp, ep_span(p.self, 0, 8), ep_span(p.peer, 8L * i, 8));
	}
	expect_pattern(ep_span(p.peer, 0, 8 * count), BLANK);
	assert_ok(ibv_wr_complete(qp));
	for (unsigned int i = 1; i < count; i += 2)
		expect_success(p.self, i);
	expect_no_completion(p.self);
	for (unsigned int i = 0; i < count; i++)
		expect_pattern(ep_span(p.peer, 8L * i, 8), 1);
}

/* Starts a batch with a good request, which expect_nothing_posted() looks for. */
static struct ibv_qp_ex *start_doomed(struct pair p)
{
	struct ibv_qp_ex *qp = start(p.self);

	fill(ep_span(p.self, KIB, 8), 1);
	add_write(with_id(qp, 99), ep_span(p.self, KIB, 8), ep_span(p.peer, KIB, 8));
	return qp;
}

static void expect_nothing_posted(struct pair p)
{
	struct ibv_qp_ex *qp = start(p.self);

	add_write(qp, ep_span(p.self, 0, 8), ep_span(p.peer, 0, 8));
	finish(qp, p.self, IBV_WC_RDMA_WRITE);
	expect_delivery(p.self, p.peer);
	expect_pattern(ep_span(p.peer, KIB, 8), BLANK);
}

static void aborted_and_empty_batches_post_nothing(void **state)
{
	struct pair p = building_pair(IBV_QPT_RC);

	for (uint32_t i = 0; i <= p.self->info.cap.max_send_wr; i++)
		ibv_wr_abort(start_doomed(p));
	assert_ok(ibv_wr_complete(start(p.self)));
	expect_nothing_posted(p);
}

static void too_much_inline_data_fails_the_batch(void **state)
{
	struct pair p = building_pair(IBV_QPT_RC);
	const size_t max = p.self->info.cap.max_inline_data;
	/* Two lengths for a list, then one for a single buffer. */
	const size_t lengths[][3] = { { max, 1, max + 1 },
				      { 8, UINT32_MAX, UINT32_MAX },
				      { 1ULL << 32, 8, 1ULL << 32 },
				      { 8, SIZE_MAX, SIZE_MAX } };

	for (EACH(row, lengths)) {
		const struct ibv_data_buf list[] = { { p.self->buffer, (*row)[0] },
						     { p.self->buffer, (*row)[1] } };
		struct ibv_qp_ex *qp = start_doomed(p);

		ibv_wr_send(qp);
		ibv_wr_set_inline_data_list(qp, COUNT_OF(list), list);
		assert_true(ibv_wr_complete(qp) > 0);
		ibv_wr_send(start_doomed(p));
		ibv_wr_set_inline_data(qp, p.self->buffer, (*row)[2]);
		assert_true(ibv_wr_complete(qp) > 0);
		expect_nothing_posted(p);
	}
}

static void too_many_sges_fail_the_batch(void **state)
{
	struct pair p = building_pair(IBV_QPT_RC);
	struct ibv_qp_ex *qp = start_doomed(p);
	struct ibv_sge list[32];

	for (EACH(sge, list))
		*sge = span_sge(ep_span(p.self, 0, 1));
	ibv_wr_send(qp);
	ibv_wr_set_sge_list(qp, p.self->info.cap.max_send_sge + 1, list);
	/* A good request does not make up for it. */
	add_write(qp, ep_span(p.self, KIB, 8), ep_span(p.peer, KIB, 8));
	assert_true(ibv_wr_complete(qp) > 0);
	expect_nothing_posted(p);
}

static void unsuitable_request_fails_the_batch(void **state)
{
	struct pair p = building_pair(TEST_PARAMETER(state));
	struct ibv_qp_ex *qp = start_doomed(p);

	/* RC has no inline READ, and UC none at all. */
	ibv_wr_rdma_read(qp, p.peer->info.rkey, p.peer->info.addr);
	if (TEST_PARAMETER(state) == IBV_QPT_RC)
		ibv_wr_set_inline_data(qp, p.self->buffer, 8);
	else
		set_span(qp, ep_span(p.self, 0, 8));
	assert_int_equal(ibv_wr_complete(qp), EINVAL);

	ibv_wr_bind_mw(start_doomed(p), NULL, 0, &(struct ibv_mw_bind_info){});
	assert_int_equal(ibv_wr_complete(qp), EINVAL);
	expect_nothing_posted(p);
}

static void datagram_without_an_address_fails_the_batch(void **state)
{
	struct pair p = building_pair(IBV_QPT_UD);
	struct ibv_qp_ex *qp = start(p.self);

	ibv_wr_send(with_id(qp, 99));
	set_destination(qp, p.self);
	ibv_wr_send(qp);
	assert_int_equal(ibv_wr_complete(qp), EINVAL);
	expect_delivery(p.self, p.peer);
	expect_no_completion(p.self);
}

static void overfull_batch_fails(void **state)
{
	struct pair p = building_pair(IBV_QPT_RC);
	const uint32_t size = p.self->info.cap.max_send_wr, counts[] = { size, 2 * size, size - 1 };

	for (EACH(count, counts)) {
		struct ibv_qp_ex *qp;

		/* An unsignalled request keeps its place. */
		if (*count < size)
			post(p.self, IBV_WR_RDMA_WRITE, .unsignaled = true);
		qp = start_doomed(p);
		for (uint32_t i = 0; i < *count; i++)
			add_write(qp, ep_span(p.self, KIB, 8), ep_span(p.peer, KIB, 8));
		assert_int_equal(ibv_wr_complete(qp), ENOMEM);
		expect_nothing_posted(p);
	}
}

static void batch_before_rts_fails(void **state)
{
	struct pair p = building_pair(IBV_QPT_RC);

	ep_set_state(p.self, IBV_QPS_RESET);
	assert_int_equal(ibv_wr_complete(start_doomed(p)), EINVAL);
	ep_reconnect(p.self, p.peer);
	expect_nothing_posted(p);
}

static void batch_in_the_error_state_is_flushed(void **state)
{
	struct pair p = building_pair(IBV_QPT_RC);

	ep_set_state(p.self, IBV_QPS_ERR);
	assert_ok(ibv_wr_complete(start_doomed(p)));
	expect_completion(p.self, 99, IBV_WC_WR_FLUSH_ERR);
}

static void both_interfaces_feed_one_queue(void **state)
{
	struct pair p = building_pair(IBV_QPT_RC);
	struct span local = ep_span(p.self, 0, 8), remote = ep_span(p.peer, 0, 8);

	for (uint32_t id = 0; id < 3 * p.self->info.cap.max_send_wr; id += 3) {
		struct ibv_qp_ex *qp;

		post(p.self, IBV_WR_RDMA_WRITE, local, remote, .id = id);
		qp = start(p.self);
		add_write(with_id(qp, id + 1), local, remote);
		assert_ok(ibv_wr_complete(qp));
		post(p.self, IBV_WR_RDMA_WRITE, local, remote, .id = id + 2);
		for (uint32_t i = 0; i < 3; i++)
			expect_success(p.self, id + i);
	}
}

static void unsuitable_operations_are_refused(void **state)
{
	static const struct {
		enum ibv_qp_type type;
		uint64_t op;
	} wishes[] = {
		{ IBV_QPT_RC, IBV_QP_EX_WITH_TSO },
		{ IBV_QPT_RC, 1ULL << 40 },
		{ IBV_QPT_UC, IBV_QP_EX_WITH_RDMA_READ },
		{ IBV_QPT_UC, IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD },
		{ IBV_QPT_UC, IBV_QP_EX_WITH_ATOMIC_WRITE },
		{ IBV_QPT_UD, IBV_QP_EX_WITH_RDMA_WRITE },
		{ IBV_QPT_UD, IBV_QP_EX_WITH_BIND_MW },
		{ IBV_QPT_UD, IBV_QP_EX_WITH_SEND_WITH_INV },
	};
	struct endpoint *self = ep_open();

	assert_null(ibv_qp_to_qp_ex(self->qp));
	for (EACH(wish, wishes)) {
		struct ibv_qp_init_attr_ex init = {
			.send_cq = self->cq,
			.recv_cq = self->cq,
			.cap = { 1, 1, 1, 1, 0 },
			.qp_type = wish->type,
			.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
			.pd = self->pd,
			.send_ops_flags = IBV_QP_EX_WITH_SEND | wish->op,
		};

		assert_refused(ibv_create_qp_ex(self->context, &init), EOPNOTSUPP);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST_EACH_TYPE(sends),
		TEST_CONNECTED_TYPES(writes),
		TEST(reads_and_atomics),
		TEST(bind_and_local_invalidation),
		TEST(send_with_invalidation),
		TEST_EACH_TYPE(sge_list_of_unequal_lengths),
		TEST_EACH_TYPE(inline_data_is_copied_by_the_setter),
		TEST(each_request_of_a_batch_has_its_own_id_and_flags),
		TEST(aborted_and_empty_batches_post_nothing),
		TEST(too_much_inline_data_fails_the_batch),
		TEST(too_many_sges_fail_the_batch),
		TEST_CONNECTED_TYPES(unsuitable_request_fails_the_batch),
		TEST(datagram_without_an_address_fails_the_batch),
		TEST(overfull_batch_fails),
		TEST(batch_before_rts_fails),
		TEST(batch_in_the_error_state_is_flushed),
		TEST(both_interfaces_feed_one_queue),
		TEST(unsuitable_operations_are_refused),
	};

	return RUN_TESTS(tests);
}
