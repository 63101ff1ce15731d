// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Marks, notifications, delays, logs and keys. */
#include "drivers/common/fabric/transit.h"
#include "tests/qos/fixture.h"

enum {
	INFO = 0x11,
	KEY_INFO,
	LOG,
	SWITCH_SETTING,
	PORT_SETTING,
	CA_SETTING,
	TABLE,
	TIMESTAMP
};

#define CC(...) ((struct query){ .class = SHCA_CLASS_CONGESTION, .attribute = __VA_ARGS__ })
#define DATA 64
#define LOG_DATA 32

#define HOT 3
#define COLD 4
#define TICK 1024ULL

struct marking {
	u8 threshold, packet_size, victims;
	u16 rate;
};

#define mark(...) set_switch((struct marking){ __VA_ARGS__ })

static void set_switch(struct marking marking)
{
	u8 setting[76] = {
		[3] = 0x15,	     [35] = marking.victims,   [68] = marking.threshold << 4,
		marking.packet_size, [74] = marking.rate >> 8, marking.rate
	};

	assert_ok(ask(SWITCH, CC(SWITCH_SETTING, .data = setting, .size = sizeof(setting))));
}

struct reaction {
	bool by_level;
	u16 timer;
	u8 increase, trigger, least;
};

#define react(...) set_adapters((struct reaction){ __VA_ARGS__ })

/* For level 0. Entry N of the table is a delay of N quarters of a packet's time. */
static void set_adapters(struct reaction r)
{
	u8 table[4 + 2 * 64] = { 0, 63 };

	for (int n = 0; n < 64; n++) {
		table[4 + 2 * n] = 2 << 6;
		table[5 + 2 * n] = n;
	}
	for (int i = 0; i < ADAPTERS; i++) {
		assert_ok(ask(i, CC(TABLE, .data = table, .size = sizeof(table))));
		assert_ok(ask(i, CC(CA_SETTING, BYTES(0, r.by_level, 0, 1, r.timer >> 8, r.timer,
						      r.increase, r.trigger, r.least))));
	}
}

static u32 new_events(int node)
{
	assert_ok(ask(node, CC(LOG)));
	return field(LOG_DATA + 2, 2);
}

/* Returns how many bursts the switch marks. All but the first wait in it. */
static u32 burst(struct end *end, u8 opcode, u32 bursts, u32 length)
{
	for (u32 i = 0; i < bursts; i++)
		post(end, opcode, .length = length);
	for (u32 i = 0; i < bursts; i++)
		expect(end, SHCA_WC_SUCCESS);
	pass_time(MS);
	return new_events(SWITCH);
}

/* Of the 12 that wait, the first leaves 11 behind it, and the last none. */
static void a_port_marks_while_it_is_over_its_threshold(void **state)
{
	static const u32 cases[][2] = { { 0, 0 }, { 4, 0 }, { 5, 1 }, { 12, 8 }, { 15, 11 } };
	struct end *end = open_pair(0, HOT, SHCA_QPT_UD);

	shape(HOT, .rate = RATE);
	for (EACH(c, cases)) {
		mark(.threshold = (*c)[0]);
		assert_int_equal(burst(end, SHCA_OP_SEND, 13, 4096), (*c)[1]);
	}
}

static void small_packets_are_not_marked(void **state)
{
	struct end *end = open_pair(0, HOT, SHCA_QPT_UD);

	shape(HOT, .rate = RATE);
	mark(.threshold = 15, .packet_size = 2);
	assert_int_equal(burst(end, SHCA_OP_SEND, 13, 128 - HEADERS - 8 - 2), 0);
	assert_int_equal(burst(end, SHCA_OP_SEND, 13, 128 - HEADERS - 8 + 2), 11);
}

static void the_marking_rate_is_the_mean_distance_of_marks(void **state)
{
	struct end *end = open_pair(0, HOT, SHCA_QPT_UD);

	shape(HOT, .rate = RATE);
	mark(.threshold = 15, .rate = 4);
	assert_in_range(burst(end, SHCA_OP_SEND, 1000, 64), 180, 220);
}

static void a_port_can_have_settings_of_its_own(void **state)
{
	u8 block[4 * 8] = {};

	block[4 * port_of(HOT)] = 0x80 | 12;
	shape(HOT, .rate = RATE);
	shape(COLD, .rate = RATE);
	mark(.threshold = 15);
	assert_ok(ask(SWITCH, CC(PORT_SETTING, .data = block, .size = sizeof(block))));
	assert_int_equal(burst(open_pair(0, HOT, SHCA_QPT_UD), SHCA_OP_SEND, 13, 4096), 8);
	assert_int_equal(burst(open_pair(0, COLD, SHCA_QPT_UD), SHCA_OP_SEND, 13, 4096), 11);
}

