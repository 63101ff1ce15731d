// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Anyone can send a packet, so nothing in one is trusted. One that is not for a QP, or not from its
 * peer, is dropped here. A flawed request from the peer goes on, without its data, since only the
 * answerer can tell by its PSN whether it ends the connection.
 *
 * A burst made here counts its offsets from its own start. Its message is one byte longer than the
 * burst if more is to follow.
 */
#include "drivers/common/engine/scratch.h"
#include "drivers/common/fabric/partition.h"
#include "drivers/common/fabric/route.h"
#include "drivers/common/fabric/transit.h"

enum place {
	MIDDLE = 1 << 0,
	FIRST = 1 << 1,
	LAST = 1 << 2,
	ONLY = FIRST | LAST,
};

/* Only its last packet says that a message has immediate data, or invalidates. */
static const struct meaning {
	u8 kind, opcode;
	u8 place; /* 0 for an operation that we do not have */
} meanings[SHCA_OPERATIONS] = {
	[SHCA_SEND_FIRST] = { SHCA_BURST_REQUEST, SHCA_OP_SEND, FIRST },
	[SHCA_SEND_MIDDLE] = { SHCA_BURST_REQUEST, SHCA_OP_SEND, MIDDLE },
	[SHCA_SEND_LAST] = { SHCA_BURST_REQUEST, SHCA_OP_SEND, LAST },
	[SHCA_SEND_LAST_IMM] = { SHCA_BURST_REQUEST, SHCA_OP_SEND_IMM, LAST },
	[SHCA_SEND_LAST_INV] = { SHCA_BURST_REQUEST, SHCA_OP_SEND_INV, LAST },
	[SHCA_SEND_ONLY] = { SHCA_BURST_REQUEST, SHCA_OP_SEND, ONLY },
	[SHCA_SEND_ONLY_IMM] = { SHCA_BURST_REQUEST, SHCA_OP_SEND_IMM, ONLY },
	[SHCA_SEND_ONLY_INV] = { SHCA_BURST_REQUEST, SHCA_OP_SEND_INV, ONLY },
	[SHCA_WRITE_FIRST] = { SHCA_BURST_REQUEST, SHCA_OP_WRITE, FIRST },
	[SHCA_WRITE_MIDDLE] = { SHCA_BURST_REQUEST, SHCA_OP_WRITE, MIDDLE },
	[SHCA_WRITE_LAST] = { SHCA_BURST_REQUEST, SHCA_OP_WRITE, LAST },
	[SHCA_WRITE_LAST_IMM] = { SHCA_BURST_REQUEST, SHCA_OP_WRITE_IMM, LAST },
	[SHCA_WRITE_ONLY] = { SHCA_BURST_REQUEST, SHCA_OP_WRITE, ONLY },
	[SHCA_WRITE_ONLY_IMM] = { SHCA_BURST_REQUEST, SHCA_OP_WRITE_IMM, ONLY },
	[SHCA_READ_REQUEST] = { SHCA_BURST_REQUEST, SHCA_OP_READ, ONLY },
	[SHCA_COMPARE_SWAP] = { SHCA_BURST_REQUEST, SHCA_OP_COMPARE_SWAP, ONLY },
	[SHCA_FETCH_ADD] = { SHCA_BURST_REQUEST, SHCA_OP_FETCH_ADD, ONLY },
	[SHCA_ATOMIC_WRITE] = { SHCA_BURST_REQUEST, SHCA_OP_ATOMIC_WRITE, ONLY },
	[SHCA_READ_RESPONSE_FIRST] = { SHCA_BURST_RESPONSE, SHCA_OP_READ, FIRST },
	[SHCA_READ_RESPONSE_MIDDLE] = { SHCA_BURST_RESPONSE, SHCA_OP_READ, MIDDLE },
	[SHCA_READ_RESPONSE_LAST] = { SHCA_BURST_RESPONSE, SHCA_OP_READ, LAST },
	[SHCA_READ_RESPONSE_ONLY] = { SHCA_BURST_RESPONSE, SHCA_OP_READ, ONLY },
	[SHCA_ATOMIC_ACKNOWLEDGE] = { SHCA_BURST_RESPONSE, SHCA_OP_FETCH_ADD, ONLY },
	[SHCA_ACKNOWLEDGE] = { SHCA_BURST_ACK, SHCA_OP_SEND, ONLY },
};

