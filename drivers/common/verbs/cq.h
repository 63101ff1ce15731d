/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Completion queues. */
#ifndef SHCA_COMMON_VERBS_CQ_H
#define SHCA_COMMON_VERBS_CQ_H

#include "drivers/common/verbs/context.h"
#include "transport/queue/cq.h"

#define SHCA_MAX_CQ (1 << 16)

struct shca_cq {
	struct shca_context *context;
	void *backend_data;
	struct list_head in_context;
	struct shca_block *block, *first_block; /* the first has the header */
	struct shca_cq_layout layout; /* has the id and the capacity */
	struct shca_cq_ring ring;
	u32 users;
	bool resizing;
	u32 resize_epoch;
	u64 placed_below; /* no entry before this position has data for the driver to place */
	bool overrun;
	bool has_working_users; /* or may have: QPs that an overrun has yet to fail */
	struct shca_task watch;
	u32 watched_arming;
};

int shca_cq_create(struct shca_context *context, u32 entries, bool has_channel, void *backend_data,
		   struct shca_cq **cq);
int shca_cq_resize(struct shca_cq *cq, u32 entries);
int shca_cq_destroy(struct shca_cq *cq);

/* Returns NULL unless the CQ exists and the context may wake it. */
struct shca_cq *shca_find_cq(struct shca_context *context, u32 id);
int shca_method_wake(struct shca_context *context, const struct shca_wake_req *req);

#endif
