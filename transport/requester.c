// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "transport/requester.h"

static const u8 wc_opcodes[SHCA_OPCODES] = {
	[SHCA_OP_WRITE] = SHCA_WC_WRITE,	 [SHCA_OP_WRITE_IMM] = SHCA_WC_WRITE,
	[SHCA_OP_SEND] = SHCA_WC_SEND,		 [SHCA_OP_SEND_IMM] = SHCA_WC_SEND,
	[SHCA_OP_READ] = SHCA_WC_READ,		 [SHCA_OP_COMPARE_SWAP] = SHCA_WC_COMPARE_SWAP,
	[SHCA_OP_FETCH_ADD] = SHCA_WC_FETCH_ADD,
};

static u32 message_length(const struct shca_send_wqe *wqe)
{
	u32 length = 0;

	if (wqe->flags & SHCA_SEND_INLINE)
		return wqe->count;
	for (u32 i = 0; i < wqe->count; i++)
		length += wqe->sge[i].length;
	return length;
}

bool shca_request_report(const struct shca_requester *requester, const struct shca_send_wqe *wqe,
			 enum shca_wc_status status)
{
	struct shca_producer producer = { .party = requester->party };
	struct shca_cq_slot slot;
	struct shca_cqe *cqe;

	if (!shca_cq_claim(&requester->cq, producer, false, &slot))
		return false;

	cqe = slot.cqe;
	cqe->qpn = requester->qpn;
	cqe->wqe_position = requester->head;
	cqe->byte_len = status ? 0 : message_length(wqe);
	cqe->opcode = wqe->opcode < SHCA_OPCODES ? wc_opcodes[wqe->opcode] : SHCA_WC_SEND;
	cqe->status = status;
	cqe->flags = 0;
	shca_cq_publish(&requester->cq, slot);
	shca_cq_notify(&requester->cq, status != SHCA_WC_SUCCESS);
	return true;
}
