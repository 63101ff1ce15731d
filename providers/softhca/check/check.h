/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Makes memory and race checkers as useful to a program as they would be with no adapter. */
#ifndef SHCA_PROVIDER_CHECK_H
#define SHCA_PROVIDER_CHECK_H

#include "providers/softhca/core/cq.h"

/* ---- buffers.c ---- */

/* Whether Memcheck or ASan is there. A queue keeps that in "checked", and makes these calls. */
bool shca_buffers_are_checked(void);

/* The entry has been written, and nobody has seen it yet. */
shca_outlined void shca_check_send(struct softhca_qp *qp, struct shca_send_wqe *wqe);
shca_outlined void shca_check_receive(struct softhca_context *context, const struct softhca_rq *rq,
				      const struct ibv_recv_wr *wr);

/* Before the request is retired. "rq" is NULL unless it is a receive, and "qp" is NULL on XRC. */
shca_outlined void shca_check_completion(struct softhca_cq *cq, struct softhca_qp *qp,
					 const struct softhca_rq *rq, const struct shca_cqe *cqe);

/* For a region that is new, or has new rights. */
void shca_check_region(const struct shca_region *region);

/* ---- races.c: each wraps the data path's functions, if the program has ThreadSanitizer ---- */

void shca_guard_ops(struct verbs_context_ops *ops);
void shca_guard_wr_ex(struct ibv_qp_ex *qp);
void shca_guard_cq(struct ibv_cq_ex *cq);

#endif
