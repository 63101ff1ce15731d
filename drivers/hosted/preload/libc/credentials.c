// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The libc functions that change the process's user or group, after which it is not dumpable. */
#include <unistd.h>

#include "drivers/hosted/preload/copy/copy.h"
#include "drivers/hosted/preload/core/interpose.h"
#include "drivers/hosted/preload/files/files.h"

static int after_change(int result)
{
	if (!result)
		shca_devices_show_credentials();
	return result;
}

#define CHANGER(name, parameters, arguments, after)      \
	SHCA_INTERPOSE(int, name, parameters)            \
	{                                                \
		shca_own_memory_keep_file();             \
		return after(SHCA_NEXT(name) arguments); \
	}

/* clang-format off */
CHANGER(setuid, (uid_t id), (id), after_change)
CHANGER(setreuid, (uid_t real, uid_t effective), (real, effective), after_change)
CHANGER(setresuid, (uid_t real, uid_t effective, uid_t saved), (real, effective, saved),
	after_change)
CHANGER(seteuid, (uid_t id), (id), )
CHANGER(setgid, (gid_t id), (id), )
CHANGER(setegid, (gid_t id), (id), )
CHANGER(setregid, (gid_t real, gid_t effective), (real, effective), )
CHANGER(setresgid, (gid_t real, gid_t effective, gid_t saved), (real, effective, saved), )
/* clang-format on */
