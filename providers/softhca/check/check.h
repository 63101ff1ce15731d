/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Tells Valgrind's Memcheck and AddressSanitizer what the adapter does to a program's buffers.
 * Neither sees a peer or the driver at work, and what they see of the direct path comes too soon.
 */
#ifndef SHCA_CHECKERS_BUFFERS_H
#define SHCA_CHECKERS_BUFFERS_H

#include "providers/softhca/provider.h"

/* Whether either is there. A queue keeps the answer in "checked", and makes the calls below. */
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

#endif
