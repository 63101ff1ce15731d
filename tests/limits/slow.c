// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The limits that take long, or much memory, to reach. An endpoint has one object of most kinds. */
#include <sys/mman.h>
#include <unistd.h>

#include "tests/limits/fixture.h"

static void protection_domains(void **state)
{
	struct endpoint *self = ep_open();

	expect_room_for(self, &pds, limits_of(self).max_pd - 1);
}

static void completion_queues(void **state)
{
	struct endpoint *self = ep_open();

	expect_room_for(self, &cqs, limits_of(self).max_cq - 1);
}

static void shared_receive_queues(void **state)
{
	struct endpoint *self = ep_open();

	expect_room_for(self, &srqs, limits_of(self).max_srq);
}

static void memory_regions(void **state)
{
	struct endpoint *self = ep_open();

	expect_room_for(self, &regions, limits_of(self).max_mr - 1);
}

/* Pages of their own, of which only so many can be mapped. */
static void *register_page(struct endpoint *ep, uint32_t number)
{
	static uint8_t *pages;
	const size_t page = getpagesize();

	if (!pages)
		pages = mmap(NULL, (limits_of(ep).max_mr + 1) * page, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	return ibv_reg_mr(ep->pd, pages + number * page, page, FULL_ACCESS);
}

static void separate_memory_regions(void **state)
{
	struct endpoint *self = ep_open();

	expect_room_for(self, &(struct kind){ register_page, regions.destroy },
			limits_of(self).max_mr - 1);
}

static void memory_windows(void **state)
{
	struct endpoint *self = ep_open();

	ep_dereg_buffer(self);
	expect_room_for(self, &windows, limits_of(self).max_mw);
}

/* Each has all the READ resources that it can have, and uses one. */
static void *add_working_qp(struct endpoint *ep, uint32_t number)
{
	struct endpoint borrower = *ep;

	borrower.qp = qps.create(ep, number);
	if (!borrower.qp)
		return NULL;
	borrower.info.qpn = borrower.qp->qp_num;
	ep_connect(&borrower, &borrower);
	perform(&borrower, IBV_WR_RDMA_READ, ep_span(ep, 0, 8), ep_span(ep, 8, 8));
	return borrower.qp;
}

static void queue_pairs(void **state)
{
	struct endpoint *self = ep_open();
	const struct ibv_device_attr max = limits_of(self);

	assert_int_equal(max.max_res_rd_atom,
			 max.max_qp * link_attr(self, self).max_dest_rd_atomic);
	ep_destroy_qp(self);
	expect_room_for(self, &(struct kind){ add_working_qp, qps.destroy }, max.max_qp);
}

static void multicast_attachments(void **state)
{
	struct endpoint *self = ep_open(.type = IBV_QPT_UD);
	const struct ibv_device_attr max = limits_of(self);
	struct ibv_context *context = open_device();
	struct endpoint owner = { .pd = created(ibv_alloc_pd(context)),
				  .cq = created(ibv_create_cq(context, 1, NULL, NULL, 0)) };
	struct ibv_qp **members = created(calloc(max.max_mcast_qp_attach, sizeof(void *)));
	const int groups = max.max_total_mcast_qp_attach / max.max_mcast_qp_attach;
	union ibv_gid gid;

	assert_int_equal(groups * max.max_mcast_qp_attach, max.max_total_mcast_qp_attach);
	for (int i = 0; i < max.max_mcast_qp_attach; i++)
		members[i] = created(create_small_qp(&owner, IBV_QPT_UD));
	for (int group = 0; group < groups; group++) {
		gid = group_gid(group);
		for (int i = 0; i < max.max_mcast_qp_attach; i++)
			assert_ok(ibv_attach_mcast(members[i], &gid, GROUP_LID));
	}
	for (int group = 0; group <= groups; group++) {
		gid = group_gid(group);
		assert_int_equal(ibv_attach_mcast(self->qp, &gid, GROUP_LID), ENOMEM);
	}
	free(members);
	assert_ok(ibv_close_device(context));
	assert_ok(ibv_attach_mcast(self->qp, &gid, GROUP_LID));
	assert_ok(ibv_detach_mcast(self->qp, &gid, GROUP_LID));
}

static void longest_one_sided_messages(void **state)
{
	const uint32_t longest = longest_message(ep_open());
	struct endpoint *peer = ep_open(.size = longest + 1), *self = ep_open(.size = longest + 1);
	const enum ibv_wr_opcode opcodes[] = { IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ };

	for (EACH(opcode, opcodes)) {
		ep_reconnect(self, peer);
		transfer(self, *opcode, ep_span(self, 0, longest), ep_span(peer, 0, longest));
		perform_expecting(self, IBV_WC_LOC_LEN_ERR, *opcode, ep_span(self, 0, longest + 1),
				  ep_span(peer, 0, longest + 1));
	}
}

/* Pages that are only read take no memory, beyond their page tables. */
static void longest_region(void **state)
{
	struct endpoint *peer = ep_open(), *self = ep_open();
	const uint64_t longest = limits_of(self).max_mr_size;
	uint8_t *area = mmap(NULL, longest, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct ibv_mr *mr;

	assert_ptr_not_equal(area, MAP_FAILED);
	mr = created(ibv_reg_mr(peer->pd, area, longest, IBV_ACCESS_REMOTE_READ));
	ep_connect(self, peer);
	perform(self, IBV_WR_RDMA_READ, ep_span(self, 0, 8), mr_span(mr, longest - 8, 8));
	assert_int_equal(load_word(ep_span(self, 0, 8)), 0);
	assert_ok(ibv_dereg_mr(mr));
	assert_ok(munmap(area, longest));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(protection_domains),
		TEST(completion_queues),
		TEST(shared_receive_queues),
		TEST(memory_regions),
		TEST(separate_memory_regions),
		TEST(memory_windows),
		TEST(queue_pairs),
		TEST(multicast_attachments),
		TEST(longest_one_sided_messages),
		TEST(longest_region),
	};

	return RUN_TESTS(tests);
}
