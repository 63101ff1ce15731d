// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The completion ring, with one thread taking the steps of every owner in a chosen order. */
#include "tests/support/check.h"
#include "transport/queue/cq_consumer.h"

#define SIZE 64
#define CAPACITY (SIZE - SHCA_CQ_MAX_PARKED)
#define STAGE_BUFFERS 4
#define READER 3

static const struct shca_producer owner = { .owner = SHCA_OWNER_SELF };
static struct shca_reader record;
static const struct shca_producer reader = { READER, &record };

static struct shca_cq_ring ring;
static u32 events, watches;
static void (*during_event)(void);

void shca_env_wake(const struct shca_cq_ring *woken, u32 flags)
{
	void (*interruption)(void) = during_event;

	if (flags & SHCA_WAKE_WATCH) {
		watches++;
		return;
	}
	events++;
	during_event = NULL;
	if (interruption)
		interruption();
}

static int create_ring(void **state)
{
	const struct shca_cq_layout layout = {
		.size = SIZE,
		.capacity = CAPACITY,
		.stage_buffers = STAGE_BUFFERS,
		.has_channel = true,
	};

	shca_cq_ring_init(&ring, &layout, created(calloc(1, shca_cq_bytes(&layout))), NULL);
	record = (struct shca_reader){};
	events = watches = 0;
	return 0;
}

static int destroy_ring(void **state)
{
	free(ring.header);
	return 0;
}

static struct shca_cq_slot claim(struct shca_producer producer, bool staged)
{
	struct shca_cq_slot slot;

	require(shca_cq_claim(&ring, producer, staged, &slot), "the queue has no room");
	return slot;
}

static void assert_no_room(bool staged)
{
	struct shca_cq_slot slot;

	assert_false(shca_cq_claim(&ring, owner, staged, &slot));
}

static void publish(struct shca_cq_slot slot, u32 label)
{
	shca_cq_publish(&ring, NULL, slot, &(struct shca_cqe){ .imm = cpu_to_be32(label) });
}

static void produce(u32 label)
{
	publish(claim(owner, false), label);
}

static struct shca_cqe consume(void)
{
	struct shca_cq_slot slot;
	struct shca_cqe cqe;

	assert_true(shca_cq_may_have_entries(&ring));
	assert_true(shca_cq_peek(&ring, &slot));
	cqe = *slot.cqe;
	shca_cq_consume(&ring, slot);
	return cqe;
}

static void expect(u32 label)
{
	struct shca_cqe cqe = consume();

	assert_int_equal(cqe.flags, 0);
	assert_int_equal(cqe.imm, cpu_to_be32(label));
}

static void expect_nothing(void)
{
	struct shca_cq_slot slot;

	assert_false(shca_cq_peek(&ring, &slot));
}

static void pass_entries(u32 count)
{
	for (u32 i = 0; i < count; i++) {
		produce(i);
		expect(i);
	}
	expect_nothing();
}

/* Returns the slot of a producer that has stopped, and that the consumer has passed. */
static struct shca_cq_slot park(struct shca_producer producer, bool staged)
{
	struct shca_cq_slot slot = claim(producer, staged);

	pass_entries(1);
	return slot;
}

struct search {
	u32 labels_seen;
	bool consumed;
};

static void look_and_let_consume(void *argument, struct shca_cq_slot slot)
{
	struct search *search = argument;

	search->labels_seen |= 1U << be32_to_cpu(slot.cqe->imm);
	if (!search->consumed)
		expect(0);
	search->consumed = true;
}

static void a_search_misses_nothing_while_the_consumer_unparks(void **state)
{
	struct shca_cq_slot slots[3];
	struct search search = {};

	for (u32 i = 0; i < COUNT_OF(slots); i++)
		slots[i] = park(owner, false);
	for (u32 i = 0; i < COUNT_OF(slots); i++)
		publish(slots[i], i);
	shca_cq_search(&ring, look_and_let_consume, &search);
	assert_int_equal(search.labels_seen | 1, 7);
}

static void pass_full_queue(void)
{
	for (u32 i = 0; i < CAPACITY; i++)
		produce(i);
	for (u32 i = 0; i < CAPACITY; i++)
		expect(i);
	expect_nothing();
}

static bool repair(void)
{
	return shca_cq_repair(&ring, READER, record.phase, record.cq_position);
}

static void overruns_at_exactly_the_capacity(void **state)
{
	for (u32 i = 0; i < CAPACITY; i++)
		produce(i);
	for (u32 i = 0; i < 3 * SIZE; i++) {
		assert_no_room(false);
		expect(i);
		produce(CAPACITY + i);
	}
}

static void sequence_numbers_wrap(void **state)
{
	const u64 start = (1ULL << 32) - SIZE - 2;
	struct shca_cq_slot slot;

	ring.header->head = ring.header->tail = start;
	pass_entries(SIZE + 1);
	slot = park(reader, false);
	assert_int_equal(slot.position, UINT32_MAX);
	pass_entries(2 * SIZE);
	publish(slot, 7);
	expect(7);
	pass_full_queue();
}

