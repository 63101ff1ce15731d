/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The address space as the kernel reports it. The program unmaps, moves and protects memory
 * without telling us, so this is the only truth about where a moved page is. Needs the lock.
 */
#ifndef SHCA_MEMORY_MAPS_H
#define SHCA_MEMORY_MAPS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum shca_mapping_kind {
	SHCA_MAPPING_OTHER,
	SHCA_MAPPING_ANONYMOUS,
	SHCA_MAPPING_HEAP,
	SHCA_MAPPING_MAIN_STACK,
	SHCA_MAPPING_IO_RING, /* of an AIO context or an io_uring */
	SHCA_MAPPING_SHARED, /* a shared mapping of this process's page file */
	SHCA_MAPPING_FORMER, /* a private one: pages that came back while threads ran */
};

enum shca_vm_flag {
	SHCA_VM_NORESERVE = 1 << 0,
	SHCA_VM_DONTFORK = 1 << 1,
	SHCA_VM_DONTDUMP = 1 << 2,
	SHCA_VM_HUGEPAGE = 1 << 3,
	SHCA_VM_NOHUGEPAGE = 1 << 4,
	SHCA_VM_SEQUENTIAL = 1 << 5,
	SHCA_VM_RANDOM = 1 << 6,
	SHCA_VM_LOCKED = 1 << 7,
	SHCA_VM_GROWSDOWN = 1 << 8,
	SHCA_VM_UNKNOWN = 1 << 9, /* something that a new mapping would lose */
};

struct shca_mapping {
	uintptr_t start;
	uintptr_t end;
	uint64_t offset;
	int prot;
	enum shca_mapping_kind kind;
	unsigned int flags;
};

/* Starts zeroed, and keeps its storage from one use to the next. */
struct shca_mappings {
	struct shca_mapping *at;
	size_t count;
	size_t capacity;
};

#define shca_for_each_mapping(mapping, list)                                                   \
	for (struct shca_mapping *mapping = (list)->at; mapping != (list)->at + (list)->count; \
	     mapping++)

static inline size_t shca_mapping_length(const struct shca_mapping *mapping)
{
	return mapping->end - mapping->start;
}

/*
 * The provider maps the page file too, when a process talks to itself. Moved pages are told from
 * those views by MAP_NORESERVE, which follows a mapping around and which nothing can take off.
 */
static inline bool shca_mapping_is_moved(const struct shca_mapping *mapping)
{
	return mapping->kind == SHCA_MAPPING_SHARED && (mapping->flags & SHCA_VM_NORESERVE);
}

int shca_mappings_add(struct shca_mappings *list, const struct shca_mapping *mapping);

/* Lists the mappings in a range, cut to that range, without their flags. */
int shca_maps_read(uintptr_t start, uintptr_t end, struct shca_mappings *list);

/* The same with flags, at a cost that grows with the process's resident memory. */
int shca_maps_read_flags(uintptr_t start, uintptr_t end, struct shca_mappings *list);

/* Gives a new mapping the madvise() settings among "flags". */
void shca_maps_advise(uintptr_t start, size_t length, unsigned int flags);

#endif
