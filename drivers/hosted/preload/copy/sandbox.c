// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Keeps track of the program's seccomp filters, without a system call for each copy. */
#include "drivers/hosted/preload/copy/copy.h"

#include <stdarg.h>
#include <sys/prctl.h>

#include "drivers/hosted/preload/core/interpose.h"

#define PRCTL_ARGUMENTS 4

static long harmless_filters;
static bool confines_itself;

static __thread __attribute__((tls_model("initial-exec"))) enum {
	UNEXAMINED,
	SPARED,
	AT_RISK
} thread;

/* Early, because a program may clear its environment. */
__attribute__((constructor)) static void init(void)
{
	const char *count = getenv(SHCA_ENV_HARMLESS_FILTERS);

	harmless_filters = count ? strtol(count, NULL, 10) : 0;
}

bool shca_sandbox_spares_pid_copies(void)
{
	if (shca_load(&confines_itself))
		return false;
	if (unlikely(thread == UNEXAMINED)) {
		long filters = shca_seccomp_filters();

		thread =
			!filters || (filters > 0 && filters == harmless_filters) ? SPARED : AT_RISK;
	}
	return thread == SPARED;
}

/* The next filter may forbid spawning, and so may one that is there and that nobody has tried. */
static void before_confinement(void)
{
	int saved = errno;

	if (shca_attach_is_likely() && shca_sandbox_spares_pid_copies()) {
		shca_block_signals();
		shca_attach_retain_standby();
		shca_unblock_signals();
		shca_own_memory_keep_copier();
	}
	shca_store(&confines_itself, true);
	shca_peer_files_await_users();
	errno = saved;
}

/* A filter comes by the first, or after the second. It may be for every thread. */
SHCA_INTERPOSE(SHCA_EARLY int, prctl, (int option, ...))
{
	unsigned long arguments[PRCTL_ARGUMENTS];
	va_list rest;

	va_start(rest, option);
	for (int i = 0; i < PRCTL_ARGUMENTS; i++)
		arguments[i] = va_arg(rest, unsigned long);
	va_end(rest);
	if (option == PR_SET_SECCOMP || option == PR_SET_NO_NEW_PRIVS)
		before_confinement();
	if (option == PR_SET_DUMPABLE && !arguments[0])
		shca_own_memory_keep_file();
	return SHCA_NEXT(prctl)(option, arguments[0], arguments[1], arguments[2], arguments[3]);
}
