/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The congestion window, which an adapter's RC QPs share on the way to other hosts. */
#ifndef SHCA_TRANSPORT_RC_CWND_H
#define SHCA_TRANSPORT_RC_CWND_H

#include "util/list.h"
#include "util/timer_queue.h"

struct shca_rc;

/* Its sizes are those that packets have in a receiver's socket buffer. */
struct shca_cwnd {
	u32 size, limit;
	u64 held;
	struct list_head holders; /* in the order of their latest packets */
	struct list_head waiters;
	u64 quiet_since;
	struct shca_task watch; /* runs while there are waiters */
};

/* One QP's part in it. */
struct shca_cwnd_share {
	struct shca_cwnd *cwnd; /* the driver sets it, if the peer is on another host */
	u32 charge; /* for what has not been answered */
	u32 held; /* the part of that which may still be in a buffer */
	u32 wanted, reserved; /* for its next chunk */
	u32 max_psns; /* that may be unanswered; it shrinks with each loss */
	u64 sent_at;
	u32 marked_psn; /* follows a packet that left at "marked_at", unless that is 0 */
	u64 marked_at;
	struct list_head in_holders, in_waiters;
};

void shca_cwnd_init(struct shca_cwnd *cwnd);

/* "buffer_size" is that of the socket at which packets arrive, as the kernel counts. */
void shca_cwnd_open(struct shca_cwnd *cwnd, u32 buffer_size);

#endif
