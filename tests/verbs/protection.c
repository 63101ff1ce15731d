// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Keys, domains, bounds, rights and lengths: the status on each side, and that no byte changes. */
#include "tests/support/harness.h"

#define REGION_START (4 * KIB + 128)
#define REGION_SIZE 1004
#define LENGTH 8

enum fault {
	JUNK,
	STALE,
	FOREIGN_PD,
	BEFORE_START,
	ACROSS_END,
	PAST_END,
	WRAPS_AROUND,
	LACKS_RIGHT,
	FAULT_COUNT,
};

/* A span of the test's buffer that must be refused, and the objects behind it. */
struct trap {
	struct span span;
	struct ibv_pd *foreign_pd;
	struct ibv_mr *mr;
};

static int without(int right)
{
	return right == IBV_ACCESS_LOCAL_WRITE ? IBV_ACCESS_REMOTE_READ : FULL_ACCESS & ~right;
}

static int offset_for(enum fault fault)
{
	if (fault == BEFORE_START)
		return -LENGTH;
	if (fault == ACROSS_END)
		return REGION_SIZE - LENGTH / 2;
	/* The other faults leave room for a datagram's header in front. */
	return fault == PAST_END ? (int)(8 * KIB) : GRH_SIZE;
}

static struct trap set_trap(struct endpoint *ep, enum fault fault, int right)
{
	struct trap trap = { .foreign_pd = created(ibv_alloc_pd(ep->context)) };

	trap.mr = created(ibv_reg_mr(fault == FOREIGN_PD ? trap.foreign_pd : ep->pd,
				     ep->buffer + REGION_START, REGION_SIZE,
				     fault == LACKS_RIGHT ? without(right) : FULL_ACCESS));
	trap.span = mr_span(trap.mr, offset_for(fault), LENGTH);
	if (fault == JUNK)
		trap.span.lkey = trap.span.rkey = JUNK_KEY;
	if (fault == WRAPS_AROUND)
		trap.span.addr = -(uint64_t)LENGTH;
	if (fault == STALE) {
		assert_ok(ibv_dereg_mr(trap.mr));
		trap.mr = NULL;
	}
	return trap;
}

static void clear_trap(struct endpoint *ep, struct trap trap)
{
	if (trap.mr)
		assert_ok(ibv_dereg_mr(trap.mr));
	assert_ok(ibv_dealloc_pd(trap.foreign_pd));
	expect_pattern(ep_span(ep, 2 * KIB, 16 * KIB), BLANK);
}

static int remote_right(enum ibv_wr_opcode opcode)
{
	if (opcode == IBV_WR_RDMA_WRITE)
		return IBV_ACCESS_REMOTE_WRITE;
	return opcode == IBV_WR_RDMA_READ ? IBV_ACCESS_REMOTE_READ : IBV_ACCESS_REMOTE_ATOMIC;
}

static void expect_access_error(struct pair p, enum ibv_wr_opcode opcode, struct span target)
{
	struct span local = ep_span(p.peer, 0, target.length);

	fill(local, 1);
	perform_expecting(p.peer, IBV_WC_REM_ACCESS_ERR, opcode, local, target, .compare_add = 1);
	expect_event(p.self, IBV_EVENT_QP_ACCESS_ERR);
	expect_state(p.self, IBV_QPS_ERR);
	expect_state(p.peer, IBV_QPS_ERR);
	expect_pattern(local, 1);
}

static void bad_remote_key_fails_both_sides(void **state)
{
	const enum ibv_wr_opcode opcode = TEST_PARAMETER(state);
	struct pair p = connected_pair();

	for (enum fault fault = 0; fault < FAULT_COUNT; fault++) {
		struct trap trap = set_trap(p.self, fault, remote_right(opcode));

		expect_delivery(p.peer, p.self);
		expect_access_error(p, opcode, trap.span);
		clear_trap(p.self, trap);
		ep_reconnect(p.self, p.peer);
	}
}

static void qp_must_grant_the_right_too(void **state)
{
	const enum ibv_wr_opcode opcode = TEST_PARAMETER(state);
	struct pair p = connected_pair();
	struct ibv_qp_attr attr = { .qp_access_flags = REMOTE_ACCESS & ~remote_right(opcode) };

	assert_ok(ep_try_modify(p.self, attr, IBV_QP_ACCESS_FLAGS));
	expect_access_error(p, opcode, ep_span(p.self, 0, LENGTH));
	expect_pattern(ep_span(p.self, 0, LENGTH), BLANK);
}