static void a_victim_marks_only_if_it_is_in_the_mask(void **state)
{
	struct stream streams[] = { open_stream(0, HOT, 0, SHCA_OP_SEND, 4096),
				    open_stream(0, COLD, 0, SHCA_OP_SEND, 4096) };

	shape(0, .rate = RATE);
	shape(HOT, .rate = RATE / 10);
	for (u8 victims = 0; victims < 2; victims++) {
		mark(.threshold = 12, .victims = victims << port_of(COLD));
		run_streams(streams, 2 * MS);
		new_events(SWITCH);
		assert_int_equal(field(LOG_DATA + 8 + 31, 1),
				 1 << port_of(HOT) | victims << port_of(COLD));
	}
}

/* The index that the end's bursts leave by, from the time that two datagrams are apart. */
static u32 index_of(struct end *end)
{
	u64 gap;

	time_message(end, SHCA_OP_SEND, 4096);
	gap = time_message(end, SHCA_OP_SEND, 4096);
	pass_time(100 * US);
	return (4 * gap + DATAGRAM_BYTES / 2) / DATAGRAM_BYTES - 4;
}

/* Has the switch mark exactly one burst, with an idle fabric after it. */
static void notify_once(struct end *end, u8 opcode, int receiver)
{
	shape(receiver, .rate = RATE / 100);
	mark(.threshold = 15);
	assert_int_equal(burst(end, opcode, 3, 64), 1);
	shape(receiver, .rate = 0);
}

static void the_source_slows_by_its_table_and_recovers_by_its_timer(void **state)
{
	struct end *end = open_pair(0, HOT, SHCA_QPT_UD);
	u64 period = 50000 * TICK;

	shape(0, .rate = RATE);
	react(.timer = 50000, .increase = 5);
	pass_time(period - now % period);
	assert_int_equal(index_of(end), 0);
	notify_once(end, SHCA_OP_SEND, HOT);
	assert_int_equal(index_of(end), 5);
	notify_once(end, SHCA_OP_SEND, HOT);
	for (u32 index = 10; index < 100; index--) {
		assert_int_equal(index_of(end), index);
		pass_time(period - now % period);
	}
	assert_int_equal(index_of(end), 0);
}

static void the_index_stays_between_its_minimum_and_the_tables_limit(void **state)
{
	struct end *end = open_pair(0, HOT, SHCA_QPT_UD);

	shape(0, .rate = RATE);
	react(.timer = 50000, .increase = 200, .least = 3);
	pass_time(50000 * TICK - now % (50000 * TICK));
	assert_int_equal(index_of(end), 3);
	notify_once(end, SHCA_OP_SEND, HOT);
	assert_int_equal(index_of(end), 63);
	pass_time(10000 * MS);
	assert_int_equal(index_of(end), 3);
}

static void an_index_belongs_to_a_qp_or_to_a_level(void **state)
{
	struct end *end = open_pair(0, HOT, SHCA_QPT_UD), *other = open_pair(0, COLD, SHCA_QPT_UD);
	struct end *apart = open_level(0, COLD, SHCA_QPT_UD, 1);

	shape(0, .rate = RATE);
	for (u32 by_level = 0; by_level < 2; by_level++) {
		react(.by_level = by_level, .timer = 50000, .increase = 4);
		pass_time(50000 * TICK - now % (50000 * TICK));
		notify_once(end, SHCA_OP_SEND, HOT);
		assert_int_equal(index_of(end), 4);
		assert_int_equal(index_of(other), 4 * by_level);
		assert_int_equal(index_of(apart), 0);
	}
}

struct counter {
	struct shca_tap tap;
	u32 notifications, marked_answers;
};

static void count(struct shca_tap *tap, const struct shca_burst *burst)
{
	struct counter *counter = container_of(tap, struct counter, tap);
	u8 bytes[SHCA_MAX_HEADERS];
	struct shca_headers headers;

	shca_burst_headers(burst, 0, &headers);
	shca_headers_encode(&headers, bytes);
	if (bytes[4] & 0x40)
		++*(bytes[0] == 0x80 ? &counter->notifications : &counter->marked_answers);
}

