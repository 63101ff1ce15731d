// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A moment that the soak meets only now and then: a receiver stops while it holds its CQ's lock. */
#include <signal.h>

#include "tests/support/harness.h"

#define MULTICAST_QPN 0xffffff
#define GROUP_LID 0xc000
#define LENGTH 8

/* At a second each, they would outlast any wait. */
#define DATAGRAMS 1000

static const union ibv_gid group = { .raw = { 0xff, 0x12, [15] = 1 } };

/* The poll faults as it hands over the completion of a staged message. */
static void stop_inside_poll(struct endpoint *ep, void *unused)
{
	struct ibv_wc *wc = stopping_page();

	assert_int_equal(ibv_poll_cq(ep->cq, 1, wc), 1);
	assert_int_equal(wc->wr_id, 1);
	assert_int_equal(wc->status, IBV_WC_SUCCESS);
}

static void join_group(struct endpoint *ep, void *unused)
{
	assert_ok(ibv_attach_mcast(ep->qp, &group, GROUP_LID));
}

static void datagrams_wait_for_it_only_once(void **state)
{
	struct pair p = connected_pair(.type = IBV_QPT_UD, .depth = DATAGRAMS + 1);
	struct span data = ep_span(p.self, 0, LENGTH), room = ep_span(p.peer, 0, GRH_SIZE + LENGTH);

	join_group(p.self, NULL);
	ep_call(p.peer, join_group, NULL, 0);
	post_recv(p.peer, room, 1);
	post_recv(p.peer, room, 2);
	perform(p.self, IBV_WR_SEND, data);
	peer_start(p.peer, stop_inside_poll, NULL, 0);
	peer_await_signal(p.peer, SIGSTOP);

	/*
	 * The first member has no receive, so the driver takes over. It needs the lock to place
	 * what is staged.
	 */
	ep_address(p.self, (struct ibv_qp_attr){ .ah_attr = { .grh.dgid = group,
							      .dlid = GROUP_LID,
							      .is_global = 1,
							      .port_num = PORT },
						 .dest_qp_num = MULTICAST_QPN });
	for (int i = 0; i < DATAGRAMS; i++)
		post(p.self, IBV_WR_SEND, data, .unsignaled = true);
	perform(p.self, IBV_WR_SEND, data);

	peer_continue(p.peer);
	peer_join(p.peer, NULL, 0);
	expect_no_completion(p.peer);
	perform(p.self, IBV_WR_SEND, data);
	expect_success(p.peer, 2);
	/* A QP in a group cannot be destroyed. */
	peer_kill(p.peer);
	assert_ok(ibv_detach_mcast(p.self->qp, &group, GROUP_LID));
}

int main(void)
{
	const struct CMUnitTest tests[] = { TEST(datagrams_wait_for_it_only_once) };

	return RUN_TESTS(tests);
}