/* The key has worked just before, so that whatever the requester remembers of it is in play. */
static void bounds_are_exact(void **state)
{
	static const struct {
		int offset;
		uint32_t length;
	} misses[] = { { -1, 1 }, { REGION_SIZE, 1 }, { 0, REGION_SIZE + 1 }, { 1, REGION_SIZE } };
	const enum ibv_wr_opcode opcode = TEST_PARAMETER(state);
	struct pair p = connected_pair();
	struct ibv_mr *mr = created(
		ibv_reg_mr(p.self->pd, p.self->buffer + REGION_START, REGION_SIZE, FULL_ACCESS));
	struct span whole = mr_span(mr, 0, REGION_SIZE);

	for (EACH(miss, misses)) {
		uint32_t seed = transfer(p.peer, opcode, ep_span(p.peer, 0, REGION_SIZE), whole);

		expect_access_error(p, opcode, mr_span(mr, miss->offset, miss->length));
		expect_guarded(whole, seed);
		ep_reconnect(p.self, p.peer);
	}
	assert_ok(ibv_dereg_mr(mr));
}

static void key_of_another_process_is_foreign(void **state)
{
	struct endpoint *bystander = ep_spawn();
	struct pair p = connected_pair();
	struct endpoint *own = ep_sibling(p.self);
	struct span theirs = ep_span(bystander, 0, LENGTH);

	expect_access_error(p, IBV_WR_RDMA_WRITE, theirs);
	ep_connect(own, bystander);
	perform_expecting(own, IBV_WC_LOC_PROT_ERR, IBV_WR_RDMA_READ, theirs, theirs);
	expect_pattern(theirs, BLANK);
}

static void uc_drops_a_write_with_a_bad_key(void **state)
{
	struct pair p = connected_pair(.type = IBV_QPT_UC);
	struct span local = ep_span(p.peer, KIB, LENGTH);

	fill(local, 1);
	for (enum fault fault = 0; fault < FAULT_COUNT; fault++) {
		struct trap trap = set_trap(p.self, fault, IBV_ACCESS_REMOTE_WRITE);

		perform(p.peer, IBV_WR_RDMA_WRITE, local, trap.span);
		expect_delivery(p.peer, p.self);
		clear_trap(p.self, trap);
	}
	expect_no_event(p.self);
}

static void bad_local_key_fails_the_requester(void **state)
{
	const enum ibv_wr_opcode opcode = TEST_PARAMETER(state);
	const bool only_reads = opcode == IBV_WR_SEND || opcode == IBV_WR_RDMA_WRITE;
	struct pair p = connected_pair();
	struct span remote = ep_span(p.peer, 0, LENGTH);

	fill(remote, 1);
	for (enum fault fault = 0; fault < FAULT_COUNT; fault++) {
		struct trap trap = set_trap(p.self, fault, IBV_ACCESS_LOCAL_WRITE);

		post_recv(p.peer, remote, 1);
		if (fault == LACKS_RIGHT && only_reads) {
			perform(p.self, opcode, trap.span, remote);
		} else {
			perform_expecting(p.self, IBV_WC_LOC_PROT_ERR, opcode, trap.span, remote);
			expect_state(p.self, IBV_QPS_ERR);
			expect_state(p.peer, IBV_QPS_RTS);
			expect_no_completion(p.peer);
			expect_pattern(remote, 1);
		}
		clear_trap(p.self, trap);
		ep_reconnect(p.self, p.peer);
	}
}

static void post_two(struct pair p, enum ibv_wr_opcode opcode, struct span second,
		     struct span remote)
{
	const struct request request = { opcode, ep_span(p.self, 0, LENGTH), .remote = remote };
	struct ibv_sge sges[2] = { [1] = span_sge(second) };
	struct ibv_send_wr wr = build_send_wr(p.self, &request, sges), *bad;

	wr.num_sge = 2;
	post_recv(p.peer, remote, 1);
	assert_ok(ibv_post_send(p.self->qp, &wr, &bad));
}

/* The good requests before it leave nothing but the key to keep it from the fast path. */
static void bad_key_later_in_a_list_fails_too(void **state)
{
	const enum ibv_wr_opcode opcode = TEST_PARAMETER(state);
	struct pair p = connected_pair(.max_sge = 2);
	struct span remote = ep_span(p.peer, 0, 2 * LENGTH);

	for (enum fault fault = 0; fault < FAULT_COUNT; fault++) {
		struct trap trap;

		if (fault == LACKS_RIGHT)
			continue;
		trap = set_trap(p.self, fault, IBV_ACCESS_LOCAL_WRITE);
		for (int i = 0; i < 3; i++) {
			post_two(p, opcode, ep_span(p.self, 0, LENGTH), remote);
			expect_success(p.self, 0);
			if (opcode == IBV_WR_SEND)
				expect_success(p.peer, 1);
		}
		fill(remote, 1);
		post_two(p, opcode, trap.span, remote);
		expect_completion(p.self, 0, IBV_WC_LOC_PROT_ERR);
		expect_no_completion(p.peer);
		expect_pattern(remote, 1);
		clear_trap(p.self, trap);
		ep_reconnect(p.self, p.peer);
	}
}

