// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Fast registration, as a process at the other end sees it. Needs adapters=2. */
#include "tests/module/kernel_end.h"

static struct endpoint *user;
static struct kernel_end *kernel;

static void connect_ends(void)
{
	user = ep_open(.size = MIB + 2 * PAGE);
	kernel = kernel_open();
	kernel_connect(kernel, user);
}

static struct span register_mapping(struct kernel_end *end, struct consumer_mapping *mapping)
{
	const struct span region = kernel_map(end, mapping);

	assert_ok(kernel_try_register(end, mapping->region, region, FULL_ACCESS));
	kernel_expect(end, 0, IBV_WC_SUCCESS);
	return region;
}

static void expect_round_trip(const struct consumer_mapping *mapping, struct span region)
{
	const struct span local = ep_span(user, PAGE, region.length);
	const uint32_t seed = fresh_seed();

	fill(local, seed);
	perform(user, IBV_WR_RDMA_WRITE, local, region);
	expect_scattered(kernel, mapping, user->buffer + PAGE);
	memset(user->buffer + PAGE, BLANK_BYTE, region.length);
	perform(user, IBV_WR_RDMA_READ, local, region);
	expect_guarded(local, seed);
}

static void expect_denied(enum ibv_wr_opcode opcode, struct span target)
{
	perform_expecting(user, IBV_WC_REM_ACCESS_ERR, opcode, ep_span(user, 0, target.length),
			  target);
	kernel_expect_event(kernel, IBV_EVENT_QP_ACCESS_ERR);
	kernel_connect(kernel, user);
}

static void expect_readable(struct span region)
{
	perform(user, IBV_WR_RDMA_READ, ep_span(user, 0, region.length), region);
}

static void expect_bad_registration(uint32_t region, struct span mapped, uint32_t access)
{
	assert_ok(kernel_try_register(kernel, region, mapped, access));
	kernel_expect(kernel, 0, IBV_WC_MW_BIND_ERR);
	kernel_connect(kernel, user);
}

static void scattered_pages_make_one_range(void **state)
{
	struct consumer_mapping mapping = scattered_mebibyte(1234);
	struct span region;

	/* NFS puts its request's number in the upper half of the address. */
	mapping.iova_flip = 0xabcdULL << 40;
	connect_ends();
	region = register_mapping(kernel, &mapping);
	assert_int_equal(mapping.mapped, CONSUMER_REGION_PAGES);
	assert_int_equal(region.length, MIB);
	assert_int_equal(region.addr % PAGE, 1234);
	expect_round_trip(&mapping, region);

	expect_denied(IBV_WR_RDMA_WRITE, subspan(region, -1, 1));
	expect_denied(IBV_WR_RDMA_WRITE, subspan(region, MIB - 1, 2));
	expect_scattered(kernel, &mapping, user->buffer + PAGE);
}

/* The two regions' pages break at different places. */
static void a_region_serves_as_local_memory(void **state)
{
	struct consumer_mapping from = scattered_mebibyte(77), to = scattered_mebibyte(3000);
	struct kernel_end *other;
	struct span source, target;

	connect_ends();
	source = register_mapping(kernel, &from);
	expect_round_trip(&from, source);

	other = kernel_open();
	kernel_connect_kernel(kernel, other);
	target = register_mapping(other, &to);
	kernel_perform(kernel, IBV_WR_RDMA_WRITE, source, target);
	expect_scattered(other, &to, user->buffer + PAGE);

	memset(other->buffer, BLANK_BYTE, CONSUMER_BUFFER_SIZE);
	kernel_post_recv(other, target, 0);
	kernel_perform(kernel, IBV_WR_SEND, source);
	kernel_expect(other, 0, IBV_WC_SUCCESS);
	expect_scattered(other, &to, user->buffer + PAGE);
}

static void pages_can_be_larger(void **state)
{
	const uint32_t size = TEST_PARAMETER(state);
	struct consumer_mapping mapping = {
		.page_size = size,
		.count = 3,
		.fragments = { { 5 * size + 5000, size - 5000 }, { size, 2 * size }, { 0, 9 } },
	};

	connect_ends();
	expect_round_trip(&mapping, register_mapping(kernel, &mapping));
}

