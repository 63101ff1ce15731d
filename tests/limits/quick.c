// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Each limit can be used to the full, and one more is refused. slow.c has the rest. */
#include <sys/mman.h>

#include "tests/limits/fixture.h"

static void address_handles_in_a_context(void **state)
{
	struct endpoint *self = ep_open();

	expect_room_for(self, &address_handles, limits_of(self).max_ah);
}

static void xrc_domains_in_a_fabric(void **state)
{
	expect_room_for(ep_open(), &xrc_domains, MAX_XRCD);
}

static void *join_new_group(struct endpoint *ep, uint32_t number)
{
	const union ibv_gid gid = group_gid(number + 1);

	errno = ibv_attach_mcast(ep->qp, &gid, GROUP_LID);
	return errno ? NULL : (void *)(uintptr_t)(number + 1);
}

static int leave_group(struct endpoint *ep, void *number)
{
	const union ibv_gid gid = group_gid((uintptr_t)number);

	return ibv_detach_mcast(ep->qp, &gid, GROUP_LID);
}

static void multicast_groups(void **state)
{
	struct endpoint *self = ep_open(.type = IBV_QPT_UD);

	expect_room_for(self, &(struct kind){ join_new_group, leave_group },
			limits_of(self).max_mcast_grp);
}

static void *add_member(struct endpoint *ep, uint32_t number)
{
	struct ibv_qp *qp = created(create_small_qp(ep, IBV_QPT_UD));
	const union ibv_gid gid = group_gid(1);
	int err = ibv_attach_mcast(qp, &gid, GROUP_LID);

	if (!err)
		return qp;
	assert_ok(ibv_destroy_qp(qp));
	errno = err;
	return NULL;
}

static int remove_member(struct endpoint *ep, void *qp)
{
	const union ibv_gid gid = group_gid(1);

	return ibv_detach_mcast(qp, &gid, GROUP_LID) ?: ibv_destroy_qp(qp);
}

static void members_of_a_group(void **state)
{
	struct endpoint *self = ep_open();

	expect_room_for(self, &(struct kind){ add_member, remove_member },
			limits_of(self).max_mcast_qp_attach);
}

static struct endpoint *looped(struct ep_config config)
{
	struct endpoint *self = ep_open_config(config);

	ep_connect(self, self);
	return self;
}

static void full_work_queues(void **state)
{
	const struct ibv_device_attr max = limits_of(ep_open());
	const uint32_t receives = TEST_PARAMETER(state) ? max.max_srq_wr : max.max_qp_wr;
	struct endpoint *self = looped((struct ep_config){
		.depth = max.max_qp_wr,
		.srq_depth = TEST_PARAMETER(state) ? receives : 0,
		.cqe = 2 * max.max_qp_wr,
	});
	const struct span word = ep_span(self, 0, 8);
	uint32_t next[2] = { 0 };

	for (uint32_t i = 0; i < receives; i++)
		post_recv(self, word, i);
	assert_int_equal(try_post_recv(self, word, 0), ENOMEM);
	for (int i = 0; i < max.max_qp_wr; i++)
		post(self, IBV_WR_SEND, word, .id = i);
	assert_int_equal(try_post(self, IBV_WR_SEND, word), ENOMEM);

	for (int i = 0; i < 2 * max.max_qp_wr; i++) {
		const struct ibv_wc wc = wait_completion(self);

		assert_int_equal(wc.status, IBV_WC_SUCCESS);
		assert_int_equal(wc.wr_id, next[wc.opcode == IBV_WC_RECV]++);
	}
}

/* Returns the last QP that it used. */
static struct endpoint *add_completions(struct endpoint *self, uint32_t count)
{
	struct endpoint *sender = NULL;

	for (uint32_t i = 0; i < count; i++) {
		if (!(i % self->config.depth)) {
			sender = ep_sibling(self);
			ep_connect(sender, sender);
		}
		post(sender, IBV_WR_RDMA_WRITE, .id = i);
	}
	return sender;
}

