/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Types, allocation and small helpers under the kernel's names, in the kernel and out of it. */
#ifndef SHCA_UTIL_BASE_H
#define SHCA_UTIL_BASE_H

/* Times count nanoseconds. */
#define SHCA_MICROSECOND 1000ULL
#define SHCA_MILLISECOND 1000000ULL
#define SHCA_SECOND 1000000000ULL

/* A share, of packets or of operations, counts parts of this. */
#define SHCA_WHOLE_SHARE 1000000000

#ifdef __KERNEL__

#include <asm/byteorder.h>
#include <linux/errno.h>
#include <linux/kernel.h>
#include <linux/ktime.h>
#include <linux/log2.h>
#include <linux/mm.h>
#include <linux/slab.h>
#include <linux/string.h>
#include <linux/types.h>

/* The module supplies these, and charges the user for whom it works. */
void *shca_zalloc(size_t size);
void shca_free(void *memory);

static inline u64 shca_clock_ns(void)
{
	return ktime_get_ns();
}

static inline u64 shca_machine_memory(void)
{
	return (u64)totalram_pages() << PAGE_SHIFT;
}

static inline u32 shca_page_bytes(void)
{
	return PAGE_SIZE;
}

#else

#include <endian.h>
#include <errno.h>
#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

typedef __u8 u8;
typedef __u16 u16;
typedef __u32 u32;
typedef __u64 u64;
typedef __s32 s32;
typedef __s64 s64;

#define U64_MAX (~0ULL)

/* The kernel's is empty where gcc would misalign such a function, which crashes arm64. */
#define __cold __attribute__((__cold__))

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define ALIGN(value, to) (((value) + (to)-1) & ~((typeof(value))(to)-1))
#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

#define min_t(type, a, b)                      \
	({                                     \
		type min_a = (a), min_b = (b); \
		min_a < min_b ? min_a : min_b; \
	})
#define max_t(type, a, b)                      \
	({                                     \
		type max_a = (a), max_b = (b); \
		max_a > max_b ? max_a : max_b; \
	})

#ifdef __CHECKER__
#define __force __attribute__((force))
/* sparse lacks these two of gcc's. */
void *__builtin_thread_pointer(void);
void __builtin___clear_cache(void *start, void *end);
#else
#define __force
#endif

#define cpu_to_be16(value) ((__force __be16)htobe16(value))
#define cpu_to_be32(value) ((__force __be32)htobe32(value))
#define cpu_to_be64(value) ((__force __be64)htobe64(value))
#define be16_to_cpu(value) be16toh((__force __u16)(value))
#define be32_to_cpu(value) be32toh((__force __u32)(value))
#define be64_to_cpu(value) be64toh((__force __u64)(value))

static inline unsigned int ilog2(u64 value)
{
	return 63 - __builtin_clzll(value);
}

static inline u64 roundup_pow_of_two(u64 value)
{
	return value < 2 ? 1 : 2ULL << ilog2(value - 1);
}

static inline void *shca_zalloc(size_t size)
{
	return calloc(1, size);
}

static inline void shca_free(void *memory)
{
	free(memory);
}

static inline u64 shca_clock_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * SHCA_SECOND + now.tv_nsec;
}

/* Asked once, since each registration needs it. */
static inline u64 shca_machine_memory(void)
{
	static u64 known;
	u64 bytes = __atomic_load_n(&known, __ATOMIC_RELAXED);

	if (!bytes) {
		bytes = (u64)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
		__atomic_store_n(&known, bytes, __ATOMIC_RELAXED);
	}
	return bytes;
}

static inline u32 shca_page_bytes(void)
{
	return sysconf(_SC_PAGESIZE);
}

#endif

/* For what the data path calls at times, and should not grow by. */
#define shca_outlined __attribute__((__noinline__))

/* For an entry to the data path: all that it calls is folded into it, unless outlined. */
#define shca_folded __attribute__((__flatten__, __noinline__))

/* For the steps of the data path, which are only fast when folded into their caller. */
#define shca_inline static inline __attribute__((__always_inline__))

#endif
