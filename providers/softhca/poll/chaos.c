// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Polling for a context in chaos: the fields that a completion leaves undefined hold garbage. */
#include "providers/softhca/poll/poll.h"
#include "util/random.h"

static struct ibv_wc make_garbage(struct softhca_cq *cq)
{
	u64 seed = shca_random_at(to_softhca_context(cq->verbs.cq.context)->driver.chaos_seed,
				  cq->garbled++);
	union {
		struct ibv_wc wc;
		u64 words[sizeof(struct ibv_wc) / sizeof(u64)];
	} garbage;

	for (size_t i = 0; i < ARRAY_SIZE(garbage.words); i++)
		garbage.words[i] = shca_random_at(seed, i);
	return garbage.wc;
}

static bool has_length(enum ibv_wc_opcode opcode)
{
	return (opcode & IBV_WC_RECV) || opcode == IBV_WC_RDMA_READ || opcode == IBV_WC_COMP_SWAP ||
	       opcode == IBV_WC_FETCH_ADD;
}

/* The P_Key index is only for management QPs, which no process has. */
static void keep_success(const struct ibv_wc *wc, bool is_datagram, struct ibv_wc *result)
{
	result->opcode = wc->opcode;
	result->wc_flags = wc->wc_flags;
	if (has_length(wc->opcode))
		result->byte_len = wc->byte_len;
	if (wc->wc_flags & (IBV_WC_WITH_IMM | IBV_WC_WITH_INV))
		result->imm_data = wc->imm_data;
	if ((wc->opcode & IBV_WC_RECV) && is_datagram) {
		result->src_qp = wc->src_qp;
		result->slid = wc->slid;
		result->sl = wc->sl;
		result->dlid_path_bits = wc->dlid_path_bits;
	}
}

void shca_garble(struct softhca_cq *cq, const struct softhca_qp *qp, struct ibv_wc *wc)
{
	struct ibv_wc result = make_garbage(cq);

	result.wr_id = wc->wr_id;
	result.status = wc->status;
	result.qp_num = wc->qp_num;
	if (wc->status)
		result.vendor_err = wc->vendor_err;
	else
		keep_success(wc, qp && qp->requester.type == SHCA_QPT_UD, &result);
	*wc = result;
}
