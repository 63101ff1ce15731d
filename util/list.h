/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The few operations of the kernel's circular lists that shared code uses. */
#ifndef SHCA_UTIL_LIST_H
#define SHCA_UTIL_LIST_H

#include "util/base.h"

#ifdef __KERNEL__
#include <linux/list.h>
#else

struct list_head {
	struct list_head *next, *prev;
};

static inline void INIT_LIST_HEAD(struct list_head *head)
{
	*head = (struct list_head){ head, head };
}

static inline bool list_empty(const struct list_head *head)
{
	return head->next == head;
}

static inline void list_add_tail(struct list_head *item, struct list_head *head)
{
	*item = (struct list_head){ .next = head, .prev = head->prev };
	head->prev->next = item;
	head->prev = item;
}

static inline void list_del_init(struct list_head *item)
{
	item->prev->next = item->next;
	item->next->prev = item->prev;
	INIT_LIST_HEAD(item);
}

#ifdef __clang_analyzer__
/* It cannot tell that deleting an item changes the head, and would find freed items there. */
struct list_head *shca_list_next(const struct list_head *place);
#else
#define shca_list_next(place) ((place)->next)
#endif

#define list_first_entry(head, type, member) container_of(shca_list_next(head), type, member)
#define list_last_entry(head, type, member) container_of((head)->prev, type, member)
#define list_next_entry(item, member) list_first_entry(&(item)->member, typeof(*(item)), member)

#define list_for_each_entry(item, head, member)                                                   \
	for ((item) = list_first_entry(head, typeof(*(item)), member); &(item)->member != (head); \
	     (item) = list_next_entry(item, member))

#define list_for_each_entry_safe(item, later, head, member)                                \
	for ((item) = list_first_entry(head, typeof(*(item)), member);                     \
	     &(item)->member != (head) && ((later) = list_next_entry(item, member), true); \
	     (item) = (later))

#endif

#endif
