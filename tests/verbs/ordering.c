// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The order in which data reaches memory, whether or not the target polls. */
#include <pthread.h>

#include "tests/support/harness.h"

#define ROUNDS scaled(200)
#define START 1027

static const uint32_t small_sizes[] = { 8, 16, 33, 64, 200, 4096 };

static void fence_waits_for_the_read(void **state)
{
	struct pair p = connected_pair(.size = MIB);
	struct span relay = ep_span(p.self, 0, 300 * KIB);
	struct span source = ep_span(p.peer, 0, relay.length);
	struct span copy = ep_span(p.peer, 512 * KIB, relay.length);

	/* A SEND that waits for its receive holds the other two back until both are queued. */
	fill(source, 1);
	post(p.self, IBV_WR_SEND, .unsignaled = true);
	post(p.self, IBV_WR_RDMA_READ, relay, source, .unsignaled = true);
	post(p.self, IBV_WR_RDMA_WRITE, relay, copy, .id = 1, .flags = IBV_SEND_FENCE);
	post_recv(p.peer, ep_span(p.peer, 0, 0), 0);
	expect_success(p.self, 1);
	expect_guarded(copy, 1);

	fill(source, 2);
	post(p.self, IBV_WR_RDMA_READ, relay, source, .unsignaled = true);
	perform(p.self, IBV_WR_RDMA_WRITE, relay, copy, .flags = IBV_SEND_FENCE);
	expect_guarded(copy, 2);
}

static void write_does_not_pass_a_waiting_send(void **state)
{
	struct pair p = connected_pair();
	struct span local = ep_span(p.self, 0, 64), remote = ep_span(p.peer, 0, 64);

	fill(local, 1);
	post(p.self, IBV_WR_SEND, .id = 1);
	post(p.self, IBV_WR_RDMA_WRITE, local, remote, .id = 2);
	expect_pattern(remote, BLANK);
	expect_no_completion(p.self);
	post_recv(p.peer, ep_span(p.peer, 0, 0), 0);
	expect_success(p.self, 1);
	expect_success(p.self, 2);
	expect_pattern(remote, 1);
}

static uint8_t load_byte(const uint8_t *byte)
{
	return __atomic_load_n(byte, __ATOMIC_ACQUIRE);
}

/* Writes a buffer full of the round's number, then waits for that number to be written back. */
static void write_rounds(struct endpoint *ep, void *arg)
{
	const struct span *remote = arg;

	ep->buffer[0] = 0;
	for (int round = 1; round <= ROUNDS; round++) {
		memset(ep->buffer + START, round, remote->length);
		perform(ep, IBV_WR_RDMA_WRITE, ep_span(ep, START, remote->length), *remote);
		wait_until(load_byte(ep->buffer) == round);
	}
}

static void last_byte_lands_last(void **state)
{
	static const uint32_t lengths[] = { 2, 13, 64, 200, 4097, 20000, 70001 };
	struct pair p = connected_pair(.type = TEST_PARAMETER(state), .size = 128 * KIB);

	for (EACH(length, lengths)) {
		struct span target = ep_span(p.self, START, *length);
		const uint8_t *first = p.self->buffer + START, *last = first + *length - 1;

		fill(target, BLANK);
		peer_start(p.peer, write_rounds, &target, sizeof(target));
		for (int round = 1; round <= ROUNDS; round++) {
			wait_until(load_byte(last) == round);
			/* Some memcpy implementations store the head of a buffer last. */
			assert_int_equal(load_byte(first), round);
			assert_int_equal(load_byte(last - 1), round);
			assert_ok(memcmp(first, first + 1, *length - 1));
			perform(p.self, IBV_WR_RDMA_WRITE, subspan(target, 0, 1),
				ep_span(p.peer, 0, 1));
		}
		peer_join(p.peer, NULL, 0);
	}
}

static void set_bytes(struct endpoint *ep, void *round)
{
	memset(ep->buffer, *(int *)round, ep->config.size);
}

/* Reads a buffer full of the round's number, then waits for that number in its own first byte. */
static void *read_rounds(void *arg)
{
	const struct request *read = arg;
	struct endpoint *ep = read->local.owner;

	for (int round = 1; round <= ROUNDS; round++) {
		ep_call(read->remote.owner, set_bytes, &round, sizeof(round));
		perform(ep, IBV_WR_RDMA_READ, read->local, read->remote);
		wait_until(load_byte(ep->buffer) == round);
	}
	return NULL;
}