static void mapping_stops_where_it_must(void **state)
{
	struct consumer_mapping gap = { .count = 2, .fragments = { { 0, 100 }, { PAGE, PAGE } } };
	struct consumer_mapping large = { .count = 1,
					  .skip = PAGE + 5,
					  .fragments = { { 0, CONSUMER_BUFFER_SIZE } } };
	struct consumer_mapping odd = { .page_size = 3 * PAGE,
					.count = 1,
					.fragments = { { 0, 1 } } };

	connect_ends();
	assert_int_equal(kernel_map(kernel, &gap).length, 100);
	assert_int_equal(gap.mapped, 1);

	kernel_map(kernel, &large);
	assert_int_equal(large.mapped, 0);
	assert_int_equal(large.iova, kernel->setup.dma_addr + PAGE + 5);
	assert_in_range(large.length, MIB - 5, MIB + PAGE - 5);
	assert_int_equal(large.skip, PAGE + 5 + large.length);

	kernel_map(kernel, &odd);
	assert_int_equal(odd.mapped, -EINVAL);
}

static void rights_are_those_of_the_registration(void **state)
{
	struct span region;

	connect_ends();
	region = kernel_register(kernel, 0, 2 * PAGE - 8, 16, IBV_ACCESS_REMOTE_READ);
	expect_readable(region);
	expect_denied(IBV_WR_RDMA_WRITE, region);
	expect_denied(IBV_WR_ATOMIC_FETCH_AND_ADD, subspan(region, 8, 8));
	kernel_perform_expecting(kernel, IBV_WC_LOC_PROT_ERR, IBV_WR_RDMA_READ, region,
				 ep_span(user, 0, 16));
	kernel_connect(kernel, user);

	region = kernel_register(kernel, 1, 2 * PAGE - 8, 16,
				 IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_ATOMIC);
	expect_denied(IBV_WR_RDMA_READ, region);
	store_word(kernel_view(kernel, 2 * PAGE, 8), 41);
	perform(user, IBV_WR_ATOMIC_FETCH_AND_ADD, ep_span(user, 0, 8), subspan(region, 8, 8),
		.compare_add = 1);
	assert_int_equal(load_word(ep_span(user, 0, 8)), 41);
	assert_int_equal(load_word(kernel_view(kernel, 2 * PAGE, 8)), 42);
}

static void a_key_lasts_from_registration_to_invalidation(void **state)
{
	struct consumer_mapping mapping = { .count = 1, .fragments = { { 0, PAGE } } };
	struct span first, second;

	connect_ends();
	expect_denied(IBV_WR_RDMA_READ, kernel_map(kernel, &mapping));
	first = kernel_register(kernel, 0, 0, PAGE, FULL_ACCESS);
	expect_readable(first);
	assert_int_equal(kernel_perform(kernel, IBV_WR_LOCAL_INV, .remote = first).opcode,
			 IBV_WC_LOCAL_INV);
	expect_denied(IBV_WR_RDMA_READ, first);

	second = kernel_register(kernel, 0, 0, PAGE, FULL_ACCESS);
	assert_int_equal(second.rkey, ibv_inc_rkey(first.rkey));
	expect_readable(second);
	expect_denied(IBV_WR_RDMA_READ, first);
	kernel_perform_expecting(kernel, IBV_WC_LOC_PROT_ERR, IBV_WR_SEND, first);
}

static void expect_bad_invalidation(struct span region)
{
	kernel_post_recv(kernel, (struct span){ 0 }, 0);
	perform_expecting(user, IBV_WC_REM_INV_REQ_ERR, IBV_WR_SEND_WITH_INV, .remote = region);
	kernel_expect(kernel, 0, IBV_WC_REM_INV_REQ_ERR);
	kernel_connect(kernel, user);
}

static void a_peer_invalidates_with_a_send(void **state)
{
	struct consumer_completion completion;
	struct span first, second, local;

	connect_ends();
	first = kernel_register(kernel, 0, 0, PAGE, FULL_ACCESS);
	kernel_post_recv(kernel, kernel_span(kernel, PAGE, 16), 0);
	perform(user, IBV_WR_SEND_WITH_INV, ep_span(user, 0, 16), first);
	completion = kernel_expect(kernel, 0, IBV_WC_SUCCESS);
	assert_int_equal(completion.flags, CONSUMER_WC_WITH_INVALIDATE);
	assert_int_equal(completion.imm, first.rkey);
	expect_denied(IBV_WR_RDMA_READ, first);
	expect_bad_invalidation(first);

	second = kernel_register(kernel, 0, 0, PAGE, FULL_ACCESS);
	expect_bad_invalidation(first);
	expect_readable(second);

	local = kernel_register(kernel, 1, 0, PAGE, IBV_ACCESS_LOCAL_WRITE);
	expect_bad_invalidation(local);
	kernel_perform(kernel, IBV_WR_RDMA_READ, local, ep_span(user, 0, PAGE));
}

