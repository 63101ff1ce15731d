// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/hosted/preload/memory/change.h"

#include "drivers/hosted/preload/memory/base.h"
#include "drivers/hosted/preload/memory/migrate.h"
#include "drivers/hosted/preload/memory/piece.h"
#include "drivers/hosted/preload/memory/sys.h"
#include "drivers/hosted/preload/memory/umem.h"

/* An address that nothing has, for pages that could not be kept. Using them is an error. */
#define NOWHERE ((uintptr_t)1 << 62)

/* Whether the call would put the run's pages beyond the daemon's reach at their address. */
static bool loses(const struct shca_change *change, const struct shca_vma *run)
{
	switch (change->kind) {
	case SHCA_CHANGE_DISCARD:
		return !run->shared;
	case SHCA_CHANGE_REMOVE:
		return run->shared;
	case SHCA_CHANGE_PROTECT:
		/* /proc/PID/mem overrides the protection of private pages only. */
		return run->shared && (run->prot & ~change->prot & SHCA_PROT_RW);
	default:
		return change->kind == SHCA_CHANGE_UNMAP;
	}
}

static bool is_kept(const struct shca_vma *run)
{
	return run->offset != run->start;
}

/* Finds the runs, and cuts the parts so that each lies in one mapping. */
static int find_runs(struct shca_change *change)
{
	static struct shca_vmas vmas;
	int err = shca_maps_read(change->start, change->end, &vmas);

	err = err ?: shca_parts_split(change->start) ?: shca_parts_split(change->end);
	for (const struct shca_vma *vma = vmas.at; !err && vma < vmas.at + vmas.count; vma++) {
		uintptr_t start = vma->start;

		err = shca_parts_split(vma->start) ?: shca_parts_split(vma->end);
		while (!err && (start = shca_parts_find_copied(start, vma->end, true)) < vma->end) {
			struct shca_vma run = shca_vma_clip(
				vma, start, shca_parts_find_copied(start, vma->end, false));

			run.offset = loses(change, &run) ? NOWHERE : run.start;
			err = shca_vmas_add(&change->runs, &run);
			start = run.end;
		}
	}
	return err;
}

/* Where a copied part is to be once the call has been made. */
static uintptr_t destination(const struct shca_change *change, const struct shca_part *part)
{
	const struct shca_vma *run = shca_vmas_find(&change->runs, shca_part_start(part));

	return run ? run->offset + (shca_part_start(part) - run->start) : NOWHERE;
}

/* Whether the provider could no longer use the part at its address. */
static bool detaches(const struct shca_change *change, const struct shca_part *part)
{
	int needed = part->umem->writable ? SHCA_PROT_RW : PROT_READ;

	if (change->kind == SHCA_CHANGE_PROTECT && (needed & ~change->prot))
		return true;
	if (part->kind == SHCA_PART_MAPPED)
		return change->kind == SHCA_CHANGE_UNMAP || change->kind == SHCA_CHANGE_DISCARD;
	return destination(change, part) != shca_part_start(part);
}

static bool must_suspend(const struct shca_change *change, const struct shca_part *part)
{
	return change->kind == SHCA_CHANGE_MOVE ||
	       (!part->umem->detached && detaches(change, part)) ||
	       (part->kind != SHCA_PART_MAPPED &&
		destination(change, part) != shca_part_start(part));
}

static bool keep_copy(struct shca_vma *run, uintptr_t to)
{
	if (!(run->prot & PROT_READ) ||
	    shca_sys(madvise, run->start, shca_vma_length(run), MADV_POPULATE_READ) ||
	    !shca_sys_anonymous(to, shca_vma_length(run), SHCA_PROT_RW, MAP_FIXED))
		return false;
	shca_copy_pages(to, run->start, shca_vma_length(run));
	run->kind = SHCA_VMA_ANONYMOUS;
	return true;
}

/*
 * Takes the very pages where it can, and else a copy. Afterwards "shared" says that both have them.
 */
static void keep(const struct shca_change *change, struct shca_vma *run)
{
	size_t length = shca_vma_length(run);
	uintptr_t to = shca_memory_reserve(run->start, length);
	bool taken;

	if (!to)
		return;
	/* Taking the pages would unlock the mapping that stays. */
	taken = !run->shared && !shca_vma_is_locked(run) &&
		shca_sys_take_pages(run->start, length, to);
	if (taken ||
	    (run->shared && change->kind != SHCA_CHANGE_REMOVE &&
	     shca_sys_alias(run->start, length, to)) ||
	    keep_copy(run, to)) {
		run->offset = to;
		run->shared = !taken;

	} else {
		shca_sys(munmap, to, length);
	}
}

