// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Receive queues, shared or not. */
#include "providers/softhca/check/check.h"
#include "providers/softhca/poll/poll.h"
#include "providers/softhca/verbs/verbs.h"

_Static_assert(sizeof(struct ibv_sge) == sizeof(struct shca_sge) &&
		       offsetof(struct ibv_sge, lkey) == offsetof(struct shca_sge, lkey),
	       "scatter entries are copied as they are");

int shca_init_rq(struct softhca_context *context, struct softhca_rq *rq,
		 const struct shca_rq_layout *layout, u32 capacity, struct shca_ring_req ring_req)
{
	void *memory = shca_map_own(context, layout->place);

	if (!memory)
		return errno;
	rq->ring_req = ring_req;
	rq->checked = shca_buffers_are_checked();
	return -shca_rq_poster_init(&rq->poster, layout, memory, capacity);
}

/* The functions that post release the lock, so that each can jump to the next. */
shca_outlined static int ring_and_unlock(struct ibv_context *context, struct softhca_rq *rq,
					 int err)
{
	shca_ring(to_softhca_context(context), &rq->ring_req);
	shca_unlock(&rq->lock);
	return err;
}

shca_inline int finish_posting(struct ibv_context *context, struct softhca_rq *rq, int err)
{
	if (unlikely(shca_rq_take_wanted(&rq->poster)))
		return ring_and_unlock(context, rq, err);
	shca_unlock(&rq->lock);
	return err;
}

static int explain_refusal(const struct softhca_rq *rq, const struct ibv_recv_wr *wr, int err)
{
	if (err == ENOMEM)
		return shca_because(
			err,
			"the receive queue is full: its %u receives keep their places until their completions are polled",
			rq->poster.capacity);
	return shca_because(err, "num_sge is %d, above the queue's %u", wr->num_sge,
			    rq->poster.ring.max_sge);
}

shca_outlined static int post_list(struct ibv_context *context, struct ibv_recv_wr *wr,
				   struct ibv_recv_wr **bad, struct softhca_rq *rq)
{
	int err = 0;

	for (; wr; wr = wr->next) {
		if (unlikely(rq->checked))
			shca_check_receive(to_softhca_context(context), rq, wr);
		err = -shca_rq_post(&rq->poster, wr->wr_id, (const struct shca_sge *)wr->sg_list,
				    wr->num_sge);
		if (unlikely(err)) {
			err = explain_refusal(rq, wr, err);
			*bad = wr;
			break;
		}
	}
	return finish_posting(context, rq, err);
}

/* The usual single buffer needs no loop and no call, and so saves no registers. */
shca_inline int post(struct ibv_context *context, struct softhca_rq *rq, struct ibv_recv_wr *wr,
		     struct ibv_recv_wr **bad)
{
	if (unlikely(!wr) || unlikely(wr->next) || unlikely(wr->num_sge != 1) ||
	    unlikely(rq->checked) || unlikely(shca_rq_is_full(&rq->poster)))
		return post_list(context, wr, bad, rq);
	shca_rq_add(&rq->poster, wr->wr_id, (const struct shca_sge *)wr->sg_list, 1);
	return finish_posting(context, rq, 0);
}

shca_outlined static int refuse_receives(struct softhca_qp *qp, struct ibv_recv_wr *wr,
					 struct ibv_recv_wr **bad)
{
	shca_unlock(&qp->own_rq.lock);
	*bad = wr;
	if (qp->rq == &qp->own_rq)
		return shca_because(EINVAL, "the QP is in RESET, not yet in INIT");
	return shca_because(EINVAL, "the QP has no receive queue of its own: post to the SRQ");
}

shca_folded int shca_post_recv(struct ibv_qp *ibv_qp, struct ibv_recv_wr *wr,
			       struct ibv_recv_wr **bad)
{
	struct softhca_qp *qp = to_softhca_qp(ibv_qp);

	shca_lock(&qp->own_rq.lock);
	if (unlikely(qp->rq != &qp->own_rq) ||
	    unlikely(shca_load(&qp->requester.record->state) == SHCA_QPS_RESET))
		return refuse_receives(qp, wr, bad);
	return post(ibv_qp->context, &qp->own_rq, wr, bad);
}

shca_folded int shca_post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr,
				   struct ibv_recv_wr **bad)
{
	struct softhca_rq *rq = &to_softhca_srq(srq)->rq;

	shca_lock(&rq->lock);
	return post(srq->context, rq, wr, bad);
}

static void free_srq(struct softhca_srq *srq)
{
	struct softhca_context *context = to_softhca_context(srq->verbs.srq.context);

	pthread_mutex_lock(&context->objects_lock);
	if (shca_table_find(&context->xrc_srqs, srq->rq.ring_req.id) == srq)
		to_softhca_cq(srq->verbs.cq)->receivers--;
	shca_table_remove(&context->xrc_srqs, srq->rq.ring_req.id);
	pthread_mutex_unlock(&context->objects_lock);
	shca_check_emptied(NULL, &srq->rq);
	shca_rq_poster_uninit(&srq->rq.poster);
	free(srq);
}

