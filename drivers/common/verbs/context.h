/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Contexts and their protection domains. Limits such as SHCA_MAX_PD are for each context. */
#ifndef SHCA_COMMON_VERBS_CONTEXT_H
#define SHCA_COMMON_VERBS_CONTEXT_H

#include "drivers/common/fabric/fabric.h"
#include "drivers/common/verbs/arena.h"
#include "kernel-abi/queues.h"
#include "util/ranges.h"

#define SHCA_MAX_PD (1 << 16)

struct shca_context_chaos {
	bool on;
	u32 qps_created;
	u64 seed;
};

struct shca_context {
	struct shca_adapter *adapter;
	struct list_head in_adapter;
	void *backend_data;
	u32 id;
	u64 space;
	struct list_head same_space; /* a ring with no head */
	u32 suspended; /* how many of its regions are */
	bool closing, abandoned;
	bool broken; /* and so closing, though its process is not */
	struct shca_context_chaos chaos;
	struct shca_wire_share *wire_share; /* the backend may set one, which outlasts all bursts */

	struct shca_arena arena;
	struct shca_block *page_block;
	struct shca_context_page *page;
	struct shca_context_log *log; /* if its process wants explanations */
	u32 epoch;
	u32 fenced_epoch, override_epoch, unstaging_epoch, xrc_epoch;
	bool override_pending;
	struct shca_task eviction;
	u32 eviction_epoch;
	u32 dead_holder; /* of its mailbox, as there, until the owner has left that request */
	u32 generation;
	u32 xrc_generation; /* 0 until one of its XRC SRQs has had a grant */
	u32 key_serial;
	u64 key_secret, key_draws; /* the backend may set the secret before there are keys */
	u32 readers_admitted;
	struct shca_table targets; /* the contexts that it may enter, by number */
	struct list_head key_rights; /* of their regions */
	u32 key_rights_count;

	struct shca_table keys; /* struct shca_key_slot, by index */
	struct shca_key_slot *free_keys;
	struct list_head staged_mrs;
	struct shca_ranges one_sided_mrs;
	struct list_head qps, cqs;
	u32 pd_count, mr_count, cq_count, qp_count, srq_count, staged_count;

	struct shca_traffic former_direct_traffic, driver_traffic;
	struct shca_traffic received_traffic; /* from the driver; the page has the rest */
};

struct shca_pd {
	struct shca_context *context;
	u32 id;
	u32 users;
};

static inline struct shca_fabric *shca_fabric_of(const struct shca_context *context)
{
	return context->adapter->fabric;
}

static inline struct shca_scheduler *shca_scheduler_of(const struct shca_context *context)
{
	return &shca_fabric_of(context)->scheduler;
}

/* Contexts have the same "space" if their addresses mean the same memory. */
int shca_context_create(struct shca_adapter *adapter, u64 space, void *backend_data,
			struct shca_context **context);
void shca_context_describe(const struct shca_context *context, struct shca_context_resp *resp);

/* Returns the new epoch. */
u32 shca_context_end_grants(struct shca_context *context);

void shca_context_start_closing(struct shca_context *context);
int shca_method_close(struct shca_context *context, const struct shca_close_req *req);

/* Its process has gone or closed it. The backend then destroys its objects, users first. */
void shca_context_abandon(struct shca_context *context);
void shca_context_destroy(struct shca_context *context);

/* The same in two halves. The second is the long one, and may run beside other calls. */
void shca_context_remove(struct shca_context *context);
void shca_context_free(struct shca_context *context);

int shca_pd_create(struct shca_context *context, struct shca_pd **pd);
int shca_pd_destroy(struct shca_pd *pd);

#endif
