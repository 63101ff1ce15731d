// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Runs under Memcheck, and asks it which bytes of a buffer are defined at each step. */
#include <valgrind/memcheck.h>

#include "tests/support/harness.h"

#define SIZE (64 * KIB)
#define LOCAL_ONLY IBV_ACCESS_LOCAL_WRITE
#define UNDEFINED 0xff

/* Fresh from malloc(), and so undefined. */
static uint8_t *block;
static struct ibv_mr *block_mr;

static struct span register_block(struct endpoint *ep, unsigned int access)
{
	block = created(malloc(SIZE));
	block_mr = created(ibv_reg_mr(ep->pd, block, SIZE, access));
	return mr_span(block_mr, 0, SIZE);
}

static void deregister_block(void)
{
	if (block_mr)
		assert_ok(ibv_dereg_mr(block_mr));
	block_mr = NULL;
}

static void release_block(void)
{
	deregister_block();
	free(block);
	block = NULL;
}

static int clean_up(void **state)
{
	release_block();
	return close_endpoints(state);
}

struct range {
	uint32_t start, end;
};

/* The arguments are the ranges of the block that are defined. All else must be undefined. */
#define expect_defined(...) expect_ranges((const struct range[]){ __VA_ARGS__, {} }, __LINE__)
#define expect_nothing_defined() expect_defined({})

static void expect_ranges(const struct range *range, int line)
{
	static uint8_t vbits[SIZE];

	require(VALGRIND_GET_VBITS(block, vbits, SIZE) == 1, "%s", "this needs Memcheck");
	for (uint32_t i = 0; i < SIZE; i++) {
		if (range->end && i == range->end)
			range++;
		require(vbits[i] == (i >= range->start && i < range->end ? 0 : UNDEFINED),
			"line %d: byte %u is %s", line, i, vbits[i] ? "undefined" : "defined");
	}
}

/* Waits for a success with whichever interface the CQ has, and returns its byte_len. */
static uint32_t complete(struct endpoint *ep)
{
	uint32_t length;

	if (!ep->cq_ex)
		return expect_success(ep, 0).byte_len;
	wait_until(!ibv_start_poll(ep->cq_ex, &(struct ibv_poll_cq_attr){ 0 }));
	assert_int_equal(ep->cq_ex->status, IBV_WC_SUCCESS);
	length = ibv_wc_read_byte_len(ep->cq_ex);
	ibv_end_poll(ep->cq_ex);
	return length;
}

static uint32_t send_from(struct endpoint *peer, uint32_t length)
{
	const uint32_t seed = fresh_seed();

	fill(ep_span(peer, 0, length), seed);
	perform(peer, IBV_WR_SEND, .local = ep_span(peer, 0, length));
	return seed;
}

enum variant {
	PLAIN,
	EXTENDED_CQ,
	SRQ,
	UNRELIABLE,
	DATAGRAM,
	DATAGRAM_WITH_GRH,
};

static struct pair variant_pair(enum variant variant)
{
	struct pair p =
		connected_pair(.type = variant >= DATAGRAM   ? IBV_QPT_UD :
				       variant == UNRELIABLE ? IBV_QPT_UC :
							       IBV_QPT_RC,
			       .wc_flags = variant == EXTENDED_CQ ? IBV_WC_STANDARD_FLAGS : 0,
			       .srq_depth = variant == SRQ ? 16 : 0, .max_sge = 3,
			       .max_inline = 64);
	struct ibv_qp_attr global = link_attr(p.peer, p.self);

	global.ah_attr.is_global = 1;
	global.ah_attr.grh.dgid = p.self->info.gid;
	if (variant == DATAGRAM_WITH_GRH)
		ep_address(p.peer, global);
	return p;
}

/* The lengths travel in the completion, beside it, and by a copy. */
static void received_bytes_are_defined_by_the_poll(void **state)
{
	static const uint32_t lengths[] = { 0, 9, 1000, MTU, 20001 };
	struct pair p = variant_pair(TEST_PARAMETER(state));
	const uint32_t header = payload_offset(p.self);
	const uint32_t first = TEST_PARAMETER(state) == DATAGRAM ? GRH_SIZE : 0;

	for (EACH(length, lengths)) {
		struct span buffer;
		uint32_t seed;

		if (header && *length > MTU)
			continue;
		buffer = register_block(p.self, LOCAL_ONLY);
		post_recv(p.self, buffer, 0);
		seed = send_from(p.peer, *length);
		expect_nothing_defined();
		assert_int_equal(complete(p.self), header + *length);
		expect_defined({ first, header + *length });
		expect_pattern(subspan(buffer, header, *length), seed);
		release_block();
	}
}

