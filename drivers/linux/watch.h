/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Detaches a region when its addresses stop leading to its pages, or lose a right that it needs. */
#ifndef SHCA_LINUX_WATCH_H
#define SHCA_LINUX_WATCH_H

#include <linux/interval_tree.h>

#include "drivers/common/core/backend.h"
#include "drivers/common/verbs/mr.h"

/* One for each address space. */
struct shca_watcher;

struct shca_watch {
	struct interval_tree_node node;
	struct shca_mr *mr; /* NULL once it has ended */
};

/* That of the caller, or an error pointer. */
struct shca_watcher *shca_watcher_get(void);
void shca_watcher_put(struct shca_watcher *watcher);
void shca_watchers_uninit(void);

/* The region must exist, with its pages, until the watch ends or its process does. */
void shca_watch(struct shca_watcher *watcher, struct shca_watch *watch, struct shca_mr *mr);

/* It may have ended already. */
void shca_unwatch(struct shca_watcher *watcher, struct shca_watch *watch);

#endif
