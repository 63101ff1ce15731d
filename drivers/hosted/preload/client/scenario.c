// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The faults and the chaos that the environment gives a process from its start. */
#include "drivers/hosted/preload/client/client.h"

#include <ctype.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "drivers/hosted/ipc/fault.h"
#include "drivers/hosted/ipc/protocol.h"
#include "drivers/hosted/ipc/sys.h"

static pthread_once_t once = PTHREAD_ONCE_INIT;
static struct shca_scenario scenario;
static bool has_bad_seed;
static char faults[SHCA_MAX_FAULTS_TEXT];
static size_t faults_length;

static void read_settings(void)
{
	const char *seed = getenv(SHCA_ENV_CHAOS), *text = getenv(SHCA_ENV_FAULTS);
	int saved_errno = errno;
	char *end;

	/* One that is too long is cut, and the daemon refuses it. */
	if (text) {
		faults_length = strnlen(text, sizeof(faults));
		memcpy(faults, text, faults_length);
	}
	if (seed && *seed) {
		errno = 0;
		scenario.has_chaos = true;
		scenario.chaos_seed = strtoull(seed, &end, strncasecmp(seed, "0x", 2) ? 10 : 16);
		has_bad_seed = !isdigit((unsigned char)*seed) || *end || errno;
	}
	errno = saved_errno;
}

/* Early, because a program may clear its environment. */
__attribute__((constructor)) static void init(void)
{
	pthread_once(&once, read_settings);
}

static int complain(const char *line)
{
	shca_sys(write, STDERR_FILENO, line, strlen(line));
	return -EINVAL;
}

int shca_own_space(u64 *result)
{
	static pid_t pid;
	static u64 space;

	if (pid != getpid() && getrandom(&space, sizeof(space), 0) < 0)
		return -errno;
	pid = getpid();
	*result = space;
	return 0;
}

int shca_scenario_announce(int connection)
{
	struct shca_scenario own;
	struct shca_message request = { .code = SHCA_REQ_SCENARIO, .fd = -1 }, reply = {};
	u64 space = 0;
	int err;

	init();
	if (has_bad_seed)
		return complain("softhca: " SHCA_ENV_CHAOS " must be a whole number\n");
	if (!scenario.has_chaos && !faults_length)
		return 0;
	err = shca_own_space(&space);
	if (err)
		return err;
	own = scenario;
	own.space = space;
	request.parts[0] = (struct iovec){ &own, sizeof(own) };
	request.parts[1] = (struct iovec){ faults, faults_length };
	err = (int)shca_client_exchange(connection, &request, &reply);
	if (err == -EINVAL)
		return complain("softhca: " SHCA_ENV_FAULTS
				" is not what 'softhca env --fault' prints\n");
	return err;
}
