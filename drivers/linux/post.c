// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A kernel consumer's work requests. Posting only enqueues, and so works in any context. */
#include "drivers/linux/verbs.h"

#define KNOWN_FLAGS (IB_SEND_FENCE | IB_SEND_SIGNALED | IB_SEND_SOLICITED)

static_assert((int)SHCA_OP_SEND == IB_WR_SEND && (int)SHCA_OP_SEND_IMM == IB_WR_SEND_WITH_IMM &&
	      (int)SHCA_SEND_SIGNALED == IB_SEND_SIGNALED &&
	      (int)SHCA_SEND_SOLICITED == IB_SEND_SOLICITED);
static_assert(sizeof(struct ib_sge) == sizeof(struct shca_sge) &&
	      offsetof(struct ib_sge, lkey) == offsetof(struct shca_sge, lkey));

static struct xarray *kernel_qps(struct shca_ib_qp *qp)
{
	return &to_shca_device(qp->ib.device)->kernel_qps;
}

int shca_ib_queues_init(struct shca_ib_qp *qp)
{
	const struct shca_qp *model = qp->model;
	int err;

	spin_lock_init(&qp->sq.lock);
	spin_lock_init(&qp->rq.lock);
	shca_bell_init(&qp->sq.bell, model->pd->context, SHCA_RING_SEND, model->qpn);
	shca_bell_init(&qp->rq.bell, model->pd->context, SHCA_RING_RECEIVE, model->qpn);

	qp->sq.ring = model->requester;
	qp->sq.wr_ids = kvcalloc(qp->sq.ring.mask + 1, sizeof(*qp->sq.wr_ids), GFP_KERNEL);
	if (!qp->sq.wr_ids)
		return -ENOMEM;
	err = shca_rq_poster_init(&qp->rq.poster, &model->rq->layout, model->rq->ring.header,
				  model->rq->capacity);
	if (err)
		goto err_ids;
	err = xa_insert(kernel_qps(qp), model->qpn, qp, GFP_KERNEL);
	if (err)
		goto err_poster;
	return 0;

err_poster:
	shca_rq_poster_uninit(&qp->rq.poster);
err_ids:
	kvfree(qp->sq.wr_ids);
	return err;
}

void shca_ib_queues_reset(struct shca_ib_qp *qp)
{
	shca_ib_purge_cq(to_shca_cq(qp->ib.send_cq), qp->ib.qp_num);
	shca_ib_purge_cq(to_shca_cq(qp->ib.recv_cq), qp->ib.qp_num);

	spin_lock_irq(&qp->sq.lock);
	qp->sq.tail = qp->sq.retired = 0;
	spin_unlock_irq(&qp->sq.lock);
	spin_lock_irq(&qp->rq.lock);
	shca_rq_poster_reset(&qp->rq.poster);
	spin_unlock_irq(&qp->rq.lock);
}

void shca_ib_queues_uninit(struct shca_ib_qp *qp)
{
	shca_ib_queues_reset(qp);

	/* ib_free_cq() stops its poller first, which a late handler would start again. */
	flush_work(&to_shca_cq(qp->ib.send_cq)->notification);
	flush_work(&to_shca_cq(qp->ib.recv_cq)->notification);

	xa_erase(kernel_qps(qp), qp->ib.qp_num);
	shca_bell_uninit(&qp->sq.bell);
	shca_bell_uninit(&qp->rq.bell);
	shca_rq_poster_uninit(&qp->rq.poster);
	kvfree(qp->sq.wr_ids);
}

/* No process maps a kernel QP's record, so it can be believed. */
static u32 state_of(const struct shca_ib_qp *qp)
{
	return shca_load(&qp->sq.ring.record->state);
}

static int check_send(const struct shca_ib_qp *qp, const struct ib_send_wr *wr)
{
	const struct shca_qp_cap *cap = &qp->model->cap;

	if (!shca_op_suits(wr->opcode, qp->sq.ring.type) || (wr->send_flags & ~KNOWN_FLAGS))
		return -EOPNOTSUPP;
	if (state_of(qp) < SHCA_QPS_RTS || (u32)wr->num_sge > cap->max_send_sge || !ud_wr(wr)->ah)
		return -EINVAL;
	/* Pairs with the poll that read the slot's wr_id. */
	if (qp->sq.tail - shca_load_acquire(&qp->sq.retired) >= cap->max_send_wr)
		return -ENOMEM;
	return 0;
}

static void encode(struct shca_ib_qp *qp, const struct ib_send_wr *wr)
{
	struct shca_send_wqe *wqe = shca_send_entry(&qp->sq.ring, qp->sq.tail);

	*wqe = (struct shca_send_wqe){
		.opcode = wr->opcode,
		.flags = wr->send_flags | (qp->signals_all ? SHCA_SEND_SIGNALED : 0),
		.imm = shca_op_has_imm(wr->opcode) ? wr->ex.imm_data : 0,
		.key = ud_wr(wr)->remote_qkey,
		.dest_qpn = ud_wr(wr)->remote_qpn,
		.av = to_shca_ah(ud_wr(wr)->ah)->av,
	};
	for (const struct ib_sge *sge = wr->sg_list; sge < wr->sg_list + wr->num_sge; sge++)
		if (sge->length)
			wqe->sge[wqe->count++] =
				(struct shca_sge){ sge->addr, sge->length, sge->lkey };
	qp->sq.wr_ids[qp->sq.tail++ & qp->sq.ring.mask] = wr->wr_id;
}

/* The model returns a queue only when it is empty, so "first" is then its head. */
static void submit(struct shca_ib_sq *sq, u32 first)
{
	for (;;) {
		u64 doorbell = shca_load_acquire(&sq->ring.record->doorbell);

		if (shca_doorbell_owner(doorbell) == SHCA_SQ_PROVIDER)
			break;
		if (shca_doorbell_extend(sq->ring.record, doorbell, sq->tail))
			return;
	}
	sq->ring.head = first;
	shca_request_hand_over(&sq->ring, sq->tail);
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

int shca_ib_post_recv(struct ib_qp *ib_qp, const struct ib_recv_wr *wr,
		      const struct ib_recv_wr **bad)
{
	struct shca_ib_qp *qp = to_shca_qp(ib_qp);
	unsigned long flags;
	int err = 0;

	spin_lock_irqsave(&qp->rq.lock, flags);
	for (; wr; wr = wr->next) {
		err = state_of(qp) == SHCA_QPS_RESET ?
			      -EINVAL :
			      shca_rq_post(&qp->rq.poster, wr->wr_id,
					   (const struct shca_sge *)wr->sg_list, wr->num_sge);
		if (err) {
			*bad = wr;
			break;
		}
	}
	if (shca_rq_take_wanted(&qp->rq.poster))
		shca_bell_ring(&qp->rq.bell);
	spin_unlock_irqrestore(&qp->rq.lock, flags);
	return err;
}