static void bytes_past_the_message_stay_as_they_were(void **state)
{
	struct pair p = variant_pair(PLAIN);

	post_recv(p.self, register_block(p.self, LOCAL_ONLY), 0);
	memset(block + 50, 1, 250);
	send_from(p.peer, 100);
	expect_defined({ 50, 300 });
	complete(p.self);
	expect_defined({ 0, 300 });
}

static void a_scatter_list_is_defined_as_far_as_it_is_filled(void **state)
{
	struct pair p = variant_pair(TEST_PARAMETER(state));
	struct span buffer = register_block(p.self, LOCAL_ONLY);
	struct ibv_sge list[] = { span_sge(subspan(buffer, 0, 30)),
				  span_sge(subspan(buffer, 1000, 500)),
				  span_sge(subspan(buffer, 2000, 500)) };
	struct ibv_recv_wr wr = { .sg_list = list, .num_sge = COUNT_OF(list) }, *bad;

	assert_ok(ibv_post_recv(p.self->qp, &wr, &bad));
	send_from(p.peer, 600 - payload_offset(p.self));
	expect_nothing_defined();
	complete(p.self);
	if (TEST_PARAMETER(state) == DATAGRAM)
		expect_defined({ 1010, 1500 }, { 2000, 2070 });
	else
		expect_defined({ 0, 30 }, { 1000, 1500 }, { 2000, 2070 });
}

static void an_xrc_receive(void **state)
{
	struct endpoint *peer = ep_spawn(.type = IBV_QPT_XRC_SEND);
	struct endpoint *self = ep_open(.type = IBV_QPT_XRC_RECV, .srq_depth = 16, .xrc_file = -1);

	ep_connect(peer, self);
	post_recv(self, register_block(self, LOCAL_ONLY), 0);
	perform(peer, IBV_WR_SEND, ep_span(peer, 0, 100), .srqn = self->info.srqn);
	expect_nothing_defined();
	complete(self);
	expect_defined({ 0, 100 });
}

/* The first message to a QP in RTR is the driver's to deliver. */
static void the_driver_delivers(void **state)
{
	struct endpoint *peer = ep_spawn(), *self = ep_open();

	ep_bring_up(self, link_attr(self, peer), IBV_QPS_RTR);
	ep_bring_up(peer, link_attr(peer, self), IBV_QPS_RTS);
	post_recv(self, register_block(self, LOCAL_ONLY), 0);
	send_from(peer, 100);
	expect_event(self, IBV_EVENT_COMM_EST);
	expect_nothing_defined();
	complete(self);
	expect_defined({ 0, 100 });
}

static void a_region_may_go_before_the_poll(void **state)
{
	struct pair p = variant_pair(PLAIN);

	post_recv(p.self, register_block(p.self, LOCAL_ONLY), 0);
	send_from(p.peer, 20);
	deregister_block();
	complete(p.self);
	expect_defined({ 0, 20 });
}

static void a_region_may_have_its_own_addresses(void **state)
{
	struct pair p = variant_pair(PLAIN);

	block = created(malloc(SIZE));
	block_mr = created(
		ibv_reg_mr_iova(p.self->pd, block, SIZE, (uintptr_t)block % MTU, LOCAL_ONLY));
	post_recv(p.self, subspan(mr_span(block_mr, 0, 0), -((intptr_t)block / MTU * MTU), SIZE),
		  0);
	send_from(p.peer, 20);
	complete(p.self);
	expect_defined({ 0, 20 });
}

static void receives_that_get_no_data_stay_undefined(void **state)
{
	struct pair p = variant_pair(PLAIN);
	struct span buffer = register_block(p.self, LOCAL_ONLY);

	post_recv(p.self, buffer, 0);
	perform(p.peer, IBV_WR_RDMA_WRITE_WITH_IMM, ep_span(p.peer, 0, 100),
		ep_span(p.self, 0, 100));
	assert_int_equal(complete(p.self), 100);

	post_recv(p.self, buffer, 0);
	ep_set_state(p.self, IBV_QPS_ERR);
	expect_completion(p.self, 0, IBV_WC_WR_FLUSH_ERR);
	expect_nothing_defined();
}

