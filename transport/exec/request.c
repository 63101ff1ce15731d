// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "transport/exec/request.h"

static const u8 wc_opcodes[SHCA_OPCODES] = {
	[SHCA_OP_WRITE] = SHCA_WC_WRITE,
	[SHCA_OP_WRITE_IMM] = SHCA_WC_WRITE,
	[SHCA_OP_SEND] = SHCA_WC_SEND,
	[SHCA_OP_SEND_IMM] = SHCA_WC_SEND,
	[SHCA_OP_READ] = SHCA_WC_READ,
	[SHCA_OP_COMPARE_SWAP] = SHCA_WC_COMPARE_SWAP,
	[SHCA_OP_FETCH_ADD] = SHCA_WC_FETCH_ADD,
	[SHCA_OP_LOCAL_INV] = SHCA_WC_LOCAL_INV,
	[SHCA_OP_BIND_MW] = SHCA_WC_BIND_MW,
	[SHCA_OP_SEND_INV] = SHCA_WC_SEND,
	[SHCA_OP_ATOMIC_WRITE] = SHCA_WC_ATOMIC_WRITE,
};

u64 shca_request_length(const struct shca_send_wqe *wqe)
{
	u64 length = 0;

	if (wqe->flags & SHCA_SEND_INLINE)
		return wqe->count;
	for (u32 i = 0; i < wqe->count; i++)
		length += wqe->sge[i].length;
	return length;
}

/* The provider refuses such a request when it is posted. */
static enum shca_wc_status overwritten(struct shca_cause *cause)
{
	shca_cause_set(cause, "its entry in the send queue was overwritten");
	return SHCA_WC_LOC_QP_OP_ERR;
}

static enum shca_wc_status gather(const struct shca_requester *requester,
				  const struct shca_send_wqe *wqe, struct shca_payload *payload,
				  struct shca_cause *cause)
{
	if (wqe->flags & SHCA_SEND_INLINE) {
		payload->spans[0] = shca_plain_span(wqe->sge, wqe->count);
		return shca_op_has_response(wqe->opcode) ? overwritten(cause) : SHCA_WC_SUCCESS;
	}
	payload->spans[0] = shca_plain_span(NULL, 0);
	for (u32 i = 0; i < wqe->count; i++)
		if (!shca_request_span(requester, wqe->opcode, wqe->sge[i], &payload->spans[i],
				       cause))
			return SHCA_WC_LOC_PROT_ERR;
	return SHCA_WC_SUCCESS;
}

static bool has_valid_length(const struct shca_requester *requester, u8 opcode, u64 length,
			     struct shca_cause *cause)
{
	if (shca_op_is_atomic(opcode) || opcode == SHCA_OP_ATOMIC_WRITE)
		return length == sizeof(u64) ||
		       shca_cause_set(cause, "an atomic operation takes exactly 8 bytes");
	if (requester->type == SHCA_QPT_UD)
		return length <= 1U << requester->mtu_shift ||
		       shca_cause_format(cause, requester->keys,
					 "a datagram cannot be longer than the MTU", "%u bytes",
					 1U << requester->mtu_shift);
	return length <= SHCA_MAX_MESSAGE ||
	       shca_cause_format(cause, requester->keys, "the message is longer than max_msg_sz",
				 "%u bytes", SHCA_MAX_MESSAGE);
}

enum shca_wc_status shca_request_chunk(const struct shca_requester *requester,
				       const struct shca_send_wqe *wqe, u32 offset, u32 limit,
				       struct shca_payload *payload, struct shca_chunk *chunk,
				       struct shca_cause *cause)
{
	bool own_qkey = requester->type == SHCA_QPT_UD && (wqe->key & SHCA_QKEY_OWN);
	u64 length = shca_request_length(wqe);
	enum shca_wc_status status;

	if (!shca_op_suits(wqe->opcode, requester->type) || shca_op_is_local(wqe->opcode))
		return overwritten(cause);
	status = gather(requester, wqe, payload, cause);
	if (status)
		return status;
	if (!has_valid_length(requester, wqe->opcode, length, cause))
		return SHCA_WC_LOC_LEN_ERR;
	if (offset && (offset >= length || offset % (1U << requester->mtu_shift)))
		return overwritten(cause);

	limit = min_t(u32, length - offset, limit);
	*chunk = (struct shca_chunk){
		.opcode = wqe->opcode,
		.mtu_shift = requester->mtu_shift,
		.first = !offset,
		.last = offset + limit == length,
		.solicited = wqe->flags & SHCA_SEND_SOLICITED,
		.psns = shca_psns_for(limit, requester->mtu_shift),
		.length = limit,
		.src_qpn = requester->qpn,
		.offset = offset,
		.message_length = length,
		.addr = wqe->remote.addr,
		.key = own_qkey ? requester->qkey : wqe->key,
		.imm = wqe->imm,
		.xrc_srq = wqe->dest_qpn,
		.compare_add = wqe->remote.compare_add,
		.swap = wqe->remote.swap,
		.av = &wqe->av,
		.spans = payload->spans,
		.data_offset = offset,
		.scattered = payload->spans[0].length != length,
	};
	return SHCA_WC_SUCCESS;
}

bool shca_request_report(const struct shca_requester *requester, u8 opcode, u32 length,
			 enum shca_wc_status status)
{
	struct shca_producer producer = { .owner = requester->owner };
	struct shca_cq_slot slot;
	struct shca_cqe cqe = {
		.qpn = requester->qpn,
		.wqe_position = requester->head,
		.byte_len = status ? 0 : length,
		.opcode = opcode < SHCA_OPCODES ? wc_opcodes[opcode] : SHCA_WC_SEND,
		.status = status,
	};

	if (!shca_cq_claim(&requester->cq, producer, false, &slot))
		return false;
	shca_cq_publish(&requester->cq, NULL, slot, &cqe);
	shca_cq_notify(&requester->cq, NULL, status != SHCA_WC_SUCCESS);
	return true;
}
