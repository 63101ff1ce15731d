// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/common/fabric/burst.h"

#include "drivers/common/fabric/gateway.h"
#include "drivers/common/fabric/route.h"
#include "transport/packet/grh.h"

static bool carries_data(enum shca_burst_kind kind, u8 opcode)
{
	return kind == (shca_op_has_response(opcode) ? SHCA_BURST_RESPONSE : SHCA_BURST_REQUEST);
}

static void count_bytes(struct shca_fabric *fabric, const struct shca_burst *burst, int sign)
{
	s64 bytes = sign * (s64)(sizeof(*burst) + burst->size);

	fabric->wire.bytes_in_flight += bytes;
	if (burst->share)
		burst->share->bytes_in_flight += bytes;
}

struct shca_burst *shca_burst_allocate(struct shca_fabric *fabric, const struct shca_burst *model,
				       const struct shca_chunk *chunk)
{
	u32 size = carries_data(model->kind, chunk->opcode) ? chunk->length : 0;
	struct shca_burst *burst = shca_zalloc(sizeof(*burst) + size);

	if (!burst)
		return NULL;
	*burst = *model;
	burst->size = size;
	burst->chunk = *chunk;
	burst->chunk.wqe = &burst->wqe;
	burst->chunk.path = &burst->path;
	burst->chunk.spans = &burst->span;
	burst->chunk.scattered = false;
	/* The transport counts from the start of the message. */
	burst->span.iova = (uintptr_t)shca_burst_data(burst) - chunk->offset;
	burst->span.length = chunk->offset + size;
	INIT_LIST_HEAD(&burst->in_inbox);
	count_bytes(fabric, burst, 1);
	return burst;
}

enum shca_service shca_qp_service(const struct shca_qp *qp)
{
	if (qp->xrc_initiator || qp->xrcd)
		return SHCA_SERVICE_XRC;
	if (qp->type == SHCA_QPT_RC)
		return SHCA_SERVICE_RC;
	return qp->type == SHCA_QPT_UC ? SHCA_SERVICE_UC : SHCA_SERVICE_UD;
}

struct shca_burst *shca_burst_create(const struct shca_qp *sender, enum shca_burst_kind kind,
				     const struct shca_chunk *chunk, u8 mtu_shift)
{
	const struct shca_adapter *adapter = shca_qp_context(sender)->adapter;
	const struct shca_av *av = shca_qp_av(sender, chunk->wqe);
	struct shca_burst model = {
		.share = shca_qp_context(sender)->wire_share,
		.from = adapter->number,
		.ethernet = adapter->port.ethernet,
		.service = shca_qp_service(sender),
		.mtu_shift = mtu_shift,
		.pkey = adapter->port.pkeys[sender->attr.pkey_index],
		.dest_qpn = sender->type == SHCA_QPT_UD ? chunk->wqe->dest_qpn & SHCA_QPN_MASK :
							  sender->attr.dest_qpn,
		.av = *av,
		.path = shca_path_from(sender, av),
		.kind = kind,
		.remote = shca_goes_to_remote(sender, av),
		.syndrome = SHCA_SYNDROME_ACK,
		.wqe = *chunk->wqe,
	};
	struct shca_burst *burst = shca_burst_allocate(adapter->fabric, &model, chunk);

	if (burst)
		burst->chunk.src_qpn = sender->qpn;
	return burst;
}

struct shca_burst *shca_burst_copy(struct shca_fabric *fabric, const struct shca_burst *burst,
				   u32 first, u32 packets)
{
	struct shca_chunk part =
		burst->size ? shca_chunk_part(&burst->chunk, burst->mtu_shift, first, packets) :
			      burst->chunk;
	struct shca_burst *copy = shca_burst_allocate(fabric, burst, &part);

	if (copy)
		memcpy(shca_burst_data(copy), shca_burst_data(burst) + (first << burst->mtu_shift),
		       copy->size);
	return copy;
}

void shca_burst_destroy(struct shca_fabric *fabric, struct shca_burst *burst)
{
	count_bytes(fabric, burst, -1);
	list_del_init(&burst->in_inbox);
	shca_free(burst);
}

u32 shca_burst_packets(const struct shca_burst *burst)
{
	return burst->size ? burst->chunk.psns : 1;
}

static void describe_request(const struct shca_burst *burst, const struct shca_chunk *chunk,
			     struct shca_headers *headers)
{
	const struct shca_send_wqe *wqe = &burst->wqe;
	bool adds = chunk->opcode == SHCA_OP_FETCH_ADD, last = shca_chunk_is_last(chunk);
	bool reliable = burst->service == SHCA_SERVICE_RC || burst->service == SHCA_SERVICE_XRC;

