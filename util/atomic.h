/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Access to words that other threads and processes change. An exchange, an addition and a
 * successful compare-and-swap are full barriers, as in the kernel.
 */
#ifndef SHCA_UTIL_ATOMIC_H
#define SHCA_UTIL_ATOMIC_H

#include "util/base.h"

#ifdef __KERNEL__

#include <asm/barrier.h>
#include <linux/atomic.h>
#include <linux/prefetch.h>

#define shca_load(word) READ_ONCE(*(word))
#define shca_store(word, value) WRITE_ONCE(*(word), value)
#define shca_load_acquire(word) smp_load_acquire((word))
#define shca_store_release(word, value) smp_store_release((word), value)
#define shca_exchange(word, value) xchg(word, value)
#define shca_cas(word, old, value)                        \
	({                                                \
		typeof(*(word)) cas_old = (old);          \
		cmpxchg(word, cas_old, value) == cas_old; \
	})
#define shca_add32(word, value) ((void)atomic_add_return(value, (atomic_t *)(word)))
#define shca_fetch_add64(word, value) ((u64)atomic64_fetch_add(value, (atomic64_t *)(word)))
#define shca_compare_swap64(word, old, value) cmpxchg64(word, old, value)
#define shca_full_barrier() smp_mb()
#define shca_read_barrier() smp_rmb()
#define shca_write_barrier() smp_wmb()
#define shca_prefetch(address) prefetch(address)
#define shca_prefetch_write(address) prefetchw(address)

#else

#define shca_load(word) __atomic_load_n(word, __ATOMIC_RELAXED)
#define shca_store(word, value) __atomic_store_n(word, value, __ATOMIC_RELAXED)
#define shca_load_acquire(word) __atomic_load_n(word, __ATOMIC_ACQUIRE)
#define shca_store_release(word, value) __atomic_store_n(word, value, __ATOMIC_RELEASE)
#define shca_full_barrier() __atomic_thread_fence(__ATOMIC_SEQ_CST)
#define shca_read_barrier() __atomic_thread_fence(__ATOMIC_ACQUIRE)
#define shca_write_barrier() __atomic_thread_fence(__ATOMIC_RELEASE)
#define shca_prefetch(address) __builtin_prefetch(address)

#if defined(__x86_64__)
/* A locked instruction already orders everything around it. */
#define shca_barrier_after_atomic() __atomic_signal_fence(__ATOMIC_SEQ_CST)
#define shca_prefetch_write(address) \
	__asm__ volatile("prefetchw %0" : : "m"(*(const char *)(address)))
#define shca_cpu_relax() __asm__ volatile("pause" : : : "memory")
#else
#define shca_barrier_after_atomic() shca_full_barrier()
#define shca_prefetch_write(address) __builtin_prefetch(address, 1)
#define shca_cpu_relax() __atomic_signal_fence(__ATOMIC_SEQ_CST)
#endif

#define shca_fenced(operation)                           \
	({                                               \
		__auto_type fenced_result = (operation); \
		shca_barrier_after_atomic();             \
		fenced_result;                           \
	})

#define shca_exchange(word, value) shca_fenced(__atomic_exchange_n(word, value, __ATOMIC_SEQ_CST))
#define shca_cas(word, old, value) shca_fenced(__sync_bool_compare_and_swap(word, old, value))
#define shca_add32(word, value) ((void)shca_fenced(__sync_fetch_and_add(word, value)))
#define shca_fetch_add64(word, value) shca_fenced(__sync_fetch_and_add(word, value))
#define shca_compare_swap64(word, old, value) \
	shca_fenced(__sync_val_compare_and_swap(word, old, value))

#endif

#endif
