// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/common/verbs/chaos.h"

#include "drivers/common/fabric/transit.h"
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

enum sequence {
	STARTS,
	LAGS,
	ANSWERS
};

static bool is_active(const struct shca_qp *qp)
{
	return shca_qp_context(qp)->chaos.on && !qp->sq.chaos.hurried;
}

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

/* Each kind has its own sequence, so that the order of events does not change what they draw. */
static u64 draw(const struct shca_queue_chaos *chaos, enum sequence sequence, u64 *count)
{
	return shca_random_at(shca_random_at(chaos->seed, sequence), (*count)++);
}

static u32 long_delay(u64 bits)
{
	return (u32)bits % STALL_ODDS ? LEAST_DELAY + (u32)(bits >> 32) % (u32)DELAY_SPREAD : STALL;
}

static u32 pause_between(u64 bits)
{
	return (u32)bits % PAUSE_ODDS ? 0 : (u32)(bits >> 32) % (u32)PAUSE_SPREAD;
}

/* Half are 0, and the others can outlast the delay of a request that is posted meanwhile. */
static u32 lag(u64 bits)
{
	return bits & 1 ? 0 : 2 * long_delay(bits >> 1);
}

/* All that is in the queue ages together, so that a deep queue still moves. */
u64 shca_chaos_delay(struct shca_qp *qp, u32 tail)
{
	struct shca_queue_chaos *chaos = &qp->sq.chaos;
	u64 now = shca_backend_now();

	if (!is_active(qp))
		return 0;
	if (!chaos->due) {
		u64 bits = draw(chaos, STARTS, &chaos->starts);

		chaos->due = now + (chaos->aged ? pause_between(bits) : long_delay(bits));
		chaos->aged = chaos->aged ?: tail - shca_rc_position(&qp->rc);
	}
	if (now < chaos->due)
		return chaos->due - now;
	chaos->due = 0;
	chaos->aged--;
	return 0;
}

u64 shca_chaos_answer_delay(struct shca_qp *qp, u64 arrival)
{
	struct shca_queue_chaos *chaos = &qp->sq.chaos;
	u64 now;

	if (!is_active(qp))
		return 0;
	now = shca_backend_now();
	if (!chaos->answer_due)
		chaos->answer_due = arrival + lag(draw(chaos, ANSWERS, &chaos->answers));
	if (now < chaos->answer_due)
		return chaos->answer_due - now;
	chaos->answer_due = 0;
	return 0;
}

u32 shca_chaos_lag(struct shca_qp *qp, const struct shca_chunk *request)
{
	if (!is_active(qp) || qp->type != SHCA_QPT_RC || !request->last ||
	    (request->opcode != SHCA_OP_READ && request->opcode != SHCA_OP_WRITE))
		return 0;
	return lag(draw(&qp->sq.chaos, LAGS, &qp->sq.chaos.lags));
}

/* Returns false if the inbox waits for anything but chaos. */
static bool hurry_inbox(struct shca_qp *qp, struct shca_inbox *inbox)
{
	if (!shca_task_is_scheduled(&inbox->task) || inbox->blocked_since ||
	    !shca_inbox_has_arrival_by(inbox, shca_backend_now()))
		return false;
	shca_inbox_first(inbox)->lag = 0;
	shca_cancel(shca_qp_scheduler(qp), &inbox->task);
	inbox->task.run(&inbox->task);
	return true;
}

static bool hurry_queue(struct shca_qp *qp)
{
	enum shca_stall stall = qp->sq.stall;

	if (!shca_task_is_scheduled(&qp->sq.task) ||
	    (stall != SHCA_STALL_CHAOS && stall != SHCA_STALL_ACK && stall != SHCA_STALL_NONE))
		return false;
	shca_sq_run(qp);
	return true;
}

void shca_chaos_hurry(struct shca_qp *qp)
{
	struct shca_qp *peer;
	u64 deadline;

	if (!is_active(qp))
		return;
	peer = shca_rc_peer(qp);
	deadline = shca_backend_now() + SHCA_TIME_SLICE;
	shca_chaos_forget(qp);
	qp->sq.chaos.hurried = true;
	while (shca_backend_now() < deadline)
		if (!hurry_inbox(qp, &qp->endpoint.answers) &&
		    !(peer && hurry_inbox(peer, &peer->endpoint.requests)) && !hurry_queue(qp))
			break;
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
