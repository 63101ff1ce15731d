// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tests/support/span.h"
#include "tests/support/peer.h"

struct span subspan(struct span span, int64_t offset, uint32_t length)
{
	span.addr += offset;
	span.length = length;
	return span;
}

struct span ep_span(struct endpoint *ep, int64_t offset, uint32_t length)
{
	return (struct span){ ep, ep->info.addr + offset, length, ep->info.lkey, ep->info.rkey };
}

struct span mr_span(const struct ibv_mr *mr, int64_t offset, uint32_t length)
{
	return (struct span){ NULL, (uintptr_t)mr->addr + offset, length, mr->lkey, mr->rkey };
}

struct ibv_sge span_sge(struct span span)
{
	return (struct ibv_sge){ .addr = span.addr, .length = span.length, .lkey = span.lkey };
}

uint32_t fresh_seed(void)
{
	static _Atomic uint32_t last = 1U << 24;

	return ++last;
}

/* Has no short period, so that a misplaced page or packet shows. */
static uint8_t pattern_byte(uint32_t seed, uint32_t index)
{
	uint32_t mixed = (index + seed * 0x01000193U) * 0x9e3779b1U;

	return seed == BLANK ? BLANK_BYTE : ((mixed ^ mixed >> 15) * 0x85ebca6bU) >> 25;
}

struct access {
	uint8_t *bytes;
	uint32_t length;
	uint64_t value;
};

static uint64_t access_span(struct span span, ep_function function, uint64_t value)
{
	struct access access = { (uint8_t *)(uintptr_t)span.addr, span.length, value };

	ep_call(span.owner, function, &access, sizeof(access));
	return access.value;
}

static void write_pattern(struct endpoint *ep, void *arg)
{
	const struct access access = *(struct access *)arg;

	for (uint32_t i = 0; i < access.length; i++)
		access.bytes[i] = pattern_byte(access.value, i);
}

void fill(struct span span, uint32_t seed)
{
	access_span(span, write_pattern, seed);
}

static void compare_pattern(struct endpoint *ep, void *arg)
{
	const struct access access = *(struct access *)arg;

	for (uint32_t i = 0; i < access.length; i++)
		require(access.bytes[i] == pattern_byte(access.value, i),
			"byte %u of the %u at %p is %#x, not %#x", i, access.length, access.bytes,
			access.bytes[i], pattern_byte(access.value, i));
}

void expect_pattern(struct span span, uint32_t seed)
{
	access_span(span, compare_pattern, seed);
}

void expect_guarded(struct span span, uint32_t seed)
{
	expect_pattern(span, seed);
	expect_pattern(subspan(span, -GUARD_SIZE, GUARD_SIZE), BLANK);
	expect_pattern(subspan(span, span.length, GUARD_SIZE), BLANK);
}

static void write_word(struct endpoint *ep, void *arg)
{
	struct access *access = arg;

	memcpy(access->bytes, &access->value, sizeof(access->value));
}

void store_word(struct span span, uint64_t value)
{
	access_span(span, write_word, value);
}

static void read_word(struct endpoint *ep, void *arg)
{
	struct access *access = arg;

	memcpy(&access->value, access->bytes, sizeof(access->value));
}

uint64_t load_word(struct span span)
{
	return access_span(span, read_word, 0);
}
