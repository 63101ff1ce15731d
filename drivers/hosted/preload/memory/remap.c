// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/preload/memory/migrate.h"

#include "drivers/hosted/preload/memory/sys.h"

static struct shca_vmas vmas;

static bool could_be_one_mapping(uintptr_t start, uintptr_t end)
{
	if (shca_maps_read(start, end, &vmas) || vmas.count < 2)
		return false;
	shca_for_each_vma(vma, &vmas) {
		if (vma->start != start || vma->kind != SHCA_VMA_ANONYMOUS ||
		    vma->prot != vmas.at->prot)
			return false;
		start = vma->end;
	}
	return start == end;
}

static long remap(const struct shca_vma *vma, size_t growth, long flags, uintptr_t distance)
{
	return shca_sys(mremap, vma->start, shca_vma_length(vma), shca_vma_length(vma) + growth,
			flags, vma->start + distance);
}

long shca_remap_unmerged(uintptr_t start, size_t old_length, size_t length, long flags,
			 uintptr_t to)
{
	const struct shca_vma *last;
	long result = -ENOMEM;

	if (length < old_length || !could_be_one_mapping(start, start + old_length))
		return -EFAULT;
	last = &vmas.at[vmas.count - 1];
	if (!(flags & (MREMAP_FIXED | MREMAP_DONTUNMAP)) &&
	    remap(last, length - old_length, 0, 0) > 0)
		return (long)start;
	if (!(flags & MREMAP_FIXED))
		to = flags & MREMAP_MAYMOVE ? shca_sys_anonymous(0, length, PROT_NONE, 0) : 0;

	/* The one that grows goes first, since it is the one that may fail. */
	if (to)
		result = remap(last, length - old_length, flags | MREMAP_FIXED, to - start);
	if (result < 0) {
		if (to && !(flags & MREMAP_FIXED))
			shca_sys(munmap, to, length);
		return result;
	}
	for (const struct shca_vma *vma = vmas.at; vma < last; vma++)
		remap(vma, 0, flags | MREMAP_FIXED, to - start);
	return (long)to;
}

long shca_grow_in_place(const struct shca_vma *live, uintptr_t end, size_t growth)
{
	long flags = MAP_FIXED_NOREPLACE | (shca_vma_is_locked(live) ? MAP_LOCKED : 0);

	return shca_sys_anonymous(end, growth, live->prot, flags) ? 0 : -ENOMEM;
}
