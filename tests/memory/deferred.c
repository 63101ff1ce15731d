// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Regions that are taken for short-lived: which are, and how their pages move if they last. */
#include <signal.h>

#include "tests/memory/fixture.h"
#include "tests/verbs/tracer.h"

#define BUFFERS 64
#define STREAK 16
#define DEFER_MS 100

static struct ibv_mr *reg(void *addr, size_t length)
{
	return created(ibv_reg_mr(self->pd, addr, length, FULL_ACCESS));
}

static bool short_life_moves(uint8_t *addr, size_t length)
{
	struct ibv_mr *mr = reg(addr, length);
	bool moved = moved_pages(addr, length);

	assert_ok(ibv_dereg_mr(mr));
	return moved;
}

static uint8_t *next_buffer(void)
{
	static uint8_t *buffers;
	static unsigned int next;

	if (!buffers)
		buffers = map_pages(BUFFERS * SIZE);
	return buffers + next++ % BUFFERS * SIZE;
}

/* Registers the range just after a streak of short lives. */
static struct ibv_mr *misjudged(uint8_t *addr)
{
	struct ibv_mr *mr = NULL;

	wait_until(({
		if (mr)
			assert_ok(ibv_dereg_mr(mr));
		assert_ok(ibv_dereg_mr(reg(next_buffer(), SIZE)));
		mr = reg(addr, SIZE);
		moved_pages(addr, SIZE) < SIZE / PAGE;
	}));
	return mr;
}

static void command(void)
{
	ep_query(self);
}

static bool is_mapped(const struct ibv_mr *mr)
{
	return moved_pages(mr->addr, SIZE) >= SIZE / PAGE;
}

static void await_migration(const struct ibv_mr *mr)
{
	wait_until((command(), is_mapped(mr)));
}

static void expect_no_migration(const struct ibv_mr *mr)
{
	uint64_t end = now_ns() + 3 * NS_PER_MS * DEFER_MS / 2;

	assert_false(is_readable(self->context->async_fd, DEFER_MS));
	wait_until((command(), now_ns() >= end));
	expect_moved(mr->addr, SIZE, false);
}

static void fresh_addresses_stop_moving(void)
{
	wait_until(!short_life_moves(next_buffer(), SIZE));
}

static void so_do_lengths_that_never_repeat(void)
{
	size_t length = 0;

	/* A look at /proc lengthens a life, so only the last of each turn gets one. */
	wait_until(({
		for (int i = 0; i < 2 * STREAK; i++)
			assert_ok(ibv_dereg_mr(reg(next_buffer(), ++length % SIZE + 1)));
		!short_life_moves(next_buffer(), ++length % SIZE + 1);
	}));
}

static void one_buffer_does_not_speak_for_another(void)
{
	uint8_t *area = map_pages(SIZE);

	wait_until(!short_life_moves(area, SIZE));
	round_trip(map_pages(SIZE), SIZE, true);
}

static void a_region_that_lasts_is_mapped_after_all(void)
{
	uint8_t *area = map_pages(SIZE);
	struct ibv_mr *mr = misjudged(area);
	struct request write = { IBV_WR_RDMA_WRITE, ep_span(peer, 0, 8),
				 .remote = mr_span(mr, 0, 8) };
	uint32_t seed = exchange(mr);

	await_migration(mr);
	expect_pattern(bytes(area, SIZE), seed);
	exchange(mr);
	assert_int_equal(count_calls(peer, (struct workload){ perform_step, write, 100 }), 0);
	withdraw(mr, exchange(mr));
	expect_moved(area, SIZE, false);
}

static void polling_in_vain_is_enough(void)
{
	struct ibv_mr *mr = misjudged(map_pages(SIZE));

	wait_until(({
		for (int i = 0; i < 5000; i++)
			expect_no_completion(self);
		is_mapped(mr);
	}));
	withdraw(mr, exchange(mr));
}

static void connecting_does_not_wait(void)
{
	struct ibv_mr *mr = misjudged(map_pages(SIZE));

	ep_reconnect(self, peer);
	assert_true(is_mapped(mr));
	withdraw(mr, exchange(mr));
}

