// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A process that is stopped or killed, at any instruction, holds up nobody else. */
#include <signal.h>
#include <time.h>

#include "tests/verbs/hub.h"

#define STEADY_LANES 2
#define VICTIMS 10
#define STOPS scaled(20)
#define BURST 32
#define SLOT_SIZE KIB

static unsigned short random_state[3] = { 0x5eed, 0x0123, 0x4567 };

static void stopped_target_needs_to_do_nothing(void **state)
{
	static const uint32_t lengths[] = { 8, 1000, 100 * KIB };
	struct pair p = connected_pair(.size = 512 * KIB, .srq_depth = TEST_PARAMETER(state));
	struct span word = ep_span(p.peer, 0, 8), old = ep_span(p.self, 0, 8);

	store_word(word, 41);
	for (uint32_t i = 0; i < COUNT_OF(lengths); i++)
		post_recv(p.peer, ep_span(p.peer, (i + 1) * 128 * KIB, lengths[i]), i);
	peer_stop(p.peer);

	perform(p.self, IBV_WR_ATOMIC_FETCH_AND_ADD, old, word, .compare_add = 1);
	assert_int_equal(load_word(old), 41);
	for (EACH(length, lengths)) {
		struct span out = ep_span(p.self, KIB, *length),
			    far = ep_span(p.peer, KIB, *length);
		struct span back = ep_span(p.self, 256 * KIB, *length);

		fill(out, *length);
		perform(p.self, IBV_WR_SEND, out);
		perform(p.self, IBV_WR_RDMA_WRITE, out, far);
		perform(p.self, IBV_WR_RDMA_READ, back, far);
		expect_pattern(back, *length);
	}

	peer_continue(p.peer);
	assert_int_equal(load_word(word), 42);
	for (uint32_t i = 0; i < COUNT_OF(lengths); i++) {
		expect_success(p.peer, i);
		expect_guarded(ep_span(p.peer, (i + 1) * 128 * KIB, lengths[i]), lengths[i]);
	}
}

struct fuse {
	struct batch rehearsal;
	struct batch batch;
	double fraction;
	int signal;
};

/*
 * A signal from outside mostly finds a sender waiting. Its own timer, set to a fraction of the
 * time that a rehearsal took, strikes in mid-batch on a machine of any speed.
 */
static void send_with_fuse(struct endpoint *ep, void *arg)
{
	struct fuse *fuse = arg;
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = fuse->signal };
	struct itimerspec delay = { 0 };
	uint64_t start, ns;
	timer_t timer;

	assert_ok(timer_create(CLOCK_MONOTONIC, &event, &timer));
	start = now_ns();
	send_batch(ep, &fuse->rehearsal);
	ns = 1 + (uint64_t)((double)(now_ns() - start) * fuse->fraction);
	delay.it_value.tv_sec = ns / (1000 * NS_PER_MS);
	delay.it_value.tv_nsec = ns % (1000 * NS_PER_MS);
	assert_ok(timer_settime(timer, 0, &delay, NULL));
	send_batch(ep, &fuse->batch);
	wait_until(has_fired(timer));
	assert_ok(timer_delete(timer));
}

static void start_steady_lanes(struct hub *hub, uint32_t count)
{
	for (int i = 0; i < STEADY_LANES; i++)
		hub_start(hub, &hub->lanes[i], count);
}

static void finish_steady_lanes(struct hub *hub)
{
	for (int i = 0; i < STEADY_LANES; i++)
		hub_finish(hub, &hub->lanes[i]);
}

/* Afterwards the others send enough to lap the CQ and the SRQ, past whatever the victim holds. */
static void strike(struct hub *hub, struct lane *victim, int signal)
{
	struct fuse fuse = { .fraction = erand48(random_state), .signal = signal };

	/* The first messages are slow, and would spoil the rehearsal. */
	hub_start(hub, victim, BURST);
	hub_finish(hub, victim);

	fuse.rehearsal = hub_order(hub, victim, BURST);
	fuse.batch = hub_order(hub, victim, 2 * BURST);
	peer_start(victim->sender, send_with_fuse, &fuse, sizeof(fuse));
	start_steady_lanes(hub, BURST);
	peer_await_signal(victim->sender, signal);
	finish_steady_lanes(hub);

	start_steady_lanes(hub, victim->receiver->cq->cqe / STEADY_LANES + BURST);
	finish_steady_lanes(hub);
}