static void so_it_does_in_a_read(void **state)
{
	static const uint32_t lengths[] = { 13, 200, 20000 };
	struct pair p = connected_pair();

	for (EACH(length, lengths)) {
		struct request read = { .local = ep_span(p.self, START, *length),
					.remote = ep_span(p.peer, 0, *length) };
		const uint8_t *first = p.self->buffer + START, *last = first + *length - 1;
		pthread_t reader;

		fill(ep_span(p.self, 0, START + *length), BLANK);
		assert_ok(pthread_create(&reader, NULL, read_rounds, &read));
		for (int round = 1; round <= ROUNDS; round++) {
			wait_until(load_byte(last) == round);
			assert_int_equal(load_byte(first), round);
			assert_ok(memcmp(first, first + 1, *length - 1));
			__atomic_store_n(p.self->buffer, round, __ATOMIC_RELEASE);
		}
		assert_ok(pthread_join(reader, NULL));
	}
}

/* Two sides that each raise a counter and then look at the other's, in the peer's buffer. */
#define CROSSINGS 100000
struct crossing {
	_Alignas(128) uint32_t remote_count;
	_Alignas(128) uint32_t local_count;
	_Alignas(128) uint32_t seen[CROSSINGS + 1]; /* "remote_count", after each "local_count" */
};

static void count_and_look(struct endpoint *ep, void *unused)
{
	struct crossing *words = (void *)ep->buffer;

	wait_until(__atomic_load_n(&words->remote_count, __ATOMIC_SEQ_CST));
	for (uint32_t count = 1; count <= CROSSINGS; count++) {
		__atomic_store_n(&words->local_count, count, __ATOMIC_SEQ_CST);
		words->seen[count] = __atomic_load_n(&words->remote_count, __ATOMIC_SEQ_CST);
	}
}

static void clear_counts(struct endpoint *ep, void *unused)
{
	memset(ep->buffer, 0, offsetof(struct crossing, seen));
}

/* One list, which starts with a request of another kind so that it runs from the send queue. */
static uint32_t write_then_read(struct pair p, uint32_t count)
{
	const struct request requests[] = {
		{ .opcode = IBV_WR_RDMA_READ, .unsignaled = true },
		{ .opcode = IBV_WR_RDMA_WRITE,
		  ep_span(p.self, 0, sizeof(count)),
		  ep_span(p.peer, offsetof(struct crossing, remote_count), sizeof(count)),
		  .unsignaled = true },
		{ .opcode = IBV_WR_RDMA_READ,
		  ep_span(p.self, sizeof(count), sizeof(count)),
		  ep_span(p.peer, offsetof(struct crossing, local_count), sizeof(count)) },
	};
	struct ibv_send_wr wrs[COUNT_OF(requests)], *bad;
	struct ibv_sge sges[COUNT_OF(requests)];
	uint32_t *words = (void *)p.self->buffer;

	for (size_t i = 0; i < COUNT_OF(requests); i++) {
		wrs[i] = build_send_wr(p.self, &requests[i], &sges[i]);
		wrs[i].next = i + 1 < COUNT_OF(requests) ? &wrs[i + 1] : NULL;
	}
	words[0] = count;
	assert_ok(ibv_post_send(p.self->qp, wrs, &bad));
	expect_success(p.self, 0);
	return words[1];
}

/* Of two that each write and then read, one at least sees what the other wrote. */
static void read_does_not_pass_a_write(void **state)
{
	struct pair p = connected_pair(.size = MIB);
	const struct crossing *theirs = (void *)p.self->buffer;
	static uint32_t seen[CROSSINGS + 1];

	for (int round = 0; round < scaled(8); round++) {
		uint32_t last = 0;

		ep_call(p.peer, clear_counts, NULL, 0);
		peer_start(p.peer, count_and_look, NULL, 0);
		do {
			last++;
			seen[last] = write_then_read(p, last);
		} while (last < CROSSINGS && seen[last] < CROSSINGS);
		peer_join(p.peer, NULL, 0);
		perform(p.self, IBV_WR_RDMA_READ, ep_span(p.self, 0, sizeof(*theirs)),
			ep_span(p.peer, 0, sizeof(*theirs)));
		for (uint32_t count = 1; count <= last; count++)
			if (seen[count] < CROSSINGS)
				assert_in_range(theirs->seen[seen[count] + 1], count, last);
	}
}

/* Completes a SEND into the span, whose owner does not poll. Returns the pattern's seed. */
static uint32_t send_unpolled(struct endpoint *from, struct span to)
{
	struct span message = ep_span(from, 0, to.length);
	uint32_t seed = fresh_seed();

	fill(message, seed);
	post_recv(to.owner, to, seed);
	perform(from, IBV_WR_SEND, message);
	return seed;
}

