// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Compare-and-swap and fetch-and-add. */
#include "tests/support/harness.h"

#define WORKERS 3
#define INCREMENTS scaled(3000)

/* Returns the word's old value. */
static uint64_t atomic(struct endpoint *ep, enum ibv_wr_opcode opcode, struct span word,
		       uint64_t compare_add, uint64_t swap)
{
	struct span old = ep_span(ep, 101, 8);
	struct ibv_wc wc = perform(ep, opcode, old, word, .compare_add = compare_add, .swap = swap);

	assert_int_equal(wc.opcode,
			 opcode == IBV_WR_ATOMIC_CMP_AND_SWP ? IBV_WC_COMP_SWAP : IBV_WC_FETCH_ADD);
	assert_int_equal(wc.byte_len, 8);
	return load_word(old);
}

static uint64_t fetch_add(struct endpoint *ep, struct span word, uint64_t addend)
{
	return atomic(ep, IBV_WR_ATOMIC_FETCH_AND_ADD, word, addend, 0);
}

static uint64_t compare_swap(struct endpoint *ep, struct span word, uint64_t compare, uint64_t swap)
{
	return atomic(ep, IBV_WR_ATOMIC_CMP_AND_SWP, word, compare, swap);
}

static void operands_are_64_bits_in_host_order(void **state)
{
	const uint64_t value = 0x0102030405060708;
	struct pair p = connected_pair();
	struct span word = ep_span(p.peer, 128, 8);

	store_word(word, UINT32_MAX);
	assert_int_equal(fetch_add(p.self, word, 1), UINT32_MAX);
	assert_int_equal(load_word(word), 1ULL << 32);
	assert_int_equal(compare_swap(p.self, word, 0, value), 1ULL << 32);
	assert_int_equal(compare_swap(p.self, word, 1ULL << 32, value), 1ULL << 32);
	assert_int_equal(load_word(word), value);
	assert_int_equal(fetch_add(p.self, word, -value - 1), value);
	assert_int_equal(fetch_add(p.self, word, 3), UINT64_MAX);
	assert_int_equal(load_word(word), 2);

	fill(word, BLANK);
	expect_guarded(word, BLANK);
	fill(ep_span(p.self, 101, 8), BLANK);
	expect_guarded(ep_span(p.self, 101, 8), BLANK);
}

struct job {
	struct span counter;
	uint64_t sum_of_old_values;
};

static uint64_t increment_by_swapping(struct endpoint *ep, struct span counter)
{
	uint64_t guess = 0, found;

	while ((found = compare_swap(ep, counter, guess, guess + 1)) != guess)
		guess = found;
	return found;
}

static void increment(struct endpoint *ep, void *arg)
{
	struct job *job = arg;

	for (int i = 0; i < INCREMENTS; i++)
		job->sum_of_old_values += i % 4 ? fetch_add(ep, job->counter, 1) :
						  increment_by_swapping(ep, job->counter);
}

/* Each worker, and the counter's own process, reaches the counter through a different region. */
static void increments_from_several_processes_add_up(void **state)
{
	const uint64_t total = (WORKERS + 1) * INCREMENTS;
	struct endpoint *workers[WORKERS], *self;
	struct ibv_mr *regions[WORKERS];
	struct job own = { 0 };

	for (EACH(worker, workers))
		*worker = ep_spawn();
	self = ep_open();
	ep_connect(self, self);
	own.counter = ep_span(self, 16 * KIB, 8);
	store_word(own.counter, 0);
	for (int i = 0; i < WORKERS; i++) {
		ep_connect(workers[i], ep_sibling(self));
		regions[i] = created(ibv_reg_mr(self->pd, self->buffer + 16 * KIB - i * 5000,
						8 + i * 11000, FULL_ACCESS));
	}

	for (int i = 0; i < WORKERS; i++) {
		struct job job = { .counter = mr_span(regions[i], i * 5000, 8) };

		peer_start(workers[i], increment, &job, sizeof(job));
	}
	increment(self, &own);
	for (int i = 0; i < WORKERS; i++) {
		struct job job;

		peer_join(workers[i], &job, sizeof(job));
		own.sum_of_old_values += job.sum_of_old_values;
		assert_ok(ibv_dereg_mr(regions[i]));
	}
	assert_int_equal(load_word(own.counter), total);
	assert_int_equal(own.sum_of_old_values, total * (total - 1) / 2);
}