	headers->operation = shca_request_operation(chunk->opcode, !chunk->offset, last);
	headers->solicited = last && chunk->solicited &&
			     (shca_op_is_send(chunk->opcode) || shca_op_has_imm(chunk->opcode));
	headers->ack_request = reliable && chunk->offset + chunk->length ==
						   burst->chunk.offset + burst->chunk.length;
	headers->qkey = chunk->qkey;
	headers->src_qpn = chunk->src_qpn;
	headers->xrc_srq = wqe->dest_qpn;
	headers->addr = wqe->remote.addr + chunk->offset;
	headers->rkey = wqe->key;
	headers->dma_length = chunk->opcode == SHCA_OP_READ ? chunk->length :
							      chunk->message_length - chunk->offset;
	headers->swap_add = adds ? wqe->remote.compare_add : wqe->remote.swap;
	headers->compare = adds ? 0 : wqe->remote.compare_add;
	headers->imm = wqe->imm;
	headers->invalidated_key = wqe->mw_key;
}

static void describe_answer(const struct shca_burst *burst, const struct shca_chunk *chunk,
			    struct shca_headers *headers)
{
	headers->syndrome = burst->syndrome;
	headers->msn = burst->msn;
	if (burst->kind == SHCA_BURST_ACK) {
		/* An atomic write is confirmed as an empty READ would be. */
		headers->operation = chunk->opcode == SHCA_OP_ATOMIC_WRITE &&
						     burst->syndrome == SHCA_SYNDROME_ACK ?
					     SHCA_READ_RESPONSE_ONLY :
					     SHCA_ACKNOWLEDGE;
	} else if (chunk->opcode == SHCA_OP_READ) {
		headers->operation = shca_read_response_operation(
			chunk->offset == burst->read_offset, shca_chunk_is_last(chunk));
	} else {
		headers->operation = SHCA_ATOMIC_ACKNOWLEDGE;
		memcpy(&headers->original, shca_burst_data(burst), sizeof(headers->original));
	}
}

const void *shca_burst_headers(const struct shca_burst *burst, u32 index,
			       struct shca_headers *headers)
{
	struct shca_chunk chunk =
		burst->size ? shca_chunk_part(&burst->chunk, burst->mtu_shift, index, 1) :
			      burst->chunk;

	*headers = (struct shca_headers){
		.service = burst->service,
		.pkey = burst->pkey,
		.dest_qpn = burst->dest_qpn,
		.psn = chunk.psn,
		.becn = burst->becn && !index,
	};
	if (burst->kind == SHCA_BURST_NOTIFICATION)
		headers->service = SHCA_SERVICE_CNP;
	else if (burst->kind == SHCA_BURST_REQUEST)
		describe_request(burst, &chunk, headers);
	else
		describe_answer(burst, &chunk, headers);
	if (burst->size && shca_operation_has_payload(headers->operation))
		headers->payload_length = chunk.length;
	return shca_burst_data(burst) + (index << burst->mtu_shift);
}

static u32 envelope_size(const struct shca_burst *burst)
{
	if (burst->ethernet)
		return SHCA_ETHERNET_HEADER_SIZE + shca_network_size(burst->path.network) +
		       SHCA_FCS_SIZE;
	return SHCA_LRH_SIZE + (burst->av.global ? SHCA_GRH_SIZE : 0) + SHCA_VCRC_SIZE;
}

static u32 packet_size(const struct shca_burst *burst, u32 index)
{
	struct shca_headers headers;

	shca_burst_headers(burst, index, &headers);
	return envelope_size(burst) + shca_headers_packet_size(&headers);
}

/* Only the first packet and the last can differ from the others. */
u32 shca_burst_wire_size(const struct shca_burst *burst)
{
	u32 packets = shca_burst_packets(burst), size = packet_size(burst, 0);

	if (packets > 1)
		size += packet_size(burst, packets - 1) + (packets - 2) * packet_size(burst, 1);
	return size;
}

u64 shca_burst_time(const struct shca_burst *burst, u64 rate)
{
	return (shca_burst_wire_size(burst) * 8 * SHCA_SECOND + rate - 1) / rate;
}

struct shca_qp *shca_burst_sender(const struct shca_fabric *fabric, const struct shca_burst *burst)
{
	struct shca_qp *qp = shca_table_find(&fabric->qps, burst->chunk.src_qpn);

	return qp && shca_qp_context(qp)->adapter->number == burst->from ? qp : NULL;
}
