// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Keeps madvise() meaning, for moved pages, what it means for anonymous memory. */
#include "drivers/hosted/preload/interpose.h"
#include "drivers/hosted/preload/memory/lock.h"
#include "drivers/hosted/preload/memory/maps.h"
#include "drivers/hosted/preload/memory/piece.h"
#include "drivers/hosted/preload/memory/private.h"
#include "drivers/hosted/preload/memory/sys.h"

static struct shca_mappings mappings;

static bool has_page_file_mapping(void)
{
	shca_for_each_mapping(mapping, &mappings)
		if (mapping->kind == SHCA_MAPPING_SHARED || mapping->kind == SHCA_MAPPING_FORMER)
			return true;
	return false;
}

/* As on hardware, a region keeps the old pages while the program gets new ones. */
static int discard_mapping(const struct shca_mapping *mapping, int advice)
{
	const struct shca_piece *piece = shca_piece_of(mapping);
	bool locked = mapping->flags & SHCA_VM_LOCKED;

	if ((!piece && mapping->kind != SHCA_MAPPING_FORMER) ||
	    (locked && advice != MADV_DONTNEED_LOCKED))
		return 0;
	if (!shca_private_blank(mapping,
				piece ? shca_piece_private_flags(piece, mapping) : mapping->flags))
		return -ENOMEM;
	if (locked)
		shca_sys(mlock, mapping->start, shca_mapping_length(mapping));
	return 0;
}

static int discard(uintptr_t start, uintptr_t end, int advice)
{
	int err = shca_maps_read(start, end, &mappings);

	if (err || !has_page_file_mapping())
		return err;
	err = shca_maps_read_flags(start, end, &mappings);
	for (size_t i = 0; !err && i < mappings.count; i++)
		err = discard_mapping(&mappings.at[i], advice);
	return err;
}

/* Puts blank anonymous memory, to which the advice then applies, in place of file pages. */
static int prepare_discard(uintptr_t start, uintptr_t end, int advice)
{
	int err;

	/* Only anonymous memory accepts MADV_FREE, so this rules out most ranges without the lock.
	 */
	if (start != shca_page_down(start) || start >= end ||
	    !shca_sys(madvise, start, end - start, MADV_FREE))
		return 0;
	shca_memory_lock();
	err = discard(start, end, advice);
	shca_memory_unlock();
	return err;
}

/* Moved pages stay MADV_DONTFORK; the child gets a snapshot of them instead. */
static void keep_from_children(uintptr_t start, uintptr_t end)
{
	if (shca_maps_read(start, end, &mappings))
		return;
	shca_for_each_mapping(mapping, &mappings) {
		struct shca_piece *piece = shca_piece_at(mapping->offset);

		if (mapping->kind != SHCA_MAPPING_SHARED || !piece)
			continue;
		piece->own_flags &= ~SHCA_VM_DONTFORK;
		shca_maps_advise(mapping->start, shca_mapping_length(mapping), SHCA_VM_DONTFORK);
	}
}

/* The call always goes on to libc, where a registration cache may have put its hook. */
SHCA_INTERPOSE(int, madvise, (void *addr, size_t length, int advice))
{
	uintptr_t start = (uintptr_t)addr, end;
	int saved_errno;

	if (!shca_pieces_in_use())
		return SHCA_NEXT(madvise)(addr, length, advice);
	saved_errno = errno;
	end = shca_page_up(start + length);
	if ((advice == MADV_DONTNEED || advice == MADV_DONTNEED_LOCKED || advice == MADV_FREE) &&
	    prepare_discard(start, end, advice))
		return (int)shca_libc_result(-EAGAIN, saved_errno);
	if (SHCA_NEXT(madvise)(addr, length, advice))
		return -1;
	if (advice == MADV_DOFORK) {
		shca_memory_lock();
		keep_from_children(start, end);
		shca_memory_unlock();
	}
	errno = saved_errno;
	return 0;
}
