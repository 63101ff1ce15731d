// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/common/verbs/sq.h"

#include "drivers/common/verbs/chaos.h"

static void leave_waiters(struct shca_qp *qp)
{
	if (list_empty(&qp->sq.in_waiters))
		return;
	list_del_init(&qp->sq.in_waiters);
	shca_rc_resume(&qp->rc);
}

void shca_sq_wake(struct shca_qp *qp)
{
	leave_waiters(qp);
	shca_schedule(shca_qp_scheduler(qp), &qp->sq.task, 0);
}

bool shca_sq_wait(struct shca_qp *qp, enum shca_stall stall, u64 delay)
{
	qp->sq.stall = stall;
	if (delay != SHCA_NEVER)
		shca_schedule(shca_qp_scheduler(qp), &qp->sq.task, delay);
	return false;
}

bool shca_sq_back_off(struct shca_qp *qp)
{
	return shca_sq_wait(qp, SHCA_STALL_BUSY, shca_back_off(&qp->sq.blocked_since));
}

void shca_sq_stop_waiting(struct shca_qp *qp)
{
	leave_waiters(qp);
	shca_cancel(shca_qp_scheduler(qp), &qp->sq.task);
	qp->sq.stall = SHCA_STALL_NONE;
	qp->sq.listening = false;
}

void shca_sq_run(struct shca_qp *qp)
{
	qp->sq.task.run(&qp->sq.task);
}

void shca_sq_forget_request(struct shca_qp *qp)
{
	struct shca_sq *sq = &qp->sq;

	/* A loss on this fabric is known before the answers to earlier requests have come. */
	if (shca_rc_is_idle(&qp->rc) || qp->endpoint.remote || sq->told_loss)
		sq->loss.text = NULL;
	sq->told_loss = sq->awaits_readers = false;
	sq->blocked_since = qp->requester.last_member = sq->tell_wait_at = 0;
	sq->injected = SHCA_WC_SUCCESS;
}

void shca_sq_check_drained(struct shca_qp *qp)
{
	if (!qp->attr.sq_draining || qp->sq.started)
		return;
	qp->attr.sq_draining = false;
	if (qp->attr.notify_drained)
		shca_backend_event(shca_qp_context(qp), SHCA_EVENT_SQ_DRAINED, qp->backend_data);
}

void shca_sq_reset(struct shca_qp *qp)
{
	struct shca_sq *sq = &qp->sq;

	shca_rc_reset(&qp->rc);
	shca_sq_stop_waiting(qp);
	shca_sq_forget_request(qp);
	shca_chaos_forget(qp);
	sq->hold = (struct shca_hold){};
	sq->started = sq->owns = false;
	sq->dated_tail = sq->posted_tail = sq->released_tail = 0;
}
