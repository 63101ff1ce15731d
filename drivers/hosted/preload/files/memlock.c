// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/preload/files/files.h"

#include <pthread.h>
#include <stdatomic.h>

#include "drivers/hosted/ipc/fabric.h"
#include "drivers/hosted/ipc/protocol.h"
#include "drivers/hosted/ipc/sys.h"
#include "util/base.h"

static uint64_t setting = SHCA_NO_MEMLOCK;
static bool is_malformed;

static void parse_setting(void)
{
	const char *text = getenv(SHCA_ENV_MEMLOCK);
	int saved_errno = errno;

	if (!text || !*text || !strcmp(text, SHCA_UNLIMITED))
		return;
	errno = 0;
	setting = strtoull(text, NULL, 10);
	is_malformed = errno || text[strspn(text, "0123456789")];
	errno = saved_errno;
}

/* Early, because a program may clear its environment. */
__attribute__((constructor)) static void read_setting(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, parse_setting);
}

int shca_memlock_limit(uint64_t *limit)
{
	static const char message[] = "softhca: cannot open the device: " SHCA_ENV_MEMLOCK
				      " must be a number of bytes or " SHCA_UNLIMITED
				      "; softhca run --memlock takes units\n";
	static atomic_flag reported = ATOMIC_FLAG_INIT;

	read_setting();
	if (is_malformed && !atomic_flag_test_and_set(&reported))
		shca_sys(write, STDERR_FILENO, message, sizeof(message) - 1);
	*limit = setting;
	return is_malformed ? -EINVAL : 0;
}

int shca_memlock_screen(uint64_t length)
{
	if (length > shca_machine_memory())
		return -EINVAL;
	return length > setting ? -ENOMEM : 0;
}
