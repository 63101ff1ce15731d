/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* cmocka, and the assertions that it lacks. */
#ifndef TESTS_SUPPORT_CHECK_H
#define TESTS_SUPPORT_CHECK_H

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define KIB 1024U
#define MIB (1024U * KIB)

/* for (EACH(item, array)) points item at each element in turn. */
#define EACH(item, array)                       \
	__typeof__(&(array)[0]) item = (array); \
	item < (array) + COUNT_OF(array);       \
	item++

/* Fails with a message. The abort() is never reached: it tells analysers that this is the end. */
#define require(condition, ...)                \
	do {                                   \
		if (!(condition)) {            \
			fail_msg(__VA_ARGS__); \
			abort();               \
		}                              \
	} while (0)

/* For calls that return 0 on success. */
#define assert_ok(call) assert_int_equal(call, 0)

/* Yields the object that a call creates, and fails if it creates none. */
#define created(call)                                                      \
	({                                                                 \
		__typeof__(call) created_object = (call);                  \
		require(created_object, "%s: %s", #call, strerror(errno)); \
		created_object;                                            \
	})

/* For calls that return -1 and set errno. */
#define assert_fails(call, error)               \
	do {                                    \
		assert_int_equal(call, -1);     \
		assert_int_equal(errno, error); \
	} while (0)

/* For calls that return NULL and set errno. */
#define assert_refused(call, error)             \
	do {                                    \
		errno = 0;                      \
		assert_null(call);              \
		assert_int_equal(errno, error); \
	} while (0)

#endif