static void overlapping_regions_migrate_together(void)
{
	uint8_t *area = map_pages(3 * SIZE);
	struct ibv_mr *mapped = enrol(area, 2 * PAGE), *first = misjudged(area + PAGE);
	struct ibv_mr *second = reg(area + SIZE / 2, SIZE);

	await_migration(first);
	await_migration(second);
	withdraw(mapped, exchange(mapped));
	withdraw(first, exchange(first));
	withdraw(second, exchange(second));
	expect_moved(area, 3 * SIZE, false);
}

/* Writes each step's number to a word, and reads it back long after. */
static void count_in_words(struct endpoint *ep, void *arg)
{
	const struct span *region = arg, word = ep_span(ep, 0, sizeof(uint64_t));
	const uint64_t words = region->length / word.length;

	for (uint64_t step = 0; step % 64 || !peer_should_halt(ep); step++) {
		struct span remote =
			subspan(*region, (int64_t)(step * 521 % words * word.length), word.length);

		store_word(word, step);
		perform(ep, IBV_WR_RDMA_WRITE, word, remote);
		if (step < words / 16)
			continue;
		remote =
			subspan(*region, (int64_t)((step - words / 16) * 521 % words * word.length),
				word.length);
		perform(ep, IBV_WR_RDMA_READ, word, remote);
		assert_int_equal(load_word(word), step - words / 16);
	}
}

static void no_write_is_lost_meanwhile(void)
{
	struct ibv_mr *mr = misjudged(map_pages(SIZE));
	struct span region = mr_span(mr, 0, SIZE);
	const volatile uint64_t *word = mr->addr;
	uint64_t at_migration;

	peer_start(peer, count_in_words, &region, sizeof(region));
	await_migration(mr);
	at_migration = *word;
	wait_until(*word > at_migration + SIZE / sizeof(*word));
	peer_halt(peer, NULL, 0);
	assert_ok(ibv_dereg_mr(mr));
}

static void write_from_guarded_buffer(struct endpoint *ep, void *remote)
{
	perform(ep, IBV_WR_RDMA_WRITE, bytes(stopping_page(), 8), *(struct span *)remote,
		.flags = IBV_SEND_INLINE);
}

static void a_stopped_peer_does_not_prevent_it(void)
{
	struct span mapped = ep_span(self, 0, 8);
	struct ibv_mr *mr;

	transfer(peer, IBV_WR_RDMA_WRITE, ep_span(peer, 0, 8), mapped);
	peer_start(peer, write_from_guarded_buffer, &mapped, sizeof(mapped));
	peer_await_signal(peer, SIGSTOP);
	mr = misjudged(map_pages(SIZE));
	await_migration(mr);
	peer_continue(peer);
	peer_join(peer, NULL, 0);
	withdraw(mr, exchange(mr));
}

static void a_thread_prevents_it(void)
{
	uint8_t *area = map_pages(SIZE);
	struct ibv_mr *mr = misjudged(area);
	struct counter *counter = start_counter(area);

	expect_no_migration(mr);
	stop_counter(counter);
	withdraw(mr, exchange(mr));
}

static void a_child_leaves_its_parent_alone(void)
{
	struct ibv_mr *mr = misjudged(map_pages(SIZE));
	uint32_t seed = exchange(mr);
	pid_t child = fork();

	if (!child) {
		self = ep_open();
		ep_connect(self, self);
		expect_moved(mr->addr, SIZE, false);
		_exit(0);
	}
	expect_clean_exit(child);
	await_migration(mr);
	withdraw(mr, seed);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENARIO(fresh_addresses_stop_moving),
		SCENARIO(so_do_lengths_that_never_repeat),
		SCENARIO(one_buffer_does_not_speak_for_another),
		SCENARIO(a_region_that_lasts_is_mapped_after_all),
		SCENARIO(polling_in_vain_is_enough),
		SCENARIO(connecting_does_not_wait),
		SCENARIO(overlapping_regions_migrate_together),
		SCENARIO(no_write_is_lost_meanwhile),
		SCENARIO(a_stopped_peer_does_not_prevent_it),
		SCENARIO(a_thread_prevents_it),
		SCENARIO(a_child_leaves_its_parent_alone),
	};

	return RUN_TESTS(tests);
}
