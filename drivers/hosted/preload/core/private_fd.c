// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/preload/core/descriptor.h"

#include <sys/resource.h>
#include <sys/select.h>

#include "drivers/hosted/ipc/sys.h"

struct shca_file_id shca_file_id_of(int fd)
{
	struct stat st;

	if (shca_sys(fstat, fd, &st))
		return (struct shca_file_id){};
	return (struct shca_file_id){ .device = st.st_dev, .inode = st.st_ino };
}

bool shca_file_id_matches(const struct shca_file_id *id, int fd)
{
	struct shca_file_id actual;

	if (!id->device)
		return false;
	actual = shca_file_id_of(fd);
	return actual.device == id->device && actual.inode == id->inode;
}

/* Out of select()'s range if the limit allows, but not so high as to bloat the kernel's table. */
static long first_private_number(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) || limit.rlim_cur / 4 * 3 > FD_SETSIZE)
		return FD_SETSIZE;
	return (long)(limit.rlim_cur / 4 * 3);
}

void shca_private_fd_adopt(struct shca_private_fd *private, int fd)
{
	int high = (int)shca_sys(fcntl, fd, F_DUPFD_CLOEXEC, first_private_number());

	if (high >= 0) {
		shca_sys_close(fd);
		fd = high;
	}
	private->fd = fd;
	private->id = shca_file_id_of(fd);
}

int shca_private_fd_get(const struct shca_private_fd *private)
{
	return shca_file_id_matches(&private->id, private->fd) ? private->fd : -1;
}

void shca_private_fd_close(struct shca_private_fd *private)
{
	shca_sys_close(shca_private_fd_get(private));
	*private = (struct shca_private_fd){};
}
