/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The transport is also the direct path, so it says only that a check failed. These functions
 * find out which, before anything changes, and blame it.
 */
#ifndef SHCA_COMMON_ENGINE_DIAGNOSE_H
#define SHCA_COMMON_ENGINE_DIAGNOSE_H

#include "drivers/common/verbs/qp.h"

/* ---- diagnose_key.c: each returns whether it found something to blame ---- */

/* The use that a request makes of a key. */
struct shca_key_claim {
	const struct shca_context *context;
	const char *name; /* "lkey" or "rkey" */
	u32 key, pd, access;
	u64 iova, length;
};

bool shca_diagnose_region(const struct shca_key_claim *use);

/* The key may be a window's, too. */
bool shca_diagnose_target(const struct shca_key_claim *use, u32 qpn);

bool shca_diagnose_invalidation(const struct shca_key_claim *use, u32 qpn);
bool shca_diagnose_bind(const struct shca_qp *qp, const struct shca_send_wqe *wqe);

/* ---- diagnose.c ---- */

/* The bytes that a receive has, and that a SEND needs in it. */
u64 shca_receive_room(const struct shca_receive *receive);
u64 shca_receive_need(const struct shca_qp *qp, const struct shca_chunk *chunk);

/* For a request that failed before it was sent. */
void shca_diagnose_request(const struct shca_qp *qp, const struct shca_send_wqe *wqe,
			   enum shca_wc_status status);

/* For a packet that the responder of "qp" did not take. */
void shca_diagnose_packet(const struct shca_qp *qp, const struct shca_chunk *chunk,
			  enum shca_verdict verdict);

#endif
