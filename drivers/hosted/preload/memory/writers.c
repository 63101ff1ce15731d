// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/preload/memory/migrate.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "drivers/hosted/preload/memory/base.h"
#include "drivers/hosted/preload/memory/sys.h"
#include "util/atomic.h"

/* Any other device or anonymous inode is taken to pin: RDMA, vfio, GPUs, io_uring, KVM... */
static const char *const harmless[] = {
	"/dev/null",
	"/dev/zero",
	"/dev/full",
	"/dev/random",
	"/dev/urandom",
	"/dev/tty",
	"/dev/pts/",
	"/dev/ptmx",
	"/dev/console",
	"/dev/hvc",
	"/dev/kmsg",
	"anon_inode:[eventfd]",
	"anon_inode:[eventpoll]",
	"anon_inode:[timerfd]",
	"anon_inode:[signalfd]",
	"anon_inode:[pidfd]",
	"anon_inode:inotify",
	"pidfd:",
};

/* What pinned last time is looked at first, which spares such a program the full search. */
static int last_descriptor = -1;
static uintptr_t last_ring;

static bool shares_memory;

void shca_note_clone(uint64_t flags)
{
	if ((flags & (CLONE_VM | CLONE_THREAD | CLONE_VFORK)) == CLONE_VM)
		shca_store(&shares_memory, true);
}

bool shca_has_threads(void)
{
	struct stat status;

	/* The directory has two links, and one more for each thread, libc's or not. */
	return shca_load(&shares_memory) ||
	       shca_sys(newfstatat, AT_FDCWD, "/proc/self/task", &status, 0) ||
	       status.st_nlink != 3;
}

static int socket_option(int fd, int name)
{
	int value = 0;
	socklen_t size = sizeof(value);

	shca_sys(getsockopt, fd, SOL_SOCKET, name, &value, &size);
	return value;
}

static bool socket_pins(int fd)
{
	int family = socket_option(fd, SO_DOMAIN);

	return family == AF_XDP || family == AF_RDS || socket_option(fd, SO_ZEROCOPY);
}

static bool name_pins(int fd, bool is_device)
{
	char path[48], name[48] = {};

	snprintf(path, sizeof(path), SHCA_PROC "fd/%d", fd);
	if (shca_sys(readlinkat, AT_FDCWD, path, name, sizeof(name) - 1) < 0)
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(harmless); i++)
		if (shca_proc_starts_with(name, harmless[i]))
			return false;
	return is_device || shca_proc_starts_with(name, "anon_inode:");
}

static bool descriptor_pins(int fd, bool threads)
{
	struct stat status;
	long err = shca_sys(fstat, fd, &status);

	if (err)
		return err != -EBADF;
	if (S_ISSOCK(status.st_mode))
		return socket_pins(fd);
	if (S_ISFIFO(status.st_mode) || S_ISDIR(status.st_mode))
		return false;
	/* Another thread may be inside a direct read. */
	if (threads && (shca_sys(fcntl, fd, F_GETFL) & O_DIRECT))
		return true;
	return name_pins(fd, S_ISCHR(status.st_mode));
}

static int visit_descriptor(int fd, void *threads)
{
	if (!descriptor_pins(fd, *(bool *)threads))
		return 0;
	last_descriptor = fd;
	return 1;
}

static bool has_ring(uintptr_t start, uintptr_t end)
{
	static struct shca_vmas mappings;

	if (shca_maps_read_shared(start, end, &mappings))
		return true;
	shca_for_each_vma(mapping, &mappings) {
		if (mapping->kind == SHCA_VMA_IO_RING) {
			last_ring = mapping->start;
			return true;
		}
	}
	return false;
}

static int reports_pinned_pages(const char *line, void *arg)
{
	return shca_proc_starts_with(line, "VmPin:") && strtol(line + strlen("VmPin:"), NULL, 10);
}

bool shca_may_be_pinned(bool threads)
{
	if (last_descriptor >= 0 && descriptor_pins(last_descriptor, threads))
		return true;
	if (last_ring && has_ring(last_ring, last_ring + 1))
		return true;
	last_descriptor = -1;
	last_ring = 0;
	return shca_proc_each_number(SHCA_PROC "fd", visit_descriptor, &threads) ||
	       has_ring(0, UINTPTR_MAX) ||
	       shca_proc_each_line(SHCA_PROC "status", reports_pinned_pages, NULL);
}