static void the_kernel_invalidates_a_window_of_a_process(void **state)
{
	struct span window;

	user = ep_open(.window = IBV_MW_TYPE_2);
	kernel = kernel_open();
	kernel_connect(kernel, user);
	window = bind_window(user, ep_span(user, 0, PAGE), IBV_ACCESS_REMOTE_READ);
	kernel_perform(kernel, IBV_WR_RDMA_READ, kernel_span(kernel, 0, PAGE), window);
	post_recv(user, ep_span(user, 0, 0), 0);
	kernel_perform(kernel, IBV_WR_SEND_WITH_INV, .remote = window);
	assert_int_equal(expect_success(user, 0).invalidated_rkey, window.rkey);
	kernel_perform_expecting(kernel, IBV_WC_REM_ACCESS_ERR, IBV_WR_RDMA_READ,
				 kernel_span(kernel, 0, PAGE), window);
}

static void a_valid_region_keeps_its_pages(void **state)
{
	struct consumer_mapping first = { .count = 1, .fragments = { { PAGE, PAGE } } };
	struct consumer_mapping second = { .count = 1, .fragments = { { 9 * PAGE, PAGE } } };
	struct span region, next;

	connect_ends();
	region = register_mapping(kernel, &first);
	next = kernel_map(kernel, &second);
	expect_bad_registration(0, next, FULL_ACCESS);
	expect_denied(IBV_WR_RDMA_READ, next);
	expect_round_trip(&first, region);
}

/* Lustre invalidates before each registration, with the last key that it made, used or not. */
static void the_owner_invalidates_in_any_state(void **state)
{
	struct consumer_mapping mapping = { .count = 1, .fragments = { { 0, PAGE } } };
	struct span region;

	connect_ends();
	kernel_perform(kernel, IBV_WR_LOCAL_INV, .remote = kernel_map(kernel, &mapping));
	region = kernel_register(kernel, 0, 0, PAGE, FULL_ACCESS);
	kernel_perform(kernel, IBV_WR_LOCAL_INV, .remote = kernel_map(kernel, &mapping));
	expect_denied(IBV_WR_RDMA_READ, region);
	expect_readable(kernel_register(kernel, 0, 0, PAGE, FULL_ACCESS));
}

static void bad_registrations_fail(void **state)
{
	struct consumer_mapping mapping = { .count = 1, .fragments = { { 0, PAGE } } };
	struct span mapped;

	connect_ends();
	mapped = kernel_map(kernel, &mapping);
	expect_bad_registration(0, mapped, IBV_ACCESS_REMOTE_WRITE);
	expect_bad_registration(0, mapped, IBV_ACCESS_ZERO_BASED);
	assert_int_equal(kernel_try_register(kernel, 1, mapped, FULL_ACCESS), EINVAL);

	/* It would end beyond its one page. */
	mapping.iova_flip = 1;
	expect_bad_registration(0, kernel_map(kernel, &mapping), FULL_ACCESS);

	mapping.iova_flip = 0;
	mapping.region = CONSUMER_FOREIGN_REGION;
	mapped = kernel_map(kernel, &mapping);
	expect_bad_registration(CONSUMER_FOREIGN_REGION, mapped, FULL_ACCESS);
	expect_denied(IBV_WR_RDMA_READ, mapped);
	kernel_perform_expecting(kernel, IBV_WC_MW_BIND_ERR, IBV_WR_LOCAL_INV, .remote = mapped);
	kernel_connect(kernel, user);
	kernel_perform_expecting(kernel, IBV_WC_MW_BIND_ERR, IBV_WR_LOCAL_INV,
				 .remote = kernel_span(kernel, 0, 0));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		KERNEL_TEST(scattered_pages_make_one_range),
		KERNEL_TEST(a_region_serves_as_local_memory),
		KERNEL_TEST_WITH(pages_can_be_larger, 8 * KIB),
		KERNEL_TEST_WITH(pages_can_be_larger, 64 * KIB),
		KERNEL_TEST(mapping_stops_where_it_must),
		KERNEL_TEST(rights_are_those_of_the_registration),
		KERNEL_TEST(a_key_lasts_from_registration_to_invalidation),
		KERNEL_TEST(a_peer_invalidates_with_a_send),
		KERNEL_TEST(the_kernel_invalidates_a_window_of_a_process),
		KERNEL_TEST(a_valid_region_keeps_its_pages),
		KERNEL_TEST(the_owner_invalidates_in_any_state),
		KERNEL_TEST(bad_registrations_fail),
	};

	return RUN_TESTS(tests);
}
