/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The verbs of a context that explains its errors. See core/log.h. */
#ifndef SHCA_PROVIDER_EXPLAIN_H
#define SHCA_PROVIDER_EXPLAIN_H

#include "providers/softhca/core/qp.h"

/* If explanations are on, puts wrappers in front of the verbs that a new context is to have. */
void shca_explain_verbs(struct softhca_context *context, struct verbs_context_ops *ops);
void shca_explain_absent_verbs(struct ibv_context *context);

/* ---- refusals.c ---- */

void shca_why_busy(int err, const char *why);
bool shca_why_port(int err, struct ibv_context *context, u32 port);
void shca_why_open_xrcd(int err, const struct ibv_xrcd_init_attr *init);
void shca_why_reg_mr(int err, void *addr, size_t length, u64 iova, int access);
void shca_why_rereg_mr(int err, const struct verbs_mr *mr, int flags, void *addr, size_t length,
		       int access);
void shca_why_alloc_mw(int err, u32 type);
void shca_why_create_cq(int err, struct ibv_context *context,
			const struct ibv_comp_channel *channel, u32 vector);
void shca_why_create_qp(int err, struct ibv_srq *srq);
void shca_why_open_qp(int err, const struct ibv_qp_open_attr *attr);
void shca_why_modify_qp(int err, struct ibv_qp *qp, const struct ibv_qp_attr *attr, int mask);
void shca_why_attach_mcast(int err, struct ibv_qp *qp, const union ibv_gid *gid, u16 lid);
void shca_why_detach_mcast(int err, const union ibv_gid *gid, u16 lid);

#endif
