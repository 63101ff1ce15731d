// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What Lustre's o2iblnd asks of a device, and the requests that it makes. Needs adapters=2. */
#include "tests/module/kernel_end.h"

/* Each credit may take a WRITE for every fragment, a message, and two requests for the region. */
#define SEND_WRS(credits) ((credits) * (CONSUMER_REGION_PAGES + 3))
#define DEFAULT_CREDITS 8
#define MOST_CREDITS 126
#define SGES 2
#define MESSAGE_SIZE (4 * KIB)
#define ACCESS (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE)

/* One end of a connection, with the one region that its pool keeps handing out. */
struct node {
	struct kernel_end *end;
	struct span region;
};

static struct node open_node(uint32_t credits)
{
	struct consumer_mapping unused = { .count = 1, .fragments = { { 0, PAGE } } };
	struct kernel_end *end =
		kernel_open(.depth = SEND_WRS(credits), .max_sge = SGES, .without_reads = true);

	return (struct node){ end, kernel_map(end, &unused) };
}

static void chain(const struct node *node, struct consumer_request request)
{
	request.chained = true;
	assert_ok(kernel_command(node->end, CONSUMER_POST, &request));
}

/* The last key is invalidated only now, and even if it was never registered. */
static void chain_registration(struct node *node, struct consumer_mapping *mapping)
{
	chain(node,
	      (struct consumer_request){ .opcode = IBV_WR_LOCAL_INV, .rkey = node->region.rkey });
	node->region = kernel_map(node->end, mapping);
	assert_int_equal(mapping->mapped, mapping->count);
	chain(node, (struct consumer_request){ .opcode = CONSUMER_WR_REG_MR,
					       .rkey = node->region.rkey,
					       .access = ACCESS });
}

/* A message ends each chain, and is its only signalled request. It lies below the fragments. */
static void send_message(const struct node *from, const struct node *to)
{
	kernel_post_recv(to->end, kernel_span(to->end, 0, MESSAGE_SIZE), 1);
	kernel_perform(from->end, IBV_WR_SEND, kernel_span(from->end, 0, MESSAGE_SIZE));
	assert_int_equal(kernel_expect(to->end, 1, IBV_WC_SUCCESS).byte_len, MESSAGE_SIZE);
}

static void put(struct node *source, struct consumer_mapping *from, struct node *sink,
		struct consumer_mapping *to)
{
	chain_registration(sink, to);
	send_message(sink, source);

	chain_registration(source, from);
	chain(source, (struct consumer_request){ .opcode = IBV_WR_RDMA_WRITE,
						 .pieces = SGES,
						 .addr = source->region.addr,
						 .length = source->region.length,
						 .lkey = source->region.lkey,
						 .remote_addr = sink->region.addr,
						 .rkey = sink->region.rkey });
	send_message(source, sink);
}

static void the_device_has_what_it_asks_for(void **state)
{
	struct consumer_limits limits;

	assert_ok(kernel_command(open_node(MOST_CREDITS).end, CONSUMER_LIMITS, &limits));
	assert_true(limits.device_cap_flags & IBV_DEVICE_MEM_MGT_EXTENSIONS);
	assert_true(limits.page_size_cap & PAGE);
	assert_true(limits.max_region_pages >= CONSUMER_REGION_PAGES);
	assert_true(limits.max_qp_wr >= SEND_WRS(MOST_CREDITS));
	assert_int_equal(limits.pool, 0);
}

static void a_mebibyte_goes_between_scattered_pages(void **state)
{
	struct consumer_mapping from = scattered_mebibyte(77), to = scattered_mebibyte(3000);
	struct node source = open_node(DEFAULT_CREDITS), sink = open_node(DEFAULT_CREDITS);
	uint8_t *bytes = created(malloc(MIB)), *next = bytes;

	fill((struct span){ .addr = (uintptr_t)bytes, .length = MIB }, fresh_seed());
	for (uint32_t i = 0; i < from.count; next += from.fragments[i++].length)
		memcpy(source.end->buffer + from.fragments[i].offset, next,
		       from.fragments[i].length);
	kernel_connect_kernel(source.end, sink.end);
	put(&source, &from, &sink, &to);
	expect_scattered(sink.end, &to, bytes);
	free(bytes);
}

/* With one credit the send queue goes round several times, and so does the key's low byte. */
static void a_region_is_used_again_and_again(void **state)
{
	struct node source = open_node(1), sink = open_node(1);

	kernel_connect_kernel(source.end, sink.end);
	for (uint32_t round = 0; round < 300; round++) {
		const uint32_t offset = MESSAGE_SIZE + round * (PAGE + 1), seed = fresh_seed();
		struct consumer_mapping from = { .count = 1, .fragments = { { offset, 100 } } };
		struct consumer_mapping to = from;

		fill(kernel_view(source.end, offset, 100), seed);
		put(&source, &from, &sink, &to);
		expect_guarded(kernel_view(sink.end, offset, 100), seed);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		KERNEL_TEST(the_device_has_what_it_asks_for),
		KERNEL_TEST(a_mebibyte_goes_between_scattered_pages),
		KERNEL_TEST(a_region_is_used_again_and_again),
	};

	return RUN_TESTS(tests);
}
