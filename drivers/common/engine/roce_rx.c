// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Makes bursts of the packets from other hosts. Anyone can send one, so nothing in it is trusted.
 * One that is not for a QP, or not from its peer, is dropped here. A malformed request from the
 * peer goes on, without its data, since only the responder can tell by its PSN whether it ends the
 * connection.
 */
#include "drivers/common/engine/internal.h"
#include "drivers/common/management/mad.h"

#define WRONG_LENGTH "its length does not suit its opcode and the path MTU"

static const struct shca_operation_info *info_of(const struct shca_arrival *arrival)
{
	return &shca_operations[arrival->headers.operation];
}

static bool drop(struct shca_qp *qp, const struct shca_arrival *arrival, u64 *counter,
		 const char *cause)
{
	++*counter;
	shca_remote_tell(qp, "a packet from another host was dropped", &arrival->path.sgid, cause);
	return false;
}

static bool is_from_peer(const struct shca_qp *qp, const struct shca_arrival *arrival)
{
	const struct shca_port *port = &shca_qp_context(qp)->adapter->port;

	return qp->type == SHCA_QPT_UD ||
	       (qp->endpoint.remote && shca_gid_equal(&arrival->path.sgid, &qp->attr.av.dgid) &&
		shca_gid_equal(&arrival->av.dgid, &port->gids[qp->attr.av.gid_index]));
}

static bool is_in_partition(const struct shca_qp *qp, u16 pkey)
{
	return shca_pkeys_match(pkey,
				shca_qp_context(qp)->adapter->port.pkeys[qp->attr.pkey_index]);
}

/* RC answers an operation that it does not have with a NAK. */
static bool suits(const struct shca_qp *qp, const struct shca_arrival *arrival)
{
	const struct shca_headers *headers = &arrival->headers;
	const struct shca_operation_info *info = info_of(arrival);

	if (headers->version || headers->service != qp->endpoint.service)
		return false;
	if (info->kind != SHCA_CHUNK_REQUEST)
		return qp->type == SHCA_QPT_RC && !qp->xrcd &&
		       headers->syndrome <= (info->kind == SHCA_CHUNK_ACK ?
						     SHCA_SYNDROME_OPERATION :
						     SHCA_SYNDROME_ACK) &&
		       (headers->syndrome & ~SHCA_RNR_TIMER_MASK) != SHCA_SYNDROME_RESERVED;
	if (qp->type == SHCA_QPT_RC)
		return !qp->xrc_initiator;
	return shca_op_suits(info->opcode, qp->type) &&
	       (qp->type == SHCA_QPT_UD ? info->first && info->last : info->parts);
}

static bool has_right_length(const struct shca_qp *qp, const struct shca_arrival *arrival)
{
	const struct shca_headers *headers = &arrival->headers;
	u32 length = headers->payload_length, mtu = 1U << qp->requester.mtu_shift;
	const struct shca_operation_info *info = info_of(arrival);

	if (!shca_operation_has_payload(headers->operation))
		return !length;
	if (headers->operation == SHCA_ATOMIC_WRITE)
		return length == sizeof(u64);
	if (info->last)
		return length <= mtu && (length || info->first);
	return length == mtu;
}

static bool accepts(struct shca_qp *qp, const struct shca_arrival *arrival)
{
	struct shca_remote_errors *errors = &shca_qp_context(qp)->adapter->gateway.errors;

	if (!shca_qp_is_receiving(qp, NULL))
		return drop(qp, arrival, &errors->bad_qps,
			    qp->attr.state == SHCA_QPS_ERR ? "the QP is in ERR" :
							     "the QP is not yet in RTR");
	if (!is_from_peer(qp, arrival))
		return drop(qp, arrival, &errors->bad_sources,
			    "its addresses are not those of the QP's connection");
	if (!is_in_partition(qp, arrival->headers.pkey))
		return drop(qp, arrival, &errors->bad_pkeys, "the P_Keys do not match");
	if (!suits(qp, arrival))
		return drop(qp, arrival, &errors->bad_opcodes,
			    "its opcode is not one for this type of QP");
	if (!has_right_length(qp, arrival) &&
	    (qp->type != SHCA_QPT_RC || info_of(arrival)->kind != SHCA_CHUNK_REQUEST))
		return drop(qp, arrival, &errors->bad_lengths, WRONG_LENGTH);
	return true;
}

