// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * What LD_PRELOAD names. It is an ELF filter for the preload library, which glibc's loader then
 * puts in its place. musl's loader knows no filters, and would refuse to start any program with
 * the library itself.
 */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "drivers/hosted/ipc/spawn.h"

extern char shca_glibc[] __asm__("gnu_get_libc_version")
	__attribute__((weak, visibility("default")));

__attribute__((constructor)) static void init(void)
{
	static const char line[] =
		"softhca: this program cannot see the device: it uses musl, and not glibc\n";
	int saved = errno, self;

	if (shca_glibc)
		return;
	self = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	if (self >= 0) {
		if (shca_file_mentions_rdma(self))
			(void)!write(STDERR_FILENO, line, sizeof(line) - 1);
		close(self);
	}
	errno = saved;
}
