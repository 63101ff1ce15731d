// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Posts a list of work requests by the ibv_wr_*() calls. */
#include "tests/property/steps.h"

uint64_t builders_for(enum ibv_qp_type type)
{
	uint64_t flags =
		reference_suits(IBV_WR_ATOMIC_WRITE, type) ? IBV_QP_EX_WITH_ATOMIC_WRITE : 0;

	/* The other flags are in the order of the opcodes. */
	for (int opcode = 0; opcode <= IBV_WR_SEND_WITH_INV; opcode++)
		if (reference_suits(opcode, type))
			flags |= 1U << opcode;
	return flags;
}

bool can_build(const struct qp *qp, const struct ibv_send_wr *wr)
{
	for (; wr; wr = wr->next) {
		uint32_t length = 0;

		for (int i = 0; i < wr->num_sge; i++)
			length += wr->sg_list[i].length;
		if (!reference_suits(wr->opcode, qp->type) ||
		    (uint32_t)wr->num_sge > qp->cap.max_send_sge ||
		    ((wr->send_flags & IBV_SEND_INLINE) && length > qp->cap.max_inline_data) ||
		    (wr->opcode == IBV_WR_ATOMIC_WRITE &&
		     (wr->num_sge != 1 || length != sizeof(uint64_t))))
			return false;
	}
	return qp->has_builders;
}

static void *pointer_of(const struct ibv_sge *sge)
{
	return (void *)(uintptr_t)sge->addr;
}

static void build_operation(struct ibv_qp_ex *qp, const struct ibv_send_wr *wr)
{
	const uint64_t addr = wr->wr.rdma.remote_addr;
	const uint32_t key = is_atomic(wr->opcode) ? wr->wr.atomic.rkey : wr->wr.rdma.rkey;

	switch (wr->opcode) {
	case IBV_WR_RDMA_WRITE:
		ibv_wr_rdma_write(qp, key, addr);
		break;
	case IBV_WR_RDMA_WRITE_WITH_IMM:
		ibv_wr_rdma_write_imm(qp, key, addr, wr->imm_data);
		break;
	case IBV_WR_SEND:
		ibv_wr_send(qp);
		break;
	case IBV_WR_SEND_WITH_IMM:
		ibv_wr_send_imm(qp, wr->imm_data);
		break;
	case IBV_WR_SEND_WITH_INV:
		ibv_wr_send_inv(qp, wr->invalidate_rkey);
		break;
	case IBV_WR_RDMA_READ:
		ibv_wr_rdma_read(qp, key, addr);
		break;
	case IBV_WR_ATOMIC_CMP_AND_SWP:
		ibv_wr_atomic_cmp_swp(qp, key, addr, wr->wr.atomic.compare_add, wr->wr.atomic.swap);
		break;
	case IBV_WR_ATOMIC_FETCH_AND_ADD:
		ibv_wr_atomic_fetch_add(qp, key, addr, wr->wr.atomic.compare_add);
		break;
	case IBV_WR_ATOMIC_WRITE:
		ibv_wr_atomic_write(qp, key, addr, pointer_of(wr->sg_list));
		break;
	case IBV_WR_LOCAL_INV:
		ibv_wr_local_inv(qp, wr->invalidate_rkey);
		break;
	case IBV_WR_BIND_MW:
		ibv_wr_bind_mw(qp, wr->bind_mw.mw, wr->bind_mw.rkey, &wr->bind_mw.bind_info);
		break;
	default:
		fail_msg("opcode %d has no builder", wr->opcode);
	}
}

static void set_data(struct ibv_qp_ex *qp, const struct ibv_send_wr *wr)
{
	const struct ibv_sge *sge = wr->sg_list;
	struct ibv_data_buf buffers[MAX_SGE];

	if (!(wr->send_flags & IBV_SEND_INLINE)) {
		if (wr->num_sge == 1)
			ibv_wr_set_sge(qp, sge->lkey, sge->addr, sge->length);
		else
			ibv_wr_set_sge_list(qp, wr->num_sge, sge);
		return;
	}
	for (int i = 0; i < wr->num_sge; i++)
		buffers[i] = (struct ibv_data_buf){ pointer_of(&sge[i]), sge[i].length };
	if (wr->num_sge == 1)
		ibv_wr_set_inline_data(qp, buffers->addr, buffers->length);
	else
		ibv_wr_set_inline_data_list(qp, wr->num_sge, buffers);
}

struct ibv_qp_ex *build_list(const struct qp *qp, const struct ibv_send_wr *wr)
{
	struct ibv_qp_ex *ex = created(ibv_qp_to_qp_ex(qp->ibv));

	ibv_wr_start(ex);
	for (; wr; wr = wr->next) {
		ex->wr_id = wr->wr_id;
		ex->wr_flags = wr->send_flags & ~IBV_SEND_INLINE;
		build_operation(ex, wr);
		if (is_local(wr->opcode))
			continue;
		if (qp->type == IBV_QPT_UD)
			ibv_wr_set_ud_addr(ex, wr->wr.ud.ah, wr->wr.ud.remote_qpn,
					   wr->wr.ud.remote_qkey);
		if (is_xrc_initiator(qp))
			ibv_wr_set_xrc_srqn(ex, wr->qp_type.xrc.remote_srqn);
		if (wr->opcode != IBV_WR_ATOMIC_WRITE)
			set_data(ex, wr);
	}
	return ex;
}