/* The direct path has fetched the data by the time that the post returns. */
static void read_bytes_are_defined_by_the_poll(void **state)
{
	static const uint32_t lengths[] = { 1, 8, 20001 };
	struct pair p = variant_pair(TEST_PARAMETER(state));

	for (EACH(length, lengths)) {
		struct span buffer = subspan(register_block(p.self, LOCAL_ONLY), 3, *length);
		const uint32_t seed = fresh_seed();

		fill(ep_span(p.peer, 0, *length), seed);
		post(p.self, IBV_WR_RDMA_READ, buffer, ep_span(p.peer, 0, *length));
		expect_nothing_defined();
		complete(p.self);
		expect_defined({ 3, 3 + *length });
		expect_pattern(buffer, seed);
		release_block();
	}
}

static void a_read_that_the_driver_runs(void **state)
{
	struct pair p = variant_pair(PLAIN);
	struct span buffer = subspan(register_block(p.self, LOCAL_ONLY), 0, 100);

	ep_set_state(p.self, IBV_QPS_SQD);
	post(p.self, IBV_WR_RDMA_READ, buffer, ep_span(p.peer, 0, 100));
	ep_set_state(p.self, IBV_QPS_RTS);
	expect_nothing_defined();
	complete(p.self);
	expect_defined({ 0, 100 });
}

static void a_built_read_with_a_scatter_list(void **state)
{
	struct pair p = connected_pair(.send_ops = IBV_QP_EX_WITH_RDMA_READ, .max_sge = 2);
	struct span buffer = register_block(p.self, LOCAL_ONLY);
	struct ibv_sge list[] = { span_sge(subspan(buffer, 0, 30)),
				  span_sge(subspan(buffer, 1000, 500)) };
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(p.self->qp);

	ibv_wr_start(qp);
	qp->wr_id = 0;
	qp->wr_flags = IBV_SEND_SIGNALED;
	ibv_wr_rdma_read(qp, p.peer->info.rkey, p.peer->info.addr);
	ibv_wr_set_sge_list(qp, COUNT_OF(list), list);
	assert_ok(ibv_wr_complete(qp));
	expect_nothing_defined();
	complete(p.self);
	expect_defined({ 0, 30 }, { 1000, 1500 });
}

static void an_atomic_result_is_defined_by_the_poll(void **state)
{
	struct pair p = variant_pair(PLAIN);
	struct span result = subspan(register_block(p.self, LOCAL_ONLY), 8, 8);

	store_word(ep_span(p.peer, 0, 8), 77);
	post(p.self, TEST_PARAMETER(state), result, ep_span(p.peer, 0, 8));
	expect_nothing_defined();
	complete(p.self);
	expect_defined({ 8, 16 });
	assert_int_equal(load_word(result), 77);
}

static void a_later_completion_defines_unsignalled_reads(void **state)
{
	struct pair p = variant_pair(PLAIN);
	struct span buffer = register_block(p.self, LOCAL_ONLY), far = ep_span(p.peer, 0, 100);

	post(p.self, IBV_WR_RDMA_READ, subspan(buffer, 0, 100), far, .unsignaled = true);
	post(p.self, IBV_WR_RDMA_WRITE, subspan(buffer, 100, 100), far);
	post(p.self, IBV_WR_RDMA_READ, subspan(buffer, 200, 100), far, .unsignaled = true);
	far.rkey = JUNK_KEY;
	post(p.self, IBV_WR_RDMA_READ, subspan(buffer, 300, 100), far);
	expect_nothing_defined();
	complete(p.self);
	expect_defined({ 0, 100 });
	expect_completion(p.self, 0, IBV_WC_REM_ACCESS_ERR);
	expect_defined({ 0, 100 }, { 200, 300 });
}

