// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Guesses from recent registrations whether the next will repay a move. */
#include "drivers/hosted/preload/memory/migrate.h"

#include "drivers/hosted/preload/memory/sys.h"

#define SHORT_LIFE_MS 10
#define LENGTHS 16
/* So many short lives in a row stand for the next: of one length, and of any. */
#define STREAK_OF_LENGTH 3
#define STREAK_OF_ANY 16
/* A streak that has paused this long must be confirmed by one more. */
#define STALE_MS 1000

#define SEVERAL UINT64_MAX

/* What the registrations in it had in common. */
struct streak {
	uint64_t addr, length;
	uint64_t lives;
	uint64_t last_ms;
};

static struct streak of_length[LENGTHS], of_any;

static struct streak *streak_of(uint64_t length)
{
	for (size_t i = 0; i < LENGTHS; i++)
		if (of_length[i].lives && of_length[i].length == length)
			return &of_length[i];
	return NULL;
}

static bool covers(const struct streak *streak, uint64_t lives, uintptr_t addr, uint64_t length)
{
	return streak && streak->lives >= lives &&
	       (streak->addr == addr || streak->addr == SEVERAL) &&
	       (streak->length == length || streak->length == SEVERAL) &&
	       shca_memory_clock_ms() - streak->last_ms < STALE_MS;
}

bool shca_lifetimes_expect_short(uintptr_t addr, uint64_t length)
{
	return covers(streak_of(length), STREAK_OF_LENGTH, addr, length) ||
	       covers(&of_any, STREAK_OF_ANY, addr, length);
}

static void extend(struct streak *streak, uintptr_t addr, uint64_t length, uint64_t now)
{
	streak->addr = !streak->lives || streak->addr == addr ? addr : SEVERAL;
	streak->length = !streak->lives || streak->length == length ? length : SEVERAL;
	streak->lives++;
	streak->last_ms = now;
}

void shca_lifetimes_note(uintptr_t addr, uint64_t length, uint64_t since_ms)
{
	static unsigned int oldest;
	struct streak *streak = streak_of(length);
	uint64_t now = shca_memory_clock_ms();

	if (now - since_ms >= SHORT_LIFE_MS) {
		of_any.lives = 0;
		if (streak)
			streak->lives = 0;
		return;
	}
	if (!streak) {
		streak = &of_length[oldest++ % LENGTHS];
		streak->lives = 0;
	}
	extend(streak, addr, length, now);
	extend(&of_any, addr, length, now);
}
