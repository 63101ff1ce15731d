/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The address space as the kernel reports it. Needs the lock. */
#ifndef SHCA_PRELOAD_MEMORY_MAPS_H
#define SHCA_PRELOAD_MEMORY_MAPS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum shca_vma_kind {
	SHCA_VMA_OTHER,
	SHCA_VMA_ANONYMOUS,
	SHCA_VMA_MAIN_STACK,
	SHCA_VMA_IO_RING, /* of an AIO context or an io_uring */
	SHCA_VMA_PAGE_FILE, /* of this process */
};

struct shca_vma {
	uintptr_t start;
	uintptr_t end;
	uint64_t offset;
	dev_t device;
	ino_t inode; /* 0 without a file */
	int prot;
	enum shca_vma_kind kind;
	bool shared;
	bool dontfork; /* or is wiped on fork */
	bool dontdump;
};

/* Starts zeroed, and keeps its storage from one use to the next. */
struct shca_vmas {
	struct shca_vma *at;
	size_t count;
	size_t capacity;
};

#define shca_for_each_vma(vma, list) \
	for (struct shca_vma *vma = (list)->at; vma != (list)->at + (list)->count; vma++)

static inline size_t shca_vma_length(const struct shca_vma *vma)
{
	return vma->end - vma->start;
}

/* The part of a mapping that lies in a range, which it overlaps. */
struct shca_vma shca_vma_clip(const struct shca_vma *vma, uintptr_t start, uintptr_t end);
bool shca_vma_is_locked(const struct shca_vma *vma);
/* Whether it maps the program's own file, which nobody can shrink while it runs. */
bool shca_vma_is_executable_file(const struct shca_vma *vma);

int shca_vmas_add(struct shca_vmas *list, const struct shca_vma *vma);

/* In a list that ascends. NULL if no mapping has the address. */
struct shca_vma *shca_vmas_find(const struct shca_vmas *list, uintptr_t addr);

/* Lists the mappings in a range, cut to that range. */
int shca_maps_read(uintptr_t start, uintptr_t end, struct shca_vmas *list);

/* Lists at least the shared ones. */
int shca_maps_read_shared(uintptr_t start, uintptr_t end, struct shca_vmas *list);

/* Visits the same, with their names. The visitor must not read the mappings. */
typedef void shca_vma_visitor(const struct shca_vma *vma, const char *name, void *arg);
int shca_maps_visit_shared(uintptr_t start, uintptr_t end, shca_vma_visitor *visit, void *arg);

/*
 * Lists them all, with the last two flags, at a cost that grows with the process's resident memory.
 */
int shca_maps_read_with_flags(struct shca_vmas *list);

/* From now on, reading needs neither a free descriptor nor /proc. */
void shca_maps_keep_open(void);

/* In a new child. */
void shca_maps_forget(void);

#endif
