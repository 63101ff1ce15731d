/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What a system call of the program does to the umems and pieces in a range of its memory. On
 * hardware a region has pinned its pages, and keeps them whatever becomes of their addresses. Here
 * the region is suspended during the call, and its copied pages are put out of the way before it.
 * Needs the lock.
 */
#ifndef SHCA_PRELOAD_MEMORY_CHANGE_H
#define SHCA_PRELOAD_MEMORY_CHANGE_H

#include "drivers/hosted/preload/memory/maps.h"
#include "drivers/hosted/preload/memory/part.h"

enum shca_change_kind {
	SHCA_CHANGE_UNMAP, /* or replace */
	SHCA_CHANGE_DISCARD, /* private pages become zeroes */
	SHCA_CHANGE_REMOVE, /* shared pages do */
	SHCA_CHANGE_PROTECT,
	SHCA_CHANGE_MOVE, /* the pages may get another address, where the region follows them */
};

/* Starts zeroed, and keeps its storage from one use to the next. */
struct shca_change {
	enum shca_change_kind kind;
	uintptr_t start, end;
	int prot; /* that they are given */

	struct shca_part *parts;
	struct shca_vmas live;
	/* The runs of copied pages, each with the address that it is to have as "offset". */
	struct shca_vmas runs;
};

/* Before the call. Whether it fails or not, shca_change_end() must follow. */
int shca_change_begin(struct shca_change *change);

/* Afterwards, and before the umems resume. "distance" is how far the pages have moved. */
void shca_change_end(struct shca_change *change, bool happened, uintptr_t distance);

#endif
