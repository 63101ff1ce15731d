/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A context in chaos has an adapter that takes the liberties which InfiniBand allows. */
#ifndef SHCA_COMMON_VERBS_CHAOS_H
#define SHCA_COMMON_VERBS_CHAOS_H

#include "drivers/common/verbs/qp.h"

/* For a context that has no objects yet. */
void shca_context_use_chaos(struct shca_context *context, u64 seed);

/* ---- For the model ---- */

void shca_chaos_init_qp(struct shca_qp *qp);

/* Its requests and their answers travel in bursts, so that several are under way at once. */
static inline bool shca_chaos_needs_wire(const struct shca_qp *qp)
{
	return shca_qp_context(qp)->chaos.on && qp->type == SHCA_QPT_RC;
}

/* How much longer the next request must wait. After an answer of 0 it is taken to start. */
u64 shca_chaos_delay(struct shca_qp *qp, u32 tail);

/* The same for the first answer in the inbox, which came at "arrival". */
u64 shca_chaos_answer_delay(struct shca_qp *qp, u64 arrival);

/* For the burst in which the chunk leaves. */
u32 shca_chaos_lag(struct shca_qp *qp, const struct shca_chunk *request);

/*
 * Runs what chaos holds up, before the QP or its CQ is changed. Hardware is done with it in the
 * time that such a verb takes, and stock programs count on that.
 */
void shca_chaos_hurry(struct shca_qp *qp);

/* For a queue whose requests will never start. */
static inline void shca_chaos_forget(struct shca_qp *qp)
{
	qp->sq.chaos.due = qp->sq.chaos.answer_due = qp->sq.chaos.aged = 0;
}

/* Gives the QP the number that was freed last, and returns false if there is none. */
bool shca_chaos_reuse_qpn(struct shca_qp *qp);
void shca_chaos_keep_qpn(struct shca_qp *qp);

#endif