static struct meaning meaning_of(const struct shca_arrival *arrival)
{
	return meanings[arrival->headers.operation];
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
	       (qp->remote.on && shca_gid_equal(&arrival->path.sgid, &qp->attr.av.dgid) &&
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
	struct meaning meaning = meaning_of(arrival);

	if (headers->version || headers->service != shca_qp_service(qp))
		return false;
	if (meaning.kind != SHCA_BURST_REQUEST)
		return qp->type == SHCA_QPT_RC && !qp->xrcd &&
		       headers->syndrome <= (meaning.kind == SHCA_BURST_ACK ?
						     SHCA_SYNDROME_OPERATION :
						     SHCA_SYNDROME_ACK) &&
		       (headers->syndrome & ~SHCA_RNR_TIMER_MASK) != SHCA_SYNDROME_RESERVED;
	if (qp->type == SHCA_QPT_RC)
		return !qp->xrc_initiator;
	return shca_op_suits(meaning.opcode, qp->type) &&
	       (qp->type == SHCA_QPT_UD ? meaning.place == ONLY : meaning.place);
}

static bool has_right_length(const struct shca_qp *qp, const struct shca_arrival *arrival)
{
	const struct shca_headers *headers = &arrival->headers;
	u32 length = headers->payload_length, mtu = 1U << qp->requester.mtu_shift;
	u8 place = meaning_of(arrival).place;

	if (!shca_operation_has_payload(headers->operation))
		return !length;
	if (headers->operation == SHCA_ATOMIC_WRITE)
		return length == sizeof(u64);
	if (place & LAST)
		return length <= mtu && (length || place == ONLY);
	return length == mtu;
}

static bool accepts(struct shca_qp *qp, const struct shca_arrival *arrival)
{
	struct shca_remote_errors *errors = &shca_qp_context(qp)->adapter->gateway.errors;

	if (!shca_qp_is_receiving(qp))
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
	    (qp->type != SHCA_QPT_RC || meaning_of(arrival).kind != SHCA_BURST_REQUEST))
		return drop(qp, arrival, &errors->bad_lengths,
			    "its length does not suit its opcode and the path MTU");
	return true;
}

static const char *find_flaw(const struct shca_qp *qp, const struct shca_arrival *arrival)
{
	if (!meaning_of(arrival).place)
		return "the device has no operation with its opcode";
	if (!has_right_length(qp, arrival))
		return "its length does not suit its opcode and the path MTU";
	if (arrival->headers.dma_length > SHCA_MAX_MESSAGE)
		return "the message is longer than max_msg_sz";
	return NULL;
}

/* The last packet of a WRITE with immediate data stays apart, so that an RNR NAK names that one. */
static bool follows(const struct shca_qp *qp, const struct shca_arrival *next)
{
	const struct shca_arrival *last = next - 1;
	const struct shca_headers *a = &last->headers, *b = &next->headers;
	struct meaning before = meaning_of(last), after = meaning_of(next);

	return !(before.place & LAST) && after.place && !(after.place & FIRST) &&
	       before.kind == after.kind &&
	       (before.opcode == after.opcode ||
		(shca_op_is_send(before.opcode) && shca_op_is_send(after.opcode))) &&
	       b->psn == shca_psn_add(a->psn, 1) && a->dest_qpn == b->dest_qpn &&
	       a->pkey == b->pkey && a->xrc_srq == b->xrc_srq && is_from_peer(qp, next) &&
	       suits(qp, next) && has_right_length(qp, next);
}

static struct shca_chunk describe_packet(const struct shca_qp *qp, const struct shca_arrival *first,
					 u32 count, bool flawed)
{
	const struct shca_arrival *last = first + count - 1;
	u8 mtu_shift = qp->requester.mtu_shift;
	struct shca_chunk chunk = {
		.opcode = meaning_of(last).opcode,
		.solicited = last->headers.solicited,
		.psn = first->headers.psn,
		.psns = count,
		.length = ((count - 1) << mtu_shift) + last->headers.payload_length,
		.src_qpn = qp->type == SHCA_QPT_UD ? first->headers.src_qpn : qp->attr.dest_qpn,
		.qkey = first->headers.qkey,
	};

	if (shca_op_is_atomic(chunk.opcode)) {
		chunk.length = sizeof(u64);
	} else if (flawed) {
		chunk.length = 0;
	} else if (first->headers.operation == SHCA_READ_REQUEST && first->headers.dma_length) {
		chunk.length = first->headers.dma_length;
		chunk.psns = ((chunk.length - 1) >> mtu_shift) + 1;
	}
	chunk.message_length = chunk.length + (!flawed && !(meaning_of(last).place & LAST));
	return chunk;
}

