// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Receive rings, with one thread taking the steps of every owner in a chosen order. */
#include "tests/support/check.h"
#include "tests/unit/random.h"
#include "transport/queue/rq_poster.h"

#define CAPACITY 4
#define MAX_SGE 2
#define READER 3

static struct shca_rq_poster rq;
static const struct shca_rq_ring *const ring = &rq.ring;

static void create_ring(enum shca_rq_kind kind)
{
	const struct shca_rq_layout layout = {
		.size = kind == SHCA_RQ_CONNECTED ? CAPACITY : 2 * CAPACITY,
		.stride = sizeof(struct shca_recv_wqe) + MAX_SGE * sizeof(struct shca_sge),
		.max_sge = MAX_SGE,
		.kind = kind,
	};
	void *memory = created(calloc(1, shca_rq_bytes(&layout)));

	assert_ok(shca_rq_poster_init(&rq, &layout, memory, CAPACITY));
}

static int destroy_ring(void **state)
{
	free(ring->header);
	shca_rq_poster_uninit(&rq);
	return 0;
}

/* Leaves a new ring as it would be after "count" receives had completed in order. */
static void age_ring(u32 count)
{
	for (u32 position = count - ring->mask - 1; position != count; position++) {
		shca_rq_entry(ring, position)->reached = position + 1;
		shca_rq_entry(ring, position)->holder = shca_rq_holder(position, READER);
	}
	rq.position = rq.posted = rq.retired = count;
	ring->header->head = ring->header->posted = count;
}

static int try_post(u64 label)
{
	const struct shca_sge sge = { .addr = label, .length = 1 };

	return shca_rq_post(&rq, label, &sge, 1);
}

static void post_labels(u64 first, u64 last)
{
	for (u64 label = first; label <= last; label++)
		assert_ok(try_post(label));
}

static void expect_answer(enum shca_rq_taker taker, enum shca_rq_answer answer)
{
	struct shca_receive receive;

	assert_int_equal(shca_rq_peek(ring, NULL, taker, &receive), answer);
}

static bool hold(u32 owner, u32 position)
{
	return shca_rq_hold(ring, (struct shca_producer){ .owner = owner }, position);
}

static void give_back(u32 owner, u32 position)
{
	shca_rq_give_back(ring, (struct shca_producer){ .owner = owner }, position);
}

/* Returns the position of the next receive, which must be the one with the label. */
static u32 take(enum shca_rq_taker taker, u64 label)
{
	struct shca_receive receive = {};

	assert_int_equal(shca_rq_peek(ring, NULL, taker, &receive), SHCA_RQ_FOUND);
	assert_int_equal(receive.count, 1);
	assert_int_equal(receive.sge[0].addr, label);
	assert_true(
		hold(taker == SHCA_TAKER_READER ? READER : SHCA_OWNER_DRIVER, receive.position));
	return receive.position;
}

static void complete(u32 position, u64 label)
{
	shca_rq_finish(ring, NULL, position);
	assert_int_equal(shca_rq_note(&rq, position)->wr_id, label);
	shca_rq_retire(&rq, position);
}

static void deliver(enum shca_rq_taker taker, u64 label)
{
	complete(take(taker, label), label);
}

static void each_kind_stays_in_order_as_positions_wrap(void **state)
{
	for (u32 kind = SHCA_RQ_CONNECTED; kind <= SHCA_RQ_SHARED; kind++) {
		create_ring(kind);
		age_ring(UINT32_MAX - 20);
		expect_answer(SHCA_TAKER_READER, SHCA_RQ_EMPTY);
		post_labels(0, CAPACITY - 1);
		for (u64 label = 0; label < 40; label++) {
			assert_int_equal(try_post(0), -ENOMEM);
			deliver(SHCA_TAKER_READER, label);
			assert_ok(try_post(label + CAPACITY));
		}
		destroy_ring(state);
	}
}

static void empty_spans_are_left_out(void **state)
{
	const struct shca_sge sge[MAX_SGE + 1] = { { 10, 0, 11 }, { 20, 1, 21 } };

	create_ring(SHCA_RQ_CONNECTED);
	assert_int_equal(shca_rq_post(&rq, 1, sge, MAX_SGE + 1), -EINVAL);
	assert_ok(shca_rq_post(&rq, 1, sge, MAX_SGE));
	assert_int_equal(shca_rq_note(&rq, take(SHCA_TAKER_READER, 20))->lkey, 21);
}

static void a_held_entry_is_skipped_for_many_laps(void **state)
{
	u32 held;

	create_ring(SHCA_RQ_SHARED);
	post_labels(0, 0);
	held = take(SHCA_TAKER_READER, 0);
	for (u64 label = 1; label < 40; label++) {
		post_labels(label, label);
		deliver(SHCA_TAKER_READER, label);
		expect_answer(SHCA_TAKER_READER, SHCA_RQ_EMPTY);
	}

	post_labels(40, 40);
	give_back(READER, held);
	expect_answer(SHCA_TAKER_READER, SHCA_RQ_NEEDS_DRIVER);
	deliver(SHCA_TAKER_DRIVER, 0);
	deliver(SHCA_TAKER_READER, 40);
}

