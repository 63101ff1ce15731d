/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The requester's half of the transport: turns the request at the head of a send queue into
 * packets, and completes it. Only the queue's owner calls these.
 */
#ifndef SHCA_TRANSPORT_REQUESTER_H
#define SHCA_TRANSPORT_REQUESTER_H

#include "transport/cq.h"
#include "transport/packet.h"

struct shca_requester {
	struct shca_qp_record *record;
	void *entries;
	void *keys;
	u32 mask;
	u32 stride;
	u32 head;
	u32 offset;
	u32 qpn;
	u32 pd;
	u32 qkey;
	u32 party;
	u8 type;
	u8 mtu_shift;
	struct shca_cq_ring cq;
};

shca_inline u64 shca_doorbell(enum shca_sq_owner owner, u32 tail)
{
	return (u64)owner << SHCA_DOORBELL_OWNER_SHIFT | tail;
}

shca_inline enum shca_sq_owner shca_doorbell_owner(u64 doorbell)
{
	return (enum shca_sq_owner)(doorbell >> SHCA_DOORBELL_OWNER_SHIFT);
}

/* Adds to a queue that the driver owns. Fails, with no effect, if the doorbell changed. */
shca_inline bool shca_doorbell_extend(struct shca_qp_record *record, u64 doorbell, u32 tail)
{
	return shca_cas(&record->doorbell, doorbell, shca_doorbell(SHCA_SQ_DRIVER, tail));
}

/* Gives the queue to the driver, which must then be rung. */
shca_inline void shca_request_hand_over(const struct shca_requester *requester, u32 tail)
{
	shca_store(&requester->record->head, requester->head);
	shca_store(&requester->record->offset, requester->offset);
	shca_store_release(&requester->record->doorbell, shca_doorbell(SHCA_SQ_DRIVER, tail));
}

shca_inline struct shca_send_wqe *shca_send_entry(const struct shca_requester *requester,
						  u32 position)
{
	return requester->entries + (size_t)(position & requester->mask) * requester->stride;
}

/* Checks the request's own memory. "wqe" has as many bytes as its count says. */
shca_inline enum shca_wc_status shca_request_gather(const struct shca_requester *requester,
						    const struct shca_send_wqe *wqe, u8 opcode,
						    struct shca_payload *payload, u64 *length)
{
	u32 access = shca_op_has_response(opcode) ? SHCA_ACCESS_LOCAL_WRITE : 0;
	u32 count = wqe->count;

	if (wqe->flags & SHCA_SEND_INLINE) {
		payload->spans[0] = shca_plain_span(wqe->sge, count);
		*length = count;
		return access ? SHCA_WC_LOC_QP_OP_ERR : SHCA_WC_SUCCESS;
	}

	*length = 0;
	for (u32 i = 0; i < count; i++) {
		struct shca_sge sge = wqe->sge[i];
		const struct shca_region *region =
			shca_env_local_region(requester->keys, sge.lkey, access);

		if (unlikely(!shca_region_permits(region, sge.lkey, requester->pd, access, sge.addr,
						  sge.length)))
			return SHCA_WC_LOC_PROT_ERR;
		payload->spans[i] = (struct shca_span){ region, sge.addr, sge.length };
		*length += sge.length;
	}
	return SHCA_WC_SUCCESS;
}

/*
 * Makes the next packet, of at most "chunk" bytes, a multiple of the largest MTU. Keys are checked
 * anew for each one. The caller adds the path.
 */
shca_inline enum shca_wc_status shca_request_packet(const struct shca_requester *requester,
						    const struct shca_send_wqe *wqe, u32 chunk,
						    struct shca_payload *payload,
						    struct shca_packet *packet)
{
	u32 offset = requester->offset, shift = requester->mtu_shift, length;
	u8 opcode = wqe->opcode;
	enum shca_wc_status status;
	u64 total;

	if (unlikely(!shca_op_suits(opcode, requester->type)))
		return SHCA_WC_LOC_QP_OP_ERR;
	status = shca_request_gather(requester, wqe, opcode, payload, &total);
	if (unlikely(status))
		return status;
	if (unlikely(total > (requester->type == SHCA_QPT_UD ? 1U << shift : SHCA_MAX_MESSAGE) ||
		     (shca_op_is_atomic(opcode) && total != sizeof(u64))))
		return SHCA_WC_LOC_LEN_ERR;
	if (unlikely(offset && (offset >= total || offset % SHCA_MAX_MTU)))
		return SHCA_WC_LOC_QP_OP_ERR;

	length = min_t(u32, total - offset, chunk);
	*packet = (struct shca_packet){
		.opcode = opcode,
		.solicited = wqe->flags & SHCA_SEND_SOLICITED,
		.psn = shca_load(&requester->record->psn) & SHCA_PSN_MASK,
		.psns = length ? ((length - 1) >> shift) + 1 : 1,
		.offset = offset,
		.length = length,
		.message_length = total,
		.src_qpn = requester->qpn,
		.qkey = wqe->key & SHCA_QKEY_OWN ? requester->qkey : wqe->key,
		.wqe = wqe,
		.spans = payload->spans,
	};
	return SHCA_WC_SUCCESS;
}

/* Takes note that the packet is done with, and returns whether it was the request's last. */
shca_inline bool shca_request_advance(struct shca_requester *requester,
				      const struct shca_packet *packet)
{
	bool last = shca_packet_is_last(packet);

	shca_store(&requester->record->psn, (packet->psn + packet->psns) & SHCA_PSN_MASK);
	requester->offset = last ? SHCA_OFFSET_DONE : packet->offset + packet->length;
	return last;
}

bool shca_request_report(const struct shca_requester *requester, const struct shca_send_wqe *wqe,
			 enum shca_wc_status status);

/* Moves on to the next request. Fails, and stays, if the completion queue is full. */
shca_inline bool shca_request_complete(struct shca_requester *requester,
				       const struct shca_send_wqe *wqe, enum shca_wc_status status)
{
	if ((status || (wqe->flags & SHCA_SEND_SIGNALED)) &&
	    unlikely(!shca_request_report(requester, wqe, status)))
		return false;
	requester->head++;
	requester->offset = 0;
	return true;
}

#endif
