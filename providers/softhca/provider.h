/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The provider's objects. Its functions return 0 or a positive errno, or NULL with errno set.
 *
 * Locks are taken in this order: a context's objects_lock, a send queue's, a receive queue's, a
 * CQ's, and a context's mappings_lock.
 */
#ifndef SHCA_PROVIDER_H
#define SHCA_PROVIDER_H

#include <pthread.h>

#include "providers/softhca/lock.h"
#include "providers/softhca/rdma-core/library.h"
#include "transport/requester.h"
#include "transport/responder.h"
#include "transport/rq_poster.h"
#include "util/list.h"
#include "util/table.h"

struct shca_mapping;
struct shca_ah_page;
struct shca_peer_region;

struct shca_context {
	struct shca_verbs_context verbs;
	struct shca_context_resp driver;

	pthread_mutex_t objects_lock;
	struct shca_table regions; /* by key index; entries stay, for lookups take no lock */
	struct shca_table qps;

	pthread_mutex_t mappings_lock;
	struct shca_mapping *segments;
	struct list_head peers;
	u32 windows_refused;

	struct shca_lock ah_lock;
	struct shca_ah_page *ah_pages;
	struct shca_ah *free_ahs;
	u32 ah_count;
};

struct shca_pd {
	struct ibv_pd ibv;
	u32 id;
	u32 ah_count;
};

struct shca_local_region {
	struct shca_region region;
	u32 writer; /* the QP whose responses land in it, if there has been only one */
};

struct shca_ah {
	struct ibv_ah ibv;
	union {
		struct shca_av av;
		struct shca_ah *next_free;
	};
};

struct shca_cq {
	struct ibv_cq ibv;
	struct shca_cq_ring ring;
	struct shca_qp *last_qp;
	const struct shca_local_region *last_region;
};

struct shca_rq {
	struct shca_lock lock;
	struct shca_rq_poster poster;
	struct shca_ring_req ring_req;
};

struct shca_srq {
	struct ibv_srq ibv;
	struct shca_rq rq;
};

/* Another context, or this one, as far as it has been mapped. It lasts while links use it. */
struct shca_peer {
	struct shca_context *context;
	struct list_head in_context;
	u32 id;
	u32 links;
	struct shca_mapping *segments;
	struct shca_table regions; /* as the context's */
};

/* The direct path from one QP to another. It belongs to the send queue's lock. */
struct shca_link {
	struct shca_peer *peer; /* NULL if there is no path */
	struct shca_context_page *page;
	const __u32 *peer_generation_word;
	u32 peer_generation;
	u32 generation;
	u64 visitor;
	bool declined;
	bool waits_for_receives;

	/* The key that the last attempt needed, if the driver has yet to be asked for it. */
	bool key_missing;
	struct shca_map_req missing;

	struct shca_peer_region *recent_region;
	struct shca_path path;
	struct shca_responder responder;
	struct shca_delivery delivery;

	/* For UD. */
	struct shca_link *next;
	struct shca_av av;
};

struct shca_ud_links;

struct shca_qp {
	union verbs_qp verbs;

	struct shca_lock sq_lock;
	u32 tail;
	u32 retired;
	u32 signal_flag;
	struct ibv_qp_cap cap;
	u64 *wr_ids;
	struct shca_local_region *recent_region;
	struct shca_requester requester;
	struct shca_link link;
	struct shca_ud_links *ud_links;

	struct shca_rq *rq;
	struct shca_rq own_rq;
};

static inline struct shca_context *to_shca_context(struct ibv_context *context)
{
	return container_of(context, struct shca_context, verbs.context);
}

static inline struct shca_pd *to_shca_pd(struct ibv_pd *pd)
{
	return container_of(pd, struct shca_pd, ibv);
}

static inline struct shca_ah *to_shca_ah(struct ibv_ah *ah)
{
	return container_of(ah, struct shca_ah, ibv);
}

static inline struct shca_cq *to_shca_cq(struct ibv_cq *cq)
{
	return container_of(cq, struct shca_cq, ibv);
}

static inline struct shca_srq *to_shca_srq(struct ibv_srq *srq)
{
	return container_of(srq, struct shca_srq, ibv);
}