static const char *why_malformed(const struct shca_qp *qp, const struct shca_arrival *arrival)
{
	if (!info_of(arrival)->parts)
		return "the device has no operation with its opcode";
	if (!has_right_length(qp, arrival))
		return WRONG_LENGTH;
	if (arrival->headers.dma_length > SHCA_MAX_MESSAGE)
		return "the message is longer than max_msg_sz";
	return NULL;
}

/* The last packet of a WRITE with immediate data stays apart, so that an RNR NAK names that one. */
static bool follows(const struct shca_qp *qp, const struct shca_arrival *next)
{
	const struct shca_arrival *last = next - 1;
	const struct shca_headers *a = &last->headers, *b = &next->headers;
	const struct shca_operation_info *before = info_of(last), *after = info_of(next);

	return !before->last && after->parts && !after->first && before->kind == after->kind &&
	       (before->opcode == after->opcode ||
		(shca_op_is_send(before->opcode) && shca_op_is_send(after->opcode))) &&
	       b->psn == shca_psn_add(a->psn, 1) && a->dest_qpn == b->dest_qpn &&
	       a->pkey == b->pkey && a->xrc_srq == b->xrc_srq && is_from_peer(qp, next) &&
	       suits(qp, next) && has_right_length(qp, next);
}

static struct shca_chunk describe(const struct shca_qp *qp, const struct shca_arrival *first,
				  u32 count, bool malformed)
{
	struct shca_chunk chunk;

	shca_chunk_from_headers(&chunk, &first->headers, &first[count - 1].headers, count,
				qp->requester.mtu_shift);
	if (qp->type != SHCA_QPT_UD)
		chunk.src_qpn = qp->attr.dest_qpn;
	if (malformed && !shca_op_is_atomic(chunk.opcode)) {
		chunk.length = 0;
		chunk.psns = 1;
		chunk.last = true;
	}
	chunk.ack_request |= chunk.last;
	for (u32 i = 0; i < count; i++)
		chunk.ack_request |= first[i].headers.ack_request;
	return chunk;
}

static struct shca_burst *make_burst(const struct shca_endpoint *target,
				     const struct shca_arrival *first, u32 count,
				     struct shca_chunk chunk, const char *malformed)
{
	const struct shca_adapter *adapter = target->adapter;
	const struct shca_burst model = {
		.arrival = first->time,
		.from = adapter->number,
		.av = first->av,
		.path = first->path,
		.remote = true,
		.share = target->rc ? NULL : target->share,
		.dest_qpn = target->qpn,
		.malformed = malformed,
	};
	u32 size = shca_chunk_size(&chunk);
	struct shca_burst *burst = shca_burst_allocate(adapter->fabric, &model, size);

	if (!burst)
		return NULL;
	burst->path.pkey_index = target->pkey_index;
	shca_burst_set_chunk(burst, &chunk);
	if (first->headers.operation == SHCA_ATOMIC_ACKNOWLEDGE)
		memcpy(burst->data, &first->headers.original, size);
	else
		for (u32 i = 0; size && i < count; i++)
			memcpy(burst->data + (i << chunk.mtu_shift), first[i].payload,
			       first[i].headers.payload_length);
	return burst;
}

static bool gets_plain_ack(const struct shca_burst *burst)
{
	return !shca_op_has_response(burst->chunk.opcode) &&
	       burst->chunk.opcode != SHCA_OP_ATOMIC_WRITE;
}

