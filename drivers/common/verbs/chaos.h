/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A context in chaos has an adapter that takes the liberties which InfiniBand allows. */
#ifndef SHCA_COMMON_VERBS_CHAOS_H
#define SHCA_COMMON_VERBS_CHAOS_H

#include "drivers/common/verbs/qp.h"

/* For a context that has no objects yet. */
void shca_context_use_chaos(struct shca_context *context, u64 seed);

/* ---- For the model ---- */

void shca_chaos_init_qp(struct shca_qp *qp);

/* How much longer the request at the head must wait. After an answer of 0 it is taken to start. */
u64 shca_chaos_delay(struct shca_qp *qp, u32 tail);

/*
 * Runs what is waiting, before the QP or its CQ is changed. Hardware is done with it in the time
 * that such a verb takes, and stock programs count on that.
 */
void shca_chaos_hurry(struct shca_qp *qp);

/* For a queue whose requests will never start. */
static inline void shca_chaos_forget(struct shca_qp *qp)
{
	qp->sq.chaos.due = qp->sq.chaos.aged = 0;
}

/* Gives the QP the number that was freed last, and returns false if there is none. */
bool shca_chaos_reuse_qpn(struct shca_qp *qp);
void shca_chaos_keep_qpn(struct shca_qp *qp);

#endif
