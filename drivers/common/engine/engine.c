// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Connects each QP's protocol, and the fabric, to the engine. */
#include "drivers/common/engine/engine.h"

#include "drivers/common/engine/internal.h"
#include "drivers/common/management/management.h"
#include "drivers/common/verbs/inspect.h"
#include "drivers/common/verbs/override.h"

static void wake(struct shca_rc *rc)
{
	shca_sq_wake(shca_qp_of(rc));
}

static const struct shca_rc_ops rc_ops = {
	.now = shca_backend_now,
	.wake = wake,
	.complete = shca_wqe_complete,
	.transmit = shca_transmit_chunk,
	.may_send_ahead = shca_transmit_may_send_ahead,
	.rewind = shca_transmit_rewind,
	.is_late = shca_transmit_is_late,
	.await_receive = shca_transmit_await_receive,
};

static void init_qp(struct shca_qp *qp)
{
	qp->rc.ops = &rc_ops;
	qp->sq.task.run = shca_sq_run_task;
	qp->endpoint.requests.task.run = shca_receive_request;
	qp->endpoint.answers.task.run = shca_receive_answer;
}

static struct shca_endpoint *find_endpoint(const struct shca_fabric *fabric, u32 qpn)
{
	struct shca_qp *qp = shca_table_find(&fabric->qps, qpn);

	return shca_endpoint_of(qp);
}

static const struct shca_fabric_ops fabric_ops = {
	.init_qp = init_qp,
	.find_endpoint = find_endpoint,
	.routes_changed = shca_overrides_changed,
	.port_traffic = shca_port_traffic,
	.replicate = shca_multicast_burst,
	.report_unsent = shca_explain_unsent,
	.receive_mad = shca_mad_receive,
	.deliver_mad = shca_deliver_mad,
	.send_trap = shca_trap_send,
};

struct shca_fabric *shca_model_create(u16 stage_buffers)
{
	return shca_fabric_create(&fabric_ops, stage_buffers);
}