static void full_completion_queue(void **state)
{
	const struct ibv_device_attr max = limits_of(ep_open());
	struct endpoint *self = ep_open(.depth = max.max_qp_wr, .cqe = 1);

	assert_int_equal(ibv_resize_cq(self->cq, max.max_cqe + 1), EINVAL);
	assert_ok(ibv_resize_cq(self->cq, max.max_cqe));
	add_completions(self, max.max_cqe);
	expect_no_event(self);
	add_completions(self, 1);
	expect_event(self, IBV_EVENT_CQ_ERR);
	for (int i = 0; i < max.max_cqe; i++)
		assert_int_equal(wait_completion(self).status, IBV_WC_SUCCESS);
}

/* The entries lie in the reverse of their order, a word each. */
static void make_list(struct endpoint *ep, struct ibv_sge *sge, int count, uint32_t offset)
{
	for (int i = 0; i < count; i++)
		sge[i] = span_sge(ep_span(ep, offset + (count - 1 - i) * 8, 8));
}

static int post_send_list(struct endpoint *ep, enum ibv_wr_opcode opcode, struct ibv_sge *sge,
			  int count, struct span remote)
{
	struct ibv_send_wr *bad, wr = { .sg_list = sge,
					.num_sge = count,
					.opcode = opcode,
					.send_flags = IBV_SEND_SIGNALED,
					.wr.rdma = { remote.addr, remote.rkey } };

	return ibv_post_send(ep->qp, &wr, &bad);
}

static int post_recv_list(struct endpoint *ep, struct ibv_sge *sge, int count)
{
	struct ibv_recv_wr *bad, wr = { .sg_list = sge, .num_sge = count };

	return ep->srq ? ibv_post_srq_recv(ep->srq, &wr, &bad) : ibv_post_recv(ep->qp, &wr, &bad);
}

static void longest_scatter_lists(void **state)
{
	const struct ibv_device_attr max = limits_of(ep_open());
	const int count = TEST_PARAMETER(state) ? max.max_srq_sge : max.max_sge;
	struct endpoint *self =
		looped((struct ep_config){ .max_sge = count, .srq_depth = TEST_PARAMETER(state) });
	const struct span source = ep_span(self, 0, count * 8);
	const uint32_t seed = fresh_seed();
	struct ibv_sge from[64], to[64];

	assert_in_range(count, 1, COUNT_OF(to) - 1);
	fill(source, seed);
	make_list(self, from, count + 1, 0);
	make_list(self, to, count + 1, 4 * KIB);
	assert_int_equal(post_recv_list(self, to, count + 1), EINVAL);
	assert_int_equal(post_send_list(self, IBV_WR_SEND, from, count + 1, source), EINVAL);
	assert_ok(post_recv_list(self, to + 1, count));
	assert_ok(post_send_list(self, IBV_WR_SEND, from + 1, count, source));
	expect_success(self, 0);
	expect_success(self, 0);
	expect_guarded(ep_span(self, 4 * KIB, source.length), seed);
}

static void longest_scatter_list_of_a_read(void **state)
{
	const int count = limits_of(ep_open()).max_sge_rd;
	struct endpoint *self = looped((struct ep_config){ .max_sge = count });
	struct ibv_sge to[64];

	assert_in_range(count, 1, COUNT_OF(to) - 1);
	for (int i = 0; i < count; i++)
		store_word(ep_span(self, i * 8, 8), i);
	make_list(self, to, count + 1, 4 * KIB);
	assert_int_equal(post_send_list(self, IBV_WR_RDMA_READ, to, count + 1, ep_span(self, 0, 0)),
			 EINVAL);
	assert_ok(post_send_list(self, IBV_WR_RDMA_READ, to + 1, count, ep_span(self, 0, 0)));
	expect_success(self, 0);
	for (int i = 0; i < count; i++)
		assert_int_equal(load_word(ep_span(self, 4 * KIB + i * 8, 8)), count - 1 - i);
}

