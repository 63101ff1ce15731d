// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What each service makes of lost packets, and of a shape that changes under its traffic. */
#include "drivers/common/verbs/multicast.h"
#include "tests/unit/random.h"
#include "tests/wire/simulation.h"

#define SLOTS 64
#define SLOT_SIZE (8 * KIB)
#define MTU_1024 3

/* Each buffer has a slot in each area for each message that can be under way. */
enum area {
	SOURCE,
	RECEIVED,
	WRITTEN,
	READ_BACK,
	COUNTER
};

static u32 slot(enum area area, u32 number)
{
	return (area * SLOTS + number % SLOTS) * SLOT_SIZE;
}

static void fill(u8 *bytes, u32 number, u32 length)
{
	for (u32 i = 0; i < length; i++)
		bytes[i] = number + i + i / 251;
}

static void expect_filled(const u8 *bytes, u32 number, u32 length)
{
	u8 wanted[SLOT_SIZE];

	fill(wanted, number, length);
	require(!memcmp(bytes, wanted, length), "message %u is damaged", number);
}

/* An RC connection that checks every effect of a random mix of requests. */
struct mix {
	struct end *end;
	struct request requests[SLOTS];
	u32 posted, completed;
	u32 receivable; /* the next request that may be due to take a receive */
	u32 receives_posted, received;
	u64 atomics;
};

static void post_next(struct mix *mix)
{
	static const u8 opcodes[] = { SHCA_OP_SEND_IMM, SHCA_OP_WRITE, SHCA_OP_WRITE_IMM,
				      SHCA_OP_READ, SHCA_OP_FETCH_ADD };
	u32 number = mix->posted++;
	struct request *request = &mix->requests[number % SLOTS];

	*request = (struct request){ .opcode = opcodes[random_below(COUNT_OF(opcodes))],
				     .length = random_below(8) ? random_below(SLOT_SIZE) : 0,
				     .local = slot(SOURCE, number),
				     .remote = slot(WRITTEN, number),
				     .imm = number,
				     .add = 1 };
	if (shca_op_has_response(request->opcode)) {
		request->local = slot(READ_BACK, number);
		request->remote = slot(SOURCE, number);
	}
	if (request->opcode == SHCA_OP_FETCH_ADD) {
		request->remote = slot(COUNTER, 0);
		request->length = sizeof(u64);
	}
	fill((request->opcode == SHCA_OP_READ ? mix->end->peer : mix->end)->buffer +
		     slot(SOURCE, number),
	     number, request->length);
	post_request(mix->end, *request);
}

static void check_receive(struct mix *mix, const struct shca_cqe *cqe)
{
	const struct request *request;

	do {
		require(mix->receivable < mix->posted, "a message has come twice");
		request = &mix->requests[mix->receivable++ % SLOTS];
	} while (!shca_op_has_imm(request->opcode));
	assert_int_equal(cqe->status, SHCA_WC_SUCCESS);
	assert_int_equal(be32_to_cpu(cqe->imm), request->imm);
	assert_int_equal(cqe->byte_len, request->length);
	if (request->opcode == SHCA_OP_SEND_IMM)
		expect_filled(mix->end->peer->buffer + slot(RECEIVED, mix->received), request->imm,
			      request->length);
	mix->received++;
}

static void check_completion(struct mix *mix, const struct shca_cqe *cqe)
{
	const struct request *request = &mix->requests[mix->completed % SLOTS];
	const u8 *local = mix->end->buffer + request->local;

	assert_int_equal(cqe->status, SHCA_WC_SUCCESS);
	assert_int_equal(cqe->wqe_position, mix->completed++);
	if (shca_op_has_imm(request->opcode))
		require(mix->receivable >= mix->completed, "message %u has not come", request->imm);
	mix->receivable = max_t(u32, mix->receivable, mix->completed);
	if (request->opcode == SHCA_OP_FETCH_ADD)
		assert_int_equal(*(const u64 *)local, mix->atomics++);
	else if (request->opcode == SHCA_OP_READ)
		expect_filled(local, request->imm, request->length);
	else if (request->opcode != SHCA_OP_SEND_IMM)
		expect_filled(mix->end->peer->buffer + request->remote, request->imm,
			      request->length);
}

