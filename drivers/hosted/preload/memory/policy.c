// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Whether a registration should try to move pages at all. Nothing here reads a file. */
#include "drivers/hosted/preload/memory/migrate.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <valgrind/valgrind.h>

#include "drivers/hosted/preload/memory/piece.h"
#include "drivers/hosted/preload/memory/sys.h"
#include "util/atomic.h"

static enum {
	MODE_INVALID,
	MODE_AUTO,
	MODE_MAP,
	MODE_COPY
} mode;
static bool may_move;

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

void shca_policy_allow_migration(bool allowed)
{
	shca_store(&may_move, allowed);
}

bool shca_policy_sees_all(void)
{
	return shca_load(&may_move);
}

enum shca_copy_reason shca_policy_mapping_obstacle(void)
{
	if (mode == MODE_COPY)
		return SHCA_COPY_REQUESTED;
	if (RUNNING_ON_VALGRIND)
		return SHCA_COPY_VALGRIND;
	return shca_policy_sees_all() ? SHCA_COPY_NONE : SHCA_COPY_RESOURCES;
}

enum shca_copy_reason shca_policy_obstacle(bool short_lived)
{
	enum shca_copy_reason obstacle = shca_policy_mapping_obstacle();

	if (obstacle)
		return obstacle;
	if (!shca_piece_available())
		return SHCA_COPY_RESOURCES;
	if (mode == MODE_MAP)
		return SHCA_COPY_NONE;
	if (short_lived)
		return SHCA_COPY_SHORT_LIVED;
	return shca_has_threads() ? SHCA_COPY_THREADS : SHCA_COPY_NONE;
}
