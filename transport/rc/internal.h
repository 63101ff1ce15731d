/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the requester, the completer, the timers and the congestion window ask of each other. */
#ifndef SHCA_TRANSPORT_RC_INTERNAL_H
#define SHCA_TRANSPORT_RC_INTERNAL_H

#include "transport/rc/rc.h"

/* ---- completer.c ---- */

/* Moves the head by up to "psns" within its request, and completes that at its end. */
void shca_rc_retire(struct shca_rc *rc, u32 psns);

void shca_rc_time_out(struct shca_task *timer);

/* ---- timers.c ---- */

u64 shca_rnr_delay(u8 code);
void shca_rc_start_transport_timer(struct shca_rc *rc);
void shca_rc_start_rnr_timer(struct shca_rc *rc, u64 delay);
void shca_rc_stop_timer(struct shca_rc *rc);

/* ---- cwnd.c: each does nothing for a QP that has no window ---- */

/* Cuts the chunk to what may leave at once. If it has to wait, the requester will be woken. */
bool shca_cwnd_admit(struct shca_rc *rc, struct shca_chunk *chunk);

/* For a chunk that has been sent, and one that has been answered. */
void shca_cwnd_charge(struct shca_rc *rc, const struct shca_chunk *chunk);
void shca_cwnd_credit(struct shca_rc *rc, const struct shca_chunk *chunk);

/* After a loss. */
void shca_cwnd_shrink(struct shca_rc *rc);

/* The QP no longer waits for what it has sent. */
void shca_cwnd_leave(struct shca_rc *rc);

#endif
