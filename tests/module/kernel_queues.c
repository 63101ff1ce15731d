// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A kernel consumer's queues, and what a process that it talks to cannot do. Needs adapters=2. */
#include <sys/sysinfo.h>

#include "kernel-abi/queues.h"
#include "tests/module/apart.h"
#include "tests/module/kernel_end.h"

/* Longer than the driver moves at once. */
#define LONG_MESSAGE (150 * KIB + 3)

static void sends_go_both_ways(void **state)
{
	struct endpoint *user = ep_open(.type = TEST_PARAMETER(state), .size = 256 * KIB);
	struct kernel_end *kernel = kernel_open(.type = TEST_PARAMETER(state), .max_sge = 30);
	const struct span theirs = kernel_span(kernel, 101, LONG_MESSAGE);
	const struct span view = kernel_view(kernel, 101, LONG_MESSAGE);
	const struct span ours = ep_span(user, 67, LONG_MESSAGE);
	struct consumer_completion completion;
	uint32_t seed = fresh_seed();

	kernel_connect(kernel, user);
	fill(ours, seed);
	assert_ok(kernel_try_post_pieces(
		kernel, (struct request){ CONSUMER_WR_RECV, theirs, .id = 7 }, 30));
	perform(user, IBV_WR_SEND_WITH_IMM, ours, .imm = 0x01020304);
	completion = kernel_expect(kernel, 7, IBV_WC_SUCCESS);
	assert_int_equal(completion.opcode, IBV_WC_RECV);
	assert_int_equal(completion.byte_len, LONG_MESSAGE);
	assert_int_equal(completion.flags, IBV_WC_WITH_IMM);
	assert_int_equal(be32toh(completion.imm), 0x01020304);
	expect_guarded(view, seed);

	fill(view, seed = fresh_seed());
	post_recv(user, ours, 8);
	assert_ok(kernel_try_post_pieces(
		kernel, (struct request){ IBV_WR_SEND_WITH_IMM, theirs, .id = 9, .imm = 5 }, 30));
	assert_int_equal(kernel_expect(kernel, 9, IBV_WC_SUCCESS).opcode, IBV_WC_SEND);
	assert_int_equal(be32toh(expect_success(user, 8).imm_data), 5);
	expect_guarded(ours, seed);
}

static void kernel_reaches_a_region_of_a_process(void **state)
{
	struct endpoint *user = ep_open(.size = 256 * KIB);
	struct kernel_end *kernel = kernel_open();
	const struct span ours = ep_span(user, 128, LONG_MESSAGE), word = subspan(ours, 0, 8);
	const uint32_t seed = fresh_seed();

	kernel_connect(kernel, user);
	fill(kernel_view(kernel, 1, LONG_MESSAGE), seed);
	kernel_perform(kernel, IBV_WR_RDMA_WRITE, kernel_span(kernel, 1, LONG_MESSAGE), ours);
	expect_guarded(ours, seed);
	kernel_perform(kernel, IBV_WR_RDMA_READ, kernel_span(kernel, MIB, LONG_MESSAGE), ours);
	expect_guarded(kernel_view(kernel, MIB, LONG_MESSAGE), seed);

	store_word(word, 40);
	kernel_perform(kernel, IBV_WR_ATOMIC_FETCH_AND_ADD, kernel_span(kernel, 0, 8), word,
		       .compare_add = 1);
	kernel_perform(kernel, IBV_WR_ATOMIC_CMP_AND_SWP, kernel_span(kernel, 0, 8), word,
		       .compare_add = 41, .swap = 42);
	assert_int_equal(load_word(kernel_view(kernel, 0, 8)), 41);
	assert_int_equal(load_word(word), 42);
}

static void a_send_waits_for_a_receive(void **state)
{
	struct kernel_end *a = kernel_open(.with_srq = TEST_PARAMETER(state), .depth = 4);
	struct kernel_end *b = kernel_open();

	kernel_connect_kernel(a, b);
	/* Many times round the ring. */
	for (uint64_t id = 1; id <= 20; id++) {
		const uint32_t seed = fresh_seed();

		fill(kernel_view(b, 0, 300), seed);
		kernel_post(b, IBV_WR_SEND, kernel_span(b, 0, 300), .id = id);
		kernel_post_recv(a, kernel_span(a, PAGE, 300), id);
		kernel_expect(a, id, IBV_WC_SUCCESS);
		kernel_expect(b, id, IBV_WC_SUCCESS);
		expect_guarded(kernel_view(a, PAGE, 300), seed);
	}
}

