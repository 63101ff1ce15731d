// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Memory windows of both types. This process owns the window, and the peer reaches through it. */
#include "tests/support/harness.h"

#define START 1000
#define LENGTH 5000
#define TEST_BOTH_TYPES(function) \
	TEST_WITH(function, IBV_MW_TYPE_1), TEST_WITH(function, IBV_MW_TYPE_2)

static struct span open_window(struct pair p)
{
	return bind_window(p.self, ep_span(p.self, START, LENGTH), REMOTE_ACCESS);
}

static void expect_open(struct endpoint *peer, struct span window)
{
	transfer(peer, IBV_WR_RDMA_WRITE, ep_span(peer, 0, window.length), window);
}

/* Leaves both QPs in the error state. */
static void expect_denied(struct endpoint *peer, enum ibv_wr_opcode opcode, struct span remote)
{
	struct span local = ep_span(peer, 0, remote.length);
	const uint32_t ours = fresh_seed(), theirs = fresh_seed();

	fill(remote, ours);
	fill(local, theirs);
	perform_expecting(peer, IBV_WC_REM_ACCESS_ERR, opcode, local, remote, .compare_add = 1);
	expect_pattern(remote, ours);
	expect_pattern(local, theirs);
}

static void window_carries_every_access(void **state)
{
	struct pair p = connected_pair(.window = TEST_PARAMETER(state));
	struct span window = open_window(p), local = ep_span(p.peer, 0, LENGTH);
	struct span word = subspan(window, 8, 8);

	assert_int_not_equal(window.rkey, p.self->mr->rkey);
	expect_guarded(window, transfer(p.peer, IBV_WR_RDMA_WRITE, local, window));
	transfer(p.peer, IBV_WR_RDMA_READ, local, window);
	store_word(word, 40);
	perform(p.peer, IBV_WR_ATOMIC_FETCH_AND_ADD, subspan(local, 0, 8), word, .compare_add = 2);
	assert_int_equal(load_word(local), 40);
	assert_int_equal(load_word(word), 42);
}

static void uc_writes_through_a_window(void **state)
{
	struct pair p = connected_pair(.type = IBV_QPT_UC, .window = TEST_PARAMETER(state));
	struct span window =
		bind_window(p.self, ep_span(p.self, START, LENGTH), IBV_ACCESS_REMOTE_WRITE);

	fill(ep_span(p.peer, 0, LENGTH), 1);
	perform(p.peer, IBV_WR_RDMA_WRITE, ep_span(p.peer, 0, LENGTH), window);
	send_marker(p.peer, p.self);
	expect_guarded(window, 1);
}

static void bounds_are_exact(void **state)
{
	static const struct {
		int offset;
		uint32_t length;
	} outside[] = { { -1, 8 }, { LENGTH - 7, 8 }, { LENGTH, 1 }, { 0, LENGTH + 1 } };

	for (EACH(range, outside)) {
		struct pair p = connected_pair(.window = TEST_PARAMETER(state));
		struct span window = open_window(p);

		expect_open(p.peer, window);
		expect_denied(p.peer, IBV_WR_RDMA_WRITE,
			      subspan(window, range->offset, range->length));
		ep_close_all();
	}
}

static void rights_are_the_windows_own(void **state)
{
	static const struct {
		enum ibv_wr_opcode opcode;
		unsigned int needed;
	} accesses[] = { { IBV_WR_RDMA_WRITE, IBV_ACCESS_REMOTE_WRITE },
			 { IBV_WR_RDMA_READ, IBV_ACCESS_REMOTE_READ },
			 { IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_ACCESS_REMOTE_ATOMIC } };

	for (EACH(access, accesses)) {
		struct pair p = connected_pair(.window = TEST_PARAMETER(state));

		expect_denied(p.peer, access->opcode,
			      bind_window(p.self, ep_span(p.self, 0, 8),
					  REMOTE_ACCESS & ~access->needed));
		ep_close_all();
	}
}

static void window_opens_a_region_that_has_no_remote_rights(void **state)
{
	struct pair p = connected_pair(.window = TEST_PARAMETER(state));

	ep_dereg_buffer(p.self);
	p.self->mr = created(ibv_reg_mr(p.self->pd, p.self->buffer, p.self->config.size,
					IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND));
	expect_open(p.peer, open_window(p));
	expect_denied(p.peer, IBV_WR_RDMA_WRITE, mr_span(p.self->mr, START, LENGTH));
}

