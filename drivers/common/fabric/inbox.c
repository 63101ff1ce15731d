// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The bursts on their way to an endpoint. */
#include "drivers/common/fabric/transit.h"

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

static void await_first(struct shca_endpoint *endpoint, struct shca_inbox *inbox)
{
	inbox->blocked_since = 0;
	if (list_empty(&inbox->bursts)) {
		shca_cancel(&endpoint->fabric->scheduler, &inbox->task);
		return;
	}
	inbox->task.key = shca_scheduler_key(shca_inbox_first(inbox)->last_lane, endpoint->qpn);
	shca_schedule_at(&endpoint->fabric->scheduler, &inbox->task,
			 shca_inbox_first(inbox)->arrival);
}

/* A burst never passes one of the same sender, even when a delay has just been shortened. */
void shca_inbox_add(struct shca_endpoint *endpoint, struct shca_inbox *inbox,
		    struct shca_burst *burst)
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

		if (earlier->from == burst->from && earlier->chunk.src_qpn == burst->chunk.src_qpn)
			burst->arrival = max_t(u64, burst->arrival, earlier->arrival);
		if (earlier->arrival <= burst->arrival)
			break;
	}
	list_add_tail(&burst->in_inbox, next);
	if (burst == shca_inbox_first(inbox))
		await_first(endpoint, inbox);
}

void shca_inbox_pop(struct shca_endpoint *endpoint, struct shca_inbox *inbox)
{
	if (inbox->rewind == shca_inbox_first(inbox))
		inbox->rewind = NULL;
	shca_burst_destroy(endpoint->fabric, shca_inbox_first(inbox));
	await_first(endpoint, inbox);
}

void shca_inbox_retry(struct shca_endpoint *endpoint, struct shca_inbox *inbox)
{
	shca_schedule(&endpoint->fabric->scheduler, &inbox->task,
		      shca_back_off(&inbox->blocked_since));
}

bool shca_burst_has_arrived(const struct shca_burst *burst, const struct shca_endpoint *target,
			    struct shca_cause *cause)
{
	struct shca_adapter *from = shca_table_find(&target->fabric->adapters, burst->from);

	if ((from || !burst->from) &&
	    shca_route_passes(from, target, shca_burst_packets(burst), NULL))
		return true;
	return shca_cause_set(cause, "a link went down while the packet was on its way");
}

bool shca_inbox_has_arrival_by(const struct shca_inbox *inbox, u64 time)
{
	return !list_empty(&inbox->bursts) && shca_inbox_first(inbox)->arrival <= time;
}