static void completions_come_on_the_vectors_cpu(void **state)
{
	struct kernel_end *ends[] = { kernel_open(.vector = 0), kernel_open(.vector = 1) };

	kernel_connect_kernel(ends[0], ends[1]);
	for (int round = 0; round < 20; round++) {
		kernel_post_recv(ends[round % 2], (struct span){ 0 }, 0);
		kernel_post(ends[!(round % 2)], IBV_WR_SEND);
		for (unsigned int cpu = 0; cpu < COUNT_OF(ends); cpu++)
			assert_int_equal(kernel_expect(ends[cpu], 0, IBV_WC_SUCCESS).cpu, cpu);
	}
}

static void draining_flushes_every_request_in_order(void **state)
{
	struct kernel_end *kernel = kernel_open();
	struct consumer_completion completion;

	/* The sends stall, since the peer has no receive. */
	kernel_connect(kernel, ep_open());
	for (uint64_t id = 0; id < 10; id++) {
		kernel_post_recv(kernel, kernel_span(kernel, 0, 8), 10 + id);
		kernel_post(kernel, id % 3 ? IBV_WR_LOCAL_INV : IBV_WR_SEND, .id = id,
			    .unsignaled = id % 2);
	}
	assert_ok(kernel_command(kernel, CONSUMER_DRAIN, NULL));

	/* They have all been handled by now. */
	for (uint64_t id = 0; id < 20; id++) {
		assert_ok(kernel_command(kernel, CONSUMER_POLL, &completion));
		assert_int_equal(completion.id, id);
		assert_int_equal(completion.status, IBV_WC_WR_FLUSH_ERR);
	}
	assert_int_equal(kernel_command(kernel, CONSUMER_POLL, &completion), EAGAIN);
}

static void draining_leaves_an_srq_its_receives(void **state)
{
	struct kernel_end *kernel = kernel_open(.with_srq = true);
	struct endpoint *user = ep_open();

	kernel_connect(kernel, user);
	kernel_post_recv(kernel, kernel_span(kernel, 0, 8), 3);
	assert_ok(kernel_command(kernel, CONSUMER_DRAIN, NULL));
	kernel_expect_event(kernel, IBV_EVENT_QP_LAST_WQE_REACHED);

	kernel_connect(kernel, user);
	perform(user, IBV_WR_SEND, ep_span(user, 0, 8));
	kernel_expect(kernel, 3, IBV_WC_SUCCESS);
}

static void bad_requests_are_refused(void **state)
{
	struct kernel_end *kernel = kernel_open(.depth = 4);
	const struct span span = kernel_span(kernel, 0, 8);

	assert_int_equal(kernel_try_post(kernel, IBV_WR_SEND), EINVAL);
	assert_int_equal(kernel_try_post(kernel, CONSUMER_WR_RECV, span), EINVAL);
	kernel_connect(kernel, ep_open());
	assert_int_equal(kernel_try_post(kernel, IBV_WR_BIND_MW), EOPNOTSUPP);
	assert_int_equal(kernel_try_post(kernel, IBV_WR_TSO), EOPNOTSUPP);
	assert_int_equal(kernel_try_post(kernel, IBV_WR_SEND, span, .flags = IBV_SEND_INLINE),
			 EOPNOTSUPP);
	assert_int_equal(
		kernel_try_post_pieces(kernel, (struct request){ IBV_WR_SEND, .local = span }, 2),
		EINVAL);
	for (int i = 0; i < 4; i++) {
		kernel_post(kernel, IBV_WR_SEND);
		kernel_post_recv(kernel, span, 0);
	}
	assert_int_equal(kernel_try_post(kernel, IBV_WR_SEND), ENOMEM);
	assert_int_equal(kernel_try_post(kernel, CONSUMER_WR_RECV, span), ENOMEM);
}