/* Receives are scarce, so that RNR NAKs mix with the losses. */
static void run_mix(struct mix *mix, u32 count, void (*disturb)(void))
{
	struct end *peer = mix->end->peer;
	struct shca_cqe cqe;

	while (mix->completed < count) {
		while (mix->posted < count && mix->posted - mix->completed < SLOTS &&
		       random_below(4))
			post_next(mix);
		if (mix->receives_posted - mix->received < SLOTS / 8)
			post_receive(peer, slot(RECEIVED, mix->receives_posted++), SLOT_SIZE);
		if (disturb && !random_below(50))
			disturb();
		require(step_until(now + 1000 * MS) || mix->posted == mix->completed ||
				mix->end->qp->sq.stall == SHCA_STALL_RECEIVE,
			"message %u is stuck", mix->completed);
		while (poll_end(peer, &cqe))
			check_receive(mix, &cqe);
		while (poll_end(mix->end, &cqe))
			check_completion(mix, &cqe);
	}
	pass_time(1000 * MS);
	assert_false(poll_end(peer, &cqe));
	assert_int_equal(*(u64 *)(peer->buffer + slot(COUNTER, 0)), mix->atomics);
}

static void rc_runs_each_request_once(void **state)
{
	static const struct shca_shape shapes[] = {
		{ .loss = PERCENT },
		{ .loss = 5 * PERCENT, .delay = 50 * US },
		{ .loss = 5 * PERCENT, .delay = 5 * US, .rate = GBIT },
	};

	connection.path_mtu = MTU_1024;
	for (EACH(shape, shapes)) {
		u64 losses = adapters[0]->port.losses;

		assert_ok(shca_cable_set_shape(adapters[0], shape));
		run_mix(&(struct mix){ .end = open_pair(0, 1, SHCA_QPT_RC) }, 2000, NULL);
		assert_true(adapters[0]->port.losses > losses + 50);
	}
}

static void rc_survives_time_outs_shorter_than_the_round_trip(void **state)
{
	connection.path_mtu = MTU_1024;
	connection.timeout = 5;
	shape(0, .delay = 150 * US);
	run_mix(&(struct mix){ .end = open_pair(0, 1, SHCA_QPT_RC) }, 1000, NULL);
}

static void reshape(void)
{
	if (random_below(2))
		shape(0, .delay = 0);
	else
		shape(0, .rate = random_below(3) * GBIT, .delay = random_below(3) * 100 * US,
		      .loss = random_below(3) * PERCENT, .seed = now);
}

static void rc_passes_between_the_wire_and_the_ordinary_path(void **state)
{
	connection.path_mtu = MTU_1024;
	run_mix(&(struct mix){ .end = open_pair(0, 1, SHCA_QPT_RC) }, 5000, reshape);
}

static void a_lost_answer_runs_nothing_twice(void **state)
{
	struct end *end = open_pair(0, 1, SHCA_QPT_RC);
	u64 *counter = (u64 *)end->peer->buffer, *result = (u64 *)end->buffer;
	struct shca_cqe cqe;

	shape(0, .delay = MS);
	*counter = 5;
	post_receive(end->peer, 64, 8);
	post_receive(end->peer, 64, 8);
	post(end, SHCA_OP_FETCH_ADD, .length = 8, .add = 2);
	post(end, SHCA_OP_SEND, .length = 8, .local = 64);
	expect(end->peer, SHCA_WC_SUCCESS);
	shca_cable_set_up(adapters[0], false);
	pass_time(2 * MS);
	shca_cable_set_up(adapters[0], true);
	assert_false(poll_end(end, &cqe));

	expect(end, SHCA_WC_SUCCESS);
	expect(end, SHCA_WC_SUCCESS);
	assert_int_equal(*result, 5);
	assert_int_equal(*counter, 7);
	assert_false(poll_end(end->peer, &cqe));
}

