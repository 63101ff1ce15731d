// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* An aligned word is never seen half written, alone or at the end of a message. */
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "tests/support/harness.h"

#define CHANGES scaled(3000)
#define WATCH_NS (40 * NS_PER_MS)
#define SAMPLES scaled(400)
#define SAMPLE_US 20
#define BURST 256

/* Messages come from the zeroes and the ones in turn, and end at END. */
#define PART (32 * KIB)
#define ZEROES 0
#define ONES PART
#define END (3 * PART)
#define SIZE (4 * PART)

static const struct shape {
	uint32_t word;
	uint32_t length;
	uint32_t second_entry; /* the length of one that starts inside the word */
	bool is_inline;
} shapes[] = {
	{ .word = 2, .length = 2 },
	{ .word = 4, .length = 4 },
	{ .word = 8, .length = 8 },
	{ .word = 2, .length = 2, .is_inline = true },
	{ .word = 4, .length = 4, .is_inline = true },
	{ .word = 8, .length = 8, .is_inline = true },
	{ .word = 4, .length = 12 },
	{ .word = 8, .length = 27, .is_inline = true },
	{ .word = 8, .length = 200 },
	{ .word = 8, .length = 9001 },
	{ .word = 8, .length = 8, .second_entry = 5 },
	{ .word = 4, .length = 60, .second_entry = 1, .is_inline = true },
	{ .word = 8, .length = 5000, .second_entry = 3 },
};

struct flow {
	struct endpoint *ep;
	struct shape shape;
	struct span other; /* the other side's buffer */
	atomic_bool should_halt;
};

static bool suits_read(const struct shape *shape)
{
	return !shape->is_inline && !shape->second_entry;
}

static void prepare_buffer(struct endpoint *ep, void *unused)
{
	memset(ep->buffer, 0, SIZE);
	memset(ep->buffer + ONES, 0xff, PART);
}

static struct pair open_pair(void)
{
	struct pair p = connected_pair(.size = SIZE, .max_sge = 2, .max_inline = 64);

	ep_call(p.self, prepare_buffer, NULL, 0);
	ep_call(p.peer, prepare_buffer, NULL, 0);
	return p;
}

static void move(struct endpoint *ep, enum ibv_wr_opcode opcode, struct shape shape,
		 struct span local, struct span remote)
{
	const struct request request = { opcode, local, remote,
					 .flags = shape.is_inline ? IBV_SEND_INLINE : 0 };
	struct ibv_sge sges[2];
	struct ibv_send_wr wr = build_send_wr(ep, &request, sges), *bad;

	if (shape.second_entry) {
		sges[0].length -= shape.second_entry;
		sges[1] = span_sge(subspan(local, sges[0].length + 1, shape.second_entry));
		wr.num_sge = 2;
	}
	assert_ok(ibv_post_send(ep->qp, &wr, &bad));
	expect_success(ep, 0);
}

/* The race is the point. */
__attribute__((no_sanitize("thread"))) static uint64_t load(const uint8_t *end, uint32_t size)
{
	const volatile void *word = end - size;

	if (size == 2)
		return *(const volatile uint16_t *)word;
	return size == 4 ? *(const volatile uint32_t *)word : *(const volatile uint64_t *)word;
}

static bool is_whole(uint64_t value, uint32_t size)
{
	return !value || value == UINT64_MAX >> (64 - 8 * size);
}

static void expect_whole(uint64_t value, uint32_t size)
{
	require(is_whole(value, size), "saw the torn %u-byte word %#" PRIx64, size, value);
}

/* On a busy machine the two sides seldom run at once, and a few changes have to do. */
static bool has_seen_enough(int changes, int wanted, uint64_t start)
{
	return changes >= wanted || (changes >= 2 && now_ns() - start > WATCH_NS);
}

/* Returns the last value, and at once if that is torn. */
static uint64_t watch(const struct endpoint *ep, struct shape shape)
{
	const uint64_t start = now_ns();
	const int wanted = CHANGES;
	struct patience patience = { 0 };
	uint64_t last = 0;
	int changes = 0;

	while (!has_seen_enough(changes, wanted, start)) {
		for (int i = 0; i < BURST; i++) {
			const uint64_t value = load(ep->buffer + END, shape.word);

			if (!is_whole(value, shape.word))
				return value;
			changes += value != last;
			last = value;
		}
		require(keep_waiting(&patience), "the word of %u bytes stands still", shape.word);
	}
	return last;
}

static void keep_writing(struct endpoint *ep, void *arg)
{
	const struct flow *flow = arg;
	const uint32_t length = flow->shape.length;

	/* An odd number, so that both values last while it looks whether to halt. */
	for (int i = 0; i % (BURST - 1) || !peer_should_halt(ep); i++)
		move(ep, IBV_WR_RDMA_WRITE, flow->shape, ep_span(ep, i % 2 ? ZEROES : ONES, length),
		     subspan(flow->other, END - length, length));
}

