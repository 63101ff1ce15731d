// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Queues shared by several sending processes, or by several threads. */
#include <endian.h>
#include <pthread.h>
#include <stdatomic.h>

#include "tests/verbs/hub.h"

#define SENDERS 3
#define THREADS 3
#define MESSAGES_PER_THREAD 3000
#define MESSAGES (THREADS * MESSAGES_PER_THREAD)

static void each_message_arrives_once_and_in_order(void **state)
{
	struct hub hub;

	hub_open(&hub, IBV_QPT_RC, SENDERS, TEST_PARAMETER(state), 5 * KIB);
	for (int i = 0; i < SENDERS; i++)
		hub_start(&hub, &hub.lanes[i], scaled(5000));
	for (int i = 0; i < SENDERS; i++)
		hub_finish(&hub, &hub.lanes[i]);
	expect_no_completion(hub.lanes[0].receiver);
}

static void senders_compete_for_a_scarce_srq(void **state)
{
	struct hub hub;

	hub_open(&hub, IBV_QPT_RC, SENDERS, 2, KIB);
	for (int i = 0; i < SENDERS; i++)
		hub_start(&hub, &hub.lanes[i], scaled(300));
	for (int i = 0; i < SENDERS; i++)
		hub_finish(&hub, &hub.lanes[i]);
}

static void datagrams_complete_in_posting_order(void **state)
{
	/* Datagrams do not wait for receives, so a burst must fit the queue. */
	const uint32_t burst = RECEIVES_PER_QP / SENDERS;
	uint32_t taken = 0;
	struct hub hub;

	hub_open(&hub, IBV_QPT_UD, SENDERS, NO_SRQ, MTU + GRH_SIZE);
	for (int round = 0; round < scaled(100); round++) {
		for (int i = 0; i < SENDERS; i++)
			hub_start(&hub, &hub.lanes[i], burst);
		for (uint32_t i = 0; i < SENDERS * burst; i++)
			assert_int_equal(hub_take(&hub), taken++ % hub.slot_count);
		for (int i = 0; i < SENDERS; i++)
			hub_finish(&hub, &hub.lanes[i]);
	}
}

/* How often each number was seen as a send's id, a receive's id and a message's immediate data. */
struct crowd {
	struct endpoint *ep;
	atomic_int next_number;
	atomic_int completions;
	atomic_char sent[MESSAGES], received[MESSAGES], carried[MESSAGES];
};

static void count_once(atomic_char *seen, uint64_t number)
{
	assert_in_range(number, 0, MESSAGES - 1);
	assert_int_equal(seen[number]++, 0);
}

/* Returns true when every completion has been seen by some thread. */
static bool reap(struct crowd *crowd)
{
	struct ibv_wc wc[4];
	int count = ibv_poll_cq(crowd->ep->cq, COUNT_OF(wc), wc);

	assert_in_range(count, 0, COUNT_OF(wc));
	for (int i = 0; i < count; i++) {
		assert_int_equal(wc[i].status, IBV_WC_SUCCESS);
		count_once(wc[i].opcode == IBV_WC_RECV ? crowd->received : crowd->sent,
			   wc[i].wr_id);
		if (wc[i].opcode == IBV_WC_RECV)
			count_once(crowd->carried, be32toh(wc[i].imm_data));
	}
	return atomic_fetch_add(&crowd->completions, count) + count ==
	       2 * THREADS * scaled(MESSAGES_PER_THREAD);
}

static bool was_accepted(struct crowd *crowd, int error)
{
	if (error)
		assert_int_equal(error, ENOMEM);
	reap(crowd);
	return !error;
}

static void *post_and_poll(void *arg)
{
	struct crowd *crowd = arg;
	struct endpoint *ep = crowd->ep;

	for (int i = 0; i < scaled(MESSAGES_PER_THREAD); i++) {
		const int number = crowd->next_number++;

		wait_until(was_accepted(crowd, try_post_recv(ep, ep_span(ep, 0, 64), number)));
		wait_until(
			was_accepted(crowd, try_post(ep, IBV_WR_SEND_WITH_IMM, ep_span(ep, KIB, 64),
						     .id = number, .imm = number)));
	}
	wait_until(reap(crowd));
	return NULL;
}

static void run_crowd(struct endpoint *ep, void *unused)
{
	struct crowd crowd = { .ep = ep };
	pthread_t threads[THREADS];

	for (EACH(thread, threads))
		assert_ok(pthread_create(thread, NULL, post_and_poll, &crowd));
	for (EACH(thread, threads))
		assert_ok(pthread_join(*thread, NULL));
	expect_no_completion(ep);
}

/* Both sides are peers, because only there may any thread fail an assertion. */
static void threads_share_a_qp_and_a_cq(void **state)
{
	struct endpoint *sides[2];

	for (EACH(side, sides))
		*side = ep_spawn(.srq_depth = TEST_PARAMETER(state));
	ep_connect(sides[0], sides[1]);
	for (EACH(side, sides))
		peer_start(*side, run_crowd, NULL, 0);
	for (EACH(side, sides))
		peer_join(*side, NULL, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST_WITH_AND_WITHOUT_SRQ(each_message_arrives_once_and_in_order),
		TEST(senders_compete_for_a_scarce_srq),
		TEST(datagrams_complete_in_posting_order),
		TEST_WITH_AND_WITHOUT_SRQ(threads_share_a_qp_and_a_cq),
	};

	return RUN_TESTS(tests);
}
