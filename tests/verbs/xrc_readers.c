// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* An XRC sender on the direct path, which works in another process than its target QP's. */
#include <sys/mman.h>

#include "tests/support/random.h"
#include "tests/verbs/holds.h"

#define MEMBER .type = IBV_QPT_XRC_RECV, .srq_depth = 16, .xrc_file = domain_file

/* Peers inherit it. */
static int domain_file;

struct link {
	struct endpoint *sender, *target, *member;
};

/* This process has only an SRQ, so the target's owner has to shut the sender out of it. */
static struct link open_link(uint32_t size)
{
	struct link link;

	link.target = ep_spawn(MEMBER);
	link.sender = ep_spawn(.type = IBV_QPT_XRC_SEND, .size = size);
	link.member = ep_open(MEMBER, .size = size);
	ep_destroy_qp(link.member);
	ep_bring_up(link.target, link_attr(link.target, link.sender), IBV_QPS_RTR);
	ep_bring_up(link.sender, impatient_link_attr(link.sender, link.target), IBV_QPS_RTS);
	return link;
}

enum disturbance {
	RESIZES_CQ,
	READS_IT_BACK,
	DEREGISTERS,
	DESTROYS_TARGET
};

static void staged_message_is_delivered(void **state)
{
	struct link link = open_link(0);
	struct span message = ep_span(link.sender, 0, 16), room = ep_span(link.member, KIB, 16);
	const uint32_t srqn = link.member->info.srqn, seed = fresh_seed();

	for (int i = 0; i < 2; i++)
		expect_delivery(link.sender, link.member);
	fill(message, seed);
	post_recv(link.member, room, 1);
	perform(link.sender, IBV_WR_SEND, message, .srqn = srqn);
	if (TEST_PARAMETER(state) == RESIZES_CQ) {
		assert_ok(ibv_resize_cq(link.member->cq, 4096));
	} else if (TEST_PARAMETER(state) == DEREGISTERS) {
		ep_dereg_buffer(link.member);
	} else if (TEST_PARAMETER(state) == DESTROYS_TARGET) {
		ep_destroy_qp(link.target);
	} else {
		perform(link.sender, IBV_WR_RDMA_READ, subspan(message, 64, 16), room,
			.srqn = srqn);
		expect_pattern(subspan(message, 64, 16), seed);
	}
	expect_success(link.member, 1);
	expect_guarded(room, seed);
	if (TEST_PARAMETER(state) < DEREGISTERS)
		expect_delivery(link.sender, link.member);
}

enum revocation {
	TARGET_FAILS,
	TARGET_IS_RESET,
	TARGET_IS_DESTROYED,
	SRQ_IS_DESTROYED,
	SENDER_IS_KILLED
};

#define PARTS 16
#define PART (256 * KIB)

static void take_away(struct link link, enum revocation how)
{
	if (how == SENDER_IS_KILLED)
		peer_kill(link.sender);
	if (how == SRQ_IS_DESTROYED) {
		assert_ok(ibv_destroy_srq(link.member->srq));
		link.member->srq = NULL;
	} else if (how == TARGET_IS_DESTROYED) {
		ep_renew_qp(link.target);
	} else {
		ep_set_state(link.target, how == TARGET_FAILS ? IBV_QPS_ERR : IBV_QPS_RESET);
	}
}

static void post_parts(struct endpoint *ep)
{
	for (uint32_t i = 0; i < PARTS; i++)
		post_recv(ep, ep_span(ep, i * PART, PART), i);
}

/* The one that the sender held is not lost. */
static void use_up_parts(struct link link)
{
	struct endpoint *sender = ep_open(.type = IBV_QPT_XRC_SEND);
	uint32_t completed = 0;
	struct ibv_wc wc;

	ep_reconnect(sender, link.target);
	for (int i = 0; i < PARTS; i++) {
		if (!poll_once(link.member, &wc)) {
			perform(sender, IBV_WR_SEND, .srqn = link.member->info.srqn);
			wc = wait_completion(link.member);
		}
		assert_int_equal(wc.status, IBV_WC_SUCCESS);
		completed |= 1U << wc.wr_id;
	}
	assert_int_equal(completed, (1U << PARTS) - 1);
}

/* The messages are long, so that the sender is nearly always stopped in a copy. */
static void stopped_sender_is_shut_out(void **state)
{
	const enum revocation how = TEST_PARAMETER(state);
	struct link link = open_link(PARTS * PART);
	struct span all = ep_span(link.member, 0, PARTS * PART);
	struct series series = { .first = { IBV_WR_SEND, ep_span(link.sender, 0, PART),
					    .srqn = link.member->info.srqn },
				 .count = PARTS,
				 .hold = BY_SIGSTOP };
	const uint32_t seed = fresh_seed();

	seed_choices(number_from("TEST_SEED", 1) + how);
	for (int round = 0; round < 2; round++) {
		post_parts(link.member);
		rehearse_series(link.sender, &series);
		for (int i = 0; i < PARTS; i++)
			expect_success(link.member, i);
	}
	post_parts(link.member);
	series.extent /= 2;
	hold_in_series(link.sender, &series);

	take_away(link, how);
	fill(all, seed);
	if (how != SENDER_IS_KILLED)
		finish_series(link.sender, &series);
	expect_pattern(all, seed);
	if (how != SRQ_IS_DESTROYED)
		use_up_parts(link);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST_WITH(staged_message_is_delivered, RESIZES_CQ),
		TEST_WITH(staged_message_is_delivered, READS_IT_BACK),
		TEST_WITH(staged_message_is_delivered, DEREGISTERS),
		TEST_WITH(staged_message_is_delivered, DESTROYS_TARGET),
		TEST_WITH(stopped_sender_is_shut_out, TARGET_FAILS),
		TEST_WITH(stopped_sender_is_shut_out, TARGET_IS_RESET),
		TEST_WITH(stopped_sender_is_shut_out, TARGET_IS_DESTROYED),
		TEST_WITH(stopped_sender_is_shut_out, SRQ_IS_DESTROYED),
		TEST_WITH(stopped_sender_is_shut_out, SENDER_IS_KILLED),
	};

	domain_file = memfd_create("domain", MFD_CLOEXEC);
	assert_true(domain_file >= 0);
	return RUN_TESTS(tests);
}