static void written_word_lands_whole(void **state)
{
	struct pair p = open_pair();

	for (EACH(shape, shapes)) {
		const struct flow flow = { .shape = *shape, .other = ep_span(p.self, 0, SIZE) };

		memset(p.self->buffer + END - 8, 0, 8);
		peer_start(p.peer, keep_writing, &flow, sizeof(flow));
		expect_whole(watch(p.self, *shape), shape->word);
		peer_halt(p.peer, NULL, 0);
	}
}

static void *keep_reading(void *arg)
{
	const struct flow *flow = arg;
	const uint32_t length = flow->shape.length;

	for (int i = 0; !flow->should_halt; i++)
		move(flow->ep, IBV_WR_RDMA_READ, flow->shape,
		     ep_span(flow->ep, END - length, length),
		     subspan(flow->other, i % 2 ? ZEROES : ONES, length));
	return NULL;
}

static void read_word_lands_whole(void **state)
{
	struct pair p = open_pair();
	static struct flow flow;
	uint64_t last;
	pthread_t reader;

	for (EACH(shape, shapes)) {
		if (!suits_read(shape))
			continue;
		flow = (struct flow){ p.self, *shape, .other = ep_span(p.peer, 0, SIZE) };
		memset(p.self->buffer + END - 8, 0, 8);
		assert_ok(pthread_create(&reader, NULL, keep_reading, &flow));
		last = watch(p.self, *shape);
		flow.should_halt = true;
		assert_ok(pthread_join(reader, NULL));
		expect_whole(last, shape->word);
	}
}

static void keep_flipping(struct endpoint *ep, void *unused)
{
	volatile uint64_t *word = (uint64_t *)(ep->buffer + END) - 1;

	while (!peer_should_halt(ep))
		for (int i = 0; i <= BURST * BURST; i++)
			*word = ~*word;
}

static void changing_word_is_read_whole(void **state)
{
	struct pair p = open_pair();

	peer_start(p.peer, keep_flipping, NULL, 0);
	for (EACH(shape, shapes)) {
		const uint32_t offset = END - shape->length;
		const uint64_t start = now_ns();
		const int wanted = CHANGES;
		uint64_t last = 0, value;

		if (!suits_read(shape))
			continue;
		for (int changes = 0; !has_seen_enough(changes, wanted, start); last = value) {
			move(p.self, IBV_WR_RDMA_READ, *shape,
			     ep_span(p.self, offset, shape->length),
			     ep_span(p.peer, offset, shape->length));
			value = load(p.self->buffer + END, shape->word);
			expect_whole(value, shape->word);
			changes += value != last;
			require(now_ns() - start < WAIT_LIMIT_MS * NS_PER_MS, "%s",
				"it stands still");
		}
	}
	peer_halt(p.peer, NULL, 0);
}

static const uint8_t *sampled_end;
static uint32_t sampled_size;
static _Atomic uint64_t sampled_value;
static atomic_bool is_sampled;

static void sample(int number)
{
	sampled_value = load(sampled_end, sampled_size);
	is_sampled = true;
}

/* This needs no second processor: the handler comes between two of the poster's own stores. */
static void handler_finds_the_word_whole(void **state)
{
	const enum ibv_wr_opcode opcode = TEST_PARAMETER(state);
	struct endpoint *ep = ep_open(.size = SIZE, .max_sge = 2, .max_inline = 64);
	unsigned int turn = 0;

	ep_connect(ep, ep);
	prepare_buffer(ep, NULL);
	sampled_end = ep->buffer + END;
	assert_ok(sigaction(SIGALRM, &(struct sigaction){ .sa_handler = sample }, NULL));
	for (EACH(shape, shapes)) {
		const struct span to = ep_span(ep, END - shape->length, shape->length);

		if (opcode == IBV_WR_RDMA_READ && !suits_read(shape))
			continue;
		sampled_size = shape->word;
		memset(ep->buffer + END - 8, 0, 8);
		for (int i = SAMPLES; i; i--) {
			is_sampled = false;
			ualarm(SAMPLE_US, 0);
			do {
				const struct span from =
					ep_span(ep, turn++ % 2 ? ZEROES : ONES, to.length);

				if (opcode == IBV_WR_RDMA_READ)
					move(ep, opcode, *shape, to, from);
				else
					move(ep, opcode, *shape, from, to);
			} while (!is_sampled);
			expect_whole(sampled_value, shape->word);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(written_word_lands_whole),
		TEST(changing_word_is_read_whole),
		TEST(read_word_lands_whole),
		TEST_WITH(handler_finds_the_word_whole, IBV_WR_RDMA_WRITE),
		TEST_WITH(handler_finds_the_word_whole, IBV_WR_RDMA_READ),
	};

	return RUN_TESTS(tests);
}
