// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A user's own preload library, which wraps calls that softhca's wraps too, and counts them. */
#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))
#define NEXT(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

static _Atomic unsigned int writes, ioctls;

EXPORT ssize_t write(int fd, const void *buf, size_t n)
{
	writes++;
	return NEXT(write)(fd, buf, n);
}

EXPORT int ioctl(int fd, unsigned long request, ...)
{
	va_list arguments;
	void *argument;

	va_start(arguments, request);
	argument = va_arg(arguments, void *);
	va_end(arguments);
	ioctls++;
	return NEXT(ioctl)(fd, request, argument);
}

__attribute__((destructor)) static void report(void)
{
	printf("interposer: %u writes, %u ioctls\n", writes, ioctls);
}