static void the_limits_are_exact(void **state)
{
	struct consumer_limits limits;

	assert_ok(kernel_command(kernel_open(), CONSUMER_LIMITS, &limits));
	assert_int_equal(limits.vectors, get_nprocs_conf());
	assert_int_equal(limits.vector_beyond, -EINVAL);
	assert_int_equal(limits.largest_region, 0);
	assert_int_equal(limits.larger_region, -EINVAL);
	assert_int_equal(limits.region_with_gaps, -EOPNOTSUPP);
	assert_int_equal(limits.remote_dma_key, -EOPNOTSUPP);
}

static void the_dma_key_is_of_no_use_to_a_peer(void **state)
{
	static const enum ibv_wr_opcode opcodes[] = { IBV_WR_RDMA_READ, IBV_WR_RDMA_WRITE,
						      IBV_WR_ATOMIC_FETCH_AND_ADD };
	struct kernel_end *kernel = kernel_open(), *other = kernel_open();
	const struct span target = kernel_span(kernel, 0, 8);
	struct endpoint *user = ep_open();

	store_word(kernel_view(kernel, 0, 8), 1);
	for (EACH(opcode, opcodes)) {
		kernel_connect(kernel, user);
		perform_expecting(user, IBV_WC_REM_ACCESS_ERR, *opcode, ep_span(user, 0, 8), target,
				  .compare_add = 1);
		kernel_connect_kernel(kernel, other);
		kernel_perform_expecting(other, IBV_WC_REM_ACCESS_ERR, *opcode,
					 kernel_span(other, 0, 8), target, .compare_add = 1);
	}
	assert_int_equal(load_word(kernel_view(kernel, 0, 8)), 1);
	expect_pattern(ep_span(user, 0, 8), BLANK);
	expect_pattern(kernel_view(other, 0, 8), BLANK);

	kernel_connect(kernel, user);
	kernel_post_recv(kernel, target, 0);
	perform_expecting(user, IBV_WC_REM_INV_REQ_ERR, IBV_WR_SEND_WITH_INV, .remote = target);
}

/* The second kernel end is on the process's own adapter. */
static void the_dma_key_is_of_no_use_to_a_process(void **state)
{
	struct kernel_end *ends[] = { kernel_open(), kernel_open() };
	struct endpoint *user = ep_open();

	for (EACH(end, ends)) {
		const struct span stolen = kernel_span(*end, 0, 8);

		store_word(kernel_view(*end, 0, 8), 1);
		ep_reconnect(user, user);
		perform_expecting(user, IBV_WC_LOC_PROT_ERR, IBV_WR_RDMA_WRITE, stolen,
				  ep_span(user, 0, 8));
		ep_reconnect(user, user);
		post_recv(user, stolen, 1);
		post(user, IBV_WR_SEND, ep_span(user, 0, 8));
		expect_completion(user, 1, IBV_WC_LOC_PROT_ERR);
		expect_completion(user, 0, IBV_WC_REM_OP_ERR);
		assert_int_equal(load_word(kernel_view(*end, 0, 8)), 1);
		expect_pattern(ep_span(user, 0, 8), BLANK);
	}
}

static void the_dma_key_belongs_to_its_pd(void **state)
{
	struct kernel_end *kernel = kernel_open();
	struct span span = kernel_span(kernel, 0, 8);

	span.lkey = kernel->setup.foreign_dma_key;
	kernel_connect(kernel, ep_open());
	kernel_perform_expecting(kernel, IBV_WC_LOC_PROT_ERR, IBV_WR_SEND, span);
}

/*
 * Not even root. The kernel's first segments have the lowest offsets, and its latest are near ours.
 */
static void a_process_maps_nothing_of_the_kernels(void **state)
{
	struct kernel_end *kernel = kernel_open(.depth = 8192);
	struct endpoint *user = ep_open();
	const struct mappings own = device_mappings(user), lowest = { .count = 1 };
	const struct span local = ep_span(user, 0, PAGE);
	struct span region;

	kernel_connect(kernel, user);
	region = kernel_register(kernel, 0, 0, PAGE, FULL_ACCESS);
	kernel_post_recv(kernel, kernel_span(kernel, 0, PAGE), 0);
	perform(user, IBV_WR_SEND, local);
	perform(user, IBV_WR_RDMA_WRITE, local, region);
	perform(user, IBV_WR_RDMA_READ, local, region);

	assert_int_equal(count_new_mappings(user, &own), 0);
	expect_only_own_offsets(user, &own, &own);
	expect_only_own_offsets(user, &own, &lowest);
}

