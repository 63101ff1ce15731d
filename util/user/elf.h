/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SHCA_UTIL_USER_ELF_H
#define SHCA_UTIL_USER_ELF_H

#include <link.h>
#include <stddef.h>
#include <stdint.h>

static inline uintptr_t shca_distance(uintptr_t a, uintptr_t b)
{
	return a > b ? a - b : b - a;
}

/*
 * What an entry of a loaded object's dynamic section points to, or NULL. The dynamic linker
 * relocates some entries and leaves others, and a vDSO may be linked for any address. The right
 * reading is the one that lies nearer to the section itself.
 */
static inline void *shca_dynamic_table(const struct link_map *object, long tag)
{
	for (const ElfW(Dyn) *entry = object->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
		uintptr_t as_is = entry->d_un.d_ptr, moved = as_is + object->l_addr;
		uintptr_t here = (uintptr_t)entry;

		if (entry->d_tag == tag)
			return (void *)(shca_distance(as_is, here) < shca_distance(moved, here) ?
						as_is :
						moved);
	}
	return NULL;
}

#endif
