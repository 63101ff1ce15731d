/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * System calls that bypass libc's entry points. The preload library's own I/O must not come back
 * to its wrappers, reach another library's, or be a cancellation point. Each returns a negative
 * errno on failure.
 */
#ifndef SHCA_IPC_SYS_H
#define SHCA_IPC_SYS_H

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

_Static_assert(sizeof(long) == 8, "the calls below use the 64-bit kernel's structures");

/* Not in the headers of Linux before 5.3 and 5.9. */
#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif
#ifndef SYS_close_range
#define SYS_close_range 436
#endif

static inline long shca_sys_result(long result)
{
	return result == -1 ? -errno : result;
}

#define shca_sys(name, ...) shca_sys_result(syscall(SYS_##name, ##__VA_ARGS__))

static inline int shca_sys_open(int dir, const char *path, int flags)
{
	return (int)shca_sys(openat, dir, path, flags | O_CLOEXEC, 0);
}

static inline void shca_sys_close(int fd)
{
	if (fd >= 0)
		shca_sys(close, fd);
}

static inline bool shca_is_in_memory(int fd, struct statfs *fs)
{
	return !shca_sys(fstatfs, fd, fs) &&
	       (fs->f_type == TMPFS_MAGIC || fs->f_type == HUGETLBFS_MAGIC);
}

/* Returns the events that happened, or 0 if none did in time. */
static inline int shca_sys_poll(int fd, short events, long ms)
{
	struct timespec timeout = { .tv_sec = ms / 1000, .tv_nsec = ms % 1000 * 1000000 };
	struct pollfd poller = { .fd = fd, .events = events };
	long result = shca_sys(ppoll, &poller, 1L, &timeout, NULL, 0L);

	return result < 0 ? (int)result : poller.revents;
}

#endif