static void most_inline_data(void **state)
{
	struct endpoint *self = looped((struct ep_config){ .max_inline = MAX_INLINE });
	const struct span from = ep_span(self, 0, MAX_INLINE), to = ep_span(self, KIB, MAX_INLINE);
	const uint32_t seed = fresh_seed();

	fill(from, seed);
	assert_int_equal(try_post(self, IBV_WR_RDMA_WRITE, ep_span(self, 0, MAX_INLINE + 1), to,
				  .flags = IBV_SEND_INLINE),
			 EINVAL);
	perform(self, IBV_WR_RDMA_WRITE, from, to, .flags = IBV_SEND_INLINE);
	expect_guarded(to, seed);
}

static void longest_datagram(void **state)
{
	struct endpoint *peer = ep_open(.type = IBV_QPT_UD), *self = ep_open(.type = IBV_QPT_UD);
	struct ibv_port_attr port;
	uint32_t mtu;

	assert_ok(ibv_query_port(self->context, PORT, &port));
	mtu = 128U << port.max_mtu;
	ep_connect(self, peer);
	post_recv(peer, ep_span(peer, 0, 2 * mtu), 0);
	perform(self, IBV_WR_SEND, ep_span(self, 0, mtu));
	assert_int_equal(expect_success(peer, 0).byte_len, GRH_SIZE + mtu);
	perform_expecting(self, IBV_WC_LOC_LEN_ERR, IBV_WR_SEND, ep_span(self, 0, mtu + 1));
}

/* Every entry names the same buffer, so the message needs little memory. */
static void longest_send(void **state)
{
	const int count = 16;
	const uint32_t longest = longest_message(ep_open()), share = longest / count;
	struct endpoint *peer = ep_open(.size = share, .max_sge = count + 1);
	struct endpoint *self = ep_open(.size = share, .max_sge = count + 1);
	struct ibv_sge from[17], to[17];

	for (size_t i = 0; i < COUNT_OF(from); i++) {
		from[i] = span_sge(ep_span(self, 0, (int)i < count ? share : 1));
		to[i] = span_sge(ep_span(peer, 0, share));
	}
	ep_connect(self, peer);
	store_word(ep_span(self, share - 8, 8), longest);
	assert_ok(post_recv_list(peer, to, count + 1));
	assert_ok(post_send_list(self, IBV_WR_SEND, from, count, ep_span(peer, 0, 0)));
	assert_int_equal(expect_success(peer, 0).byte_len, longest);
	expect_success(self, 0);
	assert_int_equal(load_word(ep_span(peer, share - 8, 8)), longest);

	assert_ok(post_recv_list(peer, to, count + 1));
	assert_ok(post_send_list(self, IBV_WR_SEND, from, count + 1, ep_span(peer, 0, 0)));
	expect_completion(self, 0, IBV_WC_LOC_LEN_ERR);
}

static void expect_refusal(struct endpoint *ep, struct ibv_qp_attr attr, enum ibv_qp_state state)
{
	ep_set_state(ep, IBV_QPS_RESET);
	ep_bring_up(ep, link_attr(ep, ep), state - 1);
	attr.qp_state = state;
	assert_int_equal(ep_try_modify(ep, attr, required_mask(IBV_QPT_RC, state)), EINVAL);
}

#define EXPECT_LIMIT(ep, member, most, state)                \
	do {                                                 \
		struct ibv_qp_attr attr = link_attr(ep, ep); \
                                                             \
		attr.member = (most);                        \
		ep_set_state(ep, IBV_QPS_RESET);             \
		ep_bring_up(ep, attr, IBV_QPS_RTS);          \
		assert_int_equal(ep_query(ep).member, most); \
		attr.member++;                               \
		expect_refusal(ep, attr, state);             \
	} while (0)

