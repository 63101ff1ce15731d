// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/preload/memory/private.h"

#include "drivers/hosted/preload/memory/page_file.h"
#include "drivers/hosted/preload/memory/piece.h"
#include "drivers/hosted/preload/memory/sys.h"

static long reserve_flag(unsigned int flags)
{
	return flags & SHCA_VM_NORESERVE ? MAP_NORESERVE : 0;
}

/* Anywhere if "addr" is 0. */
static uintptr_t map_blank(uintptr_t addr, size_t length, int prot, unsigned int flags)
{
	addr = shca_sys_anonymous(addr, length, prot, reserve_flag(flags) | (addr ? MAP_FIXED : 0));
	if (addr)
		shca_maps_advise(addr, length, flags);
	return addr;
}

/* A second mapping of the same pages. It works even if the program has closed our descriptor. */
static uintptr_t map_alias(const struct shca_mapping *mapping)
{
	size_t length = shca_mapping_length(mapping);
	long alias = shca_sys(mremap, mapping->start, 0L, length, (long)MREMAP_MAYMOVE, 0L);

	if (alias < 0)
		return 0;
	if (!(mapping->prot & PROT_READ) && shca_sys(mprotect, alias, length, (long)PROT_READ)) {
		shca_sys(munmap, alias, length);
		return 0;
	}
	return alias;
}

/* Not memcpy(): a sanitizer's would object to the red zones between the heap's blocks. */
__attribute__((no_sanitize("address", "thread"))) static void
copy_pages(uintptr_t to, uintptr_t from, size_t length)
{
	typedef uint64_t block __attribute__((vector_size(16)));

	for (size_t at = 0; at < length; at += sizeof(block))
		*(volatile block *)(to + at) = *(const block *)(from + at);
}

/* Fills blank memory from an alias, and drops the alias. Holes in the file stay untouched. */
static void fill(uintptr_t to, uintptr_t alias, const struct shca_mapping *mapping, bool punch)
{
	size_t length = shca_mapping_length(mapping), step;

	for (uint64_t offset = mapping->offset;
	     (step = shca_page_file_next_data(&offset, mapping->offset + length)); offset += step) {
		size_t at = offset - mapping->offset;

		shca_sys(madvise, to + at, step, MADV_POPULATE_WRITE);
		copy_pages(to + at, alias + at, step);
		if (punch)
			shca_page_file_punch(offset, step);
	}
	shca_sys(munmap, alias, length);
	if (mapping->prot != SHCA_PROT_RW)
		shca_sys(mprotect, to, length, (long)mapping->prot);
}

bool shca_private_blank(const struct shca_mapping *mapping, unsigned int flags)
{
	return map_blank(mapping->start, shca_mapping_length(mapping), mapping->prot, flags);
}

uintptr_t shca_private_snapshot(const struct shca_mapping *mapping, unsigned int flags)
{
	size_t length = shca_mapping_length(mapping);
	uintptr_t alias = map_alias(mapping), copy;

	if (!alias)
		return 0;
	copy = map_blank(0, length, SHCA_PROT_RW, flags);
	if (copy)
		fill(copy, alias, mapping, false);
	else
		shca_sys(munmap, alias, length);
	return copy;
}

bool shca_private_in_place(const struct shca_mapping *mapping, unsigned int flags, bool punch)
{
	size_t length = shca_mapping_length(mapping);
	uintptr_t alias = map_alias(mapping);

	if (!alias)
		return false;
	if (map_blank(mapping->start, length, SHCA_PROT_RW, flags)) {
		fill(mapping->start, alias, mapping, punch);
		return true;
	}
	/* Before Linux 6.12, a MAP_FIXED that fails may have unmapped the range. */
	if (shca_sys_relocate(alias, length, mapping->start))
		shca_sys(mprotect, mapping->start, length, (long)mapping->prot);
	else
		shca_sys(munmap, alias, length);
	return false;
}

/* What nobody can write to can be copied at leisure, and swapped in. */
static bool swap_in_snapshot(const struct shca_mapping *mapping, unsigned int flags)
{
	size_t length = shca_mapping_length(mapping);
	uintptr_t copy = shca_private_snapshot(mapping, flags);

	if (!copy)
		return false;
	if (shca_sys_relocate(copy, length, mapping->start))
		return true;
	shca_sys(munmap, copy, length);
	return false;
}

/* Has the kernel copy each page on write, which it does without losing another thread's store. */
static bool break_sharing(const struct shca_mapping *mapping, bool punch)
{
	uint64_t end = mapping->offset + shca_mapping_length(mapping);
	size_t step;

	for (uint64_t offset = mapping->offset; (step = shca_page_file_next_data(&offset, end));
	     offset += step) {
		if (shca_sys(madvise, mapping->start + (offset - mapping->offset), step,
			     MADV_POPULATE_WRITE))
			return false;
		if (punch)
			shca_page_file_punch(offset, step);
	}
	return true;
}

bool shca_private_atomically(const struct shca_mapping *mapping, unsigned int flags, bool punch,
			     bool *complete)
{
	size_t length = shca_mapping_length(mapping);
	int fd = shca_page_file();

	if (!(mapping->prot & PROT_WRITE))
		return swap_in_snapshot(mapping, flags);
	if (fd < 0 ||
	    !shca_sys_mmap(mapping->start, length, mapping->prot,
			   MAP_PRIVATE | MAP_FIXED | reserve_flag(flags), fd, mapping->offset))
		return false;
	shca_pieces_note_former();
	shca_maps_advise(mapping->start, length, flags);
	*complete = break_sharing(mapping, punch);
	return true;
}