static void window_key_is_no_local_key(void **state)
{
	struct pair p = connected_pair(.window = TEST_PARAMETER(state));
	struct span window = open_window(p);

	window.lkey = window.rkey;
	perform_expecting(p.self, IBV_WC_LOC_PROT_ERR, IBV_WR_RDMA_WRITE, window,
			  ep_span(p.peer, 0, LENGTH));
}

static void zero_based_window_takes_offsets(void **state)
{
	struct pair p = connected_pair(.window = IBV_MW_TYPE_2);
	struct span range = ep_span(p.self, START, LENGTH), local = ep_span(p.peer, 0, 64);
	struct span window = bind_window(p.self, range, REMOTE_ACCESS | IBV_ACCESS_ZERO_BASED);

	fill(local, 1);
	perform(p.peer, IBV_WR_RDMA_WRITE, local, { .addr = LENGTH - 64, .rkey = window.rkey });
	expect_guarded(subspan(range, LENGTH - 64, 64), 1);
	expect_denied(p.peer, IBV_WR_RDMA_WRITE, window);
}

static void unfit_region_fails_the_bind(void **state)
{
	const unsigned int fit = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND;
	const struct {
		unsigned int region, window;
		int offset;
		uint32_t length;
	} binds[] = {
		{ FULL_ACCESS, IBV_ACCESS_REMOTE_READ, 0, LENGTH },
		{ IBV_ACCESS_MW_BIND, IBV_ACCESS_REMOTE_WRITE, 0, LENGTH },
		{ IBV_ACCESS_MW_BIND, IBV_ACCESS_REMOTE_ATOMIC, 0, LENGTH },
		{ fit, IBV_ACCESS_REMOTE_READ, -1, 8 },
		{ fit, IBV_ACCESS_REMOTE_READ, 1, LENGTH },
		{ fit, IBV_ACCESS_REMOTE_READ, 0, UINT32_MAX },
	};
	struct pair p = connected_pair(.window = TEST_PARAMETER(state));

	for (EACH(bind, binds)) {
		struct ibv_mr *mr = created(
			ibv_reg_mr(p.self->pd, p.self->buffer + START, LENGTH, bind->region));

		post_bind(p.self, mr, mr_span(mr, bind->offset, bind->length), bind->window);
		expect_completion(p.self, 0, IBV_WC_MW_BIND_ERR);
		expect_state(p.self, IBV_QPS_ERR);
		assert_ok(ibv_dereg_mr(mr));
		ep_reconnect(p.self, p.peer);
	}
}

static void bound_type_2_cannot_be_bound_again(void **state)
{
	struct pair p = connected_pair(.window = IBV_MW_TYPE_2);

	post_bind(p.self, p.self->mr, open_window(p), REMOTE_ACCESS);
	expect_completion(p.self, 0, IBV_WC_MW_BIND_ERR);
}

static void only_type_2_is_tied_to_its_qp(void **state)
{
	struct endpoint *stranger = ep_spawn();
	struct pair p = connected_pair(.window = TEST_PARAMETER(state));
	struct span window = open_window(p);

	ep_connect(ep_sibling(p.self), stranger);
	if (p.self->mw->type == IBV_MW_TYPE_1)
		expect_open(stranger, window);
	else
		expect_denied(stranger, IBV_WR_RDMA_WRITE, window);
	expect_open(p.peer, window);
}

static void rebinding_moves_type_1(void **state)
{
	struct pair p = connected_pair(.window = IBV_MW_TYPE_1);
	struct span first = open_window(p), second;

	expect_open(p.peer, first);
	second = bind_window(p.self, subspan(first, 100, LENGTH), REMOTE_ACCESS);
	assert_int_not_equal(second.rkey, first.rkey);
	expect_open(p.peer, second);
	expect_denied(p.peer, IBV_WR_RDMA_WRITE, subspan(first, 100, 8));
}

static void withdrawn_window_is_shut(void **state)
{
	struct pair p = connected_pair(.window = TEST_PARAMETER(state));
	struct span window = open_window(p);

	expect_open(p.peer, window);
	post_withdrawal(p.self);
	assert_int_equal(expect_success(p.self, 0).opcode,
			 p.self->mw->type == IBV_MW_TYPE_1 ? IBV_WC_BIND_MW : IBV_WC_LOCAL_INV);
	window.rkey = p.self->mw->rkey;
	expect_denied(p.peer, IBV_WR_RDMA_WRITE, window);
}

