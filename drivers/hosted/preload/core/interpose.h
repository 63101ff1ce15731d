/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * SHCA_INTERPOSE(type, name, (parameters)) { body } replaces a libc function, and SHCA_NEXT(name)
 * is the definition that it hides.
 *
 * The wrapper gets the symbol through an assembler label. Under libc's own name it would inherit
 * libc's attributes, and the compiler would drop its tests for NULL. The next definition is found
 * at load time, since dlsym() is not safe in a signal handler and clears the program's dlerror();
 * only a constructor that runs before ours finds it on first use.
 */
#ifndef SHCA_PRELOAD_CORE_INTERPOSE_H
#define SHCA_PRELOAD_CORE_INTERPOSE_H

#include <dlfcn.h>
#include <errno.h>

#define SHCA_EXPORT __attribute__((visibility("default")))

/* For what ThreadSanitizer's runtime calls before it can serve instrumented code. */
#define SHCA_EARLY __attribute__((no_sanitize("thread")))

SHCA_EARLY static inline void *shca_find_next(void **cache, const char *name)
{
	void *function = __atomic_load_n(cache, __ATOMIC_RELAXED);

	if (__builtin_expect(!function, 0)) {
		function = dlsym(RTLD_NEXT, name);
		__atomic_store_n(cache, function, __ATOMIC_RELAXED);
	}
	return function;
}

#define SHCA_NEXT(name) ((__typeof__(&shca_wrap_##name))shca_find_next(&next_##name, #name))

/* The linker gathers them in one section, for interpose.c. */
struct shca_wrapper {
	const char *name;
	void *function;
	void **next;
};

#define SHCA_INTERPOSE(type, name, parameters)                                               \
	SHCA_EXPORT type shca_wrap_##name parameters __asm__(#name);                         \
	static void *next_##name;                                                            \
	static const struct shca_wrapper wrapper_##name                                      \
		__attribute__((used, section("shca_wrappers"), aligned(sizeof(void *)))) = { \
			#name, shca_wrap_##name, &next_##name                                \
		};                                                                           \
	type shca_wrap_##name parameters

/* A search of libc finds the wrappers. For one of them, this gives the function that it hides. */
void *shca_unwrap(void *function);

/* Turns a result or a negative errno into libc's convention. "saved" is the caller's errno. */
static inline long shca_libc_result(long result, int saved)
{
	errno = result < 0 ? (int)-result : saved;
	return result < 0 ? -1 : result;
}

#endif
