/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The provider's objects. Its functions return 0 or a positive errno, or NULL with errno set.
 *
 * Locks are taken in this order: a context's numbers_lock and objects_lock, a send queue's, a
 * receive queue's, a CQ's, and a context's mappings_lock.
 */
#ifndef SHCA_PROVIDER_H
#define SHCA_PROVIDER_H

#include <pthread.h>

#include "providers/softhca/core/lock.h"
#include "providers/softhca/core/log.h"
#include "providers/softhca/rdma-core/library.h"
#include "transport/exec/request.h"
#include "transport/exec/respond.h"
#include "transport/queue/rq_poster.h"
#include "util/list.h"
#include "util/table.h"

struct shca_mapped_segment;
struct shca_ah_page;
struct shca_wr_ex;
struct shca_peer_region;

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
	u32 forks; /* that had led to its process, if it explains */
	bool orphaned; /* see orphan.h */
	bool skips_fork_init; /* as found at a registration, after which it cannot change */
	u64 next_probe_ns;

	pthread_mutex_t mappings_lock;
	struct shca_mapped_segment *segments;
	struct list_head peers;
	u32 mappings_refused;

	struct shca_lock ah_lock;
	struct shca_ah_page *ah_pages;
	struct softhca_ah *free_ahs;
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
};

/* The PD of a region that has been withdrawn. */
#define SHCA_NO_PD 0

struct shca_local_region {
	struct shca_region region;
	struct shca_key_record *record;
	const __u32 *state; /* in that */
	u32 writer; /* the QP whose responses land in it, if there has been only one */
};

struct softhca_ah {
	struct ibv_ah ibv;
	union {
		struct shca_av av;
		struct softhca_ah *next_free;
	};
};

/* A ring that never changes, for a look without the lock. */
struct shca_cq_view {
	struct shca_cq_ring ring;
	struct shca_cq_view *older;
};

/* A work completion with what only the extended interface can return. */
struct shca_wc {
	struct ibv_wc wc;
	u64 timestamp;
};

struct softhca_cq {
	union verbs_cq verbs;
	struct shca_cq_view *view; /* NULL while it is being resized */
	bool orphaned;
	struct shca_cq_ring ring;
	struct softhca_qp *last_qp;
	bool checked; /* see checkers/buffers.h */
	bool garbles;
	u32 garbled;
	const struct shca_local_region *last_region;

	/* From ibv_start_poll() to ibv_end_poll(), when the program may do anything. */
	struct shca_lock batch_lock;
	struct shca_wc current;
	struct ibv_pd *parent_domain;
	/* Under objects_lock. */
	struct list_head in_context;
	u32 receiving_qps;
};

struct softhca_rq {
	struct shca_lock lock;
	bool checked;
	struct shca_rq_poster poster;
	struct shca_ring_req ring_req;
};

struct softhca_srq {
	struct verbs_srq verbs;
	struct softhca_rq rq;
};

/* Another context, or this one, as far as it has been mapped. It lasts while grants use it. */
struct shca_peer {
	struct softhca_context *context;
	struct list_head in_context;
	u32 id;
	u32 grants;
	struct shca_context_page *page;
	struct shca_mapped_segment *segments;
	struct shca_table regions; /* as the context's */
};

/*
 * One kind of access to a range of a peer's region, as its key was last found to allow. It holds
 * in a critical section in which the key's record still has that state. All zeroes allows nothing.
 */
struct shca_key_cache {
	const __u32 *record_state;
	const u32 *mapped_state; /* private: it changes before the mapping is unmapped */
	u32 state;
	u32 key;
	u64 iova;
	u64 length;
	uintptr_t bias; /* from the range's addresses to its mapping's */
	bool mapped; /* always, for one-sided access */
};

/* The direct path from one QP to another. It belongs to the send queue's lock. */
struct shca_grant {
	struct shca_peer *peer; /* NULL if there is no path */
	struct shca_context_page *page;
	const __u32 *peer_generation_word;
	u32 peer_generation;
	u32 generation;
	u64 section_tag;
	bool declined;
	bool waits_for_receives;

	/* The key that the last attempt needed, if the driver has yet to be asked for it. */
	bool key_missing;
	struct shca_map_req missing;

	struct shca_peer_region *recent_region;
	struct shca_key_cache write_cache, read_cache, receive_cache;
	struct shca_cqe label; /* of a plain SEND's completion */
	struct shca_path path;
	struct shca_responder responder;
	struct shca_delivery delivery;

	/* For UD. */
	struct shca_grant *next;
	struct shca_av av;
};

struct shca_ud_grants;

struct softhca_qp {
	union verbs_qp verbs;

	struct shca_lock sq_lock;
	u32 tail;
	u32 retired;
	u8 signal_flag;
	bool checked;
	struct ibv_qp_cap cap;
	u64 *wr_ids;
	struct shca_local_region *recent_region;
	struct shca_requester requester;
	struct shca_grant grant;
	struct shca_ud_grants *ud_grants;
	struct shca_wr_ex *wr_ex;