static struct ibv_mr *register_target(struct endpoint *ep, uint32_t size, struct span *target)
{
	struct ibv_mr *mr = created(ibv_reg_mr(ep->pd, ep->buffer + KIB, size, FULL_ACCESS));

	*target = mr_span(mr, 0, size);
	target->owner = ep;
	return mr;
}

static void a_poll_after_deregistration_has_the_data(void **state)
{
	struct pair p = connected_pair(.srq_depth = TEST_PARAMETER(state));

	for (EACH(size, small_sizes)) {
		struct span target;
		struct ibv_mr *mr = register_target(p.self, *size, &target);
		uint32_t seed = send_unpolled(p.peer, target);

		assert_ok(ibv_dereg_mr(mr));
		assert_int_equal(expect_success(p.self, seed).byte_len, *size);
		expect_guarded(target, seed);
	}
}

static void but_leaves_a_buffer_that_was_reused_alone(void **state)
{
	struct pair p = connected_pair(.srq_depth = TEST_PARAMETER(state));

	for (EACH(size, small_sizes)) {
		struct span target;
		struct ibv_mr *mr = register_target(p.self, *size, &target);
		uint32_t seed = send_unpolled(p.peer, target), own = fresh_seed();

		assert_ok(ibv_dereg_mr(mr));
		fill(target, own);
		assert_int_equal(expect_success(p.self, seed).byte_len, *size);
		expect_guarded(target, own);
	}
}

static void so_does_a_poll_after_the_error_state(void **state)
{
	struct pair p = connected_pair(.srq_depth = TEST_PARAMETER(state));

	for (EACH(size, small_sizes)) {
		struct span reused = ep_span(p.self, KIB, *size),
			    kept = ep_span(p.self, 8 * KIB, *size);
		uint32_t first = send_unpolled(p.peer, reused),
			 second = send_unpolled(p.peer, kept);
		uint32_t own = fresh_seed();

		ep_set_state(p.self, IBV_QPS_ERR);
		fill(reused, own);
		expect_success(p.self, first);
		expect_success(p.self, second);
		expect_guarded(reused, own);
		expect_guarded(kept, second);
		ep_reconnect(p.self, p.peer);
	}
}

static void the_later_of_two_messages_stays(void **state)
{
	struct pair p = connected_pair(.srq_depth = TEST_PARAMETER(state));

	for (EACH(size, small_sizes)) {
		struct span target;
		struct ibv_mr *mr = register_target(p.self, *size, &target);
		uint32_t first = send_unpolled(p.peer, target);
		uint32_t second = send_unpolled(p.peer, target);

		assert_ok(ibv_dereg_mr(mr));
		expect_success(p.self, first);
		expect_success(p.self, second);
		expect_guarded(target, second);
	}
}

static void a_qp_that_fails_has_delivered_its_messages(void **state)
{
	struct pair p = connected_pair(.srq_depth = TEST_PARAMETER(state));

	for (EACH(size, small_sizes)) {
		struct span target = ep_span(p.self, KIB, *size), forbidden = ep_span(p.self, 0, 8);
		uint32_t seed = send_unpolled(p.peer, target), own = fresh_seed();

		forbidden.rkey ^= 1;
		perform_expecting(p.peer, IBV_WC_REM_ACCESS_ERR, IBV_WR_RDMA_WRITE,
				  ep_span(p.peer, 0, 8), forbidden);
		expect_event(p.self, IBV_EVENT_QP_ACCESS_ERR);
		if (p.self->srq)
			expect_event(p.self, IBV_EVENT_QP_LAST_WQE_REACHED);
		expect_guarded(target, seed);
		fill(target, own);
		expect_success(p.self, seed);
		expect_guarded(target, own);
		ep_reconnect(p.self, p.peer);
	}
}

static void tearing_down_writes_nothing(void **state)
{
	struct pair p = connected_pair(.srq_depth = TEST_PARAMETER(state));

	for (EACH(size, small_sizes)) {
		struct span target;
		struct ibv_mr *mr = register_target(p.self, *size, &target);
		uint32_t own = fresh_seed();

		send_unpolled(p.peer, target);
		fill(target, own);
		assert_ok(ibv_dereg_mr(mr));
		send_unpolled(p.peer, ep_span(p.self, 8 * KIB, *size));
		fill(ep_span(p.self, 8 * KIB, *size), own);
		ep_renew_qp(p.self);
		ep_reconnect(p.self, p.peer);
		expect_guarded(target, own);
		expect_guarded(ep_span(p.self, 8 * KIB, *size), own);
	}
}

