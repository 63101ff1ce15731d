// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Tells from a program's file whether it will look for the device in vain. */
#include "drivers/hosted/ipc/spawn.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

bool shca_file_mentions_rdma(int fd)
{
	static const char *const signs[] = { "/infiniband", "libibverbs.so", "librdmacm.so", NULL };
	off_t size = lseek(fd, 0, SEEK_END);
	void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
	bool found = false;

	if (bytes == MAP_FAILED)
		return false;
	for (const char *const *sign = signs; *sign && !found; sign++)
		found = memmem(bytes, size, *sign, strlen(*sign));
	munmap(bytes, size);
	return found;
}