static void every_service_tells_the_source_of_the_data(void **state)
{
	static const struct {
		u8 type, opcode, service;
		bool by_notification;
	} cases[] = { { SHCA_QPT_RC, SHCA_OP_WRITE, 0, false },
		      { SHCA_QPT_RC, SHCA_OP_READ, 0, true },
		      { SHCA_QPT_UC, SHCA_OP_WRITE, 1, true },
		      { SHCA_QPT_UD, SHCA_OP_SEND, 3, true } };

	react(.timer = 50000, .increase = 2, .trigger = 2);
	for (EACH(c, cases)) {
		struct end *source = open_pair(0, HOT, c->type);
		struct counter counter = { .tap.see = count };

		shca_tap_attach(adapters[0]->fabric, &counter.tap);
		shape(HOT, .rate = RATE / 100);
		mark(.threshold = 15);
		assert_int_equal(burst(c->opcode == SHCA_OP_READ ? source->peer : source, c->opcode,
				       3, 1024),
				 1);
		shca_tap_detach(adapters[0]->fabric, &counter.tap);
		assert_int_equal(field(LOG_DATA + 40, 4),
				 adapters[0]->port.lid << 16 | adapters[HOT]->port.lid);
		assert_int_equal(counter.notifications, c->by_notification);
		assert_int_equal(counter.marked_answers, !c->by_notification);

		assert_int_equal(new_events(HOT), 0);
		assert_int_equal(new_events(0), 1);
		assert_int_equal(field(LOG_DATA, 1), 2);
		assert_int_equal(field(LOG_DATA + 4, 2), 1);
		assert_int_equal(field(LOG_DATA + 12, 4), source->qp->qpn << 8 | c->service);
		assert_int_equal(field(LOG_DATA + 16, 3), source->peer->qp->qpn);
		assert_int_equal(field(LOG_DATA + 20, 4),
				 adapters[0]->port.lid << 16 | adapters[HOT]->port.lid);
		assert_in_range(field(LOG_DATA + 24, 4), (now - 2 * MS) / TICK, now / TICK);
	}
}

/* In hundredths of a link. The first three streams are those for the hot port. */
static void expect_shares(struct stream *streams, u32 hot_least, u32 bystander_least,
			  u32 bystander_most)
{
	u64 time = 300 * WRITE_BYTES * (RATE / GBIT);

	run_some_streams(streams, 4, time / 3);
	run_some_streams(streams, 4, time);
	for (int i = 0; i < 3; i++)
		assert_in_range(streams[i].done / 3, 25, 40);
	assert_in_range((streams[0].done + streams[1].done + streams[2].done) / 3, hot_least, 100);
	assert_in_range(streams[3].done / 3, bystander_least, bystander_most);
}

/* With the settings and the rates of docs/guide/qos.md. */
static void a_bystander_recovers(void **state)
{
	struct stream streams[] = { open_stream(0, HOT, 0, SHCA_OP_WRITE, MESSAGE),
				    open_stream(1, HOT, 0, SHCA_OP_WRITE, MESSAGE),
				    open_stream(2, HOT, 0, SHCA_OP_WRITE, MESSAGE),
				    open_stream(0, COLD, 0, SHCA_OP_WRITE, MESSAGE) };

	for (int i = 0; i < ADAPTERS; i++)
		shape(i, .rate = GBIT);
	expect_shares(streams, 99, 33, 33);
	mark(.threshold = 14, .rate = 3);
	react(.timer = 2000, .increase = 1);
	expect_shares(streams, 94, 63, 72);
	lateness = 5 * MS;
	expect_shares(streams, 94, 63, 72);
}

/* ---- The agent ---- */

#define KEY 0x1122334455667788
#define KEY_BYTES 0x11, 0x22, 0x33, 0x44, 0x55, 0x66, 0x77, 0x88

static void a_key_guards_sets_and_with_its_bit_gets(void **state)
{
	for (int node = SWITCH; node <= 0; node++) {
		assert_ok(ask(node, CC(KEY_INFO, .key = 7, BYTES(KEY_BYTES))));
		assert_int_equal(ask(node, CC(KEY_INFO, BYTES(0))), NO_RESPONSE);
		assert_ok(ask(node, CC(KEY_INFO)));
		assert_int_equal(field(DATA, 8), KEY);
		assert_int_equal(field(DATA + 12, 2), 1);

		assert_ok(
			ask(node, CC(KEY_INFO, .key = KEY, BYTES(KEY_BYTES, 0x80, 0, 0, 0, 0, 9))));
		assert_int_equal(ask(node, CC(TIMESTAMP)), NO_RESPONSE);
		pass_time(100000 * SHCA_SECOND);
		assert_int_equal(ask(node, CC(KEY_INFO, .key = KEY + 1)), NO_RESPONSE);
		assert_ok(ask(node, CC(KEY_INFO, .key = KEY)));
		assert_int_equal(field(DATA + 8, 6), 0x800000000003);
		assert_ok(ask(node, CC(KEY_INFO, .key = KEY, BYTES(0))));
		assert_int_equal(field(DATA + 8, 6), 0);
	}
}

