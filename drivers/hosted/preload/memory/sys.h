/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Memory calls that bypass libc's own, which UCX, libfabric and sanitizers replace. */
#ifndef SHCA_PRELOAD_MEMORY_SYS_H
#define SHCA_PRELOAD_MEMORY_SYS_H

#include <sys/mman.h>

#include "drivers/hosted/ipc/sys.h"
#include "util/base.h"

/* Not in the headers of older glibcs. */
#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22
#define MADV_POPULATE_WRITE 23
#endif
#ifndef MADV_DONTNEED_LOCKED
#define MADV_DONTNEED_LOCKED 24
#endif

#ifndef MADV_GUARD_INSTALL
#define MADV_GUARD_INSTALL 102

#endif

#define SHCA_PROT_RW (PROT_READ | PROT_WRITE)

/* Pages exist twice while they move, so a large range goes in steps. */
#define SHCA_MOVE_STEP ((uintptr_t)8 << 20)

/* Returns 0 on failure. */
static inline uintptr_t shca_sys_mmap(uintptr_t addr, size_t length, long prot, long flags, long fd,
				      uint64_t offset)
{
	long result = shca_sys(mmap, addr, length, prot, flags, fd, offset);

	return result < 0 ? 0 : result;
}

static inline uintptr_t shca_sys_anonymous(uintptr_t addr, size_t length, long prot, long flags)
{
	return shca_sys_mmap(addr, length, prot, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
}

/* Moves a mapping over whatever is at "to", in one step. */
static inline bool shca_sys_relocate(uintptr_t from, size_t length, uintptr_t to)
{
	return shca_sys(mremap, from, length, length, (long)(MREMAP_MAYMOVE | MREMAP_FIXED), to) >
	       0;
}

/* The same, but an empty mapping stays behind. The new one has the pages and all the settings. */
static inline bool shca_sys_take_pages(uintptr_t from, size_t length, uintptr_t to)
{
	return shca_sys(mremap, from, length, length,
			(long)(MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP), to) > 0;
}

/* A second mapping of shared pages. It needs no descriptor. */
static inline bool shca_sys_alias(uintptr_t from, size_t length, uintptr_t to)
{
	return shca_sys(mremap, from, 0L, length, (long)(MREMAP_MAYMOVE | MREMAP_FIXED), to) > 0;
}

/* Not memcpy(): a sanitizer's would object to the red zones between the heap's blocks. */
__attribute__((no_sanitize("address", "thread"))) static inline void
shca_copy_pages(uintptr_t to, uintptr_t from, size_t length)
{
	typedef uint64_t block __attribute__((vector_size(16)));

	shca_sys(madvise, to, length, MADV_POPULATE_WRITE);
	for (size_t at = 0; at < length; at += sizeof(block))
		*(volatile block *)(to + at) = *(const block *)(from + at);
}

static inline uintptr_t shca_page_size(void)
{
	return getpagesize();
}

static inline uintptr_t shca_page_down(uintptr_t addr)
{
	return addr & ~(shca_page_size() - 1);
}

static inline uintptr_t shca_page_up(uintptr_t addr)
{
	return shca_page_down(addr + shca_page_size() - 1);
}

static inline uint64_t shca_memory_clock_ms(void)
{
	return shca_clock_ns() / SHCA_MILLISECOND;
}

#endif