static void attributes_of_a_connection(void **state)
{
	struct endpoint *self = ep_open();
	const struct ibv_device_attr max = limits_of(self);
	struct ibv_port_attr port;

	assert_ok(ibv_query_port(self->context, PORT, &port));
	assert_int_equal(port.pkey_tbl_len, max.max_pkeys);
	EXPECT_LIMIT(self, port_num, max.phys_port_cnt, IBV_QPS_INIT);
	EXPECT_LIMIT(self, pkey_index, max.max_pkeys - 1, IBV_QPS_INIT);
	EXPECT_LIMIT(self, path_mtu, port.max_mtu, IBV_QPS_RTR);
	EXPECT_LIMIT(self, max_dest_rd_atomic, max.max_qp_rd_atom, IBV_QPS_RTR);
	EXPECT_LIMIT(self, max_rd_atomic, max.max_qp_init_rd_atom, IBV_QPS_RTS);
}

static void gid_table(void **state)
{
	struct endpoint *self = ep_open();
	struct ibv_ah_attr address = {
		.grh.dgid = self->info.gid, .dlid = self->info.lid, .is_global = 1, .port_num = PORT
	};
	struct ibv_gid_entry entry;
	struct ibv_port_attr port;
	union ibv_gid gid;

	assert_ok(ibv_query_port(self->context, PORT, &port));
	assert_ok(ibv_query_gid(self->context, PORT, port.gid_tbl_len - 1, &gid));
	assert_int_equal(ibv_query_gid_ex(self->context, PORT, port.gid_tbl_len, &entry, 0),
			 EINVAL);
	address.grh.sgid_index = port.gid_tbl_len;
	assert_refused(ibv_create_ah(self->pd, &address), EINVAL);
}

static void completion_vectors(void **state)
{
	struct ibv_context *context = ep_open()->context;
	const int count = context->num_comp_vectors;

	assert_ok(ibv_destroy_cq(created(ibv_create_cq(context, 1, NULL, NULL, count - 1))));
	assert_refused(ibv_create_cq(context, 1, NULL, NULL, count), EINVAL);
}

static void too_long_a_region_is_not_touched(void **state)
{
	struct endpoint *self = ep_open();
	const uint64_t length = limits_of(self).max_mr_size + 1;
	void *area = mmap(NULL, length, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	unsigned char resident;

	assert_ptr_not_equal(area, MAP_FAILED);
	assert_refused(ibv_reg_mr(self->pd, area, length, 0), EINVAL);
	assert_ok(mincore(area, 1, &resident));
	assert_false(resident & 1);
	assert_ok(munmap(area, length));
}

/* Whoever adds one of these must add a test that reaches it. */
static void no_other_limit_is_advertised(void **state)
{
	struct ibv_device_attr_ex max;
	const struct ibv_device_attr *plain = &max.orig_attr;

	assert_ok(ibv_query_device_ex(ep_open()->context, NULL, &max));
	assert_false(plain->max_ee || plain->max_ee_rd_atom || plain->max_ee_init_rd_atom ||
		     plain->max_rdd || plain->max_raw_ipv6_qp || plain->max_raw_ethy_qp ||
		     plain->max_fmr || plain->max_map_per_fmr);
	assert_false(max.odp_caps.general_caps || max.tso_caps.max_tso ||
		     max.rss_caps.max_rwq_indirection_tables || max.max_wq_type_rq ||
		     max.packet_pacing_caps.qp_rate_limit_max || max.tm_caps.max_num_tags ||
		     max.cq_mod_caps.max_cq_count || max.max_dm_size);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(address_handles_in_a_context),
		TEST(xrc_domains_in_a_fabric),
		TEST(multicast_groups),
		TEST(members_of_a_group),
		TEST_WITH_AND_WITHOUT_SRQ(full_work_queues),
		TEST(full_completion_queue),
		TEST_WITH_AND_WITHOUT_SRQ(longest_scatter_lists),
		TEST(longest_scatter_list_of_a_read),
		TEST(most_inline_data),
		TEST(longest_datagram),
		TEST(longest_send),
		TEST(attributes_of_a_connection),
		TEST(gid_table),
		TEST(completion_vectors),
		TEST(too_long_a_region_is_not_touched),
		TEST(no_other_limit_is_advertised),
	};

	return RUN_TESTS(tests);
}
