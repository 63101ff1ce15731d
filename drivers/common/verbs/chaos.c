// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/common/verbs/chaos.h"

#include "util/random.h"

/* Far longer than a program needs to get from a post to its next store. */
#define LEAST_DELAY (60 * SHCA_MICROSECOND)
#define DELAY_SPREAD (300 * SHCA_MICROSECOND)

/* Now and then a queue stands still while the others go far ahead. */
#define STALL_ODDS 128
#define STALL (5 * SHCA_MILLISECOND)

/* Between requests that were posted together, other queues get in. */
#define PAUSE_ODDS 4
#define PAUSE_SPREAD (80 * SHCA_MICROSECOND)

void shca_context_use_chaos(struct shca_context *context, u64 seed)
{
	context->chaos = (struct shca_context_chaos){ .on = true, .seed = seed };
	context->key_secret = seed;
}

/* QP numbers depend on other programs, so a queue's draws follow from its place in the context. */
void shca_chaos_init_qp(struct shca_qp *qp)
{
	struct shca_context_chaos *chaos = &shca_qp_context(qp)->chaos;

	qp->sq.chaos.seed = shca_random_at(chaos->seed, chaos->qps_created++);
}

static u64 draw_delay(struct shca_queue_chaos *chaos)
{
	u64 bits = shca_random_at(chaos->seed, chaos->draws++);
	u32 odds = bits, spread = bits >> 32;

	if (chaos->aged)
		return odds % PAUSE_ODDS ? 0 : spread % (u32)PAUSE_SPREAD;
	return odds % STALL_ODDS ? LEAST_DELAY + spread % (u32)DELAY_SPREAD : STALL;
}

/* All that is in the queue ages together, so that a deep queue still moves. */
u64 shca_chaos_delay(struct shca_qp *qp, u32 tail)
{
	struct shca_queue_chaos *chaos = &qp->sq.chaos;
	u64 now = shca_backend_now();

	if (chaos->hurried)
		return 0;
	if (!chaos->due) {
		chaos->due = now + draw_delay(chaos);
		if (!chaos->aged)
			chaos->aged = tail - qp->requester.head;
	}
	if (now < chaos->due)
		return chaos->due - now;
	chaos->due = 0;
	chaos->aged--;
	return 0;
}

static bool is_ready_to_run(const struct shca_qp *qp)
{
	return shca_task_is_scheduled(&qp->sq.task) &&
	       (qp->sq.stall == SHCA_STALL_CHAOS || qp->sq.stall == SHCA_STALL_NONE);
}

void shca_chaos_hurry(struct shca_qp *qp)
{
	u64 deadline;

	if (!shca_qp_context(qp)->chaos.on)
		return;
	deadline = shca_backend_now() + SHCA_TIME_SLICE;
	shca_chaos_forget(qp);
	qp->sq.chaos.hurried = true;
	while (is_ready_to_run(qp) && shca_backend_now() < deadline)
		shca_sq_run(qp);
	qp->sq.chaos.hurried = false;
}

bool shca_chaos_reuse_qpn(struct shca_qp *qp)
{
	struct shca_fabric *fabric = shca_fabric_of(shca_qp_context(qp));
	struct shca_freed_qpns *freed = &fabric->freed_qpns;

	while (freed->count) {
		freed->count--;
		qp->qpn = freed->numbers[--freed->next % SHCA_FREED_QPNS];
		if (!shca_table_find(&fabric->qps, qp->qpn))
			return !shca_table_insert(&fabric->qps, qp->qpn, qp);
	}
	return false;
}

void shca_chaos_keep_qpn(struct shca_qp *qp)
{
	struct shca_freed_qpns *freed = &shca_fabric_of(shca_qp_context(qp))->freed_qpns;

	freed->numbers[freed->next++ % SHCA_FREED_QPNS] = qp->qpn;
	if (freed->count < SHCA_FREED_QPNS)
		freed->count++;
}
