/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A context and its domains. The provider's functions return 0 or a positive errno, or NULL with
 * errno set.
 *
 * Locks are taken in this order: a context's numbers_lock and objects_lock, a send queue's, a
 * receive queue's, a CQ's, and a context's mappings_lock.
 */
#ifndef SHCA_PROVIDER_CONTEXT_H
#define SHCA_PROVIDER_CONTEXT_H

#include <pthread.h>

#include "providers/softhca/core/lock.h"
#include "providers/softhca/core/log.h"
#include "transport/queue/cq.h"
#include "util/list.h"
#include "util/table.h"

struct softhca_context {
	struct shca_verbs_context verbs;
	struct shca_context_resp driver;

	/* In chaos, a new QP can get the number of one that another thread is still destroying. */
	struct shca_lock numbers_lock;

	pthread_mutex_t objects_lock;
	struct shca_table regions; /* by key index; entries stay, for lookups take no lock */
	struct shca_table qps, xrc_srqs; /* by number */
	struct list_head mws, cqs;
	struct shca_context_page *page;
	const __u32 *mailbox_state;
	u32 process_mark; /* see mailbox/serve.c */
	u32 forks; /* that had led to its process, if it explains */
	bool orphaned; /* its driver has died */
	bool skips_fork_init; /* as found at a registration, after which it cannot change */
	u64 next_probe_ns;

	pthread_mutex_t mappings_lock;
	struct shca_mapped_segment *segments;
	struct list_head peers;
	struct list_head mapped_regions; /* of peers, in the order in which they are swept */

	u32 ah_count;
};

struct softhca_pd {
	struct ibv_pd ibv;
	u32 id;
	u32 users; /* those that the driver does not know of, or counts on another PD */

	/* For a parent domain. */
	struct softhca_pd *protection;
	struct softhca_td *td;
};

struct softhca_td {
	struct ibv_td ibv;
	u32 users;

	/* For the checker: the thread that posted last, from where, and how many are posting. */
	void *user;
	const struct shca_stack *entered;
	u32 entries, lingerings;
};

struct softhca_ah {
	struct ibv_ah ibv;
	struct shca_av av;
};

static inline struct softhca_context *to_softhca_context(struct ibv_context *context)
{
	return container_of(context, struct softhca_context, verbs.context);
}

static inline struct softhca_pd *to_softhca_pd(struct ibv_pd *pd)
{
	return container_of(pd, struct softhca_pd, ibv);
}

static inline struct softhca_ah *to_softhca_ah(struct ibv_ah *ah)
{
	return container_of(ah, struct softhca_ah, ibv);
}

static inline bool shca_has_chaos(const struct softhca_context *context)
{
	return context->driver.comp_mask & SHCA_CONTEXT_CHAOS;
}

/* Every object counts itself, since the driver cannot tell a parent domain from its PD. */
static inline void shca_count_pd_user(struct ibv_pd *pd, int change)
{
	if (pd)
		shca_add32(&to_softhca_pd(pd)->users, change);
}

/* The end of a function that creates something, when it fails. */
static inline void *shca_refuse(int err, void *to_free)
{
	free(to_free);
	errno = err;
	return NULL;
}

/* Puts the caller's function "name" in a table, and keeps the one that it wraps in "plain". */
#define shca_wrap(plain, table, name) \
	((void)shca_cas(&(plain).name, NULL, (table)->name), (table)->name = (name))

/* ---- command.c ---- */

int shca_method(struct softhca_context *context, enum shca_method method, const void *req,
		size_t req_size, void *resp, size_t resp_size);
shca_outlined void shca_ring(struct softhca_context *context, const struct shca_ring_req *req);

int shca_query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr);
bool shca_driver_has_died(struct ibv_context *context);

/* Sleeps a little longer at each call. */
void shca_back_off(unsigned int *attempts);

/* Repeats a command that fails with EAGAIN while a peer is writing, and gives its result. */
#define shca_repeat(command)                           \
	({                                             \
		unsigned int attempts = 0;             \
		int result;                            \
                                                       \
		while ((result = (command)) == EAGAIN) \
			shca_back_off(&attempts);      \
		result;                                \
	})

/* ---- segments.c: callers hold mappings_lock, except for shca_map_own() ---- */

/* A shared mmap() of the command descriptor. Only this works on both drivers. */
void *shca_map_device(const struct softhca_context *context, size_t length, int prot, int flags,
		      u64 offset);
void *shca_map_place(struct softhca_context *context, struct shca_mapped_segment **segments,
		     struct shca_place place);
bool shca_map_cq(struct softhca_context *context, struct shca_mapped_segment **segments,
		 const struct shca_cq_layout *layout, struct shca_cq_ring *ring);
void *shca_map_own(struct softhca_context *context, struct shca_place place);
void shca_unmap_segments(struct shca_mapped_segment *segments);

#endif