static void unreliable_qp_recovers_from_a_send_error(void **state)
{
	struct pair p = connected_pair(.type = TEST_PARAMETER(state));

	for (enum fault fault = 0; fault < LACKS_RIGHT; fault++) {
		struct trap trap = set_trap(p.self, fault, 0);

		perform_expecting(p.self, IBV_WC_LOC_PROT_ERR, IBV_WR_SEND, trap.span);
		expect_state(p.self, IBV_QPS_SQE);
		perform_expecting(p.self, IBV_WC_WR_FLUSH_ERR, IBV_WR_SEND);
		expect_delivery(p.peer, p.self);
		ep_set_state(p.self, IBV_QPS_RTS);
		expect_delivery(p.self, p.peer);
		clear_trap(p.self, trap);
	}
}

static void bad_key_in_a_receive_fails_the_receiver(void **state)
{
	struct pair p = connected_pair(.type = TEST_PARAMETER(state));
	const bool reliable = p.self->config.type == IBV_QPT_RC;
	const int header = payload_offset(p.self);
	struct span message = ep_span(p.peer, 0, LENGTH);

	fill(message, 1);
	for (enum fault fault = 0; fault < FAULT_COUNT; fault++) {
		struct trap trap = set_trap(p.self, fault, IBV_ACCESS_LOCAL_WRITE);

		post_recv(p.self, subspan(trap.span, -header, header + LENGTH), 1);
		perform_expecting(p.peer, reliable ? IBV_WC_REM_OP_ERR : IBV_WC_SUCCESS,
				  IBV_WR_SEND, message);
		expect_completion(p.self, 1, IBV_WC_LOC_PROT_ERR);
		expect_state(p.self, IBV_QPS_ERR);
		clear_trap(p.self, trap);
		ep_reconnect(p.self, p.peer);
	}
}

static void send_longer_than_the_receive_fails(void **state)
{
	static const uint32_t rooms[] = { 0, 7, 100, MTU, 20000 };
	struct pair p = connected_pair(.type = TEST_PARAMETER(state));
	const bool reliable = p.self->config.type == IBV_QPT_RC;

	for (EACH(room, rooms)) {
		struct span message = ep_span(p.self, 0, *room + 1);

		fill(message, 1);
		post_recv(p.peer, ep_span(p.peer, 0, *room), 1);
		perform_expecting(p.self, reliable ? IBV_WC_REM_INV_REQ_ERR : IBV_WC_SUCCESS,
				  IBV_WR_SEND, message);
		expect_completion(p.peer, 1, IBV_WC_LOC_LEN_ERR);
		expect_state(p.peer, IBV_QPS_ERR);
		expect_state(p.self, reliable ? IBV_QPS_ERR : IBV_QPS_RTS);
		expect_pattern(ep_span(p.peer, *room, GUARD_SIZE), BLANK);
		ep_reconnect(p.self, p.peer);
	}
}

#define TEST_EACH_ACCESS(function)                                                     \
	TEST_WITH(function, IBV_WR_RDMA_WRITE), TEST_WITH(function, IBV_WR_RDMA_READ), \
		TEST_WITH(function, IBV_WR_ATOMIC_FETCH_AND_ADD)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST_EACH_ACCESS(bad_remote_key_fails_both_sides),
		TEST_EACH_ACCESS(qp_must_grant_the_right_too),
		TEST_WITH(bounds_are_exact, IBV_WR_RDMA_WRITE),
		TEST_WITH(bounds_are_exact, IBV_WR_RDMA_READ),
		TEST(key_of_another_process_is_foreign),
		TEST(uc_drops_a_write_with_a_bad_key),
		TEST_EACH_ACCESS(bad_local_key_fails_the_requester),
		TEST_WITH(bad_local_key_fails_the_requester, IBV_WR_SEND),
		TEST_WITH(bad_key_later_in_a_list_fails_too, IBV_WR_RDMA_WRITE),
		TEST_WITH(bad_key_later_in_a_list_fails_too, IBV_WR_SEND),
		TEST_WITH(unreliable_qp_recovers_from_a_send_error, IBV_QPT_UC),
		TEST_WITH(unreliable_qp_recovers_from_a_send_error, IBV_QPT_UD),
		TEST_EACH_TYPE(bad_key_in_a_receive_fails_the_receiver),
		TEST_CONNECTED_TYPES(send_longer_than_the_receive_fails),
	};

	return RUN_TESTS(tests);
}