static void a_hole_filled_in_time_keeps_its_place(void **state)
{
	struct shca_cq_slot slot = claim(reader, false);

	expect_nothing();
	produce(2);
	publish(slot, 1);
	produce(3);
	for (u32 label = 1; label <= 3; label++)
		expect(label);
	assert_false(shca_cq_may_have_entries(&ring));
}

static void a_parked_slot_survives_many_laps(void **state)
{
	struct shca_cq_slot slot = park(reader, false);

	slot.cqe->byte_len = 1234;
	slot.cqe->imm = cpu_to_be32(1000);
	for (u32 round = 0; round < 8; round++)
		pass_full_queue();
	assert_int_equal(slot.cqe->imm, cpu_to_be32(1000));

	/* This leaves the tail hint laps behind. */
	shca_cq_publish(&ring, NULL, slot, slot.cqe);
	publish(claim(reader, false), 1001);
	assert_int_equal(consume().byte_len, 1234);
	expect(1001);
	pass_entries(2 * SIZE);
	assert_false(shca_cq_may_have_entries(&ring));
}

static void a_skipped_position_stays_skipped_after_unparking(void **state)
{
	struct shca_cq_slot slot = park(reader, false), before_skipped;

	pass_entries(SIZE - 3);
	before_skipped = claim(owner, false);
	produce(2);
	publish(slot, 0);
	/* This leaves the tail hint at the skipped position. */
	publish(before_skipped, 1);
	expect(0);
	produce(3);
	for (u32 label = 1; label <= 3; label++)
		expect(label);
	assert_false(shca_cq_may_have_entries(&ring));
}

static void the_consumer_waits_when_it_can_park_no_more(void **state)
{
	struct shca_cq_slot slots[SHCA_CQ_MAX_PARKED + 1];

	for (u32 i = 0; i < SHCA_CQ_MAX_PARKED; i++)
		slots[i] = park(reader, false);
	for (u32 round = 0; round < 4; round++)
		pass_full_queue();

	slots[SHCA_CQ_MAX_PARKED] = claim(reader, false);
	produce(100);
	expect_nothing();
	publish(slots[0], 0);
	expect(0);
	expect(100);

	for (u32 i = SHCA_CQ_MAX_PARKED; i; i--)
		publish(slots[i], i);
	for (u32 i = 1; i <= SHCA_CQ_MAX_PARKED; i++)
		expect(i);
	expect_nothing();
}

static void a_parked_entry_is_not_new_when_sequences_come_round(void **state)
{
	const u64 later = (1ULL << 32) - 1;

	pass_entries(SIZE);
	park(reader, false);
	/* As if all positions up to here had gone by. The parked slot still holds position 0. */
	ring.header->head = ring.header->tail = later;
	memset(ring.entries + 1, 0, (SIZE - 1) * sizeof(*ring.entries));
	pass_entries(2);
}

static void one_stop_after_another_costs_no_room(void **state)
{
	struct shca_cq_slot first = park(reader, false), second;

	pass_entries(20);
	produce(1);
	second = claim(reader, false);
	while (ring.header->tail <= first.position + SIZE)
		produce(1);
	publish(first, 0);
	expect(0);

	/* The first one's skipped position is still ahead when the second one's is skipped. */
	while (ring.header->head < first.position + SIZE - 1)
		expect(1);
	for (u32 outstanding = 3; outstanding < CAPACITY; outstanding++)
		produce(1);
	publish(second, 2);
	expect(2);
	produce(1);
}

static void staging_buffers_are_not_shared(void **state)
{
	for (u32 i = 0; i < STAGE_BUFFERS; i++)
		publish(claim(reader, true), i);
	assert_no_room(true);
	expect(0);
	assert_ptr_equal(shca_cq_stage_buffer(&ring, claim(reader, true).position),
			 shca_cq_stage_buffer(&ring, 0));
	assert_no_room(true);
	produce(5);
}

static void a_parked_position_keeps_its_staging_buffer(void **state)
{
	struct shca_cq_slot slot = park(reader, true);

	pass_entries(STAGE_BUFFERS - 2);
	for (u32 i = 0; i < 2 * SIZE; i++) {
		assert_no_room(true);
		pass_entries(1);
	}
	publish(slot, 1);
	assert_no_room(true);
	expect(1);
	publish(claim(reader, true), 2);
	expect(2);
}

static void repair_ignores_a_reader_that_claimed_nothing(void **state)
{
	struct shca_cq_slot slot;

	/* The record still names the position of an earlier completion. */
	publish(claim(reader, false), 1);
	record.phase = SHCA_READER_IDLE;
	assert_false(repair());
	record.phase = SHCA_READER_RECEIVING;
	assert_false(repair());
	expect(1);

	/* It died before its swap, at a slot that still has its claim of the lap before. */
	pass_entries(SIZE - 1);
	record = (struct shca_reader){ .phase = SHCA_READER_CLAIMING, .cq_position = SIZE };
	assert_false(repair());
	expect_nothing();

	slot = claim(owner, false);
	assert_false(repair());
	expect_nothing();
	publish(slot, 2);
	assert_false(repair());
	expect(2);
}