/* More binds than the key's low byte has values. */
static void each_bind_opens_its_own_range(void **state)
{
	struct pair p = connected_pair(.window = TEST_PARAMETER(state));
	struct span window;

	for (int i = 0; i < 260; i++) {
		window = bind_window(p.self, ep_span(p.self, i, 64), REMOTE_ACCESS);
		expect_open(p.peer, window);
		post_withdrawal(p.self);
		expect_success(p.self, 0);
	}
	bind_window(p.self, window, REMOTE_ACCESS);
	expect_denied(p.peer, IBV_WR_RDMA_WRITE, window);
}

static void bind_waits_its_turn(void **state)
{
	struct pair p = connected_pair(.window = TEST_PARAMETER(state));
	struct span window;

	post(p.self, IBV_WR_SEND, .id = 1);
	window = post_bind(p.self, p.self->mr, ep_span(p.self, START, LENGTH), REMOTE_ACCESS);
	expect_no_completion(p.self);
	post_recv(p.peer, ep_span(p.peer, 0, 0), 2);
	expect_success(p.peer, 2);
	expect_success(p.self, 1);
	expect_success(p.self, 0);
	expect_open(p.peer, window);
}

static void send_invalidates_remotely(void **state)
{
	const uint32_t length = TEST_PARAMETER(state);
	struct pair p = connected_pair(.window = IBV_MW_TYPE_2);
	struct span window = open_window(p), room = ep_span(p.self, 8 * KIB, length);
	struct span message = ep_span(p.peer, 0, length);
	struct ibv_wc wc;

	expect_open(p.peer, window);
	fill(message, 1);
	post_recv(p.self, room, 1);
	assert_int_equal(perform(p.peer, IBV_WR_SEND_WITH_INV, message, window).opcode,
			 IBV_WC_SEND);
	wc = expect_success(p.self, 1);
	assert_int_equal(wc.opcode, IBV_WC_RECV);
	assert_int_equal(wc.wc_flags & (IBV_WC_WITH_INV | IBV_WC_WITH_IMM), IBV_WC_WITH_INV);
	assert_int_equal(wc.invalidated_rkey, window.rkey);
	assert_int_equal(wc.byte_len, length);
	expect_guarded(room, 1);

	window = open_window(p);
	post_recv(p.self, room, 2);
	perform(p.peer, IBV_WR_SEND_WITH_INV, message, window);
	expect_success(p.self, 2);
	expect_denied(p.peer, IBV_WR_RDMA_WRITE, window);
}

enum bad_key {
	NO_SUCH_KEY,
	WRONG_TAG,
	REGION_KEY,
	TYPE_1_KEY
};

#define TEST_BAD_KEYS(function)                                           \
	TEST_WITH(function, NO_SUCH_KEY), TEST_WITH(function, WRONG_TAG), \
		TEST_WITH(function, REGION_KEY), TEST_WITH(function, TYPE_1_KEY)

static struct pair pair_with_bad_key(enum bad_key kind, uint32_t *key)
{
	struct pair p =
		connected_pair(.window = kind == TYPE_1_KEY ? IBV_MW_TYPE_1 : IBV_MW_TYPE_2);
	const uint32_t bound = open_window(p).rkey;
	const uint32_t keys[] = { [NO_SUCH_KEY] = JUNK_KEY,
				  [WRONG_TAG] = ibv_inc_rkey(bound),
				  [REGION_KEY] = p.self->mr->rkey,
				  [TYPE_1_KEY] = bound };

	*key = keys[kind];
	return p;
}

static void expect_region_intact(struct pair p)
{
	expect_state(p.self, IBV_QPS_ERR);
	ep_reconnect(p.self, p.peer);
	expect_open(p.peer, ep_span(p.self, 0, 64));
}

static void bad_local_invalidation_fails(void **state)
{
	uint32_t key;
	struct pair p = pair_with_bad_key(TEST_PARAMETER(state), &key);

	perform_expecting(p.self, IBV_WC_MW_BIND_ERR, IBV_WR_LOCAL_INV, .remote.rkey = key);
	expect_region_intact(p);
}

