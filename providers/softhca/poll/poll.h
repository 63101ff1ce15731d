/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Takes completions, and does what has been left to the thread that polls. */
#ifndef SHCA_PROVIDER_POLL_H
#define SHCA_PROVIDER_POLL_H

#include "providers/softhca/core/cq.h"

int shca_poll_cq(struct ibv_cq *cq, int count, struct ibv_wc *wc);
bool shca_poll_one(struct softhca_cq *cq, struct shca_wc *wc);

/* In chaos.c. Needs the CQ's lock. "qp" is NULL for XRC. */
void shca_garble(struct softhca_cq *cq, const struct softhca_qp *qp, struct ibv_wc *wc);

/* ---- staged.c ---- */

/* For what is not simply copied to its buffer. These two need the CQ's lock. */
shca_outlined void shca_place_with_care(struct softhca_cq *cq, struct shca_cq_slot slot);
void shca_place_all_staged(struct softhca_cq *cq);
/* Once no more can be staged for a QP in ERR, or for a region. The second needs objects_lock. */
void shca_return_buffers_of_qp(struct softhca_qp *qp);
void shca_return_buffers_of_region(struct softhca_context *context,
				   const struct shca_local_region *local);

/* ---- orphan.c: callers hold no lock ---- */

/*
 * After a command that ends access to memory, which also succeeds when nobody was there to run it.
 */
void shca_fence_if_orphaned(struct softhca_context *context);

/* Before a CQ or an SRQ is destroyed: returns the EBUSY that a dead driver cannot give, or 0. */
int shca_orphan_is_busy(struct ibv_context *context, const void *queue);

/*
 * For a CQ that is polled in vain. Once it is "orphaned", each empty poll is to call this. A driver
 * that is alive gets its SHCA_METHOD_IDLE.
 */
shca_outlined void shca_flush_if_orphaned(struct softhca_cq *cq);

#endif