static void repair_voids_an_unpublished_slot(void **state)
{
	for (u32 phase = SHCA_READER_CLAIMING; phase <= SHCA_READER_COMPLETING; phase++) {
		for (u32 passed = 0; passed < 3 * SIZE; passed++) {
			claim(reader, false);
			record.phase = phase;
			pass_entries(passed);
			assert_false(repair());
			assert_int_equal(consume().flags, SHCA_CQE_VOID);
			expect_nothing();
			assert_int_equal(ring.header->parked_count, 0);
		}
	}
}

static void repair_announces_the_hole_behind_it(void **state)
{
	claim(owner, false);
	claim(reader, false);
	ring.header->claimed = 0; /* as if the reader had died before raising it */
	assert_false(repair());
	produce(1);
	assert_int_equal(consume().flags, SHCA_CQE_VOID);
	expect(1);
}

static void repair_recognises_a_published_entry(void **state)
{
	for (u32 parked = 0; parked <= 1; parked++) {
		publish(parked ? park(reader, false) : claim(reader, false), 1);
		assert_true(repair());
		expect(1);
		for (u32 i = 0; i < 2 * SIZE; i++) {
			assert_true(repair());
			pass_entries(1);
		}
	}
}

static void void_if_odd(void *count, struct shca_cq_slot slot)
{
	u32 label = (*(u32 *)count)++;

	assert_int_equal(slot.cqe->imm, cpu_to_be32(label));
	if (label % 2)
		slot.cqe->flags = SHCA_CQE_VOID;
}

static void compacting_frees_void_slots_up_to_a_hole(void **state)
{
	struct shca_cq_slot parked = park(reader, false), hole;
	u32 shown = 0;

	publish(parked, 0);
	for (u32 label = 1; label <= 4; label++)
		produce(label);
	hole = claim(reader, false);
	produce(5);
	shca_cq_for_each_entry(&ring, void_if_odd, &shown);
	assert_int_equal(shown, 6);

	shca_cq_compact(&ring);
	publish(hole, 6);
	for (u32 label = 0; label <= 6; label += 2)
		expect(label);
	assert_int_equal(consume().flags, SHCA_CQE_VOID);
	pass_full_queue();
}

static void an_arming_fires_once(void **state)
{
	shca_cq_notify(&ring, NULL, true);
	shca_cq_arm(&ring, true);
	shca_cq_notify(&ring, NULL, false);
	assert_int_equal(events, 0);
	shca_cq_notify(&ring, NULL, true);
	shca_cq_notify(&ring, NULL, true);
	assert_int_equal(events, 1);

	/* Asking for solicited completions does not narrow an arming for all. */
	shca_cq_arm(&ring, false);
	shca_cq_arm(&ring, true);
	shca_cq_notify(&ring, NULL, false);
	assert_int_equal(events, 2);
	assert_int_equal(watches, 0);
}

static void notify_twice(void)
{
	shca_cq_notify(&ring, NULL, false);
	shca_cq_notify(&ring, NULL, false);
}

static void a_firing_is_watched_once(void **state)
{
	shca_cq_arm(&ring, false);
	during_event = notify_twice;
	shca_cq_notify(&ring, NULL, false);
	assert_int_equal(events, 1);
	assert_int_equal(watches, 1);
	assert_int_equal(ring.header->armed & SHCA_CQ_ARMING_MASK, SHCA_CQ_IDLE);
}

static void arm(void)
{
	shca_cq_arm(&ring, false);
}

static void an_arming_during_a_firing_survives(void **state)
{
	arm();
	during_event = arm;
	notify_twice();
	assert_int_equal(events, 2);
}

#define ring_test(name) cmocka_unit_test_setup_teardown(name, create_ring, destroy_ring)

int main(void)
{
	const struct CMUnitTest tests[] = {
		ring_test(overruns_at_exactly_the_capacity),
		ring_test(sequence_numbers_wrap),
		ring_test(a_hole_filled_in_time_keeps_its_place),
		ring_test(a_parked_slot_survives_many_laps),
		ring_test(a_skipped_position_stays_skipped_after_unparking),
		ring_test(the_consumer_waits_when_it_can_park_no_more),
		ring_test(a_parked_entry_is_not_new_when_sequences_come_round),
		ring_test(one_stop_after_another_costs_no_room),
		ring_test(staging_buffers_are_not_shared),
		ring_test(a_parked_position_keeps_its_staging_buffer),
		ring_test(a_search_misses_nothing_while_the_consumer_unparks),
		ring_test(repair_ignores_a_reader_that_claimed_nothing),
		ring_test(repair_voids_an_unpublished_slot),
		ring_test(repair_announces_the_hole_behind_it),
		ring_test(repair_recognises_a_published_entry),
		ring_test(compacting_frees_void_slots_up_to_a_hole),
		ring_test(an_arming_fires_once),
		ring_test(a_firing_is_watched_once),
		ring_test(an_arming_during_a_firing_survives),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
