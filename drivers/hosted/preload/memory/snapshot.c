// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/preload/memory/snapshot.h"

#include "drivers/hosted/preload/memory/maps.h"
#include "drivers/hosted/preload/memory/piece.h"
#include "drivers/hosted/preload/memory/private.h"
#include "drivers/hosted/preload/memory/sys.h"

/* Each is the range to fill in the child, with the address of its copy as "offset". */
static struct shca_mappings snapshots;

static bool take(const struct shca_piece *piece, const struct shca_mapping *mapping)
{
	unsigned int flags = shca_piece_private_flags(piece, mapping);
	struct shca_mapping snapshot = *mapping;

	/* The program asked for this, or ibv_fork_init() did. */
	if (flags & SHCA_VM_DONTFORK)
		return true;
	/* A raw MADV_DOFORK may have undone it. */
	shca_maps_advise(mapping->start, shca_mapping_length(mapping), SHCA_VM_DONTFORK);
	snapshot.offset = shca_private_snapshot(mapping, flags);
	/* Another thread may have unmapped the range since it was listed. */
	if (!snapshot.offset)
		return shca_sys(msync, mapping->start, shca_mapping_length(mapping), MS_ASYNC) ==
		       -ENOMEM;
	if (!shca_mappings_add(&snapshots, &snapshot))
		return true;
	shca_sys(munmap, snapshot.offset, shca_mapping_length(&snapshot));
	return false;
}

bool shca_snapshots_take(void)
{
	static struct shca_mappings mappings;

	snapshots.count = 0;
	if (!shca_pieces.count)
		return true;
	if (shca_maps_read_flags(0, UINTPTR_MAX, &mappings))
		return false;
	shca_for_each_mapping(mapping, &mappings) {
		const struct shca_piece *piece = shca_piece_of(mapping);

		if (piece && !take(piece, mapping))
			return false;
	}
	return true;
}

bool shca_snapshots_install(void)
{
	shca_for_each_mapping(snapshot, &snapshots) {
		size_t length = shca_mapping_length(snapshot);

		if (shca_sys_anonymous(snapshot->start, length, PROT_NONE, MAP_FIXED_NOREPLACE)) {
			if (!shca_sys_relocate(snapshot->offset, length, snapshot->start))
				return false;
		} else if (errno == EEXIST) {
			/* Another thread put something else there before the fork. */
			shca_sys(munmap, snapshot->offset, length);
		} else {
			return false;
		}
	}
	return true;
}

void shca_snapshots_drop(void)
{
	shca_for_each_mapping(snapshot, &snapshots)
		shca_sys(munmap, snapshot->offset, shca_mapping_length(snapshot));
}
