// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A requester has two timers. They never run together, and so share one task.
 *
 *	the transport timer	runs while a packet has no answer, and starts anew with each answer
 *	the RNR timer		runs from an RNR NAK until the request may be sent again
 */
#include "transport/rc/internal.h"

#define TIMEOUT_UNIT 4096ULL

/* 9.7.6.1.3: it is 4.096 us times two to the power of "timeout", and 0 turns it off. */
void shca_rc_start_transport_timer(struct shca_rc *rc)
{
	if (rc->attr->timeout)
		shca_timer_queue_add(rc->timers, &rc->timer,
				     max_t(u64, rc->ops->now(), rc->sent_until) +
					     (TIMEOUT_UNIT << rc->attr->timeout));
}

void shca_rc_extend_timeout(struct shca_rc *rc)
{
	if (shca_task_is_scheduled(&rc->timer) && !rc->awaits_receive)
		shca_rc_start_transport_timer(rc);
}

/* 9.7.5.2.8: code 1 is 10 us, each two more double it from 20 us on, and 0 comes last. */
u64 shca_rnr_delay(u8 code)
{
	u32 step = code ? code : 32;

	if (step == 1)
		return 10 * SHCA_MICROSECOND;
	return (step % 2 ? 30 : 20) * SHCA_MICROSECOND << (step / 2 - 1);
}

void shca_rc_start_rnr_timer(struct shca_rc *rc, u64 delay)
{
	rc->awaits_receive = true;
	if (delay != SHCA_NEVER)
		shca_timer_queue_add(rc->timers, &rc->timer, rc->ops->now() + delay);
}

void shca_rc_stop_timer(struct shca_rc *rc)
{
	rc->awaits_receive = false;
	shca_timer_queue_cancel(rc->timers, &rc->timer);
}

void shca_rc_resume(struct shca_rc *rc)
{
	if (rc->awaits_receive)
		shca_rc_stop_timer(rc);
}
