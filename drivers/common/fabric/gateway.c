// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Bursts wait in the outbox for the tasks that are due before its own, so that the carrier gets
 * those of many requests and QPs at once.
 */
#include "drivers/common/engine/report.h"
#include "drivers/common/fabric/transit.h"
#include "drivers/common/verbs/log.h"

#define CLOSED "the adapter has no address at which it listens for other hosts"

bool shca_gid_is_remote(const struct shca_adapter *adapter, const struct shca_gid *gid)
{
	const struct shca_adapter *other;
	u32 number;

	if (!adapter->gateway.carrier || shca_gid_is_empty(gid) || shca_gid_is_multicast(gid, true))
		return false;
	shca_table_for_each(&adapter->fabric->adapters, number, other)
		if (shca_port_find_gid(&other->port, gid) >= 0)
			return false;
	return true;
}

bool shca_av_is_remote(const struct shca_adapter *adapter, const struct shca_av *av)
{
	return av->global && shca_gid_index_is_roce_v2(av->gid_index) &&
	       shca_gid_is_remote(adapter, &av->dgid);
}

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

static void run_task(struct shca_task *task)
{
	shca_gateway_drain(container_of(task, struct shca_adapter, gateway.task));
}

void shca_gateway_send(struct shca_adapter *adapter, struct shca_burst *burst, u64 lost)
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
	burst->lost = lost;
	burst->arrival = burst->end + shca_cables_delay(adapter, NULL);
	if (list_empty(&gateway->outbox))
		shca_schedule_at(&adapter->fabric->scheduler, &gateway->task, burst->arrival);
	list_add_tail(&burst->in_inbox, &gateway->outbox);
}

void shca_remote_tell(struct shca_qp *qp, const char *what, const struct shca_gid *peer,
		      const char *cause)
{
	if (qp->remote.told == cause)
		return;
	qp->remote.told = cause;
	if (peer)
		shca_explain(shca_qp_context(qp), qp->qpn, "%s: %s (" SHCA_GID_FORMAT ")", what,
			     cause, SHCA_GID_ARGS(peer));
	else
		shca_explain(shca_qp_context(qp), qp->qpn, "%s: %s", what, cause);
}

void shca_gateway_report(struct shca_adapter *adapter, u32 qpn, u32 packets, const char *cause)
{
	struct shca_qp *qp = shca_table_find(&adapter->fabric->qps, qpn);

	adapter->gateway.errors.unsent += packets;
	if (!qp || shca_qp_context(qp)->adapter != adapter)
		return;
	qp->pipeline.cause = cause;
	qp->pipeline.cause_numbers[0] = '\0';
	shca_remote_tell(qp, "a packet to another host could not be sent", NULL, cause);
}

void shca_remote_note_nak(struct shca_qp *qp, u8 syndrome)
{
	const char *cause = "the peer on another host has no receive posted";

	shca_qp_context(qp)->adapter->gateway.errors.sequence_naks +=
		syndrome == SHCA_SYNDROME_SEQUENCE;
	if (syndrome == SHCA_SYNDROME_SEQUENCE)
		cause = "the peer on another host expects an earlier PSN";
	else if (syndrome == SHCA_SYNDROME_INVALID_REQUEST)
		cause = "the peer on another host calls the request invalid, as for a short receive or another path MTU";
	else if (syndrome == SHCA_SYNDROME_ACCESS)
		cause = "the peer on another host refuses the rkey, the range or the kind of access";
	else if (syndrome == SHCA_SYNDROME_OPERATION)
		cause = "the peer on another host has a fault of its own, such as a receive with a bad lkey";
	shca_blame_with(shca_qp_context(qp), cause, "dgid " SHCA_GID_FORMAT,
			SHCA_GID_ARGS(&qp->attr.av.dgid));
	if (syndrome == SHCA_SYNDROME_SEQUENCE)
		shca_report_keep_cause(qp);
}

/* An old acknowledgement is only a duplicate. */
void shca_remote_note_stray(struct shca_qp *qp, const struct shca_burst *answer)
{
	s32 age = shca_psn_distance(answer->chunk.psn, qp->pipeline.head_psn);

	shca_qp_context(qp)->adapter->gateway.errors.stray_answers += answer->chunk.psns;
	if (!qp->pipeline.open || (age > 0 && answer->syndrome != SHCA_SYNDROME_SEQUENCE))
		return;
	shca_blame_with(shca_qp_context(qp), "the PSNs differ",
			"the sender's sq_psn is at 0x%x, and the other host answers with 0x%x",
			qp->pipeline.head_psn, answer->chunk.psn);
	shca_report_keep_cause(qp);
}

void shca_remote_init(struct shca_qp *qp)
{
	qp->remote = (struct shca_remote){ .share.max_psns = SHCA_PSN_MASK };
	INIT_LIST_HEAD(&qp->remote.share.in_holders);
	INIT_LIST_HEAD(&qp->remote.share.in_waiters);
}

void shca_gateway_init(struct shca_adapter *adapter)
{
	INIT_LIST_HEAD(&adapter->gateway.outbox);
	adapter->gateway.task.run = run_task;
	shca_send_window_init(&adapter->gateway.window);
}

void shca_gateway_open(struct shca_adapter *adapter, struct shca_carrier *carrier, u32 buffer_size)
{
	adapter->gateway.carrier = carrier;
	shca_send_window_open(&adapter->gateway.window, buffer_size);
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
