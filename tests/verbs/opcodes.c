// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Every opcode of every transport moves exactly the bytes it names, at any size and alignment. */
#include <endian.h>

#include "tests/support/harness.h"
#include "tests/support/hosts.h"

#define BUFFER_SIZE (3 * MIB + 4 * KIB)
#define IMMEDIATE 0x01020304

enum {
	RC = 1 << IBV_QPT_RC,
	UC = 1 << IBV_QPT_UC,
	UD = 1 << IBV_QPT_UD
};

static const struct operation {
	enum ibv_wr_opcode opcode;
	unsigned int transports;
	enum ibv_wc_opcode sent;
	enum ibv_wc_opcode received; /* 0 if it takes no receive */
	bool has_immediate;
} operations[] = {
	{ IBV_WR_SEND, RC | UC | UD, IBV_WC_SEND, IBV_WC_RECV, false },
	{ IBV_WR_SEND_WITH_IMM, RC | UC | UD, IBV_WC_SEND, IBV_WC_RECV, true },
	{ IBV_WR_RDMA_WRITE, RC | UC, IBV_WC_RDMA_WRITE, 0, false },
	{ IBV_WR_RDMA_WRITE_WITH_IMM, RC | UC, IBV_WC_RDMA_WRITE, IBV_WC_RECV_RDMA_WITH_IMM, true },
	{ IBV_WR_RDMA_READ, RC, IBV_WC_RDMA_READ, 0, false },
};

static const uint32_t sizes[] = { 0,	1,     2,     3,     7,	     8,	      9,      15,
				  16,	17,    24,    31,    32,     33,      63,     64,
				  65,	255,   256,   257,   1000,   4095,    4096,   4097,
				  8191, 65535, 65536, 65537, 262147, 1048577, 3145733 };

static bool allows(const struct endpoint *ep, const struct operation *op)
{
	return op->transports & 1 << ep->config.type;
}

static void check_receive(struct endpoint *ep, const struct operation *op, uint32_t length)
{
	struct ibv_wc wc = expect_success(ep, UINT64_MAX - 1);
	bool has_grh = ep->config.type == IBV_QPT_UD && test_gid_index();

	assert_int_equal(wc.opcode, op->received);
	assert_int_equal(wc.byte_len, payload_offset(ep) + length);
	assert_int_equal(wc.qp_num, ep->info.qpn);
	assert_int_equal(wc.wc_flags,
			 (op->has_immediate ? IBV_WC_WITH_IMM : 0) | (has_grh ? IBV_WC_GRH : 0));
	if (op->has_immediate)
		assert_int_equal(be32toh(wc.imm_data), IMMEDIATE);
}

/* Leaves both spans blank again. */
static void carry(const struct operation *op, struct span local, struct span remote)
{
	struct endpoint *from = local.owner, *to = remote.owner;
	const uint32_t seed = fresh_seed(), header = payload_offset(to);
	const bool is_read = op->opcode == IBV_WR_RDMA_READ;
	/* Longer than the message: the spare bytes must be left alone. */
	struct span room = subspan(remote, -(int64_t)header, header + remote.length + 16);
	struct ibv_wc wc;

	fill(is_read ? remote : local, seed);
	if (op->received)
		post_recv(to, op->received == IBV_WC_RECV ? room : ep_span(to, 0, 16),
			  UINT64_MAX - 1);
	wc = perform(from, op->opcode, .local = local, .remote = remote, .id = UINT64_MAX,
		     .imm = IMMEDIATE);
	assert_int_equal(wc.opcode, op->sent);
	assert_int_equal(wc.qp_num, from->info.qpn);
	if (is_read)
		assert_int_equal(wc.byte_len, local.length);
	if (op->received)
		check_receive(to, op, remote.length);
	else if (from->config.type == IBV_QPT_UC)
		send_marker(from, to);

	/* Between hosts, a datagram comes with a GRH. */
	if (header && test_gid_index())
		fill(subspan(room, 0, header), BLANK);
	expect_guarded(local, seed);
	expect_guarded(remote, seed);
	expect_pattern(ep_span(to, 0, 16), BLANK);
	fill(local, BLANK);
	fill(remote, BLANK);
}

static void carry_sizes(struct pair p, uint32_t largest)
{
	unsigned int turn = 0;

	for (EACH(op, operations)) {
		if (!allows(p.self, op))
			continue;
		for (EACH(size, sizes)) {
			if (*size > largest)
				break;
			turn++;
			carry(op, ep_span(p.self, 128 + turn % 17, *size),
			      ep_span(p.peer, 128 + turn % 23, *size));
		}
	}
	expect_no_completion(p.self);
	expect_no_completion(p.peer);
}

