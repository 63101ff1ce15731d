// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The libc functions through which programs look for RDMA devices. Those that open files inside
 * libc, such as fopen() and opendir(), never reach the wrapper of open() and need their own.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <linux/netlink.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "drivers/hosted/ipc/fabric.h"
#include "drivers/hosted/ipc/protocol.h"
#include "drivers/hosted/preload/core/interpose.h"
#include "drivers/hosted/preload/files/files.h"
#include "drivers/hosted/preload/libc/redirect.h"

/*
 * In each macro's arguments, "real" is the path to use in place of "path". "at" is the directory
 * where a relative path starts.
 */
#define CWD AT_FDCWD

#define REDIRECTED(type, name, at, parameters, arguments)   \
	SHCA_INTERPOSE(type, name, parameters)              \
	{                                                   \
		const char *real = SHCA_REDIRECT(at, path); \
		return SHCA_NEXT(name) arguments;           \
	}

#define RESOLVER(name, at, parameters, arguments)                       \
	SHCA_INTERPOSE(char *, name, parameters)                        \
	{                                                               \
		const char *real = SHCA_REDIRECT(at, path);             \
		return resolved(SHCA_NEXT(name) arguments, path, real); \
	}

#define OPENER(name, at, parameters, arguments, get_mode)                     \
	SHCA_INTERPOSE(int, name, parameters)                                 \
	{                                                                     \
		int index;                                                    \
		const struct char_device *device = find_device(path, &index); \
		const char *real;                                             \
		get_mode;                                                     \
		if (device)                                                   \
			return open_device(device, index, flags);             \
		real = SHCA_REDIRECT(at, path);                               \
		return SHCA_NEXT(name) arguments;                             \
	}

