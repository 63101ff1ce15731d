// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/ipc/transfer.h"

#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "drivers/hosted/ipc/sys.h"

#define STATUS_SIZE 4096
#define UNFILTERED "\nSeccomp:\t0\n"
#define COUNT "\nSeccomp_filters:\t"

long shca_seccomp_filters(void)
{
	int fd = shca_sys_open(AT_FDCWD, "/proc/thread-self/status", O_RDONLY);
	char status[STATUS_SIZE] = {}, *end;
	const char *field;
	long count;

	if (fd < 0)
		return -1;
	shca_sys(read, fd, status, sizeof(status) - 1);
	shca_sys_close(fd);
	if (strstr(status, UNFILTERED))
		return 0;
	field = strstr(status, COUNT);
	if (!field)
		return -1;
	count = strtol(field + strlen(COUNT), &end, 10);
	return count > 0 && *end == '\n' ? count : -1;
}

bool shca_seccomp_is_harmless(void)
{
	long parent = getpid();
	/* A fork with no exit signal, which would otherwise stay pending across an exec(). */
	long child = shca_sys(clone, 0L, 0L, 0L, 0L, 0L);
	int status = -1;

	if (!child) {
		shca_sys(prctl, PR_SET_DUMPABLE, 0L, 0L, 0L, 0L);
		shca_sys(process_vm_readv, parent, NULL, 0L, NULL, 0L, 0L);
		shca_sys(process_vm_writev, parent, NULL, 0L, NULL, 0L, 0L);
		shca_sys(exit_group, 0);
	}
	while (child > 0 && shca_sys(wait4, child, &status, __WALL, NULL) == -EINTR)
		;
	return !status;
}
