/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A sparse table from 27-bit numbers to pointers. All zeroes is an empty table. Changes need a
 * lock; a lookup needs none, provided that its number is present or that nothing is ever removed.
 */
#ifndef SHCA_UTIL_TABLE_H
#define SHCA_UTIL_TABLE_H

#include "util/atomic.h"

#define SHCA_TABLE_BITS 9
#define SHCA_TABLE_FANOUT (1U << SHCA_TABLE_BITS)
#define SHCA_TABLE_LEVELS 3
#define SHCA_TABLE_END (1U << (SHCA_TABLE_LEVELS * SHCA_TABLE_BITS))

struct shca_table_node {
	void *slots[SHCA_TABLE_FANOUT];
	u32 used;
};

struct shca_table {
	struct shca_table_node root;
	u32 count;
	u32 last_added;
};

static inline u32 shca_table_slot(u32 number, int level)
{
	return (number >> (level * SHCA_TABLE_BITS)) % SHCA_TABLE_FANOUT;
}

static inline void *shca_table_find(const struct shca_table *table, u32 number)
{
	const struct shca_table_node *node;

	if (number >= SHCA_TABLE_END)
		return NULL;
	node = shca_load_acquire(&table->root.slots[shca_table_slot(number, 2)]);
	if (!node)
		return NULL;
	node = shca_load_acquire(&node->slots[shca_table_slot(number, 1)]);
	return node ? shca_load_acquire(&node->slots[shca_table_slot(number, 0)]) : NULL;
}

/* The number must be free. */
int shca_table_insert(struct shca_table *table, u32 number, void *item);

/* Picks the next free number in [first, end), going round, so that numbers are reused late. */
int shca_table_add(struct shca_table *table, u32 first, u32 end, void *item, u32 *number);

void shca_table_remove(struct shca_table *table, u32 number);

/* The first item at or after *number, whose number it stores. */
void *shca_table_next(const struct shca_table *table, u32 *number);

/* The body may remove the current item. */
#define shca_table_for_each(table, number, item) \
	for ((number) = 0; ((item) = shca_table_next(table, &(number))); (number)++)

#endif