	struct softhca_rq *rq;
	struct softhca_rq own_rq;
	bool leaving; /* is not to be flushed any more; under objects_lock */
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

static inline struct softhca_cq *to_softhca_cq(struct ibv_cq *cq)
{
	return container_of(cq, struct softhca_cq, verbs.cq);
}

static inline struct softhca_srq *to_softhca_srq(struct ibv_srq *srq)
{
	return container_of(srq, struct softhca_srq, verbs.srq);
}

static inline struct softhca_qp *to_softhca_qp(struct ibv_qp *qp)
{
	return container_of(qp, struct softhca_qp, verbs.qp);
}

static inline struct softhca_context *shca_qp_context(struct softhca_qp *qp)
{
	return to_softhca_context(qp->verbs.qp.context);
}

/* The end of a function that creates something, when it fails. */
static inline void *shca_refuse(int err, void *to_free)
{
	free(to_free);
	errno = err;
	return NULL;
}

/* ---- chaos.c ---- */

static inline bool shca_has_chaos(const struct softhca_context *context)
{
	return context->driver.comp_mask & SHCA_CONTEXT_CHAOS;
}

/* Needs the CQ's lock. "qp" is NULL for XRC. */
void shca_garble(struct softhca_cq *cq, const struct softhca_qp *qp, struct ibv_wc *wc);

/* ---- command.c ---- */

int shca_method(struct softhca_context *context, enum shca_method method, const void *req,
		size_t req_size, void *resp, size_t resp_size);
shca_outlined void shca_ring(struct softhca_context *context, const struct shca_ring_req *req);

/* For commands that fail with EAGAIN while a peer is writing: waits a little longer each time. */
bool shca_should_repeat(int err, unsigned int *attempts);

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

/* ---- context.c ---- */

int shca_query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr);

/* ---- domain.c ---- */

struct ibv_pd *shca_alloc_pd(struct ibv_context *context);
struct ibv_pd *shca_alloc_parent_domain(struct ibv_context *context,
					struct ibv_parent_domain_init_attr *init);
int shca_dealloc_pd(struct ibv_pd *pd);
struct ibv_td *shca_alloc_td(struct ibv_context *context, struct ibv_td_init_attr *init);
int shca_dealloc_td(struct ibv_td *td);

/* Every object counts itself, since the driver cannot tell a parent domain from its PD. */
static inline void shca_count_pd_user(struct ibv_pd *pd, int change)
{
	if (pd)
		shca_add32(&to_softhca_pd(pd)->users, change);
}

/* ---- xrc.c ---- */

struct ibv_xrcd *shca_open_xrcd(struct ibv_context *context, struct ibv_xrcd_init_attr *init);
int shca_close_xrcd(struct ibv_xrcd *xrcd);
struct ibv_qp *shca_open_qp(struct ibv_context *context, struct ibv_qp_open_attr *attr);

/* A target has no queues, and is in no table. This makes posting to it fail. */
void shca_init_xrc_target(struct softhca_qp *qp);

/* ---- mw.c ---- */

struct ibv_mw *shca_alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type);
int shca_dealloc_mw(struct ibv_mw *mw);
int shca_bind_mw(struct ibv_qp *qp, struct ibv_mw *mw, struct ibv_mw_bind *bind);
bool shca_has_bound_mw(struct softhca_context *context, u32 region_key);

/* ---- mr.c ---- */

/* Puts a copy in the context's table, and takes it out. The second returns its PD. */
int shca_add_region(struct softhca_context *context, const struct shca_region *region,
		    struct shca_key_record *record);
u32 shca_withdraw_region(struct softhca_context *context, u32 key);

struct ibv_mr *shca_reg_mr(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova, int access);
int shca_rereg_mr(struct verbs_mr *mr, int flags, struct ibv_pd *pd, void *addr, size_t length,
		  int access);
int shca_dereg_mr(struct verbs_mr *mr);

static inline struct shca_local_region *shca_find_region(struct softhca_context *context, u32 key)
{
	return shca_table_find(&context->regions, SHCA_KEY_INDEX(key));
}

shca_inline bool shca_is_detached(const struct shca_local_region *local)
{
	return unlikely(shca_load(local->state) & SHCA_KEY_DETACHED);
}

static inline void *shca_own_pointer(const struct shca_region *region, u64 iova)
{
	return (void *)(uintptr_t)shca_region_addr(region, iova);
}

/* Frees every entry too. */
void shca_free_table(struct shca_table *table);

/* ---- ah.c ---- */

struct ibv_ah *shca_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr);
int shca_destroy_ah(struct ibv_ah *ah);

/* Returns 0 if the port can send with these attributes, and else explains and returns "err". */
int shca_check_ah_attr(struct ibv_context *context, const struct ibv_ah_attr *attr, int err);
void shca_free_ah_pages(struct softhca_context *context);

/* ---- cq.c, cq_ex.c and poll.c ---- */

struct ibv_cq *shca_create_cq(struct ibv_context *context, int entries,
			      struct ibv_comp_channel *channel, int vector);
