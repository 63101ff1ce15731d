// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Receive queues, shared or not. */
#include "providers/softhca/provider.h"

_Static_assert(sizeof(struct ibv_sge) == sizeof(struct shca_sge) &&
		       offsetof(struct ibv_sge, lkey) == offsetof(struct shca_sge, lkey),
	       "scatter entries are copied as they are");

int shca_init_rq(struct shca_context *context, struct shca_rq *rq,
		 const struct shca_rq_layout *layout, u32 capacity, struct shca_ring_req ring_req)
{
	void *memory = shca_map_own(context, layout->place);

	if (!memory)
		return errno;
	rq->ring_req = ring_req;
	return -shca_rq_poster_init(&rq->poster, layout, memory, capacity);
}

shca_inline int post(struct ibv_context *context, struct shca_rq *rq, struct ibv_recv_wr *wr,
		     struct ibv_recv_wr **bad)
{
	int err = 0;

	for (; wr; wr = wr->next) {
		err = -shca_rq_post(&rq->poster, wr->wr_id, (const struct shca_sge *)wr->sg_list,
				    wr->num_sge);
		if (unlikely(err)) {
			*bad = wr;
			break;
		}
	}
	if (shca_rq_take_wanted(&rq->poster))
		shca_ring(to_shca_context(context), &rq->ring_req);
	return err;
}

int shca_post_recv(struct ibv_qp *ibv_qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	struct shca_qp *qp = to_shca_qp(ibv_qp);
	int err = EINVAL;

	shca_lock(&qp->own_rq.lock);
	if (unlikely(ibv_qp->srq || shca_load(&qp->requester.record->state) == SHCA_QPS_RESET))
		*bad = wr;
	else
		err = post(ibv_qp->context, &qp->own_rq, wr, bad);
	shca_unlock(&qp->own_rq.lock);
	return err;
}

int shca_post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	struct shca_rq *rq = &to_shca_srq(srq)->rq;
	int err;

	shca_lock(&rq->lock);
	err = post(srq->context, rq, wr, bad);
	shca_unlock(&rq->lock);
	return err;
}

struct ibv_srq *shca_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *init)
{
	VERBS_RESPONSE(create_srq, struct shca_srq_resp) resp = {};
	struct shca_srq *srq = calloc(1, sizeof(*srq));
	VERBS_COMMAND(create_srq) cmd = {};
	int err;

	if (!srq)
		return NULL;
	err = shca_verbs(pd->context)
		      ->ibv_cmd_create_srq(pd, &srq->ibv, init, &cmd, sizeof(cmd), &resp,
					   sizeof(resp));
	if (err)
		return shca_refuse(err, srq);

	err = shca_init_rq(to_shca_context(pd->context), &srq->rq, &resp.driver.rq,
			   init->attr.max_wr,
			   (struct shca_ring_req){ .queue = SHCA_RING_SRQ, .id = resp.driver.id });
	if (err) {
		shca_verbs(pd->context)->ibv_cmd_destroy_srq(&srq->ibv);
		return shca_refuse(err, srq);
	}
	return &srq->ibv;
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
	struct shca_srq *srq = to_shca_srq(ibv_srq);
	int err = shca_verbs(ibv_srq->context)->ibv_cmd_destroy_srq(ibv_srq);

	if (err)
		return err;
	shca_rq_poster_uninit(&srq->rq.poster);
	free(srq);
	return 0;
}
