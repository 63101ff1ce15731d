/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The device model, and the timer that keeps it running. */
#ifndef SHCA_DAEMON_ENGINE_H
#define SHCA_DAEMON_ENGINE_H

#include <event2/event.h>

#include "drivers/common/model.h"
#include "drivers/hosted/daemon/node.h"

struct shca_engine {
	struct event_base *base;
	struct event *timer;
	/* When that is to go off, if it has to wait, and how late it does so on average. */
	u64 alarm, oversleep;
	struct shca_fabric *fabric;
	/* Has the link layer, which all nodes share. */
	struct shca_identity identity;
	struct shca_nodes nodes;
	/* It stays while nobody uses it. */
	bool foreground;
	struct shca_cm *cm;
	struct shca_mads *mads;
	struct shca_faults *faults;
	/* struct shca_user */
	struct list_head users;
	struct list_head captures;
	struct list_head jobs;
	/* What the contexts that have closed sent, on each path. */
	struct shca_traffic closed_direct, closed_by_driver;
};

int shca_engine_init(struct shca_engine *engine, struct event_base *base,
		     const struct shca_identity *identity, const struct shca_directory *directory);
void shca_engine_uninit(struct shca_engine *engine);

/* Has the timer go off at a time of shca_backend_now(), or at once if that has passed. */
void shca_timer_set(struct event *timer, u64 due);

/* For when a link is shaped, or a capture starts. */
void shca_engine_expect_bursts(void);

/* To be called after any call of the model. */
void shca_engine_run(struct shca_engine *engine);

#endif
