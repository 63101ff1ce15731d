// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A word lands whole where the driver copies: at a region's ragged end, and between users. */
#include <sys/mman.h>

#include "tests/module/identity.h"
#include "tests/module/region.h"

#define FLIPS 500

/* Both peers register part of this page, and the test watches it. */
static struct {
	uint64_t outside;
	uint8_t zeroes[64], ones[64], target[64];
} * shared;

static void flip_until_halted(struct endpoint *ep, void *arg)
{
	const struct request *flips = arg;

	while (!peer_should_halt(ep)) {
		for (int i = 0; i < 16; i++) {
			assert_ok(try_post_request(ep, flips[i % 2]));
			expect_success(ep, 0);
		}
	}
}

static uint64_t load(const void *word, uint32_t width)
{
	if (width == sizeof(uint16_t))
		return (int64_t) * (const volatile int16_t *)word;
	if (width == sizeof(uint32_t))
		return (int64_t) * (const volatile int32_t *)word;
	return *(const volatile uint64_t *)word;
}

static void expect_whole_words(struct span near, struct span far, enum ibv_wr_opcode opcode,
			       uint32_t length)
{
	const uint32_t width = length < sizeof(uint64_t) ? length : sizeof(uint64_t);
	const bool writes = opcode == IBV_WR_RDMA_WRITE;
	struct patience patience = { 0 };
	struct request flips[2];
	uint64_t last = 0;

	/* Each message ends where its part of the page does. */
	for (int i = 0; i < 2; i++) {
		const struct span from =
			subspan(writes ? near : far, 64 * (i + 1) - length, length);
		const struct span to = subspan(writes ? far : near, 64 * 3 - length, length);

		flips[i] = (struct request){ opcode, writes ? from : to,
					     .remote = writes ? to : from };
	}
	memset(shared->target, 0, sizeof(shared->target));
	peer_start(near.owner, flip_until_halted, flips, sizeof(flips));
	for (int seen = 0, wanted = FLIPS; seen < wanted;) {
		const uint64_t word = load(shared->target + sizeof(shared->target) - width, width);

		require(!word || !~word, "%u bytes tore: %#lx", length, word);
		seen += word != last;
		last = word;
		require(keep_waiting(&patience), "only %d changes were seen", seen);
	}
	peer_halt(near.owner, NULL, 0);
}

static struct span register_in(struct endpoint *ep)
{
	return register_instead((struct span){ ep, (uintptr_t)shared->zeroes, .length = 3 * 64 },
				FULL_ACCESS);
}

static void words_do_not_tear(void **state)
{
	static const uint32_t lengths[] = { 2, 4, 8, 29 };
	const struct span near = register_in(spawn_as(USER));
	const struct span far = register_in(spawn_as(TEST_PARAMETER(state)));

	ep_connect(near.owner, far.owner);
	for (EACH(length, lengths)) {
		expect_whole_words(near, far, IBV_WR_RDMA_WRITE, *length);
		expect_whole_words(near, far, IBV_WR_RDMA_READ, *length);
	}
}

int main(void)
{
	struct CMUnitTest tests[] = {
		TEST_WITH(words_do_not_tear, USER),
		TEST_WITH(words_do_not_tear, OTHER_USER),
	};

	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	assert_ptr_not_equal(shared, MAP_FAILED);
	memset(shared->ones, 0xff, sizeof(shared->ones));
	return RUN_MODULE_TESTS(tests);
}
