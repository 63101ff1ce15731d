// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The libc functions that programs use on RDMA descriptors. For any other descriptor, each costs
 * one look at a table.
 */
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <rdma/rdma_user_ioctl_cmds.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include "drivers/hosted/ipc/sys.h"
#include "drivers/hosted/preload/client/client.h"
#include "drivers/hosted/preload/core/interpose.h"

/* The argument that follows "last", which is a pointer, an integer or nothing. */
#define OPTIONAL_ARGUMENT(last)                    \
	({                                         \
		va_list rest;                      \
		va_start(rest, last);              \
		void *next = va_arg(rest, void *); \
		va_end(rest);                      \
		next;                              \
	})

struct access {
	struct shca_file *file;
	int saved_errno;
};

/* If the descriptor is ours, blocks signals until end_access(). */
static bool begin_with(struct access *access, int fd, struct shca_file *(*get)(int fd))
{
	if (likely(!shca_descriptor_peek(fd)))
		return false;
	access->saved_errno = errno;
	shca_block_signals();
	access->file = get(fd);
	if (access->file)
		return true;
	shca_unblock_signals();
	errno = access->saved_errno;
	return false;
}

static bool begin_access(struct access *access, int fd)
{
	return begin_with(access, fd, shca_descriptor_get);
}

static long end_access(struct access *access, long result)
{
	shca_file_put(access->file);
	shca_attach_note_error(result);
	shca_unblock_signals();
	return shca_libc_result(result, access->saved_errno);
}

static ssize_t try_transfer(struct shca_file *file, void *data, size_t size, bool writes)
{
	if (writes)
		return file->ops->write ? file->ops->write(file, data, size) : -EBADF;
	return file->ops->read ? file->ops->read(file, data, size) : -EBADF;
}

/* Ends the access. */
static ssize_t transfer(struct access *access, int fd, void *data, size_t size, bool writes)
{
	ssize_t result;
	char byte;

	do {
		result = try_transfer(access->file, data, size, writes);
		if (result != SHCA_WAIT_AND_RETRY)
			return end_access(access, result);
		end_access(access, 0);
		/* Unlike poll(), this obeys O_NONBLOCK and SA_RESTART, as a driver's wait does. */
		if (recv(fd, &byte, 1, MSG_PEEK) < 0)
			return -1;
	} while (begin_access(access, fd));
	return shca_libc_result(-EBADF, 0);
}

SHCA_INTERPOSE(ssize_t, write, (int fd, const void *data, size_t size))
{
	struct access access;

	if (!begin_access(&access, fd))
		return SHCA_NEXT(write)(fd, data, size);
	return transfer(&access, fd, (void *)data, size, true);
}

SHCA_INTERPOSE(ssize_t, read, (int fd, void *data, size_t size))
{
	const struct shca_file_ops *ops;
	struct access access;
	ssize_t result = 0;

	if (likely(!shca_descriptor_peek(fd)))
		return SHCA_NEXT(read)(fd, data, size);
	ops = shca_descriptor_record_ops(fd);
	if (!ops || size < ops->record_size) {
		if (!begin_access(&access, fd))
			return SHCA_NEXT(read)(fd, data, size);
		return access.file->ops->read ? transfer(&access, fd, data, size, false) :
						end_access(&access, -EINVAL);
	}

	/* The real read holds nothing of ours, so it may block, be interrupted or be cancelled. */
	while (!result) {
		result = SHCA_NEXT(read)(fd, data, ops->record_size);
		if (result < 0)
			return result;
		/* It was checked before the read, and this is on a wake-up's path. */
		if (!begin_with(&access, fd, shca_descriptor_get_unchecked))
			return shca_libc_result(-EIO, 0);
		result = end_access(&access, access.file->ops == ops ?
						     ops->translate(access.file, data, result) :
						     -EIO);
	}
	return result;
}

SHCA_INTERPOSE(ssize_t, __read_chk, (int fd, void *data, size_t size, size_t room))
{
	if (size > room || !shca_descriptor_peek(fd))
		return SHCA_NEXT(__read_chk)(fd, data, size, room);
	return shca_wrap_read(fd, data, size);
}

/* As for any driver without vectored calls: one call for each part, until one falls short. */
static ssize_t for_each_part(int fd, const struct iovec *parts, int count, bool writes)
{
	ssize_t total = 0;

	if (count < 0 || count > IOV_MAX)
		return shca_libc_result(-EINVAL, 0);
	for (const struct iovec *part = parts; part < parts + count; part++) {
		ssize_t done = !part->iov_len ? 0 :
			       writes	      ? shca_wrap_write(fd, part->iov_base, part->iov_len) :
						shca_wrap_read(fd, part->iov_base, part->iov_len);

		if (done < 0)
			return total ? total : done;
		total += done;
		if ((size_t)done != part->iov_len)
			break;
	}
	return total;
}

#define VECTORED(name, writes)                                                        \
	SHCA_INTERPOSE(ssize_t, name, (int fd, const struct iovec *parts, int count)) \
	{                                                                             \
		struct access access;                                                 \
		if (!begin_access(&access, fd))                                       \
			return SHCA_NEXT(name)(fd, parts, count);                     \
		end_access(&access, 0);                                               \
		return for_each_part(fd, parts, count, writes);                       \
	}