/* The answer to a request that is there already will do for the one before it too. */
static void coalesce_acks(struct shca_inbox *inbox, struct shca_burst *burst)
{
	struct shca_burst *last = container_of(inbox->bursts.prev, struct shca_burst, in_inbox);

	if (list_empty(&inbox->bursts) || burst->arrival > shca_backend_now() ||
	    !gets_plain_ack(last) || !gets_plain_ack(burst) ||
	    burst->chunk.psn != shca_chunk_end(&last->chunk))
		return;
	burst->chunk.ack_request |= last->chunk.ack_request;
	last->chunk.ack_request = false;
}

/* Takes the first packet and those that go on from it, and returns how many they are. */
static u32 take_run(struct shca_qp *qp, const struct shca_arrival *first, u32 limit)
{
	struct shca_adapter *adapter = shca_qp_context(qp)->adapter;
	bool is_request = info_of(first)->kind == SHCA_CHUNK_REQUEST;
	struct shca_inbox *inbox = is_request ? &qp->endpoint.requests : &qp->endpoint.answers;
	const char *malformed = why_malformed(qp, first);
	struct shca_burst *burst = NULL;
	u32 count = 1;

	limit = min_t(u32, limit, SHCA_DRIVER_CHUNK >> qp->requester.mtu_shift);
	while (!malformed && count < limit && follows(qp, first + count))
		count++;
	/* The other half is for the responses that let a full inbox move on. */
	if (list_empty(&inbox->bursts) ||
	    adapter->fabric->wire.bytes_in_flight <= SHCA_MAX_BYTES_IN_FLIGHT / 2)
		burst = make_burst(&qp->endpoint, first, count,
				   describe(qp, first, count, malformed), malformed);
	if (!burst) {
		adapter->gateway.errors.overflows += count;
		return count;
	}
	if (is_request)
		coalesce_acks(inbox, burst);
	shca_inbox_add(&qp->endpoint, inbox, burst);
	return count;
}

static void take_mad(struct shca_endpoint *target, const struct shca_arrival *arrival)
{
	struct shca_remote_errors *errors = &target->adapter->gateway.errors;
	const struct shca_headers *headers = &arrival->headers;
	struct shca_burst *burst = NULL;
	struct shca_chunk chunk;

	if (headers->version || headers->service != SHCA_SERVICE_UD ||
	    headers->operation != SHCA_SEND_ONLY) {
		errors->bad_opcodes++;
	} else if (!shca_pkeys_match(headers->pkey, target->port->pkeys[0])) {
		errors->bad_pkeys++;
	} else if (headers->qkey != SHCA_GSI_QKEY) {
		target->port->qkey_violations++;
	} else if (headers->payload_length != SHCA_MAD_SIZE) {
		errors->bad_lengths++;
	} else if (headers->src_qpn != SHCA_QPT_GSI) {
		errors->bad_mads++;
	} else {
		shca_chunk_from_headers(&chunk, headers, headers, 1, ilog2(SHCA_MAD_SIZE));
		if (target->share->bytes_in_flight <= SHCA_WIRE_SHARE / 2)
			burst = make_burst(target, arrival, 1, chunk, NULL);
		if (burst)
			shca_inbox_add(target, &target->requests, burst);
		errors->overflows += !burst;
	}
}

void shca_gateway_receive(struct shca_adapter *adapter, const struct shca_arrival *arrivals,
			  u32 count)
{
	for (u32 i = 0, taken; i < count; i += taken) {
		struct shca_qp *qp =
			shca_table_find(&adapter->fabric->qps, arrivals[i].headers.dest_qpn);

		taken = 1;
		if (arrivals[i].headers.dest_qpn == SHCA_QPT_GSI)
			take_mad(&adapter->endpoints[SHCA_QPT_GSI], &arrivals[i]);
		else if (!qp || shca_qp_context(qp)->adapter != adapter)
			adapter->gateway.errors.bad_qps++;
		else if (accepts(qp, &arrivals[i]))
			taken = take_run(qp, &arrivals[i], count - i);
	}
}