static void read_sees_an_unpolled_send(void **state)
{
	struct pair p = connected_pair();

	for (EACH(size, small_sizes)) {
		struct span target = ep_span(p.peer, KIB, *size);
		struct span copy = ep_span(p.self, 8 * KIB, *size);
		uint32_t seed = send_unpolled(p.self, target);

		perform(p.self, IBV_WR_RDMA_READ, copy, target);
		expect_pattern(copy, seed);
		expect_success(p.peer, seed);
		expect_guarded(target, seed);
	}
}

static void atomic_sees_an_unpolled_send(void **state)
{
	struct pair p = connected_pair();
	struct span target = ep_span(p.peer, KIB, 8), old = ep_span(p.self, KIB, 8);
	uint32_t seed = send_unpolled(p.self, target);

	perform(p.self, IBV_WR_ATOMIC_FETCH_AND_ADD, old, target, .compare_add = 1);
	expect_pattern(old, seed);
	expect_success(p.peer, seed);
	assert_int_equal(load_word(target), load_word(old) + 1);
}

static void expect_write_to_win(struct endpoint *sender, struct endpoint *writer,
				struct span received, uint32_t rkey)
{
	for (EACH(size, small_sizes)) {
		struct span target = subspan(received, 0, *size);
		struct span newer = ep_span(writer, 8 * KIB, *size);
		uint32_t seed = send_unpolled(sender, target);

		target.rkey = rkey;
		fill(newer, 1);
		perform(writer, IBV_WR_RDMA_WRITE, newer, target);
		expect_success(target.owner, seed);
		expect_guarded(target, 1);
	}
}

static void later_write_beats_an_unpolled_send(void **state)
{
	struct pair p = connected_pair();

	expect_write_to_win(p.self, p.self, ep_span(p.peer, KIB, 0), p.peer->info.rkey);
}

static void so_does_a_write_through_another_qp_and_region(void **state)
{
	struct endpoint *writer = ep_spawn();
	struct pair p = connected_pair();
	struct ibv_mr *alias =
		created(ibv_reg_mr(p.self->pd, p.self->buffer, 8 * KIB, FULL_ACCESS));

	ep_connect(writer, ep_sibling(p.self));
	expect_write_to_win(p.peer, writer, ep_span(p.self, KIB, 0), alias->rkey);
	assert_ok(ibv_dereg_mr(alias));
}

static void later_send_beats_an_unpolled_send(void **state)
{
	struct pair p = connected_pair();
	struct span large = ep_span(p.peer, KIB, 20 * KIB);

	for (EACH(size, small_sizes)) {
		uint32_t first = send_unpolled(p.self, subspan(large, 0, *size));
		uint32_t second = send_unpolled(p.self, large);

		expect_success(p.peer, first);
		expect_success(p.peer, second);
		expect_guarded(large, second);
	}
}

static void many_sends_may_stay_unpolled(void **state)
{
	enum {
		COUNT = 500
	};
	struct pair p = connected_pair(.size = COUNT * MTU, .depth = COUNT);
	uint32_t seeds[COUNT];

	for (int i = 0; i < COUNT; i++)
		seeds[i] = send_unpolled(p.peer, ep_span(p.self, i * MTU, MTU - i));
	for (int i = 0; i < COUNT; i++) {
		assert_int_equal(expect_success(p.self, seeds[i]).byte_len, MTU - i);
		expect_pattern(ep_span(p.self, i * MTU, MTU - i), seeds[i]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(fence_waits_for_the_read),
		TEST(write_does_not_pass_a_waiting_send),
		TEST(read_does_not_pass_a_write),
		TEST_CONNECTED_TYPES(last_byte_lands_last),
		TEST(so_it_does_in_a_read),
		TEST_WITH_AND_WITHOUT_SRQ(a_poll_after_deregistration_has_the_data),
		TEST_WITH_AND_WITHOUT_SRQ(but_leaves_a_buffer_that_was_reused_alone),
		TEST_WITH_AND_WITHOUT_SRQ(so_does_a_poll_after_the_error_state),
		TEST_WITH_AND_WITHOUT_SRQ(the_later_of_two_messages_stays),
		TEST_WITH_AND_WITHOUT_SRQ(a_qp_that_fails_has_delivered_its_messages),
		TEST_WITH_AND_WITHOUT_SRQ(tearing_down_writes_nothing),

		TEST(read_sees_an_unpolled_send),
		TEST(atomic_sees_an_unpolled_send),
		TEST(later_write_beats_an_unpolled_send),
		TEST(so_does_a_write_through_another_qp_and_region),
		TEST(later_send_beats_an_unpolled_send),
		TEST(many_sends_may_stay_unpolled),
	};

	return RUN_TESTS(tests);
}
