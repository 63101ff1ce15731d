// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/preload/memory/policy.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <valgrind/valgrind.h>

#include "drivers/hosted/preload/memory/piece.h"
#include "drivers/hosted/preload/memory/sys.h"
#include "drivers/hosted/preload/memory/writers.h"

/* A length that was released this soon, so many times in a row, is not worth a move. */
#define SHORT_LIFE_MS 10
#define SHORT_LIVES 3
#define LENGTHS 16

static enum {
	MODE_INVALID,
	MODE_AUTO,
	MODE_MAP,
	MODE_COPY
} mode;

static struct history {
	uint64_t length;
	unsigned int short_lives;
} histories[LENGTHS];

static void parse_mode(void)
{
	const char *name = getenv("SOFTHCA_MEMORY");

	if (!name || !strcmp(name, "auto"))
		mode = MODE_AUTO;
	else if (!strcmp(name, "map"))
		mode = MODE_MAP;
	else if (!strcmp(name, "copy"))
		mode = MODE_COPY;
}

/* At start-up, before the program can clear its environment. */
__attribute__((constructor)) static void read_mode(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, parse_mode);
}

bool shca_policy_is_valid(void)
{
	static const char message[] =
		"softhca: cannot register memory: SOFTHCA_MEMORY must be auto, map or copy\n";
	static atomic_flag reported = ATOMIC_FLAG_INIT;

	read_mode();
	if (mode == MODE_INVALID && !atomic_flag_test_and_set(&reported))
		shca_sys(write, STDERR_FILENO, message, sizeof(message) - 1);
	return mode != MODE_INVALID;
}

static struct history *history_of(uint64_t length)
{
	for (size_t i = 0; i < LENGTHS; i++)
		if (histories[i].length == length)
			return &histories[i];
	return NULL;
}

void shca_policy_note_lifetime(uint64_t length, uint64_t milliseconds)
{
	static unsigned int oldest;
	struct history *history = history_of(length);

	if (milliseconds >= SHORT_LIFE_MS) {
		if (history)
			history->short_lives = 0;
	} else if (!history) {
		histories[oldest++ % LENGTHS] = (struct history){ length, 1 };
	} else if (history->short_lives < SHORT_LIVES) {
		history->short_lives++;
	}
}

enum shca_copy_reason shca_policy_obstacle(uint64_t length)
{
	const struct history *history = history_of(length);

	if (mode == MODE_COPY)
		return SHCA_COPY_REQUESTED;
	if (RUNNING_ON_VALGRIND)
		return SHCA_COPY_VALGRIND;
	if (!shca_piece_available())
		return SHCA_COPY_RESOURCES;
	if (mode == MODE_MAP)
		return SHCA_COPY_NONE;
	if (history && history->short_lives == SHORT_LIVES)
		return SHCA_COPY_SHORT_LIVED;
	return shca_has_threads() ? SHCA_COPY_THREADS : SHCA_COPY_NONE;
}
