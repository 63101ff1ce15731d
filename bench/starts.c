// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * starts PROGRAM [ARG...]
 *
 * Runs a program a few times, and prints the nanoseconds from each start to its end.
 */
#include <err.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "util/base.h"

#define RUNS 7

int main(int argc, char **argv)
{
	posix_spawn_file_actions_t silence;

	if (argc < 2)
		errx(2, "usage: starts PROGRAM [ARG...]");
	posix_spawn_file_actions_init(&silence);
	posix_spawn_file_actions_addopen(&silence, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
	for (int run = 0; run < RUNS; run++) {
		u64 start = shca_clock_ns();
		int status;
		pid_t child;

		errno = posix_spawn(&child, argv[1], &silence, NULL, argv + 1, environ);
		if (errno || waitpid(child, &status, 0) != child)
			err(1, "cannot run %s", argv[1]);
		if (status)
			errx(1, "%s failed", argv[1]);
		printf("%llu\n", shca_clock_ns() - start);
	}
	posix_spawn_file_actions_destroy(&silence);
	return 0;
}
