// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * "softhca capture" is a program of its own. libpcap brings D-Bus and systemd's libraries with it,
 * which the other commands should neither need nor wait for.
 */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "tools/command.h"
#include "tools/tree.h"

int shca_capture_main(int argc, char **argv)
{
	char *program = shca_format("%s/softhca-capture", shca_find_libraries());

	execv(program, argv);
	shca_die("cannot run %s: %s", program, strerror(errno));
}
