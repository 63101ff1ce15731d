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
#include "drivers/hosted/preload/core/interpose.h"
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

#define OPENER(name, at, parameters, arguments, get_mode) \
	SHCA_INTERPOSE(int, name, parameters)             \
	{                                                 \
		const char *real;                         \
		get_mode;                                 \
		if (is_device(path))                      \
			return open_device(path, flags);  \
		real = SHCA_REDIRECT(at, path);           \
		return SHCA_NEXT(name) arguments;         \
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

static bool is_device(const char *path)
{
	int index;

	return shca_device_kind_of(path, &index);
}

static int open_device(const char *path, int flags)
{
	int index, saved = errno;
	const struct shca_device_kind *kind = shca_device_kind_of(path, &index);

	return (int)shca_libc_result(kind->open(index, flags), saved);
}

/* Only root can make a device node, so the fabric holds an empty file in its place. */
static int show_device(int result, const char *path, struct stat *st)
{
	int index;
	const struct shca_device_kind *kind = result ? NULL : shca_device_kind_of(path, &index);

	if (kind)
		kind->stat(index, st);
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
