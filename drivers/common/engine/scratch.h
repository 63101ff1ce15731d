/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Working space for the request that is being run. */
#ifndef SHCA_COMMON_ENGINE_SCRATCH_H
#define SHCA_COMMON_ENGINE_SCRATCH_H

#include "drivers/common/verbs/qp.h"

#define SHCA_DRIVER_CHUNK (64 * 1024)
#define SHCA_MAX_SEND_STRIDE ALIGN(sizeof(struct shca_send_wqe) + SHCA_MAX_INLINE, SHCA_LINE)

/* What stops the request that is being run. */
struct shca_cause {
	const char *kind;
	const struct shca_context *owner; /* of what the numbers are about, or NULL for none */
	char numbers[SHCA_CAUSE_NUMBERS];
};

/* Too large for a kernel stack; one is enough, since the model does one thing at a time. */
struct shca_scratch {
	u64 wqe[SHCA_MAX_SEND_STRIDE / sizeof(u64)];
	struct shca_payload payload;
	bool key_not_ready; /* a lookup failed only because staged data is in the way */
	bool only_looking; /* for a route, with no packet whose loss would count */
	struct shca_cause cause;
	u8 bounce[SHCA_DRIVER_CHUNK];
};

static inline bool shca_is_blamed(const struct shca_context *context)
{
	return shca_fabric_of(context)->scratch->cause.kind;
}

#endif
