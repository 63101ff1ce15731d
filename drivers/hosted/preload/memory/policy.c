// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/preload/memory/policy.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <valgrind/valgrind.h>

#include "drivers/hosted/preload/memory/piece.h"
#include "drivers/hosted/preload/memory/proc.h"
#include "drivers/hosted/preload/memory/sys.h"
#include "drivers/hosted/preload/memory/writers.h"

/* A move walks all resident pages. After a few, a region must be a fair share of those. */
#define FEW_PIECES 64
#define SMALLEST_SHARE 32768

static enum {
	MODE_INVALID,
	MODE_AUTO,
	MODE_MAP,
	MODE_COPY
} mode;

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

static int read_resident_pages(const char *line, void *pages)
{
	*(uint64_t *)pages = strtoull(strchrnul(line, ' '), NULL, 10);
	return 1;
}

static bool is_too_small(uint64_t length)
{
	uint64_t resident = 0;

	if (shca_pieces.count < FEW_PIECES)
		return false;
	shca_proc_each_line(SHCA_PROC "statm", read_resident_pages, &resident);
	return shca_page_up(length) / shca_page_size() < resident / SMALLEST_SHARE;
}

enum shca_copy_reason shca_policy_obstacle(uint64_t length, bool short_lived)
{
	if (mode == MODE_COPY)
		return SHCA_COPY_REQUESTED;
	if (RUNNING_ON_VALGRIND)
		return SHCA_COPY_VALGRIND;
	if (!shca_piece_available())
		return SHCA_COPY_RESOURCES;
	if (mode == MODE_MAP)
		return SHCA_COPY_NONE;
	if (short_lived)
		return SHCA_COPY_SHORT_LIVED;
	if (shca_has_threads())
		return SHCA_COPY_THREADS;
	return is_too_small(length) ? SHCA_COPY_RESOURCES : SHCA_COPY_NONE;
}
