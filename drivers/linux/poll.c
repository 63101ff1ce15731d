// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A kernel consumer's completions. Only the model produces them, so none is ever staged. */
#include "drivers/linux/verbs.h"
#include "transport/queue/cq_consumer.h"

static_assert((int)SHCA_CQE_GRH == IB_WC_GRH && (int)SHCA_CQE_IMM == IB_WC_WITH_IMM &&
	      (int)SHCA_WC_LOCAL_INV == IB_WC_LOCAL_INV && (int)SHCA_WC_SEND == IB_WC_SEND &&
	      (int)SHCA_WC_RECV == IB_WC_RECV &&
	      (int)SHCA_WC_RNR_RETRY_EXC_ERR == IB_WC_RNR_RETRY_EXC_ERR);

static void finish_send(struct shca_ib_sq *sq, const struct shca_cqe *cqe, struct ib_wc *wc)
{
	if (cqe->opcode == SHCA_WC_BIND_MW)
		wc->opcode = IB_WC_REG_MR;
	wc->wr_id = sq->wr_ids[cqe->wqe_position & sq->ring.mask];
	/* This frees the unsignalled requests before it too. */
	shca_store_release(&sq->retired, cqe->wqe_position + 1);
}

static void finish_receive(struct shca_ib_rq *rq, const struct shca_cqe *cqe, struct ib_wc *wc)
{
	wc->wr_id = shca_rq_note(&rq->poster, cqe->wqe_position)->wr_id;
	shca_rq_retire(&rq->poster, cqe->wqe_position);
	if (cqe->status)
		return;
	wc->wc_flags = cqe->flags & (SHCA_CQE_GRH | SHCA_CQE_IMM);
	if (cqe->flags & SHCA_CQE_INVALIDATED)
		wc->wc_flags |= IB_WC_WITH_INVALIDATE;
	wc->ex.imm_data = cqe->imm;
	wc->src_qp = cqe->src_qpn;
	wc->slid = cqe->slid;
	wc->sl = cqe->sl;
	wc->dlid_path_bits = cqe->path_bits;
	wc->pkey_index = cqe->pkey_index;
}

static struct shca_ib_rq *rq_of(struct shca_ib_qp *qp)
{
	return qp->ib.srq ? &to_shca_srq(qp->ib.srq)->rq : &qp->rq;
}

/* A QP's entries are void before it leaves the table. */
static void finish(struct ib_cq *cq, const struct shca_cqe *cqe, struct ib_wc *wc)
{
	struct shca_ib_qp *qp = xa_load(&to_shca_device(cq->device)->kernel_qps, cqe->qpn);

	*wc = (struct ib_wc){
		.qp = &qp->ib,
		.status = cqe->status,
		.opcode = cqe->opcode,
		.byte_len = cqe->byte_len,
		.port_num = qp->ib.port,
	};
	if (cqe->opcode & SHCA_WC_RECV)
		finish_receive(rq_of(qp), cqe, wc);
	else
		finish_send(&qp->sq, cqe, wc);
}

int shca_ib_poll_cq(struct ib_cq *ib_cq, int count, struct ib_wc *wc)
{
	struct shca_ib_cq *cq = to_shca_cq(ib_cq);
	struct shca_cq_slot slot;
	unsigned long flags;
	int taken = 0;

	spin_lock_irqsave(&cq->poll_lock, flags);
	while (taken < count && shca_cq_peek(&cq->model->ring, &slot)) {
		if (!(slot.cqe->flags & SHCA_CQE_VOID))
			finish(ib_cq, slot.cqe, &wc[taken++]);
		shca_cq_consume(&cq->model->ring, slot);
	}
	spin_unlock_irqrestore(&cq->poll_lock, flags);
	return taken;
}

int shca_ib_req_notify_cq(struct ib_cq *cq, enum ib_cq_notify_flags flags)
{
	const struct shca_cq_ring *ring = &to_shca_cq(cq)->model->ring;

	shca_cq_arm(ring, (flags & IB_CQ_SOLICITED_MASK) == IB_CQ_SOLICITED);
	return (flags & IB_CQ_REPORT_MISSED_EVENTS) && shca_cq_may_have_entries(ring);
}

static void purge_entry(void *argument, struct shca_cq_slot slot)
{
	struct shca_ib_qp *qp = argument;
	struct shca_cqe *cqe = slot.cqe;

	if (cqe->qpn != qp->ib.qp_num || (cqe->flags & SHCA_CQE_VOID))
		return;
	/* An SRQ outlives the QP, and gets the room back. */
	if (cqe->opcode & SHCA_WC_RECV)
		shca_rq_retire(&rq_of(qp)->poster, cqe->wqe_position);
	cqe->flags = SHCA_CQE_VOID;
}

void shca_ib_purge_cq(struct shca_ib_cq *cq, struct shca_ib_qp *qp)
{
	spin_lock_irq(&cq->poll_lock);
	shca_cq_for_each_entry(&cq->model->ring, purge_entry, qp);
	shca_cq_compact(&cq->model->ring);
	spin_unlock_irq(&cq->poll_lock);
}
