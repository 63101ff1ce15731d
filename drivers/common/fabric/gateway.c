// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Bursts wait in the outbox for the tasks that are due before its own, so that the carrier gets
 * those of many requests and QPs at once.
 */
#include "drivers/common/fabric/gateway.h"

#define CLOSED "the adapter has no address at which it listens for other hosts"

static struct shca_burst *first_to_leave(const struct shca_gateway *gateway)
{
	if (list_empty(&gateway->outbox))
		return NULL;
	return list_first_entry(&gateway->outbox, struct shca_burst, in_inbox);
}

void shca_gateway_drain(struct shca_adapter *adapter)
{
	struct shca_gateway *gateway = &adapter->gateway;
	struct shca_carrier *carrier = gateway->carrier;
	u64 now = shca_backend_now();
	struct shca_burst *burst;

	gateway->congested = false;
	while ((burst = first_to_leave(gateway)) && burst->arrival <= now) {
		gateway->congested = !carrier->load(carrier, burst);
		if (gateway->congested)
			break;
		shca_burst_destroy(adapter->fabric, burst);
	}
	carrier->flush(carrier);
	if (burst && !gateway->congested)
		shca_schedule_at(&adapter->fabric->scheduler, &gateway->task, burst->arrival);
}

void shca_gateway_drain_early(struct shca_adapter *adapter)
{
	struct shca_burst *burst;

	list_for_each_entry(burst, &adapter->gateway.outbox, in_inbox)
		burst->arrival = 0;
	shca_gateway_drain(adapter);
}

static void run_task(struct shca_task *task)
{
	shca_gateway_drain(container_of(task, struct shca_adapter, gateway.task));
}

void shca_gateway_send(struct shca_adapter *adapter, struct shca_burst *burst)
{
	struct shca_gateway *gateway = &adapter->gateway;
	const char *cause = gateway->carrier ? NULL : CLOSED;

	/* Acknowledgements do not wait for room, so a peer could have them pile up. */
	if (gateway->congested && adapter->fabric->wire.bytes_in_flight > SHCA_MAX_BYTES_IN_FLIGHT)
		cause = "the interface takes no more packets";
	if (cause) {
		shca_gateway_report(adapter, burst->chunk.src_qpn, shca_burst_packets(burst),
				    cause);
		shca_burst_destroy(adapter->fabric, burst);
		return;
	}
	burst->arrival = burst->end + adapter->cable.shape.delay;
	if (list_empty(&gateway->outbox))
		shca_schedule_at(&adapter->fabric->scheduler, &gateway->task, burst->arrival);
	list_add_tail(&burst->in_inbox, &gateway->outbox);
}

void shca_gateway_report(struct shca_adapter *adapter, u32 qpn, u32 packets, const char *cause)
{
	struct shca_endpoint *sender = shca_endpoint_find(adapter, qpn);

	adapter->gateway.errors.unsent += packets;
	if (sender && !shca_qpn_is_management(qpn))
		adapter->fabric->ops->report_unsent(sender, cause);
}

void shca_gateway_init(struct shca_adapter *adapter)
{
	INIT_LIST_HEAD(&adapter->gateway.outbox);
	adapter->gateway.task.run = run_task;
	shca_cwnd_init(&adapter->gateway.cwnd);
}

void shca_gateway_open(struct shca_adapter *adapter, struct shca_carrier *carrier, u32 buffer_size)
{
	adapter->gateway.carrier = carrier;
	shca_cwnd_open(&adapter->gateway.cwnd, buffer_size);
}

void shca_gateway_close(struct shca_adapter *adapter)
{
	struct shca_gateway *gateway = &adapter->gateway;

	while (first_to_leave(gateway))
		shca_burst_destroy(adapter->fabric, first_to_leave(gateway));
	shca_cancel(&adapter->fabric->scheduler, &gateway->task);
	gateway->carrier = NULL;
	gateway->congested = false;
}