/* Completes an SRQ that the driver has created, or else undoes it. */
static struct ibv_srq *finish_srq(struct softhca_srq *srq, struct ibv_pd *pd,
				  const struct shca_srq_resp *resp, u32 capacity)
{
	struct softhca_context *context = to_softhca_context(pd->context);
	int err = shca_init_rq(context, &srq->rq, &resp->rq, capacity,
			       (struct shca_ring_req){ .queue = SHCA_RING_SRQ, .id = resp->id });

	if (!err && srq->verbs.cq) {
		pthread_mutex_lock(&context->objects_lock);
		err = -shca_table_insert(&context->xrc_srqs, resp->id, srq);
		to_softhca_cq(srq->verbs.cq)->receivers += !err;
		pthread_mutex_unlock(&context->objects_lock);
	}
	if (err) {
		shca_verbs(pd->context)->ibv_cmd_destroy_srq(&srq->verbs.srq);
		free_srq(srq);
		return shca_refuse(err, NULL);
	}
	srq->rq.lock.unneeded = to_softhca_pd(pd)->td;
	srq->verbs.srq.pd = pd;
	shca_count_pd_user(pd, 1);
	return &srq->verbs.srq;
}

struct ibv_srq *shca_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *init)
{
	const struct shca_library *verbs = shca_verbs(pd->context);
	VERBS_RESPONSE(create_srq, struct shca_srq_resp) resp = {};
	struct softhca_srq *srq = calloc(1, sizeof(*srq));
	VERBS_COMMAND(create_srq) cmd = {};
	int err;

	if (!srq)
		return NULL;
	err = verbs->ibv_cmd_create_srq(pd, &srq->verbs.srq, init, &cmd, sizeof(cmd), &resp,
					sizeof(resp));
	return err ? shca_refuse(err, srq) : finish_srq(srq, pd, &resp.driver, init->attr.max_wr);
}

/* libibverbs turns a request for a basic SRQ into shca_create_srq(). */
struct ibv_srq *shca_create_srq_ex(struct ibv_context *context, struct ibv_srq_init_attr_ex *init)
{
	const u32 xrc_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
			     IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ;
	VERBS_RESPONSE(create_srq, struct shca_srq_resp) resp = {};
	VERBS_COMMAND(create_xsrq) cmd = {};
	struct softhca_srq *srq;
	int err;

	if ((init->comp_mask & ~xrc_mask) ||
	    ((init->comp_mask & IBV_SRQ_INIT_ATTR_TYPE) && init->srq_type > IBV_SRQT_XRC))
		return shca_none_because(EOPNOTSUPP, "the device has only basic and XRC SRQs");
	if (init->comp_mask != xrc_mask || init->srq_type != IBV_SRQT_XRC || !init->pd ||
	    !init->xrcd || !init->cq)
		return shca_none_because(
			EINVAL,
			"an XRC SRQ needs its type, a PD, an XRC domain and a CQ, each named in comp_mask (0x%x)",
			init->comp_mask);

	srq = calloc(1, sizeof(*srq));
	if (!srq)
		return NULL;
	err = shca_verbs(context)->ibv_cmd_create_srq_ex(context, &srq->verbs, init, &cmd,
							 sizeof(cmd), &resp, sizeof(resp));
	if (err)
		return shca_refuse(err, srq);
	srq->verbs.cq = init->cq;
	srq->verbs.srq.srq_context = init->srq_context;
	return finish_srq(srq, init->pd, &resp.driver, init->attr.max_wr);
}

int shca_get_srq_num(struct ibv_srq *ibv_srq, uint32_t *number)
{
	struct softhca_srq *srq = to_softhca_srq(ibv_srq);

	if (!srq->verbs.cq)
		return shca_because(EOPNOTSUPP, "only an XRC SRQ has a number");
	*number = srq->rq.ring_req.id;
	return 0;
}

int shca_modify_srq(struct ibv_srq *srq, struct ibv_srq_attr *attr, int mask)
{
	VERBS_COMMAND(modify_srq) cmd = {};

	return shca_verbs(srq->context)->ibv_cmd_modify_srq(srq, attr, mask, &cmd, sizeof(cmd));
}

int shca_query_srq(struct ibv_srq *srq, struct ibv_srq_attr *attr)
{
	VERBS_COMMAND(query_srq) cmd = {};

	return shca_verbs(srq->context)->ibv_cmd_query_srq(srq, attr, &cmd, sizeof(cmd));
}

int shca_destroy_srq(struct ibv_srq *ibv_srq)
{
	struct softhca_srq *srq = to_softhca_srq(ibv_srq);
	int err = shca_orphan_is_busy(ibv_srq->context, ibv_srq) ?:
			  shca_repeat(shca_verbs(ibv_srq->context)->ibv_cmd_destroy_srq(ibv_srq));

	if (err)
		return err;
	if (srq->verbs.cq) {
		shca_fence_if_orphaned(to_softhca_context(ibv_srq->context));
		shca_purge_cq(to_softhca_cq(srq->verbs.cq), NULL, &srq->rq);
	}
	shca_count_pd_user(ibv_srq->pd, -1);
	free_srq(srq);
	return 0;
}