static void describe_request(const struct shca_qp *qp, const struct shca_arrival *first,
			     const struct shca_headers *last, struct shca_send_wqe *wqe)
{
	const struct shca_headers *headers = &first->headers;
	bool adds = headers->operation == SHCA_FETCH_ADD;

	wqe->opcode = meanings[last->operation].opcode;
	wqe->key = headers->rkey;
	wqe->dest_qpn = headers->xrc_srq;
	if (wqe->opcode == SHCA_OP_SEND_INV)
		wqe->mw_key = last->invalidated_key;
	else
		wqe->imm = last->imm;
	if (qp->type == SHCA_QPT_UD) {
		wqe->av = first->av;
		return;
	}
	wqe->remote.addr = headers->addr;
	wqe->remote.compare_add = adds ? headers->swap_add : headers->compare;
	wqe->remote.swap = headers->swap_add;
}

static void fill(struct shca_burst *burst, const struct shca_arrival *first, u32 count)
{
	if (first->headers.operation == SHCA_ATOMIC_ACKNOWLEDGE) {
		memcpy(shca_burst_data(burst), &first->headers.original, burst->size);
		return;
	}
	for (u32 i = 0; i < count; i++) {
		burst->marks.ack_request |= first[i].headers.ack_request;
		if (burst->size)
			memcpy(shca_burst_data(burst) + (i << burst->mtu_shift), first[i].payload,
			       first[i].headers.payload_length);
	}
}

static struct shca_burst *make_burst(const struct shca_qp *qp, const struct shca_arrival *first,
				     u32 count, const char *flaw)
{
	const struct shca_chunk chunk = describe_packet(qp, first, count, flaw);
	const struct shca_adapter *adapter = shca_qp_context(qp)->adapter;
	struct shca_burst model = {
		.arrival = first->time,
		.from = adapter->number,
		.remote = true,
		.mtu_shift = qp->requester.mtu_shift,
		.path = first->path,
		.kind = meaning_of(first).kind,
		/* Credits are not counted: RNR NAKs say when they have run out. */
		.syndrome = max_t(u8, first->headers.syndrome, SHCA_SYNDROME_ACK),
		.marks = { .starts = meaning_of(first).place & FIRST,
			   .ack_request = shca_chunk_is_last(&chunk),
			   .flaw = flaw,
			   .write_length = first->headers.dma_length },
	};
	struct shca_burst *burst;

	model.path.pkey_index = qp->attr.pkey_index;
	describe_request(qp, first, &first[count - 1].headers, &model.wqe);
	burst = shca_burst_allocate(adapter->fabric, &model, &chunk);
	if (burst)
		fill(burst, first, count);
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
	    burst->chunk.psn != shca_psn_add(last->chunk.psn, (s32)last->chunk.psns))
		return;
	burst->marks.ack_request |= last->marks.ack_request;
	last->marks.ack_request = false;
}

/* Takes the first packet and those that go on from it, and returns how many they are. */
static u32 take_run(struct shca_qp *qp, const struct shca_arrival *first, u32 limit)
{
	struct shca_adapter *adapter = shca_qp_context(qp)->adapter;
	bool is_request = meaning_of(first).kind == SHCA_BURST_REQUEST;
	struct shca_inbox *inbox = is_request ? &qp->answerer.requests : &qp->pipeline.responses;
	const char *flaw = find_flaw(qp, first);
	struct shca_burst *burst = NULL;
	u32 count = 1;

	limit = min_t(u32, limit, SHCA_DRIVER_CHUNK >> qp->requester.mtu_shift);
	while (!flaw && count < limit && follows(qp, first + count))
		count++;
	/* The other half is for the responses that let a full inbox move on. */
	if (list_empty(&inbox->bursts) ||
	    adapter->fabric->wire.bytes_in_flight <= SHCA_MAX_BYTES_IN_FLIGHT / 2)
		burst = make_burst(qp, first, count, flaw);
	if (!burst) {
		adapter->gateway.errors.overflows += count;
	} else if (is_request) {
		coalesce_acks(inbox, burst);
		shca_answerer_expect(qp, burst);
	} else {
		shca_inbox_add(qp, inbox, burst);
	}
	return count;
}

void shca_gateway_receive(struct shca_adapter *adapter, const struct shca_arrival *arrivals,
			  u32 count)
{
	for (u32 i = 0, taken; i < count; i += taken) {
		struct shca_qp *qp =
			shca_table_find(&adapter->fabric->qps, arrivals[i].headers.dest_qpn);

		taken = 1;
		if (!qp || shca_qp_context(qp)->adapter != adapter)
			adapter->gateway.errors.bad_qps++;
		else if (accepts(qp, &arrivals[i]))
			taken = take_run(qp, &arrivals[i], count - i);
	}
}
