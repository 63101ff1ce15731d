// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The bursts on their way to a QP. */
#include "drivers/common/fabric/route.h"
#include "drivers/common/fabric/transit.h"
#include "drivers/common/verbs/log.h"

static struct shca_fabric *fabric_of(const struct shca_qp *qp)
{
	return shca_fabric_of(shca_qp_context(qp));
}

static void init_inbox(struct shca_inbox *inbox)
{
	INIT_LIST_HEAD(&inbox->bursts);
	INIT_LIST_HEAD(&inbox->held);
}

void shca_endpoint_init(struct shca_endpoint *endpoint, struct shca_task *requester)
{
	init_inbox(&endpoint->requests);
	init_inbox(&endpoint->answers);
	shca_flow_init(&endpoint->request_flow, requester);
	shca_flow_init(&endpoint->response_flow, &endpoint->requests.task);
}

static void await_first(struct shca_qp *qp, struct shca_inbox *inbox)
{
	inbox->blocked_since = 0;
	if (list_empty(&inbox->bursts)) {
		shca_cancel(shca_qp_scheduler(qp), &inbox->task);
		return;
	}
	inbox->task.key = shca_scheduler_key(shca_inbox_first(inbox)->last_lane, qp->qpn);
	shca_schedule_at(shca_qp_scheduler(qp), &inbox->task, shca_inbox_first(inbox)->arrival);
}

/* A burst never passes one of the same sender, even when a delay has just been shortened. */
void shca_inbox_add(struct shca_qp *qp, struct shca_inbox *inbox, struct shca_burst *burst)
{
	struct list_head *next = &inbox->bursts;

	if (!inbox->rewind && !list_empty(next) && burst->chunk.kind == SHCA_CHUNK_REQUEST) {
		const struct shca_burst *last =
			container_of(next->prev, struct shca_burst, in_inbox);

		if (shca_psn_distance(last->chunk.psn, burst->chunk.psn) < (s32)last->chunk.psns)
			inbox->rewind = burst;
	}
	for (; next->prev != &inbox->bursts; next = next->prev) {
		struct shca_burst *earlier = container_of(next->prev, struct shca_burst, in_inbox);

		if (earlier->chunk.src_qpn == burst->chunk.src_qpn)
			burst->arrival = max_t(u64, burst->arrival, earlier->arrival);
		if (earlier->arrival <= burst->arrival)
			break;
	}
	list_add_tail(&burst->in_inbox, next);
	if (burst == shca_inbox_first(inbox))
		await_first(qp, inbox);
}

void shca_inbox_pop(struct shca_qp *qp, struct shca_inbox *inbox)
{
	shca_burst_destroy(fabric_of(qp), shca_inbox_first(inbox));
	await_first(qp, inbox);
}

void shca_inbox_retry(struct shca_qp *qp, struct shca_inbox *inbox)
{
	shca_schedule(shca_qp_scheduler(qp), &inbox->task, shca_back_off(&inbox->blocked_since));
}

static void clear(struct shca_qp *qp, struct shca_inbox *inbox)
{
	while (!list_empty(&inbox->held))
		shca_crossbar_discard(list_first_entry(&inbox->held, struct shca_burst, in_inbox));
	while (!list_empty(&inbox->bursts))
		shca_inbox_pop(qp, inbox);
	inbox->rewind = NULL;
}

void shca_endpoint_reset(struct shca_qp *qp)
{
	struct shca_endpoint *endpoint = &qp->endpoint;

	clear(qp, &endpoint->requests);
	clear(qp, &endpoint->answers);
	list_del_init(&endpoint->request_flow.in_pipe);
	list_del_init(&endpoint->response_flow.in_pipe);
	endpoint->request_flow.ready_since = endpoint->response_flow.ready_since = 0;
	endpoint->paced_until = endpoint->throttle.index = endpoint->answered_psns = 0;
	endpoint->remote = false;
}

void shca_inbox_recall(struct shca_inbox *inbox)
{
	struct shca_burst *burst, *later;

	list_for_each_entry_safe(burst, later, &inbox->held, in_inbox)
		if (!shca_burst_is_signal(burst))
			shca_crossbar_discard(burst);
}

bool shca_inbox_misses(struct shca_qp *qp, const struct shca_burst *burst, struct shca_cause *cause)
{
	struct shca_adapter *to = shca_qp_context(qp)->adapter;
	struct shca_adapter *from = shca_table_find(&to->fabric->adapters, burst->from);

	if (from && shca_cables_pass(from, to, shca_burst_packets(burst)))
		return !shca_qp_is_receiving(qp, cause);
	shca_cause_set(cause, "a link went down while the packet was on its way");
	return true;
}

bool shca_inbox_has_arrival_by(const struct shca_inbox *inbox, u64 time)
{
	return !list_empty(&inbox->bursts) && shca_inbox_first(inbox)->arrival <= time;
}