static void the_bit_lasts_for_a_lease_after_a_violation(void **state)
{
	assert_ok(ask(0, CC(KEY_INFO, BYTES(KEY_BYTES, 0x80, 0, 0, 10))));
	pass_time(20 * SHCA_SECOND);
	assert_int_equal(ask(0, CC(INFO)), NO_RESPONSE);
	pass_time(9 * SHCA_SECOND);
	assert_ok(ask(0, CC(INFO, .key = KEY)));
	assert_int_equal(ask(0, CC(INFO)), NO_RESPONSE);
	pass_time(10 * SHCA_SECOND - 1);
	assert_int_equal(ask(0, CC(INFO)), NO_RESPONSE);
	pass_time(1);
	assert_ok(ask(0, CC(KEY_INFO)));
	assert_int_equal(field(DATA + 8, 6), 0x0000000a0003);
	assert_int_equal(ask(0, CC(KEY_INFO, BYTES(0))), NO_RESPONSE);
}

static void a_set_changes_only_what_its_control_map_names(void **state)
{
	mark(.threshold = 9, .packet_size = 3, .rate = 0x102, .victims = 6);
	assert_ok(ask(SWITCH, CC(SWITCH_SETTING, BYTES(0, 0, 0, 0x10))));
	assert_int_equal(field(DATA + 35, 1), 6);
	assert_int_equal(field(DATA + 68, 8), 0x9003ULL << 48);

	react(.timer = 0x304, .increase = 5, .trigger = 6, .least = 7);
	assert_ok(ask(0, CC(CA_SETTING, BYTES(0, 0, 0, 2, [12] = 9))));
	assert_int_equal(field(DATA + 4, 8), 0x0304050607000000);
	assert_int_equal(field(DATA + 12, 1), 9);
}

static void what_a_node_lacks_is_refused(void **state)
{
	assert_int_equal(ask(0, CC(SWITCH_SETTING)), SHCA_MAD_BAD_ATTRIBUTE);
	assert_int_equal(ask(SWITCH, CC(TABLE)), SHCA_MAD_BAD_ATTRIBUTE);
	assert_int_equal(ask(0, CC(LOG, BYTES(0))), SHCA_MAD_BAD_ATTRIBUTE);
	assert_int_equal(ask(0, CC(TABLE, 2)), SHCA_MAD_BAD_VALUE);
	assert_int_equal(ask(0, CC(TABLE, 1, BYTES(0, 128))), SHCA_MAD_BAD_VALUE);
	assert_int_equal(ask(SWITCH, CC(PORT_SETTING, 6)), SHCA_MAD_BAD_VALUE);
	assert_int_equal(ask(SWITCH, CC(PORT_SETTING, 1 << 28)), SHCA_MAD_BAD_VALUE);
	assert_int_equal(ask(SWITCH, CC(PORT_SETTING, BYTES(0xc1))), SHCA_MAD_BAD_VALUE);
	assert_ok(ask(0, CC(TIMESTAMP)));
	assert_int_equal(field(DATA, 4), now / TICK);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SIMULATION(a_port_marks_while_it_is_over_its_threshold),
		SIMULATION(small_packets_are_not_marked),
		SIMULATION(the_marking_rate_is_the_mean_distance_of_marks),
		SIMULATION(a_port_can_have_settings_of_its_own),
		SIMULATION(a_victim_marks_only_if_it_is_in_the_mask),
		SIMULATION(the_source_slows_by_its_table_and_recovers_by_its_timer),
		SIMULATION(the_index_stays_between_its_minimum_and_the_tables_limit),
		SIMULATION(an_index_belongs_to_a_qp_or_to_a_level),
		SIMULATION(every_service_tells_the_source_of_the_data),
		SIMULATION(a_bystander_recovers),
		SIMULATION(a_key_guards_sets_and_with_its_bit_gets),
		SIMULATION(the_bit_lasts_for_a_lease_after_a_violation),
		SIMULATION(a_set_changes_only_what_its_control_map_names),
		SIMULATION(what_a_node_lacks_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