static void expect_invalid_request(struct pair p, enum ibv_wr_opcode opcode, int offset)
{
	perform_expecting(p.self, IBV_WC_REM_INV_REQ_ERR, opcode, ep_span(p.self, 0, 8),
			  ep_span(p.peer, offset, 8), .compare_add = 1);
	expect_event(p.peer, IBV_EVENT_QP_REQ_ERR);
	expect_state(p.self, IBV_QPS_ERR);
	expect_state(p.peer, IBV_QPS_ERR);
	expect_pattern(ep_span(p.peer, 0, 64), BLANK);
}

static void misaligned_address_is_invalid(void **state)
{
	struct pair p = connected_pair();

	for (int offset = 1; offset < 8; offset++) {
		expect_invalid_request(p, TEST_PARAMETER(state), offset);
		ep_reconnect(p.self, p.peer);
	}
}

static void responder_without_resources_refuses(void **state)
{
	struct endpoint *peer = ep_spawn(), *self = ep_open();
	struct ibv_qp_attr attr = link_attr(peer, self);

	attr.max_dest_rd_atomic = 0;
	attr.max_rd_atomic = 0;
	ep_bring_up(peer, attr, IBV_QPS_RTS);
	ep_bring_up(self, link_attr(self, peer), IBV_QPS_RTS);
	transfer(self, IBV_WR_RDMA_WRITE, ep_span(self, KIB, 64), ep_span(peer, KIB, 64));
	expect_invalid_request((struct pair){ self, peer }, TEST_PARAMETER(state), 0);
}

static void long_local_buffer_gets_one_word(void **state)
{
	static const uint32_t lengths[] = { 9, 64, UINT32_MAX };
	struct pair p = connected_pair();
	struct span word = ep_span(p.peer, 0, 8), old = ep_span(p.self, KIB, 8);

	for (EACH(length, lengths)) {
		struct span entry = old;

		entry.length = *length;
		store_word(word, *length);
		assert_int_equal(perform(p.self, TEST_PARAMETER(state), entry, word,
					 .compare_add = *length, .swap = 2ULL * *length)
					 .byte_len,
				 8);
		assert_int_equal(load_word(old), *length);
		assert_int_equal(load_word(word), 2ULL * *length);
		fill(old, BLANK);
		expect_guarded(old, BLANK);
	}
}

static void short_local_buffer_is_refused(void **state)
{
	static const uint32_t lengths[] = { 0, 4, 7 };
	struct pair p = connected_pair();

	for (EACH(length, lengths)) {
		perform_expecting(p.self, IBV_WC_LOC_LEN_ERR, IBV_WR_ATOMIC_FETCH_AND_ADD,
				  ep_span(p.self, 0, *length), ep_span(p.peer, 0, 8),
				  .compare_add = 1);
		expect_pattern(ep_span(p.peer, 0, 64), BLANK);
		ep_reconnect(p.self, p.peer);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(operands_are_64_bits_in_host_order),
		TEST(increments_from_several_processes_add_up),
		TEST_WITH(misaligned_address_is_invalid, IBV_WR_ATOMIC_FETCH_AND_ADD),
		TEST_WITH(misaligned_address_is_invalid, IBV_WR_ATOMIC_CMP_AND_SWP),
		TEST_WITH(responder_without_resources_refuses, IBV_WR_ATOMIC_FETCH_AND_ADD),
		TEST_WITH(responder_without_resources_refuses, IBV_WR_RDMA_READ),
		TEST_WITH(long_local_buffer_gets_one_word, IBV_WR_ATOMIC_FETCH_AND_ADD),
		TEST_WITH(long_local_buffer_gets_one_word, IBV_WR_ATOMIC_CMP_AND_SWP),
		TEST(short_local_buffer_is_refused),
	};

	return RUN_TESTS(tests);
}
