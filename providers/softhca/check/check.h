/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Finds a program's mistakes under --check, and shows the adapter's work to other checkers. */
#ifndef SHCA_PROVIDER_CHECK_H
#define SHCA_PROVIDER_CHECK_H

#include "providers/softhca/core/cq.h"

/* ---- buffers.c ---- */

/* Whether any checker is there. A queue keeps that in "checked", and makes these calls. */
bool shca_buffers_are_checked(void);

/* The entry has been written, and nobody has seen it yet. */
shca_outlined void shca_check_send(struct softhca_qp *qp, struct shca_send_wqe *wqe, u64 wr_id);
shca_outlined void shca_check_receive(struct softhca_context *context, struct softhca_rq *rq,
				      const struct ibv_recv_wr *wr);

/* Before the request is retired. "rq" is NULL unless it is a receive, and "qp" is NULL on XRC. */
shca_outlined void shca_check_completion(struct softhca_cq *cq, struct softhca_qp *qp,
					 struct softhca_rq *rq, const struct shca_cqe *cqe);

/* For queues that are reset or destroyed. "qp" is NULL for an SRQ. */
void shca_check_emptied(struct softhca_qp *qp, struct softhca_rq *rq);

/* For a region that is new, or has new rights. */
void shca_check_region(const struct shca_region *region);

/* ---- For --check, from the verbs' wrappers. Without it, they do nothing. ---- */

bool shca_checker_is_on(void);
void shca_check_start(void);

/* At the start of each verb, so that its stack is taken anew. */
void shca_forget_here(void);

/* After the verb. The object may be NULL, and "type" is its name in a finding. */
void shca_check_created(struct ibv_context *context, const char *type, const void *object);
void shca_check_registered(struct ibv_mr *mr);
void shca_check_new_qp(struct ibv_qp *qp, struct ibv_qp_cap asked);
void shca_check_modified(struct ibv_qp *qp, const struct ibv_qp_attr *attr, int mask);
int shca_check_destroyed(const void *object, int err);

/* Before the verb. "leaving" is 1 if the QP is to go, and -1 afterwards if that has failed. */
void shca_check_deregistering(struct ibv_mr *mr);
void shca_check_changing_qp(struct ibv_qp *qp, int leaving);
void shca_check_closing(struct ibv_context *context);

/* Before a destruction, with libibverbs' counts of acknowledgements. The second may be NULL. */
void shca_check_acknowledged(const void *object, u32 *async_events, u32 *completion_events);
void shca_check_cq_event(struct ibv_cq *cq);
void shca_check_async_event(const struct ibv_async_event *event);

void shca_check_posting(struct ibv_qp *qp);
void shca_check_posted(struct ibv_qp *qp, bool sends);
void shca_check_polled_in_vain(void);
void shca_check_sleeping(void);

/* ---- races.c: each wraps the data path's functions, if the program has ThreadSanitizer ---- */

void shca_guard_ops(struct verbs_context_ops *ops);
void shca_guard_wr_ex(struct ibv_qp_ex *qp);
void shca_guard_cq(struct ibv_cq_ex *cq);

#endif