static int control(struct access *access, unsigned int request, void *arg)
{
	const struct shca_file_ops *ops = access->file->ops;

	return (int)end_access(access,
			       ops->ioctl ? ops->ioctl(access->file, request, arg) : -ENOTTY);
}

/* Nothing else takes RDMA_VERBS_IOCTL, and its caller keeps the device open: a peek is enough. */
SHCA_INTERPOSE(int, ioctl, (int fd, unsigned long request, ...))
{
	struct shca_file *file = request == RDMA_VERBS_IOCTL ? shca_descriptor_peek(fd) : NULL;
	void *arg = OPTIONAL_ARGUMENT(request);
	struct access access;
	int saved = errno;

	if (file && file->ops->verbs_ioctl)
		return (int)shca_libc_result(file->ops->verbs_ioctl(file, arg), saved);
	if (_IOC_TYPE(request) == RDMA_IOCTL_MAGIC && begin_access(&access, fd))
		return control(&access, request, arg);
	return SHCA_NEXT(ioctl)(fd, request, arg);
}

/*
 * The provider calls this by name. An allocator may define mmap() ahead of any library, as tcmalloc
 * does, and UCX overwrites the code of the first that it finds.
 */
SHCA_EXPORT void *shca_hosted_mmap(void *addr, size_t length, int prot, int flags, int fd,
				   off_t offset);

void *shca_hosted_mmap(void *addr, size_t length, int prot, int flags, int fd, off_t offset)
{
	const struct shca_mmap_args mapping = { addr, length, prot, flags, offset };
	const struct shca_file_ops *ops;
	struct access access;

	if (!begin_access(&access, fd))
		return mmap(addr, length, prot, flags, fd, offset);
	ops = access.file->ops;
	return (void *)end_access(&access, ops->mmap ? ops->mmap(access.file, &mapping) : -ENODEV);
}

static int amend_status(int result, int fd, struct stat *st)
{
	struct access access;

	if (result || !begin_access(&access, fd))
		return result;
	if (access.file->rdev) {
		st->st_mode = access.file->mode;
		st->st_rdev = access.file->rdev;
	}
	return (int)end_access(&access, 0);
}

#define FSTATTER(name, parameters, arguments)                           \
	SHCA_INTERPOSE(int, name, parameters)                           \
	{                                                               \
		return amend_status(SHCA_NEXT(name) arguments, fd, st); \
	}

static void before_closing(unsigned int first, unsigned int last)
{
	int saved = errno;

	if (first == last ? !shca_descriptor_peek((int)first) : !shca_load(&shca_descriptors.count))
		return;
	shca_block_signals();
	shca_descriptor_remove(first, last);
	shca_unblock_signals();
	errno = saved;
}

SHCA_INTERPOSE(int, close, (int fd))
{
	/* A thread that is cancelled here has closed nothing. */
	if (shca_descriptor_peek(fd))
		pthread_testcancel();
	before_closing(fd, fd);
	return SHCA_NEXT(close)(fd);
}

SHCA_INTERPOSE(int, close_range, (unsigned int first, unsigned int last, int flags))
{
	if (!(flags & ~CLOSE_RANGE_UNSHARE))
		before_closing(first, last);
	return SHCA_NEXT(close_range)(first, last, flags);
}

SHCA_INTERPOSE(void, closefrom, (int first))
{
	before_closing(first < 0 ? 0 : first, UINT_MAX);
	SHCA_NEXT(closefrom)(first);
}

static void before_replacing(int fd, int target)
{
	if (fd != target && shca_descriptor_peek(target) && shca_sys(fcntl, fd, F_GETFD) >= 0)
		before_closing(target, target);
}

static int after_duplicating(int fd, int copy)
{
	struct access access;
	int err;

	if (copy < 0 || !begin_access(&access, fd))
		return copy;
	err = shca_descriptor_install(copy, access.file);
	if (err)
		shca_sys_close(copy);
	return (int)end_access(&access, err ? err : copy);
}

SHCA_INTERPOSE(int, dup, (int fd))
{
	return after_duplicating(fd, SHCA_NEXT(dup)(fd));
}

SHCA_INTERPOSE(int, dup2, (int fd, int target))
{
	before_replacing(fd, target);
	return after_duplicating(fd, SHCA_NEXT(dup2)(fd, target));
}

SHCA_INTERPOSE(int, dup3, (int fd, int target, int flags))
{
	if (!(flags & ~O_CLOEXEC))
		before_replacing(fd, target);
	return after_duplicating(fd, SHCA_NEXT(dup3)(fd, target, flags));
}

#define CONTROLLER(name)                                                               \
	SHCA_INTERPOSE(int, name, (int fd, int command, ...))                          \
	{                                                                              \
		int result = SHCA_NEXT(name)(fd, command, OPTIONAL_ARGUMENT(command)); \
		bool duplicates = command == F_DUPFD || command == F_DUPFD_CLOEXEC;    \
		return duplicates ? after_duplicating(fd, result) : result;            \
	}

/* clang-format off */
VECTORED(readv, false)
VECTORED(writev, true)
FSTATTER(fstat, (int fd, struct stat *st), (fd, st))
FSTATTER(fstat64, (int fd, struct stat *st), (fd, st))
FSTATTER(__fxstat, (int abi, int fd, struct stat *st), (abi, fd, st))
FSTATTER(__fxstat64, (int abi, int fd, struct stat *st), (abi, fd, st))
CONTROLLER(fcntl)
CONTROLLER(fcntl64)
/* clang-format on */
