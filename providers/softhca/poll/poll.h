/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A context whose driver has died. Grants outlive the driver, so the provider does the last of its
 * work: it shuts peers out, and flushes what was outstanding. Callers hold no lock.
 */
#ifndef SHCA_PROVIDER_ORPHAN_H
#define SHCA_PROVIDER_ORPHAN_H

#include "providers/softhca/provider.h"

/*
 * After a command that ends access to memory, which also succeeds when nobody was there to run it.
 */
void shca_fence_if_orphaned(struct softhca_context *context);

/* Before a CQ or an SRQ is destroyed: returns the EBUSY that a dead driver cannot give, or 0. */
int shca_orphan_is_busy(struct ibv_context *context, const void *queue);

/* Before the last purge of a QP's completions, so that no other thread's poll adds new ones. */
void shca_stop_flushing(struct softhca_qp *qp);

/*
 * For a CQ that is polled in vain. Once it is "orphaned", each empty poll is to call this. A driver
 * that is alive gets its SHCA_METHOD_IDLE.
 */
shca_outlined void shca_flush_if_orphaned(struct softhca_cq *cq);

#endif