/* Finds the entry of a request that waits, by its immediate data. */
static struct shca_send_wqe *find_entry(struct endpoint *ep, uint32_t imm)
{
	const struct mappings mappings = device_mappings(ep);

	for (unsigned int i = 0; i < mappings.count; i++) {
		for (size_t offset = 0; offset < mappings.at[i].length; offset += SHCA_LINE) {
			struct shca_send_wqe *wqe = (void *)(mappings.at[i].start + offset);

			if (wqe->opcode == SHCA_OP_SEND_IMM && wqe->imm == htobe32(imm))
				return wqe;
		}
	}
	require(false, "%s", "the request is not in any mapping");
}

/* The process writes into its own send queue what the kernel would. */
static void a_process_cannot_post_a_registration(void **state)
{
	static const struct {
		uint8_t opcode;
		enum ibv_wc_status status;
	} forgeries[] = {
		{ SHCA_OP_BIND_MW, IBV_WC_MW_BIND_ERR },
		{ CONSUMER_WR_REG_MR, IBV_WC_LOC_QP_OP_ERR },
	};
	struct consumer_mapping mapping = { .count = 1, .fragments = { { 0, PAGE } } };
	struct kernel_end *kernel = (kernel_open(), kernel_open());
	const struct span mapped = kernel_map(kernel, &mapping);
	struct endpoint *user = ep_open();

	for (EACH(forgery, forgeries)) {
		const uint32_t mark = fresh_seed();

		kernel_connect(kernel, user);
		assert_int_not_equal(try_post(user, CONSUMER_WR_REG_MR, .remote = mapped), 0);
		post(user, IBV_WR_SEND, .id = 1);
		post(user, IBV_WR_SEND_WITH_IMM, .id = 2, .imm = mark);
		*find_entry(user, mark) = (struct shca_send_wqe){
			.opcode = forgery->opcode,
			.flags = SHCA_SEND_SIGNALED,
			.mw_key = mapped.rkey,
			.bind = { mapped.addr, mapped.length, FULL_ACCESS },
		};
		kernel_post_recv(kernel, (struct span){ 0 }, 0);
		kernel_expect(kernel, 0, IBV_WC_SUCCESS);
		expect_success(user, 1);
		expect_completion(user, 2, forgery->status);

		kernel_connect(kernel, user);
		perform_expecting(user, IBV_WC_REM_ACCESS_ERR, IBV_WR_RDMA_READ,
				  ep_span(user, 0, PAGE), mapped);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		KERNEL_TEST_WITH(sends_go_both_ways, IBV_QPT_RC),
		KERNEL_TEST_WITH(sends_go_both_ways, IBV_QPT_UC),
		KERNEL_TEST(kernel_reaches_a_region_of_a_process),
		KERNEL_TEST_WITH(a_send_waits_for_a_receive, NO_SRQ),
		KERNEL_TEST_WITH(a_send_waits_for_a_receive, WITH_SRQ),
		KERNEL_TEST(completions_come_on_the_vectors_cpu),
		KERNEL_TEST(draining_flushes_every_request_in_order),
		KERNEL_TEST(draining_leaves_an_srq_its_receives),
		KERNEL_TEST(bad_requests_are_refused),
		KERNEL_TEST(the_limits_are_exact),
		KERNEL_TEST(the_dma_key_is_of_no_use_to_a_peer),
		KERNEL_TEST(the_dma_key_is_of_no_use_to_a_process),
		KERNEL_TEST(the_dma_key_belongs_to_its_pd),
		KERNEL_TEST(a_process_maps_nothing_of_the_kernels),
		KERNEL_TEST(a_process_cannot_post_a_registration),
	};

	return RUN_TESTS(tests);
}