static void every_size_arrives_intact(void **state)
{
	struct pair p = connected_pair(.type = TEST_PARAMETER(state), .size = BUFFER_SIZE);

	carry_sizes(p, p.self->config.type == IBV_QPT_UD ? MTU : UINT32_MAX);
}

static void messages_cross_page_boundaries(void **state)
{
	struct pair p = connected_pair();

	for (EACH(op, operations))
		for (int before = 0; before <= 20; before++)
			carry(op, ep_span(p.self, 4096 - 20 + before, 20),
			      ep_span(p.peer, 4096 - before, 20));
}

static void small_path_mtu_changes_nothing(void **state)
{
	struct endpoint *peer = ep_spawn(.type = TEST_PARAMETER(state));
	struct endpoint *self = ep_open(.type = TEST_PARAMETER(state));
	struct ibv_qp_attr out = link_attr(self, peer), back = link_attr(peer, self);

	out.path_mtu = back.path_mtu = IBV_MTU_256;
	ep_bring_up(self, out, IBV_QPS_RTS);
	ep_bring_up(peer, back, IBV_QPS_RTS);
	carry_sizes((struct pair){ self, peer }, 8191);
}

static void other_opcodes_are_refused(void **state)
{
	struct pair p = connected_pair(.type = TEST_PARAMETER(state));
	struct span local = ep_span(p.self, 0, 8), remote = ep_span(p.peer, 0, 8);

	for (EACH(op, operations))
		if (!allows(p.self, op))
			assert_int_equal(try_post(p.self, op->opcode, local, remote), EINVAL);
	if (p.self->config.type != IBV_QPT_RC) {
		assert_int_equal(try_post(p.self, IBV_WR_ATOMIC_CMP_AND_SWP, local, remote),
				 EINVAL);
		assert_int_equal(try_post(p.self, IBV_WR_ATOMIC_FETCH_AND_ADD, local, remote),
				 EINVAL);
	}
	assert_int_equal(try_post(p.self, 0x7f, local, remote), EINVAL);
	assert_int_equal(try_post(p.self, 0x100 | IBV_WR_SEND, local, remote), EINVAL);
	expect_delivery(p.self, p.peer);
}

static void empty_access_ignores_key_and_address(void **state)
{
	const struct span junk[] = { { 0 }, { .addr = UINT64_MAX, .rkey = JUNK_KEY } };
	struct pair p = connected_pair(.max_inline = 64);

	for (EACH(remote, junk)) {
		perform(p.self, IBV_WR_RDMA_READ, .remote = *remote);
		perform(p.self, IBV_WR_RDMA_WRITE, .remote = *remote);
		perform(p.self, IBV_WR_RDMA_WRITE, .remote = *remote, .flags = IBV_SEND_INLINE);
		post_recv(p.peer, *remote, 1);
		perform(p.self, IBV_WR_RDMA_WRITE_WITH_IMM, .remote = *remote);
		assert_int_equal(expect_success(p.peer, 1).byte_len, 0);
	}
}

static void qp_talks_to_itself(void **state)
{
	struct endpoint *self = ep_open();
	struct span here = ep_span(self, 100, 9000), there = ep_span(self, 20000, 9000);
	struct ibv_wc first, second;

	ep_connect(self, self);
	transfer(self, IBV_WR_RDMA_WRITE, here, there);
	transfer(self, IBV_WR_RDMA_READ, here, there);

	store_word(there, 40);
	perform(self, IBV_WR_ATOMIC_FETCH_AND_ADD, subspan(here, 0, 8), there, .compare_add = 2);
	assert_int_equal(load_word(here), 40);
	assert_int_equal(load_word(there), 42);

	fill(here, 1);
	post_recv(self, there, 1);
	post(self, IBV_WR_SEND, here, .id = 2);
	first = wait_completion(self);
	second = wait_completion(self);
	assert_int_equal(first.status | second.status, IBV_WC_SUCCESS);
	assert_int_equal(first.wr_id + second.wr_id, 3);
	expect_guarded(there, 1);
}

static void qps_of_one_process_talk(void **state)
{
	struct endpoint *a = ep_open(.type = TEST_PARAMETER(state));
	struct endpoint *b = ep_open(.type = TEST_PARAMETER(state));

	ep_connect(a, b);
	carry_sizes((struct pair){ a, b }, MTU);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST_EACH_TYPE(every_size_arrives_intact),
		TEST(messages_cross_page_boundaries),
		TEST_CONNECTED_TYPES(small_path_mtu_changes_nothing),
		TEST_EACH_TYPE(other_opcodes_are_refused),
		TEST(empty_access_ignores_key_and_address),
		TEST(qp_talks_to_itself),
		TEST_EACH_TYPE(qps_of_one_process_talk),
	};

	return RUN_TESTS(tests);
}