static void stopped_sender_holds_up_nobody(void **state)
{
	struct hub hub;
	struct lane *victim = &hub.lanes[STEADY_LANES];

	hub_open(&hub, IBV_QPT_RC, STEADY_LANES + 1, TEST_PARAMETER(state), SLOT_SIZE);
	for (int i = 0; i < STOPS; i++) {
		strike(&hub, victim, SIGSTOP);
		peer_continue(victim->sender);
		hub_finish(&hub, victim);
	}
	expect_no_completion(victim->receiver);
}

static bool any_posted(const struct hub *hub, uint32_t first, uint32_t step)
{
	for (uint32_t slot = first; slot < hub->slot_count; slot += step)
		if (hub->posted[slot])
			return true;
	return false;
}

/* Every receive of a dead sender's QP comes back, with a message or flushed. */
static void retire(struct hub *hub, struct lane *lane)
{
	ep_set_state(lane->receiver, IBV_QPS_ERR);
	lane->retired = true;
	if (lane->receiver->srq)
		expect_event(lane->receiver, IBV_EVENT_QP_LAST_WQE_REACHED);
	else
		while (any_posted(hub, lane - hub->lanes, hub->lane_count))
			hub_take(hub);
}

static void expect_srq_to_be_whole(struct hub *hub)
{
	/* This brings in whatever the retired QPs left on the CQ. */
	start_steady_lanes(hub, BURST);
	finish_steady_lanes(hub);

	hub->draining = true;
	start_steady_lanes(hub, hub->slot_count / STEADY_LANES);
	finish_steady_lanes(hub);
	assert_false(any_posted(hub, 0, 1));
}

static void killed_sender_holds_up_nobody(void **state)
{
	struct hub hub;

	hub_open(&hub, IBV_QPT_RC, STEADY_LANES + VICTIMS, TEST_PARAMETER(state), SLOT_SIZE);
	for (int i = STEADY_LANES; i < hub.lane_count; i++) {
		strike(&hub, &hub.lanes[i], SIGKILL);
		assert_in_range(hub.lanes[i].received, 2 * BURST, hub.lanes[i].ordered);
		retire(&hub, &hub.lanes[i]);
	}
	if (hub.lanes[0].receiver->srq)
		expect_srq_to_be_whole(&hub);
	expect_no_completion(hub.lanes[0].receiver);
}

static void write_forever(struct endpoint *ep, void *arg)
{
	const struct span *target = arg;

	fill(ep_span(ep, 0, target->length), 1);
	for (;;)
		perform(ep, IBV_WR_RDMA_WRITE, ep_span(ep, 0, target->length), *target);
}

static void killed_writer_does_not_block_revocation(void **state)
{
	struct endpoint *writers[VICTIMS], *self;

	for (EACH(writer, writers))
		*writer = ep_spawn(.size = 256 * KIB);
	for (EACH(writer, writers)) {
		struct span target;

		self = ep_open(.size = 256 * KIB);
		target = ep_span(self, 0, 256 * KIB);
		ep_connect(self, *writer);
		peer_start(*writer, write_forever, &target, sizeof(target));
		wait_until(*(volatile uint8_t *)self->buffer != BLANK_BYTE);
		peer_kill(*writer);
		ep_close(self);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST_WITH_AND_WITHOUT_SRQ(stopped_target_needs_to_do_nothing),
		TEST_WITH_AND_WITHOUT_SRQ(stopped_sender_holds_up_nobody),
		TEST_WITH_AND_WITHOUT_SRQ(killed_sender_holds_up_nobody),
		TEST(killed_writer_does_not_block_revocation),
	};

	return RUN_TESTS(tests);
}
