/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The folder's lock, and the helpers that need it. */
#ifndef SHCA_PRELOAD_MEMORY_BASE_H
#define SHCA_PRELOAD_MEMORY_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/types.h>

/* ---- lock.c ---- */

/*
 * One lock covers the whole folder. Allocators unmap memory under their own locks, and the heap
 * may be what is moving, so its holder never calls malloc(). It blocks signals too: a handler could
 * write to a page in mid-move.
 */

void shca_memory_lock(void);
void shca_memory_unlock(void);

/* Tells our own system calls from the program's. */
bool shca_memory_is_locked_by_caller(void);

/* In a child that was made without the lock. */
void shca_memory_lock_forget(void);

/* ---- pool.c ---- */

/* Returns zeroed memory, or NULL. */
void *shca_memory_alloc(size_t size);
void shca_memory_free(void *block, size_t size);

/*
 * Reserves room for pages that are now at "addr", or returns 0. It is far from the program's
 * mappings, so that it does not fill a gap that the program has just made and means to use.
 */
uintptr_t shca_memory_reserve(uintptr_t addr, size_t length);

/* ---- proc.c ---- */

/*
 * Reads /proc without allocating. A visitor returns 0 to go on; any other value
 * ends the walk and is its result. A walk that fails returns a negative errno.
 */

/* Not /proc/self, which is empty once the main thread has exited. */
#define SHCA_PROC "/proc/thread-self/"

int shca_proc_each_line(const char *path, int (*visit)(const char *line, void *arg), void *arg);

int shca_proc_each_line_of(int fd, int (*visit)(const char *line, void *arg), void *arg);

/* Visits the entries of a directory of descriptors or threads. */
int shca_proc_each_number(const char *path, int (*visit)(int number, void *arg), void *arg);

static inline bool shca_proc_starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

/* ---- page_file.c ---- */

#define SHCA_PAGE_FILE_NAME "softhca-pages"
#define SHCA_PAGE_FILE_SIZE ((uint64_t)1 << 62)

/* Creates the file if need be, and says whether pages can be put into it now. */
bool shca_page_file_prepare(void);

/* The descriptor, or -1 if there is none or the program has closed it. */
int shca_page_file(void);

bool shca_page_file_is(dev_t device, ino_t inode);

void shca_page_file_punch(uint64_t offset, uint64_t length);

/* In a new child, which must never touch its parent's file. */
void shca_page_file_forget(void);

#endif
