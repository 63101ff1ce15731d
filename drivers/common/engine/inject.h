/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Faults on demand. The backend decides what fails, and the model gives each failure the
 * consequences of the real one. It sees only the work that an override brings to the driver.
 */
#ifndef SHCA_COMMON_ENGINE_INJECT_H
#define SHCA_COMMON_ENGINE_INJECT_H

#include "drivers/common/verbs/override.h"

#define SHCA_INJECTED "a fault was injected"

/* Whether the work could really end with this status. */
bool shca_work_can_fail_with(const struct shca_work *work, u8 status);

/* Each puts an object in its error state, and returns false if it was there already. */
bool shca_qp_break(struct shca_qp *qp);
bool shca_cq_break(struct shca_cq *cq);
bool shca_srq_break(struct shca_srq *srq);

/* As when the adapter dies: nothing more is sent, received or completed. */
bool shca_context_break(struct shca_context *context);

/* Whether the QP is in error, and some of its work requests have yet to be flushed. */
bool shca_qp_is_flushing(const struct shca_qp *qp);

/* ---- For the model ---- */

/* Counts a request that starts, and returns the status with which it fails here, or 0. */
u8 shca_inject_request(struct shca_qp *qp, const struct shca_send_wqe *wqe);

/* Whether a request may leave before its turn. If so, it is counted when it has. */
bool shca_inject_spares(struct shca_qp *qp, const struct shca_send_wqe *wqe);

/* Returns true, and the verdict, if it has answered the request in the responder's place. */
bool shca_inject_response(struct shca_qp *qp, const struct shca_chunk *chunk,
			  enum shca_verdict *verdict);

/* For a request that has completed a receive with success. */
void shca_inject_count_receive(struct shca_qp *qp, const struct shca_chunk *chunk);

#endif
