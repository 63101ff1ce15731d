// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "drivers/common/fabric/burst.h"

#include "drivers/common/fabric/gateway.h"
#include "drivers/common/internal.h"
#include "transport/packet/grh.h"

static bool carries_data(enum shca_frame_kind kind, u8 opcode)
{
	return kind == (shca_op_has_response(opcode) ? SHCA_FRAME_RESPONSE : SHCA_FRAME_REQUEST);
}

static void count_bytes(struct shca_fabric *fabric, const struct shca_frame *frame, int sign)
{
	s64 bytes = sign * (s64)(sizeof(*frame) + frame->size);

	fabric->wire.bytes_in_flight += bytes;
	if (frame->share)
		frame->share->bytes_in_flight += bytes;
}

struct shca_frame *shca_frame_allocate(struct shca_fabric *fabric, const struct shca_frame *model,
				       const struct shca_packet *packet)
{
	u32 size = carries_data(model->kind, packet->opcode) ? packet->length : 0;
	struct shca_frame *frame = shca_zalloc(sizeof(*frame) + size);

	if (!frame)
		return NULL;
	*frame = *model;
	frame->size = size;
	frame->packet = *packet;
	frame->packet.wqe = &frame->wqe;
	frame->packet.path = &frame->path;
	frame->packet.spans = &frame->span;
	frame->packet.scattered = false;
	/* The transport counts from the start of the message. */
	frame->span.iova = (uintptr_t)shca_frame_data(frame) - packet->offset;
	frame->span.length = packet->offset + size;
	INIT_LIST_HEAD(&frame->in_inbox);
	count_bytes(fabric, frame, 1);
	return frame;
}

enum shca_service shca_qp_service(const struct shca_qp *qp)
{
	if (qp->xrc_initiator || qp->xrcd)
		return SHCA_SERVICE_XRC;
	if (qp->type == SHCA_QPT_RC)
		return SHCA_SERVICE_RC;
	return qp->type == SHCA_QPT_UC ? SHCA_SERVICE_UC : SHCA_SERVICE_UD;
}

struct shca_frame *shca_frame_create(const struct shca_qp *sender, enum shca_frame_kind kind,
				     const struct shca_packet *packet, u8 mtu_shift)
{
	const struct shca_adapter *adapter = shca_qp_context(sender)->adapter;
	const struct shca_av *av = shca_qp_av(sender, packet->wqe);
	struct shca_frame model = {
		.share = shca_qp_context(sender)->wire_share,
		.from = adapter->number,
		.ethernet = adapter->port.ethernet,
		.service = shca_qp_service(sender),
		.mtu_shift = mtu_shift,
		.pkey = adapter->port.pkeys[sender->attr.pkey_index],
		.dest_qpn = sender->type == SHCA_QPT_UD ? packet->wqe->dest_qpn & SHCA_QPN_MASK :
							  sender->attr.dest_qpn,
		.av = *av,
		.path = shca_path_from(sender, av),
		.kind = kind,
		.remote = shca_goes_to_remote(sender, av),
		.syndrome = SHCA_SYNDROME_ACK,
		.wqe = *packet->wqe,
	};
	struct shca_frame *frame = shca_frame_allocate(adapter->fabric, &model, packet);

	if (frame)
		frame->packet.src_qpn = sender->qpn;
	return frame;
}

struct shca_frame *shca_frame_copy(struct shca_fabric *fabric, const struct shca_frame *frame,
				   u32 first, u32 packets)
{
	struct shca_packet part =
		frame->size ? shca_packet_part(&frame->packet, frame->mtu_shift, first, packets) :
			      frame->packet;
	struct shca_frame *copy = shca_frame_allocate(fabric, frame, &part);

	if (copy)
		memcpy(shca_frame_data(copy), shca_frame_data(frame) + (first << frame->mtu_shift),
		       copy->size);
	return copy;
}

void shca_frame_destroy(struct shca_fabric *fabric, struct shca_frame *frame)
{
	count_bytes(fabric, frame, -1);
	list_del_init(&frame->in_inbox);
	shca_free(frame);
}

u32 shca_frame_packets(const struct shca_frame *frame)
{
	return frame->size ? frame->packet.psns : 1;
}

static void describe_request(const struct shca_frame *frame, const struct shca_packet *packet,
			     struct shca_headers *headers)
{
	const struct shca_send_wqe *wqe = &frame->wqe;
	bool adds = packet->opcode == SHCA_OP_FETCH_ADD, last = shca_packet_is_last(packet);
	bool reliable = frame->service == SHCA_SERVICE_RC || frame->service == SHCA_SERVICE_XRC;

