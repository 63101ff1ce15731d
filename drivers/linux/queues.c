// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Sets up, resets and frees a kernel consumer's side of its work queues. */
#include "drivers/linux/verbs.h"

int shca_ib_rq_init(struct shca_ib_rq *rq, struct shca_context *context,
		    const struct shca_rq *model, u32 id)
{
	bool shared = model->layout.kind == SHCA_RQ_SHARED;

	spin_lock_init(&rq->lock);
	shca_bell_init(&rq->bell, context, shared ? SHCA_RING_SRQ : SHCA_RING_RECEIVE, id);
	return shca_rq_poster_init(&rq->poster, &model->layout, model->ring.header,
				   model->capacity);
}

void shca_ib_rq_uninit(struct shca_ib_rq *rq)
{
	shca_bell_uninit(&rq->bell);
	shca_rq_poster_uninit(&rq->poster);
}

static int sq_init(struct shca_ib_sq *sq, const struct shca_qp *model)
{
	spin_lock_init(&sq->lock);
	shca_bell_init(&sq->bell, model->pd->context, SHCA_RING_SEND, model->qpn);
	sq->ring = model->requester;
	sq->wr_ids = kvcalloc(sq->ring.mask + 1, sizeof(*sq->wr_ids), GFP_KERNEL);
	return sq->wr_ids ? 0 : -ENOMEM;
}

static void sq_uninit(struct shca_ib_sq *sq)
{
	shca_bell_uninit(&sq->bell);
	kvfree(sq->wr_ids);
}

static struct xarray *kernel_qps(struct shca_ib_qp *qp)
{
	return &to_shca_device(qp->ib.device)->kernel_qps;
}

int shca_ib_queues_init(struct shca_ib_qp *qp)
{
	const struct shca_qp *model = qp->model;
	int err = sq_init(&qp->sq, model);

	if (err)
		return err;
	if (!model->srq) {
		err = shca_ib_rq_init(&qp->rq, model->pd->context, model->rq, model->qpn);
		if (err)
			goto err_sq;
	}
	err = xa_insert(kernel_qps(qp), model->qpn, qp, GFP_KERNEL);
	if (err)
		goto err_rq;
	return 0;

err_rq:
	if (!model->srq)
		shca_ib_rq_uninit(&qp->rq);
err_sq:
	sq_uninit(&qp->sq);
	return err;
}

void shca_ib_queues_reset(struct shca_ib_qp *qp)
{
	shca_ib_purge_cq(to_shca_cq(qp->ib.send_cq), qp);
	shca_ib_purge_cq(to_shca_cq(qp->ib.recv_cq), qp);

	spin_lock_irq(&qp->sq.lock);
	qp->sq.tail = qp->sq.retired = 0;
	spin_unlock_irq(&qp->sq.lock);
	if (qp->ib.srq)
		return;
	spin_lock_irq(&qp->rq.lock);
	shca_rq_poster_reset(&qp->rq.poster);
	spin_unlock_irq(&qp->rq.lock);
}

void shca_ib_queues_uninit(struct shca_ib_qp *qp)
{
	shca_ib_queues_reset(qp);

	/* ib_free_cq() stops its poller first, which a late handler would start again. */
	shca_engine_lock();
	shca_interrupt_synchronize(&to_shca_cq(qp->ib.send_cq)->interrupt);
	shca_interrupt_synchronize(&to_shca_cq(qp->ib.recv_cq)->interrupt);
	shca_engine_unlock();

	xa_erase(kernel_qps(qp), qp->ib.qp_num);
	sq_uninit(&qp->sq);
	if (!qp->ib.srq)
		shca_ib_rq_uninit(&qp->rq);
}
