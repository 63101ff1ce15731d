// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Connects each QP's protocol to the engine. */
#include "drivers/common/engine/engine.h"

#include "drivers/common/engine/internal.h"

static void wake(struct shca_rc *rc)
{
	shca_sq_wake(shca_qp_of(rc));
}

static const struct shca_rc_ops rc_ops = {
	.now = shca_backend_now,
	.wake = wake,
	.complete = shca_wqe_complete,
	.transmit = shca_link_transmit,
	.may_send_ahead = shca_link_may_send_ahead,
	.rewind = shca_link_rewind,
	.is_late = shca_link_is_late,
	.await_receive = shca_link_await_receive,
};

static void init_qp(struct shca_qp *qp)
{
	qp->rc.ops = &rc_ops;
	qp->sq.task.run = shca_sq_run_task;
	qp->endpoint.requests.task.run = shca_receive_request;
	qp->endpoint.answers.task.run = shca_receive_answer;
}

static const struct shca_fabric_ops fabric_ops = {
	.init_qp = init_qp,
	.replicate = shca_multicast_burst,
};

struct shca_fabric *shca_model_create(u16 stage_buffers)
{
	return shca_fabric_create(&fabric_ops, stage_buffers);
}
