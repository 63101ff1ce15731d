// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "util/table.h"

/* Fills "path" from the root down, and returns the level of the lowest node that exists. */
static int descend(const struct shca_table *table, u32 number, struct shca_table_node **path)
{
	int level = SHCA_TABLE_LEVELS - 1;

	path[level] = (struct shca_table_node *)&table->root;
	while (level) {
		path[level - 1] = path[level]->slots[shca_table_slot(number, level)];
		if (!path[level - 1])
			break;
		level--;
	}
	return level;
}

static void fill(struct shca_table_node *node, u32 slot, void *item)
{
	shca_store_release(&node->slots[slot], item);
	node->used++;
}

static void clear(struct shca_table_node *node, u32 slot)
{
	shca_store(&node->slots[slot], NULL);
	node->used--;
}

static void prune(struct shca_table_node **path, int level, u32 number)
{
	for (; level < SHCA_TABLE_LEVELS - 1 && !path[level]->used; level++) {
		clear(path[level + 1], shca_table_slot(number, level + 1));
		shca_free(path[level]);
	}
}

int shca_table_insert(struct shca_table *table, u32 number, void *item)
{
	struct shca_table_node *path[SHCA_TABLE_LEVELS];
	int lowest = descend(table, number, path);

	/* Nodes are linked only once all exist, since a lookup may enter one at once. */
	for (int level = 0; level < lowest; level++) {
		path[level] = shca_zalloc(sizeof(*path[level]));
		if (!path[level]) {
			while (level--)
				shca_free(path[level]);
			return -ENOMEM;
		}
	}
	for (int level = 0; level <= lowest; level++)
		fill(path[level], shca_table_slot(number, level), level ? path[level - 1] : item);
	table->count++;
	return 0;
}

int shca_table_add(struct shca_table *table, u32 first, u32 end, void *item, u32 *number)
{
	u32 candidate = table->last_added;
	int err;

	if (table->count >= end - first)
		return -ENOMEM;
	do {
		candidate++;
		if (candidate < first || candidate >= end)
			candidate = first;
	} while (shca_table_find(table, candidate));

	err = shca_table_insert(table, candidate, item);
	if (!err)
		*number = table->last_added = candidate;
	return err;
}

void shca_table_remove(struct shca_table *table, u32 number)
{
	struct shca_table_node *path[SHCA_TABLE_LEVELS];

	if (descend(table, number, path) || !path[0]->slots[shca_table_slot(number, 0)])
		return;
	clear(path[0], shca_table_slot(number, 0));
	table->count--;
	prune(path, 0, number);
}

void *shca_table_next(const struct shca_table *table, u32 *number)
{
	struct shca_table_node *path[SHCA_TABLE_LEVELS];

	while (*number < SHCA_TABLE_END) {
		int level = descend(table, *number, path);
		void *item = level ? NULL : path[0]->slots[shca_table_slot(*number, 0)];

		if (item)
			return item;
		*number = (*number | ((1U << (level * SHCA_TABLE_BITS)) - 1)) + 1;
	}
	return NULL;
}
