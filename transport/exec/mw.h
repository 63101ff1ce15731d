/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Memory windows. A binding lives in shared memory, so that it can change without the driver, and
 * is therefore checked against the region behind it at each use.
 */
#ifndef SHCA_TRANSPORT_MW_H
#define SHCA_TRANSPORT_MW_H

#include "transport/exec/request.h"
#include "transport/exec/respond.h"

#define SHCA_MW_TYPE_1 1
#define SHCA_MW_TYPE_2 2

/* Supplied by whoever runs the transport: whether all who used the window have finished. */
bool shca_env_mw_is_idle(struct shca_requester *requester, const struct shca_region *mw);

static inline u64 shca_binding(u32 key, enum shca_binding binding)
{
	return (u64)key << 32 | binding;
}

/*
 * Binds or invalidates. Returns false if it must be repeated once the window is idle. A failure,
 * which "status" reports, has no effect.
 */
bool shca_mw_request(struct shca_requester *requester, const struct shca_send_wqe *wqe,
		     enum shca_wc_status *status, struct shca_cause *cause);

/* Whether a SEND may invalidate the key. If so, shca_mw_invalidate_for_peer() cannot fail. */
shca_outlined bool shca_mw_may_invalidate(const struct shca_responder *responder,
					  struct shca_delivery *delivery, u32 key);
bool shca_mw_invalidate_for_peer(const struct shca_delivery *delivery, u32 key);

/* For a reader that was evicted before its completion was out, and whose SEND will be repeated. */
void shca_mw_undo_invalidation(const struct shca_delivery *delivery, u32 key);

/* The driver calls this after each chunk; a reader's use ends with its critical section. */
void shca_mw_end_use(struct shca_delivery *delivery);

#endif