static inline struct shca_qp *to_shca_qp(struct ibv_qp *qp)
{
	return container_of(qp, struct shca_qp, verbs.qp);
}

static inline struct shca_context *shca_qp_context(struct shca_qp *qp)
{
	return to_shca_context(qp->verbs.qp.context);
}

/* The end of a function that creates something, when it fails. */
static inline void *shca_refuse(int err, void *to_free)
{
	free(to_free);
	errno = err;
	return NULL;
}

/* ---- command.c ---- */

int shca_method(struct shca_context *context, enum shca_method method, const void *req,
		size_t req_size, void *resp, size_t resp_size);
shca_outlined void shca_ring(struct shca_context *context, const struct shca_ring_req *req);

/* For commands that fail with EAGAIN while a peer is writing: waits a little longer each time. */
bool shca_should_repeat(int err, unsigned int *attempts);

/* ---- segments.c: callers hold mappings_lock, except for shca_map_own() ---- */

void *shca_map_place(struct shca_context *context, struct shca_mapping **segments,
		     struct shca_place place);
void *shca_map_own(struct shca_context *context, struct shca_place place);
void shca_unmap_segments(struct shca_mapping *segments);

/* ---- context.c ---- */

int shca_query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr);

/* ---- mr.c ---- */

struct ibv_pd *shca_alloc_pd(struct ibv_context *context);
int shca_dealloc_pd(struct ibv_pd *pd);
struct ibv_mr *shca_reg_mr(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova, int access);
int shca_dereg_mr(struct verbs_mr *mr);

static inline struct shca_local_region *shca_find_region(struct shca_context *context, u32 key)
{
	return shca_table_find(&context->regions, SHCA_KEY_INDEX(key));
}

/* Frees every entry too. */
void shca_free_table(struct shca_table *table);

/* ---- ah.c ---- */

struct ibv_ah *shca_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr);
int shca_destroy_ah(struct ibv_ah *ah);
void shca_free_ah_pages(struct shca_context *context);

/* ---- cq.c and poll.c ---- */

struct ibv_cq *shca_create_cq(struct ibv_context *context, int entries,
			      struct ibv_comp_channel *channel, int vector);
int shca_destroy_cq(struct ibv_cq *cq);
int shca_req_notify_cq(struct ibv_cq *cq, int solicited_only);
int shca_poll_cq(struct ibv_cq *cq, int count, struct ibv_wc *wc);

/* Drops the completions of a QP that can produce no more. */
void shca_purge_cq(struct shca_cq *cq, struct shca_qp *qp);

/* ---- rq.c ---- */

int shca_init_rq(struct shca_context *context, struct shca_rq *rq,
		 const struct shca_rq_layout *layout, u32 capacity, struct shca_ring_req ring_req);
struct ibv_srq *shca_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *init);
int shca_modify_srq(struct ibv_srq *srq, struct ibv_srq_attr *attr, int mask);
int shca_query_srq(struct ibv_srq *srq, struct ibv_srq_attr *attr);
int shca_destroy_srq(struct ibv_srq *srq);
int shca_post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad);
int shca_post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad);

/* ---- qp.c and post_send.c ---- */

struct ibv_qp *shca_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *init);
int shca_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask);
int shca_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask,
		  struct ibv_qp_init_attr *init);
int shca_destroy_qp(struct ibv_qp *qp);
void shca_free_qp(struct shca_qp *qp);
int shca_post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad);

/* ---- link.c: the caller holds the send queue's lock ---- */

/* The link that the request would take, which may have no path. NULL if memory ran out. */
struct shca_link *shca_find_ud_link(struct shca_qp *qp, const struct shca_send_wqe *wqe);

/* Asks the driver for the path anew, and returns whether there is one. */
shca_outlined bool shca_renew_link(struct shca_qp *qp, struct shca_link *link,
				   const struct shca_send_wqe *wqe);

void shca_drop_links(struct shca_qp *qp);

/* ---- peer.c ---- */

/* These two need mappings_lock. */
struct shca_peer *shca_get_peer(struct shca_context *context, u32 id);
void shca_put_peer(struct shca_peer *peer);

shca_outlined bool shca_map_key(struct shca_peer *peer, const struct shca_map_req *req);

#endif
