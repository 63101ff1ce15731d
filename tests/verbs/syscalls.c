// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* On mapped memory, a million operations make no more system calls than a thousand do. */
#include <sched.h>

#include "tests/verbs/tracer.h"

#define FEW 1000
#define MANY scaled(1000000)
#define WINDOW 4000

static void expect_flat_cost(struct endpoint *peer, struct workload workload)
{
	unsigned int few;

	/* The first run pays for mappings and pools, which would otherwise hide as many calls. */
	workload.count = FEW;
	count_calls(peer, workload);
	few = count_calls(peer, workload);
	workload.count = MANY;
	assert_in_range(count_calls(peer, workload), 0, few);
}

static void yield_step(struct endpoint *ep, const struct request *request)
{
	sched_yield();
}

static void tracer_sees_every_call(void **state)
{
	assert_int_equal(count_calls(ep_spawn(), (struct workload){ yield_step, .count = FEW }),
			 FEW);
}

static void one_sided_operations(void **state)
{
	struct pair p = connected_pair();
	struct request request = { TEST_PARAMETER(state), ep_span(p.peer, 0, 8),
				   ep_span(p.self, 0, 8), .compare_add = 1 };

	expect_flat_cost(p.peer, (struct workload){ perform_step, .request = request });
}

static void expect_flat_cost_between(struct endpoint *sender, struct endpoint *receiver)
{
	unsigned int few;

	ep_connect(sender, receiver);
	count_send_calls(sender, receiver, 64, WINDOW, WINDOW);
	few = count_send_calls(sender, receiver, 64, FEW, WINDOW);
	assert_in_range(count_send_calls(sender, receiver, 64, MANY, WINDOW), 0, few);
}

static void expect_flat_send_cost(struct ep_config config)
{
	expect_flat_cost_between(ep_spawn_config(config), ep_spawn_config(config));
}

static void sends(void **state)
{
	expect_flat_send_cost(
		(struct ep_config){ TEST_PARAMETER(state), .depth = WINDOW, .cqe = WINDOW });
}

static void sends_to_an_srq_with_an_unarmed_channel(void **state)
{
	expect_flat_send_cost(
		(struct ep_config){ .srq_depth = WINDOW, .cqe = WINDOW, .channel = true });
}

static void sends_to_an_xrc_srq(void **state)
{
	expect_flat_cost_between(ep_spawn(.type = IBV_QPT_XRC_SEND),
				 ep_spawn(.type = IBV_QPT_XRC_RECV, .srq_depth = WINDOW,
					  .cqe = WINDOW, .xrc_file = -1));
}

static void sends_to_a_group(void **state)
{
	const struct ep_config config = { .type = IBV_QPT_UD, .depth = 2 * FEW, .cqe = 2 * FEW };
	const struct ibv_ah_attr group = { .grh.dgid.raw = { 0xff, 0x12, [15] = 1 },
					   .dlid = 0xc000,
					   .is_global = 1,
					   .port_num = PORT };
	struct endpoint *sender = ep_spawn_config(config), *members[3];
	const struct workload workload = { perform_step,
					   { IBV_WR_SEND, .local = ep_span(sender, 0, 8) },
					   FEW };

	for (EACH(member, members)) {
		*member = ep_open_config(config);
		ep_connect(*member, *member);
		assert_ok(ibv_attach_mcast((*member)->qp, &group.grh.dgid, group.dlid));
		for (int i = 0; i < 2 * FEW; i++)
			post_recv(*member, ep_span(*member, 0, GRH_SIZE + 8), 1);
	}
	ep_connect(sender, sender);
	ep_address(sender, (struct ibv_qp_attr){ .ah_attr = group, .dest_qp_num = 0xffffff });
	count_calls(sender, workload);
	assert_int_equal(count_calls(sender, workload), 0);
	for (EACH(member, members)) {
		for (int i = 0; i < 2 * FEW; i++)
			expect_success(*member, 1);
		assert_ok(ibv_detach_mcast((*member)->qp, &group.grh.dgid, group.dlid));
	}
}

static void address_handle_step(struct endpoint *ep, const struct request *request)
{
	struct ibv_ah_attr address = {
		.dlid = ep->info.lid, .port_num = PORT, .is_global = 1, .grh.dgid = ep->info.gid
	};

	assert_ok(ibv_destroy_ah(created(ibv_create_ah(ep->pd, &address))));
}

static void address_handles(void **state)
{
	expect_flat_cost(ep_spawn(), (struct workload){ .step = address_handle_step });
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(tracer_sees_every_call),
		TEST_WITH(one_sided_operations, IBV_WR_RDMA_WRITE),
		TEST_WITH(one_sided_operations, IBV_WR_RDMA_READ),
		TEST_WITH(one_sided_operations, IBV_WR_ATOMIC_FETCH_AND_ADD),
		TEST_WITH(one_sided_operations, IBV_WR_ATOMIC_CMP_AND_SWP),
		TEST_EACH_TYPE(sends),
		TEST(sends_to_an_srq_with_an_unarmed_channel),
		TEST(sends_to_an_xrc_srq),
		TEST(sends_to_a_group),
		TEST(address_handles),
	};

	return RUN_TESTS(tests);
}