static void a_slow_taker_cannot_hold_a_later_lap(void **state)
{
	create_ring(SHCA_RQ_SHARED);
	for (u64 label = 0; label <= ring->mask; label++) {
		post_labels(label, label);
		deliver(SHCA_TAKER_READER, label);
	}
	post_labels(100, 100);
	assert_false(hold(READER, 0));
	deliver(SHCA_TAKER_READER, 100);
}

static void only_the_holder_gives_back(void **state)
{
	create_ring(SHCA_RQ_SHARED);
	post_labels(0, 1);
	give_back(READER + 1, take(SHCA_TAKER_READER, 0));
	deliver(SHCA_TAKER_DRIVER, 1);
	expect_answer(SHCA_TAKER_READER, SHCA_RQ_EMPTY);
}

static void only_an_impatient_driver_passes_a_datagram_entry(void **state)
{
	u32 held;

	create_ring(SHCA_RQ_DATAGRAM);
	post_labels(0, 2);
	held = take(SHCA_TAKER_READER, 0);
	expect_answer(SHCA_TAKER_READER, SHCA_RQ_BLOCKED);
	expect_answer(SHCA_TAKER_DRIVER, SHCA_RQ_BLOCKED);
	deliver(SHCA_TAKER_IMPATIENT_DRIVER, 1);
	complete(held, 0);
	deliver(SHCA_TAKER_READER, 2);
}

static void a_repair_does_not_disorder_a_datagram_queue(void **state)
{
	u32 held;

	create_ring(SHCA_RQ_DATAGRAM);
	post_labels(0, 2);
	held = take(SHCA_TAKER_READER, 0);
	give_back(READER + 1, held); /* for a dead reader that lost the race */
	expect_answer(SHCA_TAKER_DRIVER, SHCA_RQ_BLOCKED);
	complete(held, 0);
	deliver(SHCA_TAKER_READER, 1);
}

static void readers_leave_the_limit_to_the_driver(void **state)
{
	create_ring(SHCA_RQ_SHARED);
	age_ring(UINT16_MAX - 2);
	post_labels(0, 3);
	ring->header->limit = 2;
	deliver(SHCA_TAKER_READER, 0);
	deliver(SHCA_TAKER_READER, 1);
	expect_answer(SHCA_TAKER_READER, SHCA_RQ_NEEDS_DRIVER);
	deliver(SHCA_TAKER_DRIVER, 2);
}

/* The reference for a shared queue: its outstanding receives, in no order. */
struct receive {
	enum {
		UNUSED,
		POSTED,
		HELD
	} state;
	u32 position;
	u64 label;
};

static void take_oldest(struct receive *receives, struct receive *any_posted)
{
	struct receive *oldest = any_posted;

	for (struct receive *receive = receives; receive < receives + CAPACITY; receive++)
		if (receive->state == POSTED && receive->label < oldest->label)
			oldest = receive;
	oldest->position = take(SHCA_TAKER_DRIVER, oldest->label);
	oldest->state = HELD;
}

static void random_steps_take_the_oldest_receive(void **state)
{
	struct receive receives[CAPACITY] = {};

	create_ring(SHCA_RQ_SHARED);
	for (u64 step = 0; step < 200000; step++) {
		/* The first receives are the least often chosen, so they are lapped. */
		u32 index = max_t(u32, random_below(CAPACITY), random_below(CAPACITY));
		struct receive *receive = &receives[index];

		if (step % 200 == 0) {
			shca_rq_poster_reset(&rq);
			memset(receives, 0, sizeof(receives));
			ring->header->returned = 0;
			age_ring(-random_below(50));
		}

		if (receive->state == UNUSED) {
			post_labels(step, step);
			*receive = (struct receive){ .state = POSTED, .label = step };
		} else if (receive->state == POSTED) {
			take_oldest(receives, receive);
		} else if (random_below(3)) {
			complete(receive->position, receive->label);
			receive->state = UNUSED;
		} else {
			give_back(SHCA_OWNER_DRIVER, receive->position);
			receive->state = POSTED;
		}
	}
}

#define ring_test(name) cmocka_unit_test_teardown(name, destroy_ring)

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_kind_stays_in_order_as_positions_wrap),
		ring_test(empty_spans_are_left_out),
		ring_test(a_held_entry_is_skipped_for_many_laps),
		ring_test(a_slow_taker_cannot_hold_a_later_lap),
		ring_test(only_the_holder_gives_back),
		ring_test(only_an_impatient_driver_passes_a_datagram_entry),
		ring_test(a_repair_does_not_disorder_a_datagram_queue),
		ring_test(readers_leave_the_limit_to_the_driver),
		ring_test(random_steps_take_the_oldest_receive),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
