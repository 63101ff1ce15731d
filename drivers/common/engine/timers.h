/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* How long the transport waits before it tries again. */
#ifndef SHCA_COMMON_ENGINE_TIMERS_H
#define SHCA_COMMON_ENGINE_TIMERS_H

#include "drivers/common/verbs/qp.h"

#define SHCA_ACK_TIMEOUT_UNIT 4096ULL
#define SHCA_BLOCKED_MIN_DELAY (10 * SHCA_MICROSECOND)
#define SHCA_BLOCKED_MAX_DELAY (10 * SHCA_MILLISECOND)

/* A time-out of 0 is endless. */
static inline u64 shca_ack_timeout(const struct shca_qp *qp)
{
	return qp->attr.timeout ? SHCA_ACK_TIMEOUT_UNIT << qp->attr.timeout : SHCA_NEVER;
}

/* InfiniBand's codes: 1 is 10 us, each two more double it from 20 us on, and 0 comes last. */
static inline u64 shca_rnr_delay(u8 code)
{
	u32 step = code ? code : 32;

	if (step == 1)
		return 10 * SHCA_MICROSECOND;
	return (step % 2 ? 30 : 20) * SHCA_MICROSECOND << (step / 2 - 1);
}

/* "since" is 0 for what is not blocked. */
static inline u64 shca_time_blocked(u64 since)
{
	return since ? shca_backend_now() - since : 0;
}

/* For what another process blocks. It waits the longer, the longer that has lasted. */
static inline u64 shca_back_off(u64 *since)
{
	u64 delay = SHCA_BLOCKED_MIN_DELAY + shca_time_blocked(*since) / 2;

	*since = *since ?: shca_backend_now();
	return min_t(u64, delay, SHCA_BLOCKED_MAX_DELAY);
}

#endif