static void give_back(const struct shca_vma *run)
{
	if (run->shared)
		shca_sys(munmap, run->offset, shca_vma_length(run));
	else
		shca_sys_relocate(run->offset, shca_vma_length(run), run->start);
}

/* mremap() takes one mapping, so the pieces go back first. Their parts are copied from then on. */
static int restore_live(struct shca_change *change)
{
	uintptr_t reached = change->end;
	struct shca_part *part;
	int err = 0;

	shca_for_each_vma(live, &change->live) {
		reached = shca_restore_live(live);
		if (reached < live->end) {
			err = -ENOMEM;
			break;
		}
	}
	change->live.count = 0;

	/* The boundary is a new one if the way back has failed. */
	for (part = change->parts; part; part = part->next_taken)
		shca_part_put(part, part->kind, shca_part_start(part));
	shca_parts_split(reached);
	change->parts = shca_parts_take(change->start, change->end);
	for (part = change->parts; part; part = part->next_taken) {
		if (part->kind != SHCA_PART_MAPPED || shca_part_start(part) >= reached)
			continue;
		shca_part_leave_file(part);
		shca_umem_report(part);
	}
	return err;
}

int shca_change_begin(struct shca_change *change)
{
	int err;

	change->parts = NULL;
	change->runs.count = 0;
	err = shca_pieces_list_live(change->start, change->end, &change->live);
	if (!err && shca_parts_find(change->start, change->end))
		err = find_runs(change);
	if (err) {
		change->runs.count = change->live.count = 0;
		return -ENOMEM;
	}

	change->parts = shca_parts_take(change->start, change->end);
	for (struct shca_part *part = change->parts; part; part = part->next_taken)
		if (must_suspend(change, part))
			shca_umem_suspend(part->umem);
	shca_for_each_vma(run, &change->runs)
		if (is_kept(run))
			keep(change, run);
	return change->kind == SHCA_CHANGE_MOVE && change->live.count ? restore_live(change) : 0;
}

static void settle(const struct shca_change *change, struct shca_part *part, uintptr_t distance)
{
	uintptr_t from = shca_part_start(part), to;

	if (change->kind == SHCA_CHANGE_MOVE ? distance : detaches(change, part))
		shca_umem_detach(part->umem);
	if (part->kind == SHCA_PART_MAPPED) {
		bool stays =
			change->kind != SHCA_CHANGE_UNMAP && change->kind != SHCA_CHANGE_DISCARD;

		shca_part_put(part, stays ? SHCA_PART_MAPPED : SHCA_PART_ABSENT, from);
		return;
	}

	to = change->kind == SHCA_CHANGE_MOVE ? from + distance : destination(change, part);
	if (to == from || change->kind == SHCA_CHANGE_MOVE) {
		shca_part_put(part, part->kind, to);
	} else if (to < NOWHERE) {
		shca_part_put(part, SHCA_PART_KEPT, to);
		if (shca_vmas_find(&change->runs, from)->kind == SHCA_VMA_ANONYMOUS)
			part->extent.offset |= SHCA_EXTENT_UNSHARED;
	} else {
		part->extent.offset = SHCA_EXTENT_COPIED | SHCA_EXTENT_UNSHARED | NOWHERE;
		shca_part_put(part, SHCA_PART_ABSENT, 0);
	}
	if (to != from)
		shca_umem_report(part);
}

static void retire_live(const struct shca_change *change, const struct shca_vma *live)
{
	if (change->kind == SHCA_CHANGE_UNMAP)
		shca_sys(munmap, shca_parked_addr(live), shca_vma_length(live));
	else if (change->kind != SHCA_CHANGE_DISCARD || !shca_unpark(live))
		return;
	shca_piece_at(live->offset)->live -= shca_vma_length(live);
	shca_parts_punch_around(live->offset, shca_vma_length(live));
}

void shca_change_end(struct shca_change *change, bool happened, uintptr_t distance)
{
	for (struct shca_part *part = change->parts; part; part = part->next_taken) {
		if (happened)
			settle(change, part, distance);
		else
			shca_part_put(part, part->kind, shca_part_start(part));
	}
	shca_for_each_vma(run, &change->runs) {
		if (!is_kept(run) || run->offset == NOWHERE)
			continue;
		/* A child holds no region, so it has no use for them. */
		if (happened)
			shca_sys(madvise, run->offset, shca_vma_length(run), MADV_DONTFORK);
		else
			give_back(run);
	}
	shca_for_each_vma(live, &change->live)
		if (happened)
			retire_live(change, live);
}
