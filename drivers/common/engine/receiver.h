/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The driver's side of a responder. */
#ifndef SHCA_COMMON_ENGINE_RECEIVER_H
#define SHCA_COMMON_ENGINE_RECEIVER_H

#include "drivers/common/verbs/qp.h"

struct shca_origin {
	const struct shca_qp *sender; /* NULL for a burst, which may outlive it */
	u8 mtu_shift;
	u64 blocked_since;

	/* From a remote peer. */
	const char *flaw; /* why the request is invalid, if it is */
	bool is_duplicate; /* which may be old, and so is not refused but dropped */
};

static inline struct shca_origin shca_origin_of(const struct shca_qp *sender)
{
	return (struct shca_origin){ .sender = sender,
				     .mtu_shift = sender->requester.mtu_shift,
				     .blocked_since = sender->sender.blocked_since };
}

/* Runs the responder in the driver, with the events and state changes that follow. */
enum shca_verdict shca_receive_chunk(struct shca_qp *qp, const struct shca_origin *origin,
				     const struct shca_chunk *chunk);

#endif
