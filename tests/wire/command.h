/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef TESTS_WIRE_COMMAND_H
#define TESTS_WIRE_COMMAND_H

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/check.h"

/* Runs "softhca link default" with these arguments, which must succeed. */
#define change_link(...) run_command((char *[]){ SOFTHCA, "link", "default", __VA_ARGS__, NULL })

static inline void run_command(char **arguments)
{
	int status;
	pid_t pid;

	assert_ok(posix_spawn(&pid, arguments[0], NULL, NULL, arguments, environ));
	assert_int_equal(waitpid(pid, &status, 0), pid);
	assert_int_equal(status, 0);
}

#endif