static void bad_remote_invalidation_fails_both_sides(void **state)
{
	uint32_t key;
	struct pair p = pair_with_bad_key(TEST_PARAMETER(state), &key);
	struct ibv_wc wc;

	post_recv(p.self, ep_span(p.self, 0, 8), 1);
	perform_expecting(p.peer, IBV_WC_REM_INV_REQ_ERR, IBV_WR_SEND_WITH_INV,
			  ep_span(p.peer, 0, 8), .remote.rkey = key);
	wc = wait_completion(p.self);
	assert_int_equal(wc.wr_id, 1);
	assert_int_not_equal(wc.status, IBV_WC_SUCCESS);
	expect_region_intact(p);
}

static void bound_window_holds_its_region(void **state)
{
	struct pair p = connected_pair(.window = TEST_PARAMETER(state));
	struct span window = open_window(p);

	assert_int_equal(ibv_dereg_mr(p.self->mr), EBUSY);
	expect_open(p.peer, window);
	post_withdrawal(p.self);
	expect_success(p.self, 0);
	ep_dereg_buffer(p.self);
}

static void deallocation_shuts_the_window_and_frees_the_region(void **state)
{
	struct pair p = connected_pair(.window = TEST_PARAMETER(state));
	struct span window = open_window(p);

	expect_open(p.peer, window);
	dealloc_window(p.self);
	expect_denied(p.peer, IBV_WR_RDMA_WRITE, window);
	ep_dereg_buffer(p.self);
}

static void freed_window_key_does_not_reach_the_next_region(void **state)
{
	struct pair p = connected_pair(.window = TEST_PARAMETER(state));
	struct span window = open_window(p);
	struct ibv_mr *next;

	dealloc_window(p.self);
	next = created(ibv_reg_mr(p.self->pd, p.self->buffer, START + LENGTH, FULL_ACCESS));
	expect_denied(p.peer, IBV_WR_RDMA_WRITE, window);
	assert_ok(ibv_dereg_mr(next));
}

static void window_holds_its_pd(void **state)
{
	struct ibv_pd *pd = created(ibv_alloc_pd(ep_open()->context));
	struct ibv_mw *mw = created(ibv_alloc_mw(pd, TEST_PARAMETER(state)));

	assert_int_equal(ibv_dealloc_pd(pd), EBUSY);
	assert_ok(ibv_dealloc_mw(mw));
	assert_ok(ibv_dealloc_pd(pd));
}

static void unknown_type_is_refused(void **state)
{
	assert_refused(ibv_alloc_mw(ep_open()->pd, IBV_MW_TYPE_2 + 1), EINVAL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST_BOTH_TYPES(window_carries_every_access),
		TEST_BOTH_TYPES(uc_writes_through_a_window),
		TEST_BOTH_TYPES(bounds_are_exact),
		TEST_BOTH_TYPES(rights_are_the_windows_own),
		TEST_BOTH_TYPES(window_opens_a_region_that_has_no_remote_rights),
		TEST_BOTH_TYPES(window_key_is_no_local_key),
		TEST(zero_based_window_takes_offsets),
		TEST_BOTH_TYPES(unfit_region_fails_the_bind),
		TEST(bound_type_2_cannot_be_bound_again),
		TEST_BOTH_TYPES(only_type_2_is_tied_to_its_qp),
		TEST(rebinding_moves_type_1),
		TEST_BOTH_TYPES(withdrawn_window_is_shut),
		TEST_BOTH_TYPES(each_bind_opens_its_own_range),
		TEST_BOTH_TYPES(bind_waits_its_turn),
		TEST_WITH(send_invalidates_remotely, 0),
		TEST_WITH(send_invalidates_remotely, 8),
		TEST_WITH(send_invalidates_remotely, 20000),
		TEST_BAD_KEYS(bad_local_invalidation_fails),
		TEST_BAD_KEYS(bad_remote_invalidation_fails_both_sides),
		TEST_BOTH_TYPES(bound_window_holds_its_region),
		TEST_BOTH_TYPES(deallocation_shuts_the_window_and_frees_the_region),
		TEST_BOTH_TYPES(freed_window_key_does_not_reach_the_next_region),
		TEST_BOTH_TYPES(window_holds_its_pd),
		TEST(unknown_type_is_refused),
	};

	return RUN_TESTS(tests);
}
