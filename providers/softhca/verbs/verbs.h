/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The verbs, as libibverbs calls them. */
#ifndef SHCA_PROVIDER_VERBS_H
#define SHCA_PROVIDER_VERBS_H

#include "providers/softhca/core/cq.h"

extern const struct verbs_context_ops shca_context_ops;

/* ---- domain.c ---- */

struct ibv_pd *shca_alloc_pd(struct ibv_context *context);
struct ibv_pd *shca_alloc_parent_domain(struct ibv_context *context,
					struct ibv_parent_domain_init_attr *init);
int shca_dealloc_pd(struct ibv_pd *pd);
struct ibv_td *shca_alloc_td(struct ibv_context *context, struct ibv_td_init_attr *init);
int shca_dealloc_td(struct ibv_td *td);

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

struct ibv_mr *shca_reg_mr(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova, int access);
int shca_rereg_mr(struct verbs_mr *mr, int flags, struct ibv_pd *pd, void *addr, size_t length,
		  int access);
int shca_dereg_mr(struct verbs_mr *mr);

/* ---- ah.c ---- */

struct ibv_ah *shca_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr);
int shca_destroy_ah(struct ibv_ah *ah);

/* Returns 0 if the port can send with these attributes, and else explains and returns "err". */
int shca_check_ah_attr(struct ibv_context *context, const struct ibv_ah_attr *attr, int err);

/* ---- cq.c and cq_ex.c ---- */

struct ibv_cq *shca_create_cq(struct ibv_context *context, int entries,
			      struct ibv_comp_channel *channel, int vector);
struct ibv_cq_ex *shca_create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *init);
int shca_resize_cq(struct ibv_cq *cq, int entries);
int shca_destroy_cq(struct ibv_cq *cq);
int shca_req_notify_cq(struct ibv_cq *cq, int solicited_only);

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

/* ---- qp.c and wr_ex.c ---- */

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

/* Gives the QP the ibv_wr_*() interface. */
int shca_add_wr_ex(struct softhca_qp *qp);

#endif
