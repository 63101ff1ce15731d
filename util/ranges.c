// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "util/ranges.h"

/* A tree of this height has over a billion nodes. */
#define MAX_HEIGHT 44

/* The links that lead from the root to a node. */
struct trail {
	struct shca_range **links[MAX_HEIGHT];
	int length;
};

static int height_of(const struct shca_range *node)
{
	return node ? node->height : 0;
}

static void update(struct shca_range *node)
{
	node->height = 1 + max_t(int, height_of(node->children[0]), height_of(node->children[1]));
	node->furthest = node->last;
	for (int side = 0; side < 2; side++)
		if (node->children[side])
			node->furthest = max_t(u64, node->furthest, node->children[side]->furthest);
}

/* Puts the node's child in its place. */
static void lift(struct shca_range **link, int side)
{
	struct shca_range *node = *link, *child = node->children[side];

	node->children[side] = child->children[!side];
	child->children[!side] = node;
	*link = child;
	update(node);
	update(child);
}

static void balance(struct shca_range **link)
{
	struct shca_range *node = *link;

	update(node);
	for (int side = 0; side < 2; side++) {
		struct shca_range *child = node->children[side];

		if (height_of(child) <= height_of(node->children[!side]) + 1)
			continue;
		if (height_of(child->children[!side]) > height_of(child->children[side]))
			lift(&node->children[side], !side);
		lift(link, side);
		return;
	}
}

static void balance_upwards(struct trail *trail)
{
	while (trail->length)
		balance(trail->links[--trail->length]);
}

/* Returns the link that points at the range, or would. Addresses order ranges that start alike. */
static struct shca_range **descend(struct shca_ranges *set, const struct shca_range *range,
				   struct trail *trail)
{
	struct shca_range **link = &set->root;

	for (trail->length = 0; *link && *link != range;) {
		struct shca_range *node = *link;

		trail->links[trail->length++] = link;
		link = &node->children[range->first == node->first ? range > node :
								     range->first > node->first];
	}
	return link;
}

void shca_ranges_add(struct shca_ranges *set, struct shca_range *range, u64 first, u64 last)
{
	struct trail trail;

	*range = (struct shca_range){ .first = first, .last = last, .furthest = last, .height = 1 };
	*descend(set, range, &trail) = range;
	balance_upwards(&trail);
}

/* Takes the first node out of a subtree that is not empty. */
static struct shca_range *take_first(struct shca_range **link)
{
	struct trail trail = {};
	struct shca_range *first;

	for (; (*link)->children[0]; link = &(*link)->children[0])
		trail.links[trail.length++] = link;
	first = *link;
	*link = first->children[1];
	balance_upwards(&trail);
	return first;
}

void shca_ranges_remove(struct shca_ranges *set, struct shca_range *range)
{
	struct trail trail;
	struct shca_range **link = descend(set, range, &trail);

	if (range->children[1]) {
		struct shca_range *heir = take_first(&range->children[1]);

		memcpy(heir->children, range->children, sizeof(heir->children));
		*link = heir;
		balance(link);
	} else {
		*link = range->children[0];
	}
	balance_upwards(&trail);
}

struct shca_range *shca_ranges_find(const struct shca_ranges *set, u64 first, u64 last)
{
	struct shca_range *node = set->root;

	/* If one on the left reaches far enough and starts too late, so do all on the right. */
	while (node && (node->last < first || node->first > last))
		node = node->children[!node->children[0] || node->children[0]->furthest < first];
	return node;
}