static void a_long_read_goes_on_from_each_loss(void **state)
{
	u64 start = now;
	struct end *end;

	connection.timeout = 8;
	end = open_pair(0, 1, SHCA_QPT_RC);
	shape(0, .rate = 8 * GBIT, .loss = 2 * PERCENT);
	fill(end->peer->buffer, 1, BUFFER_SIZE);
	post(end, SHCA_OP_READ, .length = BUFFER_SIZE);
	expect(end, SHCA_WC_SUCCESS);
	assert_memory_equal(end->buffer, end->peer->buffer, BUFFER_SIZE);
	assert_in_range(now - start, BUFFER_SIZE, 3 * BUFFER_SIZE);
}

static void errors_come_in_their_turn(void **state)
{
	shape(0, .delay = MS);
	for (int local = 0; local < 2; local++) {
		struct end *end = open_pair(0, 1, SHCA_QPT_RC);

		end->buffer[0] = 1;
		post(end, SHCA_OP_WRITE, .length = 1);
		post(end, SHCA_OP_WRITE, .length = 1, .bad_lkey = local, .bad_rkey = !local);
		post(end, SHCA_OP_WRITE, .length = 1, .remote = 1);
		expect(end, SHCA_WC_SUCCESS);
		expect(end, local ? SHCA_WC_LOC_PROT_ERR : SHCA_WC_REM_ACCESS_ERR);
		expect(end, SHCA_WC_WR_FLUSH_ERR);
		pass_time(10 * MS);
		assert_memory_equal(end->peer->buffer, "\1\0", 2);
	}
}

/* Sends numbered messages, checks those that arrive, and returns their count. */
static u32 count_arrivals(struct end *end, u32 count, u32 length, void (*disturb)(void))
{
	u32 room = end->qp->type == SHCA_QPT_UD ? SHCA_GRH_SIZE : 0, arrived = 0, next = 0;
	struct shca_cqe cqe;

	for (u32 i = 0; i < SLOTS; i++)
		post_receive(end->peer, slot(RECEIVED, i), SLOT_SIZE);
	for (u32 number = 0; number < count; number++) {
		fill(end->buffer, number, length);
		post(end, SHCA_OP_SEND_IMM, .length = length, .imm = number);
		expect(end, SHCA_WC_SUCCESS);
		if (disturb)
			disturb();
		pass_time(number + 1 < count ? 20 * US : 10 * MS);
		for (; poll_end(end->peer, &cqe); arrived++) {
			assert_int_equal(cqe.status, SHCA_WC_SUCCESS);
			assert_in_range(be32_to_cpu(cqe.imm), next, number);
			next = be32_to_cpu(cqe.imm) + 1;
			expect_filled(end->peer->buffer + slot(RECEIVED, arrived) + room, next - 1,
				      length);
			post_receive(end->peer, slot(RECEIVED, arrived), SLOT_SIZE);
		}
	}
	return arrived;
}

/* The ranges are five standard deviations to each side. */
static void ud_loses_its_share_on_each_cable(void **state)
{
	u32 arrived;

	shape(0, .loss = 10 * PERCENT);
	arrived = count_arrivals(open_pair(0, 0, SHCA_QPT_UD), 40000, 8, NULL);
	assert_in_range(arrived, 35700, 36300);
	assert_int_equal(adapters[0]->port.losses, 40000 - arrived);
	shape(1, .loss = 10 * PERCENT);
	assert_in_range(count_arrivals(open_pair(0, 1, SHCA_QPT_UD), 40000, 8, NULL), 32000, 32800);
}

/* 0.9 to the fourth power is 0.656. */
static void uc_loses_a_message_with_any_of_its_packets(void **state)
{
	connection.path_mtu = MTU_1024;
	shape(1, .loss = 10 * PERCENT);
	assert_in_range(count_arrivals(open_pair(0, 1, SHCA_QPT_UC), 4000, 4096, NULL), 2474, 2774);
}

static void change_delay(void)
{
	shape(0, .delay = random_below(3) * 100 * US);
}

