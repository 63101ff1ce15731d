/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A port's counters, under the names that Linux and mlx5 give them in sysfs. */
#ifndef SHCA_DAEMON_COUNTERS_H
#define SHCA_DAEMON_COUNTERS_H

#include <event2/event.h>
#include <jansson.h>

#include "drivers/common/model.h"

#define SHCA_COUNTERS 39

struct shca_hca;
struct shca_node;

/* What an adapter's files say. */
struct shca_counter_files {
	u64 values[SHCA_COUNTERS];
};

int shca_counters_publish(struct shca_hca *hca);

/* Brings the node's files up to date: now and, for readers that we cannot see, each second. */
int shca_counters_refresh(struct shca_node *node);
void shca_counters_stop(struct shca_node *node);

/* Those that count errors, as an object. */
json_t *shca_counters_describe_errors(struct shca_adapter *adapter);

#endif
