// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A kernel consumer's work requests. Posting only enqueues, and so works in any context. */
#include "drivers/common/engine/engine.h"
#include "drivers/linux/verbs.h"

#define KNOWN_FLAGS (IB_SEND_FENCE | IB_SEND_SIGNALED | IB_SEND_SOLICITED)

static_assert((int)SHCA_OP_SEND == IB_WR_SEND &&
	      (int)SHCA_OP_FETCH_ADD == IB_WR_ATOMIC_FETCH_AND_ADD &&
	      (int)SHCA_OP_LOCAL_INV == IB_WR_LOCAL_INV &&
	      (int)SHCA_OP_SEND_INV == IB_WR_SEND_WITH_INV &&
	      (int)SHCA_SEND_SIGNALED == IB_SEND_SIGNALED &&
	      (int)SHCA_SEND_SOLICITED == IB_SEND_SOLICITED);
static_assert(sizeof(struct ib_sge) == sizeof(struct shca_sge) &&
	      offsetof(struct ib_sge, lkey) == offsetof(struct shca_sge, lkey));

/* No process maps a kernel QP's record, so it can be believed. */
static u32 state_of(const struct shca_ib_qp *qp)
{
	return shca_load(&qp->sq.ring.record->state);
}

/* The kernel has no memory windows, so binding stands for registering. */
static u8 opcode_of(const struct ib_send_wr *wr)
{
	if (wr->opcode == IB_WR_REG_MR)
		return SHCA_OP_BIND_MW;
	return wr->opcode == IB_WR_BIND_MW || wr->opcode > IB_WR_SEND_WITH_INV ? SHCA_OPCODES :
										 wr->opcode;
}

static bool is_well_formed(const struct shca_ib_qp *qp, const struct ib_send_wr *wr)
{
	if (wr->opcode == IB_WR_REG_MR)
		return reg_wr(wr)->mr->type == IB_MR_TYPE_MEM_REG &&
		       reg_wr(wr)->mr->device == qp->ib.device &&
		       !((reg_wr(wr)->key ^ reg_wr(wr)->mr->rkey) & ~SHCA_KEY_TAG_MASK);
	return (u32)wr->num_sge <= qp->model->cap.max_send_sge &&
	       (qp->sq.ring.type != SHCA_QPT_UD || ud_wr(wr)->ah);
}

static int check_send(const struct shca_ib_qp *qp, const struct ib_send_wr *wr)
{
	if (!shca_op_suits(opcode_of(wr), qp->sq.ring.type) || (wr->send_flags & ~KNOWN_FLAGS))
		return -EOPNOTSUPP;
	if (state_of(qp) < SHCA_QPS_RTS || !is_well_formed(qp, wr))
		return -EINVAL;
	/* Pairs with the poll that read the slot's wr_id. */
	if (qp->sq.tail - shca_load_acquire(&qp->sq.retired) >= qp->model->cap.max_send_wr)
		return -ENOMEM;
	return 0;
}

static void encode_operands(struct shca_send_wqe *wqe, const struct ib_send_wr *wr)
{
	switch (wqe->opcode) {
	case SHCA_OP_WRITE:
	case SHCA_OP_WRITE_IMM:
	case SHCA_OP_READ:
		wqe->key = rdma_wr(wr)->rkey;
		wqe->remote.addr = rdma_wr(wr)->remote_addr;
		break;
	case SHCA_OP_COMPARE_SWAP:
	case SHCA_OP_FETCH_ADD:
		wqe->key = atomic_wr(wr)->rkey;
		wqe->remote.addr = atomic_wr(wr)->remote_addr;
		wqe->remote.compare_add = atomic_wr(wr)->compare_add;
		wqe->remote.swap = atomic_wr(wr)->swap;
		break;
	case SHCA_OP_LOCAL_INV:
	case SHCA_OP_SEND_INV:
		wqe->mw_key = wr->ex.invalidate_rkey;
		break;
	case SHCA_OP_BIND_MW:
		wqe->mw_key = reg_wr(wr)->key;
		wqe->bind.iova = reg_wr(wr)->mr->iova;
		wqe->bind.length = reg_wr(wr)->mr->length;
		wqe->bind.access = reg_wr(wr)->access;
		break;
	}
}