	headers->operation = shca_request_operation(packet->opcode, !packet->offset, last);
	headers->solicited = last && packet->solicited &&
			     (shca_op_is_send(packet->opcode) || shca_op_has_imm(packet->opcode));
	headers->ack_request = reliable && packet->offset + packet->length ==
						   frame->packet.offset + frame->packet.length;
	headers->qkey = packet->qkey;
	headers->src_qpn = packet->src_qpn;
	headers->xrc_srq = wqe->dest_qpn;
	headers->addr = wqe->remote.addr + packet->offset;
	headers->rkey = wqe->key;
	headers->dma_length = packet->opcode == SHCA_OP_READ ?
				      packet->length :
				      packet->message_length - packet->offset;
	headers->swap_add = adds ? wqe->remote.compare_add : wqe->remote.swap;
	headers->compare = adds ? 0 : wqe->remote.compare_add;
	headers->imm = wqe->imm;
	headers->invalidated_key = wqe->mw_key;
}

static void describe_answer(const struct shca_frame *frame, const struct shca_packet *packet,
			    struct shca_headers *headers)
{
	headers->syndrome = frame->syndrome;
	headers->msn = frame->msn;
	if (frame->kind == SHCA_FRAME_ACK) {
		/* An atomic write is confirmed as an empty READ would be. */
		headers->operation = packet->opcode == SHCA_OP_ATOMIC_WRITE &&
						     frame->syndrome == SHCA_SYNDROME_ACK ?
					     SHCA_READ_RESPONSE_ONLY :
					     SHCA_ACKNOWLEDGE;
	} else if (packet->opcode == SHCA_OP_READ) {
		headers->operation = shca_read_response_operation(
			packet->offset == frame->read_offset, shca_packet_is_last(packet));
	} else {
		headers->operation = SHCA_ATOMIC_ACKNOWLEDGE;
		memcpy(&headers->original, shca_frame_data(frame), sizeof(headers->original));
	}
}

const void *shca_frame_headers(const struct shca_frame *frame, u32 index,
			       struct shca_headers *headers)
{
	struct shca_packet packet =
		frame->size ? shca_packet_part(&frame->packet, frame->mtu_shift, index, 1) :
			      frame->packet;

	*headers = (struct shca_headers){
		.service = frame->service,
		.pkey = frame->pkey,
		.dest_qpn = frame->dest_qpn,
		.psn = packet.psn,
		.becn = frame->becn && !index,
	};
	if (frame->kind == SHCA_FRAME_NOTIFICATION)
		headers->service = SHCA_SERVICE_CNP;
	else if (frame->kind == SHCA_FRAME_REQUEST)
		describe_request(frame, &packet, headers);
	else
		describe_answer(frame, &packet, headers);
	if (frame->size && shca_operation_has_payload(headers->operation))
		headers->payload_length = packet.length;
	return shca_frame_data(frame) + (index << frame->mtu_shift);
}

static u32 envelope_size(const struct shca_frame *frame)
{
	if (frame->ethernet)
		return SHCA_ETHERNET_HEADER_SIZE + shca_network_size(frame->path.network) +
		       SHCA_FCS_SIZE;
	return SHCA_LRH_SIZE + (frame->av.global ? SHCA_GRH_SIZE : 0) + SHCA_VCRC_SIZE;
}

static u32 packet_size(const struct shca_frame *frame, u32 index)
{
	struct shca_headers headers;

	shca_frame_headers(frame, index, &headers);
	return envelope_size(frame) + shca_headers_packet_size(&headers);
}

/* Only the first packet and the last can differ from the others. */
u32 shca_frame_wire_size(const struct shca_frame *frame)
{
	u32 packets = shca_frame_packets(frame), size = packet_size(frame, 0);

	if (packets > 1)
		size += packet_size(frame, packets - 1) + (packets - 2) * packet_size(frame, 1);
	return size;
}

u64 shca_frame_time(const struct shca_frame *frame, u64 rate)
{
	return (shca_frame_wire_size(frame) * 8 * SHCA_SECOND + rate - 1) / rate;
}

struct shca_qp *shca_frame_sender(const struct shca_fabric *fabric, const struct shca_frame *frame)
{
	struct shca_qp *qp = shca_table_find(&fabric->qps, frame->packet.src_qpn);

	return qp && shca_qp_context(qp)->adapter->number == frame->from ? qp : NULL;
}