static void sending_undefined_bytes_is_silent_and_leaves_them_so(void **state)
{
	static const struct request requests[] = {
		{ IBV_WR_SEND, .local.length = 9 },
		{ IBV_WR_SEND, .local.length = 1000 },
		{ IBV_WR_SEND, .local.length = 20001 },
		{ IBV_WR_SEND, .local.length = 64, .flags = IBV_SEND_INLINE },
		{ IBV_WR_RDMA_WRITE, .local.length = 8 },
		{ IBV_WR_RDMA_WRITE, .local.length = 64, .flags = IBV_SEND_INLINE },
	};
	struct pair p = variant_pair(PLAIN);
	struct span buffer = register_block(p.self, 0);
	const unsigned int errors = VALGRIND_COUNT_ERRORS;

	for (EACH(request, requests)) {
		post_recv(p.peer, ep_span(p.peer, 0, SIZE), 0);
		perform(p.self, request->opcode, subspan(buffer, 0, request->local.length),
			ep_span(p.peer, 0, 0), .flags = request->flags);
	}
	expect_nothing_defined();
	assert_int_equal(VALGRIND_COUNT_ERRORS, errors);
}

static void memory_that_peers_may_change_is_defined(void **state)
{
	struct pair p = variant_pair(PLAIN);

	transfer(p.peer, IBV_WR_RDMA_WRITE, ep_span(p.peer, 0, 100),
		 subspan(register_block(p.self, LOCAL_ONLY | IBV_ACCESS_REMOTE_WRITE), 0, 100));
	expect_defined({ 0, SIZE });
	release_block();

	register_block(p.self, LOCAL_ONLY | IBV_ACCESS_REMOTE_READ);
	expect_nothing_defined();
	assert_ok(ibv_rereg_mr(block_mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0,
			       LOCAL_ONLY | IBV_ACCESS_REMOTE_ATOMIC));
	expect_defined({ 0, SIZE });
}

static void a_writable_window_is_defined(void **state)
{
	struct pair p = connected_pair(.window = TEST_PARAMETER(state));
	struct span buffer = register_block(p.self, LOCAL_ONLY | IBV_ACCESS_MW_BIND);
	struct span window =
		post_bind(p.self, block_mr, subspan(buffer, 100, 200), IBV_ACCESS_REMOTE_WRITE);

	complete(p.self);
	transfer(p.peer, IBV_WR_RDMA_WRITE, ep_span(p.peer, 0, 200), window);
	expect_defined({ 100, 300 });
	dealloc_window(p.self);
}

int main(void)
{
	struct CMUnitTest tests[] = {
		TEST_WITH(received_bytes_are_defined_by_the_poll, PLAIN),
		TEST_WITH(received_bytes_are_defined_by_the_poll, EXTENDED_CQ),
		TEST_WITH(received_bytes_are_defined_by_the_poll, SRQ),
		TEST_WITH(received_bytes_are_defined_by_the_poll, UNRELIABLE),
		TEST_WITH(received_bytes_are_defined_by_the_poll, DATAGRAM),
		TEST_WITH(received_bytes_are_defined_by_the_poll, DATAGRAM_WITH_GRH),
		TEST(bytes_past_the_message_stay_as_they_were),
		TEST_WITH(a_scatter_list_is_defined_as_far_as_it_is_filled, PLAIN),
		TEST_WITH(a_scatter_list_is_defined_as_far_as_it_is_filled, DATAGRAM),
		TEST_WITH(a_scatter_list_is_defined_as_far_as_it_is_filled, DATAGRAM_WITH_GRH),
		TEST(an_xrc_receive),
		TEST(the_driver_delivers),
		TEST(a_region_may_go_before_the_poll),
		TEST(a_region_may_have_its_own_addresses),
		TEST(receives_that_get_no_data_stay_undefined),
		TEST_WITH(read_bytes_are_defined_by_the_poll, PLAIN),
		TEST_WITH(read_bytes_are_defined_by_the_poll, EXTENDED_CQ),
		TEST(a_read_that_the_driver_runs),
		TEST(a_built_read_with_a_scatter_list),
		TEST_WITH(an_atomic_result_is_defined_by_the_poll, IBV_WR_ATOMIC_FETCH_AND_ADD),
		TEST_WITH(an_atomic_result_is_defined_by_the_poll, IBV_WR_ATOMIC_CMP_AND_SWP),
		TEST(a_later_completion_defines_unsignalled_reads),
		TEST(sending_undefined_bytes_is_silent_and_leaves_them_so),
		TEST(memory_that_peers_may_change_is_defined),
		TEST_WITH(a_writable_window_is_defined, IBV_MW_TYPE_1),
		TEST_WITH(a_writable_window_is_defined, IBV_MW_TYPE_2),
	};

	for (EACH(test, tests))
		test->teardown_func = clean_up;
	return RUN_TESTS(tests);
}