struct ibv_cq_ex *shca_create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *init);
int shca_resize_cq(struct ibv_cq *cq, int entries);
int shca_destroy_cq(struct ibv_cq *cq);
int shca_req_notify_cq(struct ibv_cq *cq, int solicited_only);
int shca_poll_cq(struct ibv_cq *cq, int count, struct ibv_wc *wc);
bool shca_poll_one(struct softhca_cq *cq, struct shca_wc *wc);
void shca_lock_cq(struct softhca_cq *cq);
void shca_unlock_cq(struct softhca_cq *cq);

/* Shows the holder of the lock each receive that has staged data, oldest first. */
struct shca_staged_receive {
	struct softhca_cq *cq;
	struct softhca_qp *qp;
	struct shca_rq_note *note;
	struct shca_cq_slot slot;
};

typedef void shca_staged_viewer(const struct shca_staged_receive *receive, const void *argument);
void shca_for_each_staged(struct softhca_cq *cq, shca_staged_viewer *show, const void *argument);

/* Drops the completions of a QP, or else of an XRC SRQ, that can produce no more. */
void shca_purge_cq(struct softhca_cq *cq, struct softhca_qp *qp, struct softhca_rq *xrc_rq);

/* ---- staged.c ---- */

/* For what is not simply copied to its buffer. These two need the CQ's lock. */
shca_outlined void shca_place_with_care(struct softhca_cq *cq, struct shca_rq_note *note,
					struct shca_cq_slot slot);
void shca_place_all_staged(struct softhca_cq *cq);
/* Once no more can be staged for a QP in ERR, or for a region. The second needs objects_lock. */
void shca_return_buffers_of_qp(struct softhca_qp *qp);
void shca_return_buffers_of_region(struct softhca_context *context,
				   const struct shca_local_region *local);

/* ---- rq.c ---- */

int shca_init_rq(struct softhca_context *context, struct softhca_rq *rq,
		 const struct shca_rq_layout *layout, u32 capacity, struct shca_ring_req ring_req);
struct ibv_srq *shca_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *init);
struct ibv_srq *shca_create_srq_ex(struct ibv_context *context, struct ibv_srq_init_attr_ex *init);
int shca_get_srq_num(struct ibv_srq *srq, uint32_t *number);
int shca_modify_srq(struct ibv_srq *srq, struct ibv_srq_attr *attr, int mask);
int shca_query_srq(struct ibv_srq *srq, struct ibv_srq_attr *attr);
int shca_destroy_srq(struct ibv_srq *srq);
int shca_post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad);
int shca_post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad);

/* ---- qp.c, post_send.c and wr_ex.c ---- */

struct ibv_qp *shca_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *init);
struct ibv_qp *shca_create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *init);
int shca_attach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid);
int shca_detach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid);
int shca_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask);
int shca_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask,
		  struct ibv_qp_init_attr *init);
int shca_destroy_qp(struct ibv_qp *qp);
void shca_free_qp(struct softhca_qp *qp);
int shca_post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad);

/*
 * These three need the send queue's lock. The first two release it; the last only writes an entry.
 */
int shca_post_and_unlock(struct softhca_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad);
int shca_post_through_queue(struct softhca_qp *qp, struct ibv_send_wr *wr,
			    struct ibv_send_wr **bad);
int shca_enqueue(struct softhca_qp *qp, const struct ibv_send_wr *wr);

/* Pairs with the poll that read the slot's wr_id. */
shca_inline bool shca_sq_is_full(const struct softhca_qp *qp)
{
	return qp->tail - shca_load_acquire(&qp->retired) >= qp->cap.max_send_wr;
}

/* They explain that a request has too much of either, and return EINVAL. */
shca_outlined int shca_refuse_sges(const struct softhca_qp *qp, long count);
shca_outlined int shca_refuse_inline(const struct softhca_qp *qp, u64 length);

/* Not one of libibverbs': binds a window of type 1, which ibv_post_send() must not. */
#define SHCA_SEND_TYPE_1 (1U << 31)

/* Gives the QP the ibv_wr_*() interface. */
int shca_add_wr_ex(struct softhca_qp *qp);
struct ibv_qp_cap shca_round_up_cap(const struct ibv_qp_init_attr_ex *init);

/* ---- grant.c: the caller holds the send queue's lock ---- */

/* The grant that the request would take, which may have no path. NULL if memory ran out. */
struct shca_grant *shca_find_ud_grant(struct softhca_qp *qp, const struct shca_send_wqe *wqe);

/* Asks the driver for the path anew, and returns whether there is one. */
shca_outlined bool shca_renew_grant(struct softhca_qp *qp, struct shca_grant *grant,
				    const struct shca_send_wqe *wqe);

void shca_drop_grants(struct softhca_qp *qp);

/* ---- peer.c ---- */

/* These two need mappings_lock. */
struct shca_peer *shca_get_peer(struct softhca_context *context, u32 id);
void shca_put_peer(struct shca_peer *peer);

shca_outlined bool shca_map_key(struct shca_peer *peer, const struct shca_map_req *req);

/* In a critical section. "access" is one right: that of a receive is SHCA_ACCESS_LOCAL_WRITE. */
shca_outlined bool shca_fill_key_cache(struct shca_grant *grant, struct shca_key_cache *cache,
				       u32 key, u32 access);

#endif