static void encode_destination(struct shca_send_wqe *wqe, const struct ib_ud_wr *wr)
{
	wqe->key = wr->remote_qkey;
	wqe->dest_qpn = wr->remote_qpn;
	wqe->av = to_shca_ah(wr->ah)->av;
	wqe->av.pkey_index = min_t(u16, wr->pkey_index, U8_MAX);
}

static void encode_list(struct shca_send_wqe *wqe, const struct ib_send_wr *wr)
{
	for (const struct ib_sge *sge = wr->sg_list; sge < wr->sg_list + wr->num_sge; sge++)
		if (sge->length)
			wqe->sge[wqe->count++] =
				(struct shca_sge){ sge->addr, sge->length, sge->lkey };
}

static void encode(struct shca_ib_qp *qp, const struct ib_send_wr *wr)
{
	struct shca_send_wqe *wqe = shca_send_entry(&qp->sq.ring, qp->sq.tail);
	u8 opcode = opcode_of(wr);

	*wqe = (struct shca_send_wqe){
		.opcode = opcode,
		.flags = wr->send_flags | (qp->signals_all ? SHCA_SEND_SIGNALED : 0),
		.imm = shca_op_has_imm(opcode) ? wr->ex.imm_data : 0,
	};
	if (qp->sq.ring.type == SHCA_QPT_UD)
		encode_destination(wqe, ud_wr(wr));
	else
		encode_operands(wqe, wr);
	if (!shca_op_is_local(opcode))
		encode_list(wqe, wr);
	qp->sq.wr_ids[qp->sq.tail++ & qp->sq.ring.mask] = wr->wr_id;
}

/* The model returns a queue only when it is empty, so "first" is then its head. */
static void submit(struct shca_ib_sq *sq, u32 first)
{
	u64 doorbell;

	do {
		doorbell = shca_load_acquire(&sq->ring.record->doorbell);
		if (shca_doorbell_owner(doorbell) == SHCA_SQ_PROVIDER) {
			sq->ring.head = first;
			shca_request_hand_over(&sq->ring, sq->tail);
			break;
		}
	} while (!shca_doorbell_extend(sq->ring.record, doorbell, sq->tail));

	if (shca_doorbell_owner(doorbell) != SHCA_SQ_DRIVER)
		shca_bell_ring(&sq->bell);
}

int shca_ib_post_send(struct ib_qp *ib_qp, const struct ib_send_wr *wr,
		      const struct ib_send_wr **bad)
{
	struct shca_ib_qp *qp = to_shca_qp(ib_qp);
	unsigned long flags;
	int err = 0;
	u32 first;

	spin_lock_irqsave(&qp->sq.lock, flags);
	for (first = qp->sq.tail; wr; wr = wr->next) {
		err = check_send(qp, wr);
		if (err) {
			*bad = wr;
			break;
		}
		encode(qp, wr);
	}
	if (qp->sq.tail != first)
		submit(&qp->sq, first);
	spin_unlock_irqrestore(&qp->sq.lock, flags);
	return err;
}

static int post_receives(struct shca_ib_rq *rq, const struct ib_recv_wr *wr,
			 const struct ib_recv_wr **bad)
{
	unsigned long flags;
	int err = 0;

	spin_lock_irqsave(&rq->lock, flags);
	for (; wr; wr = wr->next) {
		err = shca_rq_post(&rq->poster, wr->wr_id, (const struct shca_sge *)wr->sg_list,
				   wr->num_sge);
		if (err) {
			*bad = wr;
			break;
		}
	}
	if (shca_rq_take_wanted(&rq->poster))
		shca_bell_ring(&rq->bell);
	spin_unlock_irqrestore(&rq->lock, flags);
	return err;
}

int shca_ib_post_recv(struct ib_qp *ib_qp, const struct ib_recv_wr *wr,
		      const struct ib_recv_wr **bad)
{
	struct shca_ib_qp *qp = to_shca_qp(ib_qp);

	if (ib_qp->srq || state_of(qp) == SHCA_QPS_RESET) {
		*bad = wr;
		return -EINVAL;
	}
	return post_receives(&qp->rq, wr, bad);
}

int shca_ib_post_srq_recv(struct ib_srq *srq, const struct ib_recv_wr *wr,
			  const struct ib_recv_wr **bad)
{
	return post_receives(&to_shca_srq(srq)->rq, wr, bad);
}
