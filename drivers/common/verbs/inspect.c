// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/common/verbs/inspect.h"

u32 shca_qp_send_depth(const struct shca_qp *qp)
{
	u64 doorbell = shca_load_acquire(&qp->record->doorbell);
	u32 head = qp->sq.owns ? qp->requester.head : shca_load(&qp->record->head);

	/* A provider keeps no request: it runs it at once, or hands the queue over. */
	if (shca_doorbell_owner(doorbell) == SHCA_SQ_PROVIDER)
		return 0;
	return min_t(u32, (u32)doorbell - head, qp->cap.max_send_wr);
}

u32 shca_rq_depth(const struct shca_rq *rq)
{
	const struct shca_rq_ring *ring = &rq->ring;
	u32 head = shca_load_acquire(&ring->header->head), depth = 0;

	for (u32 position = head; position - head <= ring->mask; position++) {
		const struct shca_recv_wqe *wqe = shca_rq_entry(ring, position);

		if (!shca_rq_poster_has_reached(wqe, position))
			break;
		depth += shca_load(&wqe->holder) == shca_rq_holder(position, SHCA_OWNER_NONE);
	}
	return depth;
}

u32 shca_cq_depth(const struct shca_cq *cq)
{
	const struct shca_cq_header *header = cq->ring.header;
	/* The tail first, since the head never goes back. */
	u64 tail = shca_load_acquire(&header->tail), head = shca_load(&header->head);

	return tail > head ? min_t(u64, tail - head, cq->ring.capacity) : 0;
}

const struct shca_qp *shca_qp_peer(const struct shca_qp *qp)
{
	if (qp->type == SHCA_QPT_UD || qp->endpoint.remote ||
	    shca_qpn_is_management(qp->attr.dest_qpn))
		return NULL;
	return shca_adapter_qp(shca_qp_context(qp)->adapter, qp->attr.dest_qpn);
}

void shca_context_traffic(const struct shca_context *context, struct shca_traffic *direct,
			  struct shca_traffic *by_driver)
{
	const struct shca_qp *qp;

	*by_driver = context->driver_traffic;
	*direct = context->former_direct_traffic;
	list_for_each_entry(qp, &context->qps, in_context)
		shca_traffic_add(direct, &qp->record->traffic);
}

struct shca_traffic shca_context_received(const struct shca_context *context)
{
	struct shca_traffic received = context->received_traffic;

	for (int i = 0; context->readers_admitted && i < SHCA_READERS; i++)
		shca_traffic_add(&received, &context->page->readers[i].traffic);
	return received;
}

void shca_context_add_port_traffic(const struct shca_context *context,
				   struct shca_port_traffic *sum)
{
	struct shca_traffic own, by_driver, served = shca_context_received(context);

	shca_context_traffic(context, &own, &by_driver);
	shca_traffic_add(&own, &by_driver);
	sum->sent_packets += own.request_packets + served.response_packets;
	sum->sent_bytes += own.request_bytes + served.response_bytes;
	sum->received_packets += own.response_packets + served.request_packets;
	sum->received_bytes += own.response_bytes + served.request_bytes;
}

struct shca_port_traffic shca_port_traffic(const struct shca_adapter *adapter)
{
	struct shca_port_traffic sum = adapter->former_traffic;
	const struct shca_context *context;

	list_for_each_entry(context, &adapter->contexts, in_adapter)
		shca_context_add_port_traffic(context, &sum);
	return sum;
}