#define GET_MODE                                                     \
	mode_t mode = 0;                                             \
	if ((flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE) { \
		va_list rest;                                        \
		va_start(rest, flags);                               \
		mode = va_arg(rest, mode_t);                         \
		va_end(rest);                                        \
	}

#define STATTER(name, at, parameters, arguments)                         \
	SHCA_INTERPOSE(int, name, parameters)                            \
	{                                                                \
		const char *real = SHCA_REDIRECT(at, path);              \
		return show_device(SHCA_NEXT(name) arguments, path, st); \
	}

/* The families whose large-file twin is the same function on a 64-bit system. */
#define TWINS(wrapper, name, ...) wrapper(name, __VA_ARGS__) wrapper(name##64, __VA_ARGS__)

/* Linux picks the minor number of this miscellaneous device at run time. */
#define MISC_MAJOR 10
#define RDMA_CM_MINOR 58
#define MAX_INDEX_DIGITS 4

struct char_device {
	const char *name;
	bool is_numbered;
	int (*open)(int index, int flags);
	mode_t permissions;
	unsigned int major, first_minor;
};

/* Returns NULL for any other path. The adapter need not exist. */
static const struct char_device *find_device(const char *path, int *index)
{
	static const struct char_device devices[] = {
		{ "uverbs", true, shca_device_open, 0666, SHCA_UVERBS_MAJOR, SHCA_UVERBS_MINOR },
		{ "rdma_cm", false, shca_cm_file_open, 0666, MISC_MAJOR, RDMA_CM_MINOR },
		{ "umad", true, shca_umad_open, 0600, SHCA_UVERBS_MAJOR, SHCA_UMAD_MINOR },
		{ "issm", true, shca_issm_open, 0600, SHCA_UVERBS_MAJOR, SHCA_ISSM_MINOR },
	};
	const char *name = shca_path_after(path, "/dev/infiniband/");

	for (size_t i = 0; name && i < ARRAY_SIZE(devices); i++) {
		const char *number = shca_path_after(name, devices[i].name);
		size_t digits = number ? strspn(number, "0123456789") : 0;

		if (!number || number[digits] || digits > MAX_INDEX_DIGITS ||
		    (digits > 0) != devices[i].is_numbered)
			continue;
		*index = digits ? (int)strtol(number, NULL, 10) : 0;
		return &devices[i];
	}
	return NULL;
}

static int open_device(const struct char_device *device, int index, int flags)
{
	int saved = errno, fd = device->open(index, flags);
	/* The program does not have the descriptor yet, and so cannot close it. */
	struct shca_file *file = fd < 0 ? NULL : shca_descriptor_peek(fd);

	if (file) {
		file->mode = S_IFCHR | device->permissions;
		file->rdev = makedev(device->major, device->first_minor + index);
	}
	return (int)shca_libc_result(fd, saved);
}

/* Only root can make a device node, so the fabric holds an empty file in its place. */
static int show_device(int result, const char *path, struct stat *st)
{
	int index;
	const struct char_device *device = result ? NULL : find_device(path, &index);

	if (device) {
		st->st_mode = S_IFCHR | device->permissions;
		st->st_rdev = makedev(device->major, device->first_minor + index);
	}
	return result;
}

static char *resolved(char *result, const char *path, const char *real)
{
	return real == path ? result : shca_make_public(result);
}

/* clang-format off */
TWINS(OPENER, open, CWD, (const char *path, int flags, ...), (real, flags, mode), GET_MODE)
TWINS(OPENER, openat, dir, (int dir, const char *path, int flags, ...), (dir, real, flags, mode),
      GET_MODE)
OPENER(__open_2, CWD, (const char *path, int flags), (real, flags), )
OPENER(__open64_2, CWD, (const char *path, int flags), (real, flags), )
OPENER(__openat_2, dir, (int dir, const char *path, int flags), (dir, real, flags), )
OPENER(__openat64_2, dir, (int dir, const char *path, int flags), (dir, real, flags), )

TWINS(STATTER, stat, CWD, (const char *path, struct stat *st), (real, st))
TWINS(STATTER, lstat, CWD, (const char *path, struct stat *st), (real, st))
TWINS(STATTER, fstatat, dir, (int dir, const char *path, struct stat *st, int flags),
      (dir, real, st, flags))
TWINS(STATTER, __xstat, CWD, (int abi, const char *path, struct stat *st), (abi, real, st))
TWINS(STATTER, __lxstat, CWD, (int abi, const char *path, struct stat *st), (abi, real, st))
TWINS(STATTER, __fxstatat, dir, (int abi, int dir, const char *path, struct stat *st, int flags),
      (abi, dir, real, st, flags))

REDIRECTED(FILE *, fopen, CWD, (const char *path, const char *mode), (real, mode))
REDIRECTED(FILE *, fopen64, CWD, (const char *path, const char *mode), (real, mode))
REDIRECTED(DIR *, opendir, CWD, (const char *path), (real))
REDIRECTED(int, chdir, CWD, (const char *path), (real))
REDIRECTED(int, access, CWD, (const char *path, int mode), (real, mode))
REDIRECTED(int, eaccess, CWD, (const char *path, int mode), (real, mode))
REDIRECTED(int, euidaccess, CWD, (const char *path, int mode), (real, mode))
REDIRECTED(int, faccessat, dir, (int dir, const char *path, int mode, int flags),
	   (dir, real, mode, flags))
REDIRECTED(ssize_t, readlink, CWD, (const char *path, char *to, size_t size), (real, to, size))
REDIRECTED(ssize_t, __readlink_chk, CWD, (const char *path, char *to, size_t size, size_t room),
	   (real, to, size, room))
REDIRECTED(ssize_t, readlinkat, dir, (int dir, const char *path, char *to, size_t size),
	   (dir, real, to, size))
RESOLVER(__realpath_chk, CWD, (const char *path, char *to, size_t room), (real, to, room))
RESOLVER(canonicalize_file_name, CWD, (const char *path), (real))
REDIRECTED(ssize_t, getxattr, CWD, (const char *path, const char *name, void *to, size_t size),
	   (real, name, to, size))
REDIRECTED(ssize_t, lgetxattr, CWD, (const char *path, const char *name, void *to, size_t size),
	   (real, name, to, size))
REDIRECTED(ssize_t, listxattr, CWD, (const char *path, char *to, size_t size), (real, to, size))
REDIRECTED(ssize_t, llistxattr, CWD, (const char *path, char *to, size_t size), (real, to, size))
/* clang-format on */

SHCA_INTERPOSE(char *, realpath, (const char *path, char *to))
{
	const char *real = SHCA_REDIRECT(CWD, path);

	/* Before glibc 2.36, dlsym() finds an old version of realpath() that does not allocate. */
	return resolved(to ? SHCA_NEXT(realpath)(real, to) :
			     SHCA_NEXT(canonicalize_file_name)(real),
			path, real);
}

SHCA_INTERPOSE(int, statx,
	       (int dir, const char *path, int flags, unsigned int mask, struct statx *stx))
{
	const char *real = SHCA_REDIRECT(dir, path);
	int result = SHCA_NEXT(statx)(dir, real, flags, mask, stx);
	struct stat st = {};

	show_device(result, path, &st);
	if (S_ISCHR(st.st_mode)) {
		stx->stx_mode = st.st_mode;
		stx->stx_rdev_major = major(st.st_rdev);
		stx->stx_rdev_minor = minor(st.st_rdev);
	}
	return result;
}

/* Has glob() walk the tree through the wrappers, so that its results keep the public names. */
static int glob_flags(const char *pattern, int flags, glob_t *found)
{
	if ((flags & GLOB_ALTDIRFUNC) ||
	    !(shca_path_after(pattern, "/sys/") || shca_may_redirect(CWD, pattern)))
		return flags;
	found->gl_opendir = (void *(*)(const char *))shca_wrap_opendir;
	found->gl_readdir = (struct dirent * (*)(void *)) readdir;
	found->gl_closedir = (void (*)(void *))(void (*)(void))closedir;
	found->gl_stat = shca_wrap_stat;
	found->gl_lstat = shca_wrap_lstat;
	return flags | GLOB_ALTDIRFUNC;
}

SHCA_INTERPOSE(int, glob, (const char *pattern, int flags, void *on_error, glob_t *found))
{
	return SHCA_NEXT(glob)(pattern, glob_flags(pattern, flags, found), on_error, found);
}

SHCA_INTERPOSE(int, glob64, (const char *pattern, int flags, void *on_error, glob_t *found))
{
	return SHCA_NEXT(glob64)(pattern, glob_flags(pattern, flags, found), on_error, found);
}

/* libibverbs looks at sysfs only if it cannot ask the kernel for its devices. */
SHCA_INTERPOSE(int, socket, (int domain, int type, int protocol))
{
	if (domain == AF_NETLINK && protocol == NETLINK_RDMA) {
		errno = EPROTONOSUPPORT;
		return -1;
	}
	return SHCA_NEXT(socket)(domain, type, protocol);
}