static void a_change_of_delay_neither_loses_nor_reorders(void **state)
{
	assert_int_equal(count_arrivals(open_pair(0, 1, SHCA_QPT_UC), 500, 5000, change_delay),
			 500);
	assert_int_equal(count_arrivals(open_pair(0, 1, SHCA_QPT_UD), 500, 8, change_delay), 500);
}

static u64 survivors(u64 seed)
{
	struct end *end = open_pair(0, 1, SHCA_QPT_UC);
	u64 mask = 0;

	shape(0, .loss = 50 * PERCENT, .seed = seed);
	end->buffer[0] = 1;
	for (u32 i = 0; i < 64; i++)
		post(end, SHCA_OP_WRITE, .length = 1, .remote = i);
	pass_time(MS);
	for (u32 i = 0; i < 64; i++)
		mask |= (u64)end->peer->buffer[i] << i;
	return mask;
}

static void the_seed_decides_what_is_lost(void **state)
{
	assert_int_equal(survivors(7), survivors(7));
	assert_int_not_equal(survivors(7), survivors(8));
}

static void a_datagram_outlives_its_sender(void **state)
{
	struct end *end = open_pair(0, 1, SHCA_QPT_UD), *peer = end->peer;

	shape(0, .delay = MS);
	post_receive(peer, 0, 64);
	post(end, SHCA_OP_SEND, .length = 8);
	expect(end, SHCA_WC_SUCCESS);
	close_end(end);
	expect(peer, SHCA_WC_SUCCESS);
}

static void either_end_may_go_in_mid_transfer(void **state)
{
	shape(0, .rate = GBIT, .delay = MS);
	for (int i = 0; i < 4; i++) {
		struct end *end = open_pair(0, 1, SHCA_QPT_RC);

		post(end, i / 2 ? SHCA_OP_READ : SHCA_OP_WRITE, .length = BUFFER_SIZE);
		pass_time(5 * MS);
		close_end(i % 2 ? end->peer : end);
		if (i % 2)
			expect(end, SHCA_WC_RETRY_EXC_ERR);
		pass_time(100 * MS);
	}
}

static void each_member_of_a_group_has_its_own_cable(void **state)
{
	const struct shca_gid group = { cpu_to_be64(0xff12ULL << 48), cpu_to_be64(1) };
	struct end *end = open_pair(0, 0, SHCA_QPT_UD), *members[ADAPTERS];
	struct shca_cqe cqe;
	u64 start = now;

	for (int i = 0; i < ADAPTERS; i++) {
		members[i] = open_pair(i, i, SHCA_QPT_UD);
		assert_ok(shca_qp_attach(members[i]->qp, &group, 0xc001));
		post_receive(members[i], 0, 64);
	}
	shape(1, .delay = MS);
	shape(2, .loss = SHCA_TOTAL_LOSS);
	shca_cable_set_up(adapters[3], false);
	end->av = (struct shca_av){ .dlid = 0xc001, .port = 1, .global = true, .dgid = group };
	end->dest_qpn = SHCA_MULTICAST_QPN;
	post(end, SHCA_OP_SEND, .length = 8);
	for (int i = 0; i < 2; i++) {
		expect(members[i], SHCA_WC_SUCCESS);
		assert_int_equal(now - start, i * MS);
	}
	assert_false(poll_end(members[2], &cqe) || poll_end(members[3], &cqe));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SIMULATION(rc_runs_each_request_once),
		SIMULATION(rc_survives_time_outs_shorter_than_the_round_trip),
		SIMULATION(rc_passes_between_the_wire_and_the_ordinary_path),
		SIMULATION(a_lost_answer_runs_nothing_twice),
		SIMULATION(a_long_read_goes_on_from_each_loss),
		SIMULATION(errors_come_in_their_turn),
		SIMULATION(ud_loses_its_share_on_each_cable),
		SIMULATION(uc_loses_a_message_with_any_of_its_packets),
		SIMULATION(a_change_of_delay_neither_loses_nor_reorders),
		SIMULATION(the_seed_decides_what_is_lost),
		SIMULATION(a_datagram_outlives_its_sender),
		SIMULATION(either_end_may_go_in_mid_transfer),
		SIMULATION(each_member_of_a_group_has_its_own_cable),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
